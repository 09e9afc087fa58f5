"""Fitting distributions, against SciPy's `fit` and surpyval."""

import warnings
from functools import partial

import numpy as np

import bestwhere as bw
from benchmarks.speed.case import Case

THIRTEEN = [
    "norm", "lognorm", "gamma", "weibull_min", "expon", "logistic", "laplace", "cauchy", "t",
    "genpareto", "genextreme", "fisk", "burr12",
]  # fmt: skip
# SciPy is told that these start at 0, as ours do. That leaves it less to search.
FROM_ZERO = {"lognorm", "gamma", "weibull_min", "expon", "genpareto", "fisk", "burr12"}
SURPYVAL = {
    "weibull_min": "Weibull", "lognorm": "LogNormal", "gamma": "Gamma", "fisk": "LogLogistic",
}  # fmt: skip


def losses(n):
    return np.random.default_rng(n).lognormal(1.0, 0.6, n)


def scipy_fits(x, families=THIRTEEN):
    from scipy import stats

    with warnings.catch_warnings(action="ignore"):
        return {
            name: getattr(stats, name).fit(x, **({"floc": 0} if name in FROM_ZERO else {}))
            for name in families
        }


def our_set(n, _folder):
    return partial(bw.compare_distributions, losses(n), families=THIRTEEN)


def scipy_set(n, families, _folder):
    from scipy import stats  # noqa: F401  (imported here so that it is not timed)

    return partial(scipy_fits, losses(n), families)


def incomplete(kind, n):
    """The data, our options and surpyval's."""
    x = losses(n)
    if kind == "truncated":
        return x[x > 2], {"region": (2, None)}, {"x": x[x > 2], "tl": 2}
    if kind == "interval-censored":
        ends = np.column_stack([np.floor(4 * x) / 4 + 0.01, np.floor(4 * x) / 4 + 0.26])
        return ends, {}, {"xl": ends[:, 0], "xr": ends[:, 1]}
    stop = np.random.default_rng(1).exponential(8, n)
    seen = np.minimum(x, stop)
    return seen, {"censored": x > stop}, {"x": seen, "c": (x > stop).astype(int)}


def our_incomplete(kind, n, _folder):
    x, options, _ = incomplete(kind, n)
    fit = bw.fit
    # surpyval computes its covariance while it fits, so ours is asked for too.
    return lambda: [fit(x, family, **options).stderr for family in SURPYVAL]


def surpyval_incomplete(kind, n, _folder):
    import surpyval

    options = incomplete(kind, n)[2]
    return lambda: [getattr(surpyval, name).fit(**options) for name in SURPYVAL.values()]


def our_one(family, n, _folder):
    return partial(bw.fit, losses(n), family)


def our_biased(n, _folder):
    return partial(bw.fit, losses(n), "weibull_min", bias="length")


def scipy_biased(n, _folder):
    from scipy import optimize, stats

    x = losses(n)

    def cost(logs):
        law = stats.weibull_min(np.exp(logs[0]), scale=np.exp(logs[1]))
        return np.log(law.mean()) - law.logpdf(x).mean()

    return partial(optimize.minimize, cost, [0.0, np.log(x.mean())], method="Nelder-Mead")


def our_interval(n, _folder):
    x, fit = losses(n), bw.fit
    return lambda: fit(x, "genextreme").quantile(0.99)


def scipy_interval(n, _folder):
    """One of the refits that a bootstrap interval needs."""
    return scipy_set(n, ["genextreme"], _folder)


def our_draws(n, _folder):
    return partial(bw.fit(losses(1000), "lognorm", region=(2, 20)).distribution.rvs, n, rng=0)


def scipy_draws(n, _folder):
    from scipy import stats

    law = stats.truncate(stats.exp(0.6 * stats.Normal() + 1), lb=2, ub=20)
    return partial(law.sample, n, rng=0)


CASES = [
    *(
        Case(
            f"13 families, {n:,} rows",
            partial(our_set, n),
            {"SciPy": partial(scipy_set, part, THIRTEEN)},
            target=target,
            peer_scale=n / part,
        )
        for n, part, target in ((1000, 1000, 5), (100_000, 100_000, 30), (1_000_000, 100_000, 30))
    ),
    *(
        Case(
            f"4 {kind} fits, {n:,} rows",
            partial(our_incomplete, kind, n),
            {"surpyval": partial(surpyval_incomplete, kind, n)},
            target=5,
        )
        for kind in ("truncated", "right-censored", "interval-censored")
        for n in (200, 10_000)
    ),
    *(
        Case(
            f"fit {family}, {n:,} rows",
            partial(our_one, family, n),
            {"SciPy": partial(scipy_set, n, [family])},
        )
        for family, n in (("burr12", 200), ("burr12", 10_000), ("burr12", 100_000))
    ),
    *(
        Case(
            f"length-biased fit, {n:,} rows",
            partial(our_biased, n),
            {"SciPy's minimize": partial(scipy_biased, n)},
        )
        for n in (200, 100_000)
    ),
    *(
        Case(
            f"quantile interval, {n:,} rows",
            partial(our_interval, n),
            {"199 SciPy refits": partial(scipy_interval, n)},
            peer_scale=199,
        )
        for n in (200, 10_000)
    ),
    Case(
        "a million truncated draws",
        partial(our_draws, 1_000_000),
        {"SciPy": partial(scipy_draws, 1_000_000)},
    ),
]
