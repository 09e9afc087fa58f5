"""Reading files, and widening long tables."""

import gzip
from functools import partial

import numpy as np

from benchmarks.speed.case import Baseline, Case

MODELS = ["arima", "ets", "theta", "lightgbm"]


def backtest(n):
    """Dates, text, integers and floats, as a forecasting tool writes them."""
    import polars as pl

    rng = np.random.default_rng(5)
    actual = rng.gamma(4, 50, n)
    horizon = rng.integers(1, 29, n)
    region = rng.choice(["North", "South East", "Île-de-France", "West"], n)
    columns = {
        "date": pl.Series(19_000 + np.arange(n) * 700 // n).cast(pl.Date),
        "region": region,
        "horizon": horizon,
        "price": rng.lognormal(size=n).round(2),
        "y": actual.round(2),
    }
    for j, name in enumerate(MODELS):
        spread = 10 + abs(horizon - 8 * j) * np.where(region == "North", 0.3 + j, 2)
        columns[name] = (actual + rng.normal(size=n) * spread).round(5)
    return pl.DataFrame(columns)


def saved(folder, n, form):
    import polars as pl

    path = folder / f"backtest.{form}"
    if path.exists():
        return path
    table = backtest(n)
    if form == "wide":
        pl.DataFrame(np.random.default_rng(5).random((n, 2000))).write_csv(path)
    elif form == "european":
        table.write_csv(path, separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    elif form == "stamped":
        seconds = pl.duration(seconds=pl.int_range(pl.len()))
        table.with_columns(date=pl.datetime(2024, 1, 1) + seconds).write_csv(path)
    elif form == "identified":
        table.with_columns(id="order-" + pl.int_range(pl.len()).hash().cast(str)).write_csv(path)
    elif form == "integers":
        tops = [10, 100, 1000, 10_000, 100_000, 10**6, 30, 2]
        pl.DataFrame(np.random.default_rng(5).integers(tops, size=(n, len(tops)))).write_csv(path)
    elif form == "gzip":
        path.write_bytes(gzip.compress(table.write_csv().encode(), compresslevel=1))
    else:
        getattr(table, f"write_{form}")(path)
    return path


def read_table(folder, n, form):
    import bestwhere as bw

    return partial(bw.read_table, saved(folder, n, form))


def polars_reader(folder, n, form, reader, **options):
    import polars as pl

    return partial(getattr(pl, reader), saved(folder, n, form), **options)


def widening(folder, n, by_polars):
    from bestwhere.tables.frames import Table
    from bestwhere.tables.long import widen

    kept = ["id", "region", "horizon", "y"]
    long = backtest(n).with_row_index("id").unpivot(MODELS, index=kept)
    if by_polars:
        return lambda: long.pivot("variable", index=kept, values="value")
    return lambda: widen(
        Table(long), model_column="variable", value="value", item=["id"], carry=kept
    )


def reading(title, n, form, reader="read_csv", target=None, **options):
    peer = partial(polars_reader, n=n, form=form, reader=reader, **options)
    ours = partial(read_table, n=n, form=form)
    return Case(
        f"read_table, {title}, {n:,} rows", ours, {Baseline(f"polars.{reader}"): peer}, target
    )


CASES = [
    reading("clean CSV", 1000, "csv"),
    reading("clean CSV", 1_000_000, "csv", target=1 / 1.5),
    reading("clean CSV", 10_000_000, "csv"),
    reading("CSV with unique ids", 1_000_000, "identified", target=1 / 1.5),
    reading("CSV of integers", 1_000_000, "integers", target=1 / 1.5),
    reading("CSV with timestamps", 1_000_000, "stamped", target=1 / 1.5, try_parse_dates=True),
    reading(
        "decimal commas and day-first dates",
        1_000_000,
        "european",
        separator=";",
        decimal_comma=True,
        try_parse_dates=True,
    ),
    reading("CSV of 2,000 columns", 2000, "wide"),
    reading("gzipped CSV", 1_000_000, "gzip"),
    reading("Parquet", 1_000_000, "parquet", "read_parquet"),
    reading("JSON Lines", 200_000, "ndjson", "read_ndjson", infer_schema_length=None),
    reading("Excel", 5000, "excel", "read_excel", infer_schema_length=None),
    reading("Excel", 50_000, "excel", "read_excel", infer_schema_length=None),
    *(
        Case(
            f"long to wide, {n:,} items × 4 models",
            partial(widening, n=n, by_polars=False),
            {Baseline("Polars pivot"): partial(widening, n=n, by_polars=True)},
        )
        for n in (100_000, 1_000_000)
    ),
]
