"""`compare` and `apply` on Parquet folders, beside Polars reading the same columns."""

import atexit

from benchmarks.speed.case import Baseline, Case

MODELS = ["a", "b", "c", "d"]
FEATURES = ["x0", "x1", "x2", "city"]
ROWS_IN_FILE = 1_000_000
DISTINCT_FILES = 10


def backtest(folder, millions):
    """Files of a million rows. Those past the tenth link to the first ten, to spare the disk."""
    import numpy as np
    import polars as pl

    folder = folder / "rows"
    if folder.exists():
        return folder
    folder.mkdir()
    cities = pl.Series([f"city {number}" for number in range(20)])
    for part in range(millions):
        path = folder / f"part-{part:03}.parquet"
        if part >= DISTINCT_FILES:
            path.hardlink_to(folder / f"part-{part % DISTINCT_FILES:03}.parquet")
            continue
        rng = np.random.default_rng(part)
        x0, x1, x2, y, *noise = rng.normal(size=(8, ROWS_IN_FILE))
        city = rng.integers(len(cities), size=ROWS_IN_FILE)
        sizes = [1.3 - 0.3 * (x0 > 0), 1 + 0.3 * (x0 > 0), 1.3 - 0.5 * (city < 3), 1.4]
        columns = {"x0": x0, "x1": x1, "x2": x2, "city": cities.gather(city), "y": y}
        columns |= {m: y + size * own for m, size, own in zip(MODELS, sizes, noise, strict=True)}
        columns["day"] = part * 100 + np.arange(ROWS_IN_FILE) // 10_000
        columns["store"] = rng.integers(5000, size=ROWS_IN_FILE)
        pl.DataFrame(columns).write_parquet(path)
    return folder


def warmed_up(rows, options):
    """A result from one file, which also loads the libraries and kernels."""
    import bestwhere as bw

    first = rows / "part-000.parquet"
    return bw.compare(first, actual="y", models=MODELS, rows_in_memory=50_000, **options)


def two_workers():
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    cluster = LocalCluster(host="127.0.0.1", **options)
    atexit.register(cluster.close)
    return Client(cluster, set_as_default=False)


def comparing(name, millions, *, through="path", target=None, **options):
    def ours(folder):
        import polars as pl

        import bestwhere as bw

        rows = backtest(folder, millions)
        own = options | ({"scheduler": two_workers()} if through == "dask" else {})
        warmed_up(rows, own)
        source = pl.scan_parquet(rows) if through == "lazy" else rows
        return lambda: bw.compare(source, actual="y", models=MODELS, **own)

    def scan(folder):
        import polars as pl

        single = [options[role] for role in ("time", "cluster") if role in options]
        names = ["y", *MODELS, *options.get("features", []), *single]
        sums = [(pl.col(n).str.len_bytes() if n == "city" else pl.col(n)).sum() for n in names]
        query = pl.scan_parquet(backtest(folder, millions))
        query = query.group_by(options["by"]).agg(sums) if "by" in options else query.select(sums)
        return lambda: query.collect(engine="streaming")

    title = f"{name}, {millions * ROWS_IN_FILE:,} rows"
    peer = Baseline("Polars group_by and sum" if "by" in options else "Polars scan and sum")
    return Case(title, ours, {peer: scan}, target=target, threads=2)


def applying(millions):
    def ours(folder):
        import bestwhere as bw

        rows = backtest(folder, millions)
        found = warmed_up(rows, {"features": FEATURES})
        return lambda: bw.apply(found, rows, folder / "chosen.parquet")

    def copy(folder):
        import polars as pl

        high = pl.when(pl.col("x0") > 0)
        query = pl.scan_parquet(backtest(folder, millions)).with_columns(
            chosen_model=high.then(pl.lit("a")).otherwise(pl.lit("b")),
            chosen_prediction=high.then("a").otherwise("b"),
        )
        return lambda: query.sink_parquet(folder / "copied.parquet")

    title = f"apply to Parquet, {millions * ROWS_IN_FILE:,} rows"
    return Case(title, ours, {Baseline("Polars with one rule by hand"): copy}, threads=2)


CASES = [
    comparing("a folder read whole", 1, features=FEATURES),
    comparing("a folder streamed", 10, features=FEATURES),
    comparing("a folder streamed", 100, features=FEATURES, target=1 / 3),
    comparing("time and clusters", 10, features=FEATURES, time="day", cluster="store"),
    comparing("a LazyFrame", 10, through="lazy", features=FEATURES),
    comparing("two Dask workers", 10, through="dask", features=FEATURES),
    comparing("20 groups", 10, by="city"),
    comparing("5,000 groups", 10, by="store", time="day"),
    comparing("a blend", 10, features=FEATURES, strategy="blend"),
    applying(1),
    applying(10),
]
