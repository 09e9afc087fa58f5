import numpy as np
import polars as pl
import pytest

import bestwhere as bw
from benchmarks.calibration.regions import simulate
from benchmarks.planted import World


@pytest.mark.parametrize("rows", ["independent", "ordered", "time", "cluster", "shops"])
def test_without_true_regions_there_is_one(rows):
    one_model, *_ = simulate(World("none", 1.0, rows), 1500, runs=40)
    assert one_model >= 0.95


@pytest.mark.parametrize("options", [{}, {"rows_in_memory": 2000}])
def test_the_luck_of_undeclared_patients_is_not_mapped(options):
    rng, patient = np.random.default_rng(0), np.arange(4000) // 130
    counts = []
    for _ in range(10):
        losses = rng.normal(size=(31, 3))[patient] + rng.normal(size=(4000, 3))
        table = pl.LazyFrame(
            dict(zip("abc", losses.T, strict=True)) | {"age": rng.random(31)[patient]}
        )
        asked = {"models": [*"abc"], "features": "age", "higher_is_better": False}
        counts.append(len(bw.compare(table, **asked, **options).regions))
    assert counts.count(1) >= 9


def test_planted_regions_give_their_gain_and_the_interval_covers_it():
    _, share_of_gain, covered, _ = simulate(World(), 4000, runs=60)
    assert share_of_gain >= 0.9
    assert covered >= 0.88


@pytest.mark.parametrize("rows", ["time", "panel"])
def test_planted_regions_are_found_among_dependent_rows(rows):
    one_model, *_ = simulate(World(rows=rows), 4000, runs=25)
    assert one_model <= 0.2


@pytest.mark.parametrize("options", [{}, {"by": "city", "features": None}])
def test_sorting_a_table_by_its_regions_does_not_widen_the_gain(options):
    world = World(contrast=2.0)
    table = world.draw(4000, np.random.default_rng(0))
    plain, by_city = (bw.compare(t, **world.options | options) for t in (table, table.sort("city")))
    assert by_city.gain.high - by_city.gain.low < 1.5 * (plain.gain.high - plain.gain.low)
    assert by_city.overall.included == plain.overall.included == ["a"]


def test_sets_in_learned_regions_keep_models_that_are_truly_tied():
    rng = np.random.default_rng(0)
    kept = []
    for _ in range(60):
        x = rng.random(2000)
        means = np.column_stack([x > 0.5] * 3 + [x <= 0.5] * 3)
        table = dict(zip("abcdef", (means + rng.normal(size=means.shape)).T, strict=True))
        result = bw.compare(
            table | {"x": x}, models=[*"abcdef"], features="x", higher_is_better=False, alpha=0.1
        )
        for region in result.regions:
            tied = set("abc" if region.model in "abc" else "def")
            kept.append(tied <= set(region.confidence_set.included))
    assert len(kept) >= 120
    assert np.mean(kept) >= 0.87


@pytest.fixture(scope="module")
def m3(reference_data):
    table = pl.read_parquet(reference_data / "forecasts" / "m3.parquet")
    models, features = table.columns[13:35], table.columns[1:12]
    options = {"actual": "actual", "models": models, "loss": "smape", "cluster": "series"}
    return table.with_columns(share=1 / pl.len().over("series")), options, features


def test_m3_means_equal_hyndmans_recalculation(m3):
    table, options, _ = m3
    means = bw.compare(table, **options, weight="share").overall.means
    published = {"THETA": 12.76, "ForecastPro": 13.06, "ForcX": 13.09, "B-J auto": 13.72}
    assert {name: round(means[name], 2) for name in published} == published


def test_a_large_map_that_barely_pays_gives_way_to_one_model(m3):
    table, options, features = m3
    # Without the charge for size, these give 13 regions for a gain of 0.2%.
    result = bw.compare(table, **options, features=[f for f in features if f != "last_value"])
    assert [region.model for region in result.regions] == ["THETA"]


def held_out_ratio(learn, unseen, loss, /, **options):
    result = bw.compare(learn, **options)
    actual = unseen["actual"].to_numpy()
    single = unseen[result.overall.best].to_numpy()
    return loss(actual, result.predict(unseen)).mean() / loss(actual, single).mean()


@pytest.mark.parametrize("part", range(3))
def test_on_m3_split_by_series_the_map_loses_under_one_percent(m3, part):
    table, options, features = m3
    unseen = pl.col("series").rank("dense") % 3 == part
    ratio = held_out_ratio(
        table.filter(~unseen),
        table.filter(unseen),
        lambda y, f: abs(y - f) / (abs(y) + abs(f)),
        **options,
        features=features,
    )
    assert ratio <= 1.01


@pytest.mark.parametrize("dates", [26, 35, 42])
def test_on_srft_split_by_date_the_map_loses_under_one_percent(reference_data, dates):
    table = pl.read_parquet(reference_data / "forecasts" / "srft.parquet")
    unseen = pl.col("date").rank("dense") > dates
    ratio = held_out_ratio(
        table.filter(~unseen),
        table.filter(unseen),
        lambda y, f: (y - f) ** 2,
        actual="actual",
        models=table.columns[7:],
        features=table.columns[1:6],
        time="date",
    )
    assert ratio <= 1.01


def test_the_gate_removes_a_map_that_an_ungated_tree_finds_on_srft(reference_data):
    table = pl.read_parquet(reference_data / "forecasts" / "srft.parquet")
    features = table[table.columns[1:6]]
    losses = table.select((pl.col(table.columns[7:]) - pl.col("actual")) ** 2)
    assert len(bw.RegionTree(gate=None).fit(features, losses).models_) > 1
    assert len(bw.RegionTree().fit(features, losses, time=table["date"]).models_) == 1
