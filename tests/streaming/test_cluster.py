import json
import os
import socket

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster, get_task_stream
from polars.testing import assert_frame_equal

import bestwhere as bw
from bestwhere.cli import main
from bestwhere.tables.workers import joblib_on

ROLES = {"actual": "y", "models": ["a", "b", "c"]}
MAP = ROLES | {"features": ["x", "city"], "rows_in_memory": 3000}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            host="127.0.0.1",
            n_workers=2,
            threads_per_worker=1,
            dashboard_address=None,
            # The scheduler serves a few pages even without a dashboard.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def workers_used(stream):
    return {task["worker"] for task in stream.data}


def test_files_give_the_local_answer(client, folder, assert_same):
    for options in (MAP | {"time": "day", "cluster": "store"}, MAP | {"by": "city"}):
        with get_task_stream(client) as stream:
            found = bw.compare(folder, **options, scheduler=client.scheduler.address)
        assert_same(found, bw.compare(folder, **options))
        assert len(workers_used(stream)) == 2


def test_a_dask_frame_gives_the_local_answer_however_it_is_cut(client, backtest, assert_same):
    table = backtest.to_pandas().astype({"store": "category"})
    options = MAP | {"features": ["x", "city", "store"], "weight": "w"}
    expected = bw.compare(backtest.cast({"store": pl.String}).lazy(), **options)
    assert_same(bw.compare(dd.from_pandas(table, 5), **options, scheduler=client), expected)
    # Filtering leaves partitions empty.
    padded = dd.from_pandas(table.reindex(range(-9000, 24_000)), 7).dropna(subset="y")
    assert_same(bw.compare(padded, **options), expected)
    small = options | {"rows_in_memory": None}
    assert bw.compare(dd.from_pandas(table, 3), **small).to_dict() == (
        bw.compare(table, **small).to_dict()
    )


def test_a_dask_query_over_files_gives_the_answer_of_its_rows(backtest, folder, assert_same):
    stores = dd.from_pandas(backtest.select("store").unique().with_columns(k=1).to_pandas(), 2)
    query = (
        dd.read_parquet(folder)
        .merge(stores, on="store")
        .set_index("day")
        .repartition(npartitions=3)
    )
    expected = bw.compare(backtest, **ROLES, time="day").overall
    assert_same(bw.compare(query, **MAP, time="day").overall, expected)


def test_only_sums_and_the_sample_reach_the_client(client, monkeypatch):
    import cloudpickle

    from bestwhere.tables.workers import Dask

    def part(seed):
        noise = np.random.default_rng(seed).normal(size=(4, 100_000))
        return pl.DataFrame(noise, ["y", "a", "b", "c"], orient="col").to_pandas()

    sizes, compute = [], Dask.compute

    def measured(self, *collections):
        results = compute(self, *collections)
        sizes.append(len(cloudpickle.dumps(results)))
        return results

    monkeypatch.setattr(Dask, "compute", measured)
    table = dd.from_map(part, range(4))
    assert bw.compare(table, **ROLES, rows_in_memory=2000, scheduler=client).overall.n == 400_000
    assert 0 < sum(sizes) < 0.02 * 400_000 * 4 * 8


def test_errors_on_workers_name_the_file_and_row(client, backtest, write_parts):
    table = backtest.with_columns(backtest["b"].clone().scatter(13_006, None))
    with pytest.raises(bw.InputError, match=r"row 7 of '.*part-3.parquet'"):
        bw.compare(write_parts(table), **MAP, scheduler=client)


def test_apply_writes_what_it_does_locally(client, backtest, folder, tmp_path, capsys):
    saved, address = str(tmp_path / "map.json"), client.scheduler.address
    flags = ["--actual", "y", "--models", "a,b,c", "--features", "x,city", "--save", saved]
    with get_task_stream(client) as stream:
        assert main(["compare", str(folder), *flags, "--scheduler", address]) == 0
    assert stream.data
    done = bw.apply(saved, folder, tmp_path / "local.parquet")
    expected = pl.read_parquet(tmp_path / "local.parquet")

    for out in (f"{tmp_path}/one.parquet", f"{tmp_path}/parts/"):
        capsys.readouterr()
        assert (
            main(["apply", saved, str(folder), "--out", out, "--scheduler", address, "--json"]) == 0
        )
        assert json.loads(capsys.readouterr().out)["models"] == done.models
        assert_frame_equal(pl.read_parquet(out), expected)
    table = dd.from_pandas(backtest.to_pandas(), 10)
    bw.apply(saved, table, tmp_path / "frame.parquet", scheduler=client)
    assert_frame_equal(pl.read_parquet(tmp_path / "frame.parquet"), expected)


def test_grouped_fits_are_those_of_one_process(client, tmp_path, capsys):
    sizes = np.random.default_rng(0).gamma(2, size=1200)
    sizes[-30:] = 1.0
    pl.DataFrame({"line": np.arange(1200) // 30, "size": sizes}).write_csv(tmp_path / "t.csv")
    command = ["fit", str(tmp_path / "t.csv"), "--column", "size", "--by", "line", "--json"]
    command += ["--families", "gamma,lognorm"]
    assert main([*command, "--n-jobs", "1"]) == 0
    expected = capsys.readouterr().out
    with get_task_stream(client) as stream:
        assert main([*command, "--scheduler", client.scheduler.address]) == 0
    assert capsys.readouterr().out == expected
    assert stream.data


def test_bootstrap_refits_are_those_of_one_process(client):
    sizes = np.random.default_rng(0).gamma(2, size=80)
    options = {"families": ["gamma", "lognorm"], "goodness_of_fit": True, "n_resamples": 99}
    with get_task_stream(client) as stream, joblib_on(client):
        found = bw.compare_distributions(sizes, **options)
    assert found.to_dict() == bw.compare_distributions(sizes, **options, n_jobs=1).to_dict()
    assert stream.data


def test_estimator_folds_are_those_of_one_process(client, backtest):
    from sklearn.linear_model import Ridge
    from sklearn.tree import DecisionTreeRegressor

    table = backtest.head(600)
    X, y = table.select("x", "a").to_numpy(), table["y"].to_numpy()
    members = [("line", Ridge()), ("tree", DecisionTreeRegressor(max_depth=3, random_state=0))]
    with get_task_stream(client) as stream, joblib_on(client):
        found = bw.MoMRegressor(members, random_state=0).fit(X, y)
    expected = bw.MoMRegressor(members, random_state=0, n_jobs=1).fit(X, y)
    assert found.predict(X).tolist() == expected.predict(X).tolist()
    assert found.gain_ == expected.gain_
    assert stream.data


def test_a_scheduler_that_does_not_answer_is_named(folder, monkeypatch):
    monkeypatch.setattr("bestwhere.tables.workers._SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as held:
        # Bound, so that the port is this test's own, but not listening.
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(bw.InputError, match=f"No Dask scheduler answers at '{address}'"):
            bw.compare(folder, **ROLES, scheduler=address)
    with pytest.raises(bw.InputError, match="not an address"):
        bw.compare(folder, **ROLES, scheduler="")


def test_a_worker_that_dies_midway_does_not_change_the_answer(
    client, folder, tmp_path, assert_same
):
    workers, mark, calls = (
        set(client.run(os.getpid).values()),
        tmp_path / "died",
        tmp_path / "calls",
    )

    def fatal_once(actual, predicted):
        """Ends the worker that it runs on, after some pieces have been summed."""
        if os.getpid() in workers:
            with calls.open("a") as log:
                log.write(".")
            if calls.stat().st_size > 12:
                try:
                    os.close(os.open(mark, os.O_CREAT | os.O_EXCL))
                    os._exit(1)
                except FileExistsError:
                    pass
        return (actual - predicted) ** 2

    found = bw.compare(folder, **MAP, loss=fatal_once, scheduler=client)
    assert mark.exists()
    assert_same(found, bw.compare(folder, **MAP, loss=fatal_once))
