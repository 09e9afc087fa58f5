from datetime import datetime, time, timedelta

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import bestwhere as bw
from bestwhere.tables.features import read_features
from bestwhere.tables.frames import Table


def encoded(values):
    features = read_features(Table({"v": values}), ["v"])
    return features.schema[0].kind, features.column(0)


@pytest.mark.parametrize(
    "values",
    [
        [timedelta(minutes=90), None],
        [time(1, 30), None],
        np.array([90, "NaT"], dtype="m8[m]"),
        pd.Series(["90min", None], dtype="m8[ns]"),
        pl.Series([5_400_000, None], dtype=pl.Duration("ms")),
    ],
)
def test_a_duration_is_its_seconds_in_any_unit(values):
    np.testing.assert_array_equal(encoded(values)[1], [5400, np.nan])


def test_a_map_over_durations_is_spoken_saved_applied_and_run_as_sql(tmp_path):
    rng = np.random.default_rng(0)
    hours, (a, b) = rng.integers(1, 9, 2000) * 6, rng.normal(size=(2, 2000))
    lead = pl.Series(hours.astype("m8[h]").astype("m8[us]")).scatter(5, None)
    table = pl.DataFrame({"lead": lead, "a": a + 2 * (hours > 24), "b": b + 2 * (hours <= 24)})
    found = bw.compare(table, models=["a", "b"], features=["lead"], higher_is_better=False)
    assert any("lead ≤ 1 day" in region.rule for region in found.regions)
    chosen = found.choose(table.to_pandas()).tolist()
    assert chosen[6:] == np.where(hours > 24, "b", "a")[6:].tolist()
    query = duckdb.from_arrow(table.to_arrow()).select(found.to_sql())
    assert [model for (model,) in query.fetchall()] == chosen
    found.save(tmp_path / "map.json")
    bw.apply(tmp_path / "map.json", table, tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["chosen_model"].to_list() == chosen
    with pytest.raises(bw.InputError, match="must hold durations"):
        found.choose({"lead": hours})


def test_a_mistyped_category_of_a_map_draws_a_caution():
    city = np.array(["North", "South"] * 500 + ["north"])
    a, b = np.random.default_rng(0).normal(size=(2, 1001))
    table = {"city": city, "a": a + np.where(city == "South", 2, -2), "b": b}
    found = bw.compare(table, models=["a", "b"], features=["city"], higher_is_better=False)
    assert any("'North' and 'north'" in caution for caution in found.cautions)


def test_iso_text_is_dates_whatever_layouts_it_mixes():
    kind, values = encoded(["2020-01-31", None, "2020-01-31T05:30", "2020-02-01 00:00:01.5"])
    stamps = [datetime(2020, 1, 31), None, datetime(2020, 1, 31, 5, 30)]
    expected = encoded([*stamps, datetime(2020, 2, 1, 0, 0, 1, 500_000)])[1]
    assert kind == "date"
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize("odd", ["2020-02-30", "31 Jan 2021", "unknown"])
def test_text_that_is_not_all_iso_dates_is_categories(odd):
    assert encoded([f"2020-01-{day}" for day in range(10, 20)] + [odd])[0] == "category"


def test_categories_with_a_list_of_their_own_are_text():
    values = pl.Series(["b", "a", None], dtype=pl.Categorical(pl.Categories("own")))
    assert encoded(values)[1].tolist() == [1, 0, -1]
