import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import bestwhere as bw
from bestwhere.limits import LIMITS

ROLES = {"actual": "y", "models": ["a", "b", "c"]}
BOTH = pytest.mark.parametrize("size", [{}, {"rows_in_memory": 2000}], ids=["whole", "streamed"])


def rewrite(path, change):
    change(pl.read_parquet(path)).write_parquet(path)


@BOTH
def test_folder_names_are_columns_and_sort_as_numbers(backtest, tmp_path, size, assert_same):
    table = backtest.with_columns(month=pl.col("day") // 20, area=pl.lit("a/b"))
    for (month,), part in table.group_by("month"):
        place = tmp_path / "area=a%2Fb" / f"month={month}"
        place.mkdir(parents=True)
        part.drop("month", "area").write_parquet(place / "0000")
    for name in ("_SUCCESS", ".part.parquet.crc", "README.md"):
        (tmp_path / name).write_text("not rows")
    (tmp_path / "latest").symlink_to(place)
    options = ROLES | size | {"by": ["area", "month"]}
    found = bw.compare(tmp_path, **options)
    assert found.regions[2].rule == "area is a/b and month is 2"
    assert_same(found, bw.compare(table.lazy(), **options))


@BOTH
def test_files_may_differ_in_order_width_and_unused_columns(
    backtest, write_parts, size, assert_same
):
    table = backtest.with_columns(pl.col("a").round())
    folder = write_parts(table, cuts=(0, 5000, 13_000))
    changes = [pl.col("a").cast(pl.Int16), pl.col("city").cast(pl.Categorical), pl.col("w") > 0]
    rewrite(folder / "part-1.parquet", lambda part: part.with_columns(changes)[:, ::-1])
    pl.DataFrame({"other": []}).write_parquet(folder / "part-0.parquet")
    options = ROLES | size | {"features": ["x", "city"]}
    assert_same(bw.compare(folder, **options), bw.compare(table.lazy(), **options))


def damage_pages(path):
    data = bytearray(path.read_bytes())
    data[5 : len(data) // 2] = bytes(len(data) // 2 - 5)
    path.write_bytes(data)


@BOTH
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-20]), "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (damage_pages, "damaged"),
        (lambda path: rewrite(path, lambda part: part.drop("b")), "has no column 'b'"),
        (lambda path: rewrite(path, lambda part: part.cast({"b": pl.String})), "holds String"),
        (lambda path: path.with_suffix(".parquet.csv").write_text("y\n1\n"), "not a Parquet"),
    ],
)
def test_a_corrupt_or_mismatched_file_is_named(backtest, write_parts, size, spoil, message):
    folder = write_parts(backtest)
    spoil(folder / "part-2.parquet")
    with pytest.raises(bw.InputError, match=message) as caught:
        bw.compare(folder, **ROLES, **size, features=["x", "city"], time="day")
    assert "part-2.parquet" in str(caught.value)


@BOTH
@pytest.mark.parametrize(
    ("column", "value", "options"),
    [
        ("b", None, {}),
        ("y", 0.0, {"loss": "percentage"}),
        ("w", -1.0, {"weight": "w"}),
        ("day", None, {"time": "day", "by": "city"}),
        ("store", None, {"cluster": "store"}),
    ],
)
def test_a_bad_value_is_named_by_file_and_row(backtest, write_parts, size, column, value, options):
    table = backtest.with_columns(backtest[column].clone().scatter(13_000 + 7776, value))
    with pytest.raises(bw.InputError, match=r"row 7,777 of '.*part-3.parquet'"):
        bw.compare(write_parts(table), **ROLES, **options, **size)
    with pytest.raises(bw.InputError, match=r"row 20776\b"):
        bw.compare(table.lazy(), **ROLES, **options, **size)


def test_a_file_that_is_rewritten_between_passes_is_named(backtest, write_parts):
    folder = write_parts(backtest)

    def loss(actual, predicted):
        if len(actual) == 2000:  # The sample is scored between the passes.
            rewrite(folder / "part-2.parquet", lambda part: part.sort("y"))
        return (actual - predicted) ** 2

    with pytest.raises(bw.InputError, match=r"part-2.parquet' changed"):
        bw.compare(folder, **ROLES, loss=loss, time="day", rows_in_memory=2000)


def test_a_bad_value_in_a_csv_is_named_by_its_line(tmp_path):
    (tmp_path / "t.csv").write_text("y,a,b,c\n1,2,3,4\n2,2,,4\n3,1,1,1\n")
    with pytest.raises(bw.InputError, match=r"'b' is missing in row 3 of '.*t.csv'"):
        bw.compare(tmp_path / "t.csv", **ROLES)


def test_a_long_table_is_read_whole_or_refused_with_the_way_out(backtest):
    long = backtest.head(900).with_row_index().unpivot(["a", "b", "c"], index=["index", "y"])
    options = {"actual": "y", "model_column": "variable", "value": "value", "item": "index"}
    assert bw.compare(long.lazy(), **options).to_dict() == bw.compare(long, **options).to_dict()
    with pytest.raises(bw.InputError, match=r"cannot be streamed.*`rows_in_memory=2700`"):
        bw.compare(long.lazy(), **options, rows_in_memory=1000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partition": lambda table: table["city"]}, "Add its labels as a column"),
        ({"features": ["cty"]}, "Did you mean 'city'"),
        ({"features": ["copy"]}, "is a copy of 'y'"),
        ({"loss": "log", "positive": 77}, "never holds 77"),
        ({"loss": "zero_one", "actual": "city"}, "holds none of the labels"),
        ({"loss": "zero_one", "actual": "store"}, "needs labels"),
        ({"rows_in_memory": 5}, "1,000 or more"),
    ],
)
def test_what_cannot_be_streamed_is_refused(backtest, options, message):
    table = backtest.with_columns(copy="y").lazy()
    with pytest.raises(bw.InputError, match=message):
        bw.compare(table, **ROLES | {"rows_in_memory": 2000} | options)


def test_nothing_to_read_is_refused(backtest, tmp_path):
    for place in (tmp_path, tmp_path / "*.parquet"):
        with pytest.raises(bw.InputError, match="no Parquet files"):
            bw.compare(place, **ROLES)
    with pytest.raises(bw.InputError, match="no file or folder"):
        bw.compare(tmp_path / "absent", **ROLES, rows_in_memory=2000)
    backtest.clear().write_parquet(tmp_path / "empty.parquet")
    with pytest.raises(bw.InputError, match="Too few rows"):
        bw.compare(tmp_path, **ROLES)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(bw.InputError, match="Delta table"):
        bw.compare(tmp_path, **ROLES)


class Unread(dict):
    """Columns whose values must not be asked for."""

    def __getitem__(self, name):
        raise AssertionError(f"{name} was read")


@pytest.mark.parametrize(
    ("limit", "n_models", "n_features", "alpha"),
    [
        ("models", LIMITS["models"] + 1, 0, 0.05),
        ("features", 2, LIMITS["features"] + 1, 0.05),
        ("features × models", 201, 1000, 0.05),
        ("resamples × models", 2001, 0, 1e-5),
    ],
)
def test_limits_are_enforced_before_any_row_is_read(limit, n_models, n_features, alpha):
    models, features = [f"m{j}" for j in range(n_models)], [f"f{j}" for j in range(n_features)]
    names = ["y", *models, *features]
    in_memory = Unread.fromkeys(names, range(10**9))
    lazy = pl.defer(lambda: 1 / 0, schema=dict.fromkeys(names, pl.Float64))
    for table in (in_memory, lazy):
        with pytest.raises(bw.InputError, match=f"[0-9] {limit} is past the limit"):
            bw.compare(table, actual="y", models=models, features=features, alpha=alpha)


@BOTH
@pytest.mark.parametrize(
    ("limit", "options"), [("groups", {"by": "store"}), ("categories", {"features": ["city"]})]
)
def test_limits_on_values_are_enforced_on_both_paths(folder, size, limit, options, monkeypatch):
    monkeypatch.setitem(LIMITS, limit, 3)
    with pytest.raises(bw.InputError, match=f"{limit} is past the limit of 3"):
        bw.compare(folder, **ROLES, **options, **size)


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "scale.md").read_text(encoding="utf-8")
    assert [what for what, most in LIMITS.items() if f"| {what} | {most:,} |" not in page] == []


def test_streaming_imports_neither_dask_nor_pandas(folder, tmp_path):
    script = f"""
import sys, bestwhere as bw
found = bw.compare({str(folder)!r}, actual="y", models=["a", "b"], by="city", rows_in_memory=2000)
bw.apply(found, {str(folder)!r}, {str(tmp_path / "out.parquet")!r})
print(sorted({{"dask", "distributed", "pandas", "scipy.stats"}} & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "[]"


def test_a_scheduler_without_dask_names_the_extra(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(bw.InputError, match=r"bestwhere\[dask\]"):
        bw.compare(folder, **ROLES, scheduler=object())
