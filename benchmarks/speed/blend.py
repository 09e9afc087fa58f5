"""Fitting and applying the "pick" and "blend" strategies."""

from functools import partial

from benchmarks.speed.case import Case
from benchmarks.speed.comparison import compare, forecasts

RESIDUALS = "LightGBM, 300 trees on the average's residuals"
ROUTED = 100_000
# deskit's time is in proportion to the rows that it routes, so it routes only these.
ROUTED_BY_DESKIT = 10_000


def residual_boosting(folder, shape, loss="squared"):
    """A new model with no validation and no weights: a floor on the cost of boosting these rows."""
    import lightgbm

    table, features, models = forecasts(**shape)
    inputs = table[features + models].to_numpy()
    residuals = table["y"].to_numpy() - table[models].to_numpy().mean(axis=1)
    objective = {"squared": "l2", "absolute": "l1"}[loss]
    options = {"objective": objective, "num_threads": 1, "verbose": -1}
    return lambda: lightgbm.train(options, lightgbm.Dataset(inputs, residuals), 300)


def routing(folder, shape, strategy):
    import bestwhere as bw

    table, features, models = forecasts(2 * ROUTED, **shape)
    saved = folder / "blend.json"
    if not saved.exists():
        options = {"models": models, "features": features, "strategy": strategy}
        bw.compare(table[:ROUTED], actual="y", **options).save(saved)
    comparison, new = bw.load(saved), table[ROUTED:]
    return lambda: comparison.predict(new)


def deskit_routing(folder, shape):
    from deskit.des.dewsu import DEWSU

    table, features, models = forecasts(2 * ROUTED, **shape)
    known, new = table[:ROUTED], table[ROUTED : ROUTED + ROUTED_BY_DESKIT]
    router = DEWSU(task="regression", metric="mse")
    router.fit(known[features].to_numpy(), known["y"], {m: known[m].to_numpy() for m in models})
    inputs, predictions = new[features].to_numpy(), {m: new[m].to_numpy() for m in models}
    return lambda: router.predict(inputs, predictions)


def _fitting(shape, **options):
    size = f"{shape['n']:,} rows, {shape['n_features']} features, {shape['n_models']} models"
    return Case(
        f"fit, {options.get('loss', 'squared')} loss, {size}",
        partial(compare, shape=shape, strategy="blend", **options),
        {RESIDUALS: partial(residual_boosting, shape=shape, **options)},
    )


def _routing(strategy, shape):
    size = f"{ROUTED:,} new rows, {shape['n_features']} features, {shape['n_models']} models"
    return Case(
        f"{strategy}, {size}",
        partial(routing, shape=shape, strategy=strategy),
        {"deskit DEWS-U": partial(deskit_routing, shape=shape)},
        target=100,
        peer_scale=ROUTED / ROUTED_BY_DESKIT,
    )


CASES = [
    _fitting({"n": 1000, "n_features": 5, "n_models": 4}),
    _fitting({"n": 40_000, "n_features": 20, "n_models": 8}),
    _fitting({"n": 40_000, "n_features": 20, "n_models": 8}, loss="absolute"),
    _fitting({"n": 400_000, "n_features": 20, "n_models": 8}),
    _routing("blend", {"n_features": 20, "n_models": 8}),
    _routing("pick", {"n_features": 10, "n_models": 4}),
]
