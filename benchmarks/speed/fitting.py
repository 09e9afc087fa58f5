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
FROM_ZERO = {"lognorm", "gamma", "weibull_min", "expon", "genpareto", "fisk", "burr12", "nakagami"}
SIZES = (200, 10_000, 100_000)
OPTIONS = (
    "length bias", "focus", "weights", "counts", "censored score", "negative binomial",
    "own family",
)  # fmt: skip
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
    bw.fit(losses(20), family)  # SciPy's import is not timed on either side.
    return partial(bw.fit, losses(n), family)


def rising(x):
    return x / (x + 5)


def weights(n):
    return np.random.default_rng(1).integers(1, 9, n)


def accidents(n):
    return np.random.default_rng(n).negative_binomial(2.5, 0.1, n)


def gompertz(x, a, b):
    return np.log(a) + b * x - a / b * np.expm1(b * x)


def our_option(option, n, _folder):
    x, fit, family, options = losses(n), bw.fit, "weibull_min", {}
    if option == "negative binomial":
        x, family = accidents(n), "nbinom"
    elif option == "own family":
        bounds = dict.fromkeys("ab", (0, None))
        family = bw.OwnFamily("gompertz", gompertz, {"a": 0.1, "b": 0.1}, bounds=bounds)
    else:
        options = {
            "length bias": {"bias": "length"},
            "focus": {"focus": rising},
            "weights": {"weights": weights(n)},
            "counts": {"counts": weights(n)},
            "censored score": {"region": (3, None), "score": "censored"},
        }[option]
    return partial(fit, x, family, **options)


def scipy_option(option, n, _folder):
    """The same likelihood, written out for a general optimiser."""
    from scipy import integrate, optimize, stats

    x, w, counts, law = losses(n), weights(n), accidents(n), stats.weibull_min
    emphasis, tail = rising(x), x[x >= 3]

    def focused(c, s):
        mass = integrate.quad(
            lambda v: rising(v) * c / s * (v / s) ** (c - 1) * np.exp(-((v / s) ** c)), 0, np.inf
        )[0]
        return emphasis @ (law.logpdf(x, c, 0, s) - np.log(mass))

    def weighted(c, s):
        return w @ law.logpdf(x, c, 0, s)

    def censored(c, s):
        return law.logpdf(tail, c, 0, s).sum() + (n - tail.size) * np.log(law.cdf(3, c, 0, s))

    loglik = {
        "length bias": lambda c, s: law.logpdf(x, c, 0, s).sum() - n * np.log(law.mean(c, 0, s)),
        "focus": focused,
        "weights": weighted,
        "counts": weighted,
        "censored score": censored,
        "negative binomial": lambda size, odds: stats.nbinom.logpmf(
            counts, size, 1 / (1 + odds)
        ).sum(),
        "own family": lambda a, b: gompertz(x, a, b).sum(),
    }[option]
    start = np.log([0.1, 0.1] if option == "own family" else [1.5, 3.0])
    return partial(
        optimize.minimize, lambda logs: -loglik(*np.exp(logs)), start, method="Nelder-Mead"
    )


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
        for n in SIZES
    ),
    *(
        Case(
            f"fit {family}, {n:,} rows",
            partial(our_one, family, n),
            {"SciPy": partial(scipy_set, n, [family])},
        )
        for family in ("burr12", "nakagami", "skewnorm")
        for n in SIZES
    ),
    *(
        Case(
            f"fit with {option}, {n:,} rows",
            partial(our_option, option, n),
            {"SciPy's minimize": partial(scipy_option, option, n)},
        )
        for option in OPTIONS
        for n in SIZES
    ),
    *(
        Case(
            f"quantile interval, {n:,} rows",
            partial(our_interval, n),
            {"199 SciPy refits": partial(scipy_interval, n)},
            peer_scale=199,
        )
        for n in SIZES
    ),
    Case(
        "a million truncated draws",
        partial(our_draws, 1_000_000),
        {"SciPy": partial(scipy_draws, 1_000_000)},
    ),
]
