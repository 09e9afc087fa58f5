import datetime as dt
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pytest

import bestwhere as bw

MODELS = ["O'Brien", '<b>"x"</b>', "=1+1; --"]
CITIES = ["O'Hare", 'say "hi"', "", "NULL", "Zürich", "a\\b", "%", "F", "G", "H", "I", "J"]
FEATURES = ['the "x"', "select", "city", "shop", "open", "day", "moment", "single"]


def draw(n, rng, cities):
    """Every kind of feature, with gaps, and with many values that lie on a round threshold."""
    x = np.round(rng.normal(size=n), 1)
    table = pl.DataFrame(
        {
            'the "x"': np.where(rng.random(n) < 0.05, np.nan, x),
            "select": rng.integers(5, size=n),
            "city": rng.choice(cities, n),
            "shop": rng.zipf(1.7, n).astype(str),
            "open": rng.random(n) < 0.5,
            "day": [dt.date(2020, 1, 1 + int(k)) for k in rng.integers(6, size=n)],
            "moment": [dt.datetime(2020, 1, 1, int(k)) for k in rng.integers(6, size=n)],
            "single": np.float32(rng.integers(6, size=n) / 10),
        }
    )
    return table.with_columns(
        pl.when(pl.Series(rng.random(n) > 0.06)).then(name).alias(name) for name in FEATURES
    )


def with_losses(table, features, rng):
    losses = rng.normal(0, 0.2, (len(table), 3))
    for name in features:
        cell = table[name].fill_nan(None) if table[name].dtype.is_float() else table[name]
        codes = cell.rank("dense").fill_null(0).to_numpy() // (8 if name == 'the "x"' else 1)
        losses += rng.normal(size=(codes.max() + 1, 3))[codes]
    return table.with_columns(pl.from_numpy(losses, MODELS))


def in_sqlite(expression, rows):
    temporal = [name for name in rows.columns if rows[name].dtype.is_temporal()]
    records = [
        [str(value) if name in temporal and value else value for name, value in row.items()]
        for row in rows.iter_rows(named=True)
    ]
    columns = ", ".join('"' + name.replace('"', '""') + '"' for name in rows.columns)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({columns})")
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * rows.width)})", records)
        return [name for (name,) in database.execute(f"SELECT {expression} FROM t")]


def in_duckdb(expression, rows):
    with duckdb.connect() as database:
        database.register("t", rows.to_arrow())
        return [name for (name,) in database.sql(f"SELECT {expression} FROM t").fetchall()]


@pytest.mark.parametrize("role", ["features", "by"])
@pytest.mark.parametrize("first", range(len(FEATURES)))
def test_sql_makes_the_same_choice_as_choose(first, role):
    rng = np.random.default_rng(first)
    used = [FEATURES[first], FEATURES[first - 3]]
    table = with_losses(draw(3000, rng, CITIES), used, rng)
    result = bw.compare(table, models=MODELS, higher_is_better=False, **{role: used})
    new = draw(1500, rng, [*CITIES, "never seen"])
    chosen = result.choose(new).tolist()
    assert len(set(chosen)) > 1
    assert in_sqlite(result.to_sql(), new) == chosen
    assert in_duckdb(result.to_sql(), new) == chosen


def test_one_region_is_still_a_case_expression():
    result = bw.compare({"O'Brien": [1, 2], "b": [3, 4]}, models="*", higher_is_better=False)
    assert result.to_sql().startswith("CASE")
    assert in_sqlite(result.to_sql(), pl.DataFrame({"z": [0]})) == ["O'Brien"]


def test_a_blend_has_no_sql(world, table):
    with pytest.raises(bw.InputError, match='strategy="map"'):
        bw.compare(table.head(300), **world.options, strategy="blend").to_sql()
