"""The estimators against stacking, routing against deskit, and MoMa against the paper's steps."""

from functools import partial

import numpy as np

import bestwhere as bw
from benchmarks.moma_reference import line_by_line
from benchmarks.speed.case import Baseline, Case

STRATEGIES = ("map", "pick", "blend")


def rows(n, seed=0):
    """Eight features; the target follows a different one in each quadrant of the first two."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 8))
    quadrant = 2 * (X[:, 0] > 0) + (X[:, 1] > 0)
    return X, 3 * np.sin(X[np.arange(n), 2 + quadrant]) + rng.normal(size=n)


def members(trees):
    """Four boosters of like cost, each on two columns and best in one quadrant."""
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import GradientBoostingRegressor
    from sklearn.pipeline import make_pipeline

    def member(column):
        booster = GradientBoostingRegressor(n_estimators=trees, random_state=0)
        return make_pipeline(make_column_transformer(("passthrough", [column, 7])), booster)

    return [(f"m{j}", member(2 + j)) for j in range(4)]


def estimator(strategy, trees, **options):
    from sklearn.ensemble import StackingRegressor

    if strategy is None:
        return StackingRegressor(members(trees), **options)
    return bw.MoMRegressor(members(trees), strategy=strategy, **options)


def fitting(strategy, n, trees, folder):
    return partial(estimator(strategy, trees).fit, *rows(n))


def predicting(strategy, n, folder):
    return partial(estimator(strategy, 100, cv=2).fit(*rows(1500)).predict, rows(n, 1)[0])


def forecasts(n, seed):
    X, y = rows(n, seed)
    return X, y, {f"m{j}": 3 * np.sin(X[:, 2 + j]) for j in range(4)}


def routing(n, folder):
    def table(X, y, predictions):
        return {f"x{j}": np.ascontiguousarray(X[:, j]) for j in range(8)} | predictions | {"y": y}

    found = bw.compare(
        table(*forecasts(n, 0)), actual="y", models=["m*"], features=[f"x{j}" for j in range(8)]
    )
    return partial(found.predict, table(*forecasts(n, 1)))


def deskit_routing(n, n_routed, folder):
    from deskit.des.dewsu import DEWSU

    router = DEWSU(task="regression", metric="mse")
    router.fit(*forecasts(n, 0))
    X, _, predictions = forecasts(n_routed, 1)
    return partial(router.predict, X, predictions)


def ball_losses(n):
    X, y, predictions = forecasts(n, 0)
    return X, (y[:, None] - np.column_stack(list(predictions.values()))) ** 2


def moma(n, options, folder):
    return partial(bw.MoMa(**options).fit, *ball_losses(n))


def paper(n, folder):
    X, losses = ball_losses(n)
    return lambda: line_by_line(X, losses, 0.02, 20, 30, np.random.default_rng(0))


def tree(n, folder):
    return partial(bw.RegionTree().fit, *ball_losses(n))


def classifying(strategy, n, folder):
    from sklearn.ensemble import StackingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.tree import DecisionTreeClassifier

    pool = [("line", LogisticRegression()), ("tree", DecisionTreeClassifier(max_depth=6))]
    model = bw.MoMClassifier(pool, strategy=strategy) if strategy else StackingClassifier(pool)
    X, y = rows(n)
    return partial(model.fit, X, np.digitize(y, [-1, 1]))


PUBLISHED = {"p": 0.02, "d1": 20, "d2": 30, "stop": "paper"}
CASES = [
    # Every member here is of use, so picking and blending must run them all, as stacking does.
    *(
        Case(
            f"MoMRegressor.predict, {strategy}, {n:,} rows",
            partial(predicting, strategy, n),
            {"StackingRegressor": partial(predicting, None, n)},
            target=2 if (strategy, n) == ("map", 100_000) else None,
        )
        for strategy, n in [("map", 100), *((s, 100_000) for s in STRATEGIES), ("map", 1_000_000)]
    ),
    *(
        Case(
            f"MoMRegressor.fit, {strategy}, 3,000 rows, members that take seconds",
            partial(fitting, strategy, 3000, 200),
            {"StackingRegressor": partial(fitting, None, 3000, 200)},
            target=1 / 1.2,
        )
        for strategy in STRATEGIES
    ),
    *(
        Case(
            f"MoMClassifier.fit, map, {n:,} rows, quick members",
            partial(classifying, "map", n),
            {"StackingClassifier": partial(classifying, None, n)},
        )
        for n in (500, 5000, 50_000)
    ),
    # Each query costs deskit the same, so a twentieth are timed. blend.py has pick and blend.
    Case(
        "Routing by a map, 100,000 rows",
        partial(routing, 100_000),
        {"deskit DEWS-U": partial(deskit_routing, 100_000, 5000)},
        target=100,
        peer_scale=20,
    ),
    # A tenth of the rows are timed. The steps slow faster than the rows grow, so this is a floor.
    Case(
        "MoMa as published, 100,000 rows",
        partial(moma, 100_000, PUBLISHED),
        {"line by line": partial(paper, 10_000)},
        target=50,
        peer_scale=10,
    ),
    *(
        Case(
            f"MoMa, validated, {n:,} rows",
            partial(moma, n, {}),
            {Baseline("RegionTree"): partial(tree, n)},
        )
        for n in (1000, 100_000, 1_000_000)
    ),
]
