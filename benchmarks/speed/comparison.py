"""`compare`, its tree, and routing new rows."""

from functools import partial

import numpy as np

from benchmarks.speed.case import Baseline, Case

TREE = Baseline("one depth-6 DecisionTreeRegressor")


def forecasts(n, n_features=20, n_models=8, n_categories=0, regions=True):
    """Each model is most accurate near its own point in the space of four features."""
    import polars as pl

    rng = np.random.default_rng(11)
    columns = {f"x{k}": rng.normal(size=n) for k in range(n_features)}
    actual = rng.normal(size=n)
    for j in range(n_models):
        centre = rng.normal(size=4) if regions else np.zeros(4)
        distance = np.sqrt(sum((columns[f"x{k}"] - centre[k]) ** 2 for k in range(4)))
        columns[f"m{j}"] = actual + rng.normal(size=n) * (1 + distance / 2)
    if n_categories:
        columns["shop"] = pl.Series(rng.integers(n_categories, size=n)).cast(pl.String)
    extras = {"y": actual, "day": np.arange(n) * 2000 // n, "w": rng.lognormal(size=n)}
    table = pl.DataFrame(columns | extras)
    features = [name for name in columns if not name.startswith("m")]
    return table, features, [f"m{j}" for j in range(n_models)]


def compare(folder, shape, as_pandas=False, **options):
    import bestwhere as bw

    table, features, models = forecasts(**shape)
    table = table.to_pandas() if as_pandas else table
    options = {"features": features} | options
    return lambda: bw.compare(table, actual="y", models=models, **options)


def losses_and_features(shape):
    table, features, models = forecasts(**shape)
    losses = (table[models].to_numpy() - table["y"].to_numpy()[:, None]) ** 2
    return table[features].cast(float).to_numpy(), losses


def sklearn_tree(folder, shape):
    from sklearn.tree import DecisionTreeRegressor

    features, losses = losses_and_features(shape)
    return lambda: DecisionTreeRegressor(max_depth=6).fit(features, losses)


def region_tree(folder, shape):
    import bestwhere as bw

    features, losses = losses_and_features(shape)
    return lambda: bw.RegionTree().fit(features, losses)


def arch_by_group(folder, shape, n_groups):
    from arch.bootstrap import MCS

    table, _, models = forecasts(**shape)
    groups = table.partition_by("shop")[:n_groups]
    losses = [(g[models].to_numpy() - g["y"].to_numpy()[:, None]) ** 2 for g in groups]
    return lambda: [MCS(one, 0.05, seed=0).compute() for one in losses]


def routing(folder, n, job, by_polars=False):
    import polars as pl

    import bestwhere as bw

    table, features, models = forecasts(n, n_features=4, n_models=3)
    result = bw.compare(table[:20_000], actual="y", models=models, features=features)
    if by_polars:
        sql = result.to_sql().replace("NULLIF(", "(").replace(", 'NaN')", ")")
        # Without its quotes, a model's name is its column of predictions.
        rules = pl.sql_expr(sql.replace("'", "") if job == "predict" else sql)
        return lambda: table.select(rules)
    if job == "save":
        return lambda: (result.save(folder / "map.json"), bw.load(folder / "map.json").to_sql())
    return partial(getattr(result, job), table)


def against_tree(name, shape, target=None, part=1, threads=1, **options):
    peer = partial(sklearn_tree, shape=shape | {"n": shape["n"] // part})
    ours = partial(compare, shape=shape, **options)
    return Case(f"compare, {name}", ours, {TREE: peer}, target, threads, peer_scale=part)


def by_groups(n, n_groups):
    shape = {"n": n, "n_features": 4, "n_categories": n_groups}
    timed = min(n_groups, 5)
    return Case(
        f"compare by {n_groups:,} groups, {n:,} rows × 8 models",
        partial(compare, shape=shape, by="shop", features=None),
        {"arch's MCS in each group": partial(arch_by_group, shape=shape, n_groups=timed)},
        peer_scale=n_groups / timed,
    )


USUAL = {"n": 400_000}
CASES = [
    against_tree("400,000 rows × 20 features × 8 models", USUAL, target=3),
    against_tree("the same on two threads", USUAL, part=4, threads=2),
    against_tree("the same from pandas", USUAL, part=4, as_pandas=True),
    against_tree("the same with time and weights", USUAL, part=4, time="day", weight="w"),
    against_tree("the same with no true regions", USUAL | {"regions": False}, part=4),
    against_tree("the same with 5,000 categories", USUAL | {"n_categories": 5000}, part=4),
    against_tree("4,000 rows × 20 features × 8 models", {"n": 4_000}),
    against_tree("40,000 rows × 20 features × 8 models", {"n": 40_000}),
    against_tree("4,000,000 rows × 20 features × 8 models", {"n": 4_000_000}, part=40),
    against_tree("20,000 rows × 500 features × 8 models", {"n": 20_000, "n_features": 500}, part=4),
    against_tree("50,000 rows × 20 features × 200 models", {"n": 50_000, "n_models": 200}, part=4),
    by_groups(100_000, 20),
    by_groups(40_000, 1_000),
    by_groups(400_000, 10_000),
    Case(
        "RegionTree.fit, 100,000 rows × 20 features × 8 models",
        partial(region_tree, shape={"n": 100_000}),
        {TREE: partial(sklearn_tree, shape={"n": 100_000})},
    ),
    *(
        Case(
            f"{job}, {n:,} rows",
            partial(routing, n=n, job=job),
            {"Polars evaluating the rules": partial(routing, n=n, job=job, by_polars=True)},
        )
        for job in ("choose", "predict")
        for n in (1_000_000, 10_000_000)
    ),
    Case("save, load and to_sql", partial(routing, n=20_000, job="save"), {}),
]
