"""Vuong sets, goodness of fit, splices and their quantiles, and one analysis for each group."""

import warnings
from functools import partial
from itertools import combinations

import numpy as np

import bestwhere as bw
from benchmarks.speed.case import Baseline, Case

POSITIVE = ("lognorm", "gamma", "weibull_min", "expon", "genpareto", "fisk", "burr12")
FAMILIES = (*POSITIVE, "norm", "logistic", "laplace", "cauchy", "t", "genextreme")
PIECES = (("lognorm", "gamma", "weibull_min"), ("genpareto", "lognorm", "weibull_min"))
CUT = 8.0
GROUPS, GROUP_ROWS, GROUPS_FOR_SCIPY = 10_000, 200, 25


def values(n):
    return np.random.default_rng(0).lognormal(1, 0.7, n)


def logliks(n, k):
    return np.random.default_rng(0).normal(-1 - 0.01 * np.arange(k), 0.5, (n, k))


def vuong(folder, n, k):
    return partial(bw.vuong_set, logliks(n, k), n_params=2)


def vuong_by_pairs(folder, n, k):
    columns = np.ascontiguousarray(logliks(n, k).T)
    return lambda: [(gap := a - b).mean() / gap.std() for a, b in combinations(columns, 2)]


def goodness(folder, n):
    return partial(bw.compare_distributions, values(n), ["weibull_min"], goodness_of_fit=True)


def scipy_goodness(folder, n):
    from scipy import stats

    options = {"known_params": {"loc": 0}, "statistic": "ks", "n_mc_samples": 19, "rng": 0}
    return partial(stats.goodness_of_fit, stats.weibull_min, values(n), **options)


def words(n):
    return np.random.default_rng(0).zipf(2.2, n)


def count_set(folder, n):
    return partial(bw.compare_distributions, words(n), ["poisson", "nbinom", "geom", "zipf"])


def scipy_counts(folder, n):
    """The two fits that have no formula, on the distinct values."""
    from scipy import optimize, stats

    x = words(n)

    def job():
        k, often = np.unique(x, return_counts=True)
        optimize.minimize_scalar(lambda a: -often @ stats.zipf.logpmf(k, a), bounds=(1.01, 9))
        optimize.minimize(
            lambda u: -often @ stats.nbinom.logpmf(k, np.exp(u[0]), 1 / (1 + np.exp(u[1]))),
            [0, 0],
            method="Nelder-Mead",
        )

    return job


def splice(folder, n, cuts=CUT):
    return partial(bw.splice, values(n), cuts, PIECES)


def scipy_splice(folder, n):
    """Only the six truncated fits, each by a general optimiser."""
    from scipy import optimize, stats

    x = values(n)

    def fit(law, rows, low, high):
        loc = low if law.name == "genpareto" else 0

        def loss(logs):
            shape, scale = np.exp(logs)
            mass = -np.diff(law.sf([low, high], shape, loc, scale))[0]
            return rows.size * np.log(mass) - law.logpdf(rows, shape, loc, scale).sum()

        return optimize.minimize(loss, [0, np.log(rows.mean())], method="Nelder-Mead")

    return lambda: [
        fit(getattr(stats, name), x[(x > low) & (x <= high)], low, high)
        for names, (low, high) in zip(PIECES, [(0, CUT), (CUT, np.inf)], strict=True)
        for name in names
    ]


def spliced_normals():
    return bw.splice(values(2000), 3.0, "norm", region=(0, 20)).best


def quantiles(folder, n):
    return partial(spliced_normals().distribution.ppf, np.random.default_rng(0).random(n))


def scipy_quantiles(folder, n):
    from scipy import stats

    member = spliced_normals()
    parts = [
        stats.truncate(stats.Normal(), *(np.array(part.support()) - loc) / scale) * scale + loc
        for part, (loc, scale) in ((p, p.params.values()) for p in member.distribution.parts)
    ]
    mixture = stats.Mixture(parts, weights=member.weights)
    return partial(mixture.icdf, np.random.default_rng(0).random(n))


def fleet():
    rng = np.random.default_rng(0)
    shapes = rng.uniform(0.8, 4, (GROUPS, 1))
    return rng.gamma(shapes, 100, (GROUPS, GROUP_ROWS))


def groups(folder, n_jobs, n_groups=GROUPS):
    import polars as pl

    from bestwhere.cli import main

    path = folder / "fleet.parquet"
    units = np.arange(n_groups).repeat(GROUP_ROWS)
    pl.DataFrame({"unit": units, "life": fleet()[:n_groups].ravel()}).write_parquet(path)
    options = f"--column life --by unit --families {','.join(FAMILIES)} --n-jobs {n_jobs}"

    def job():
        assert main(["fit", str(path), *options.split()]) == 0

    return job


def scipy_groups(folder):
    from scipy import stats

    warnings.simplefilter("ignore")
    samples = fleet()[:GROUPS_FOR_SCIPY]
    return lambda: [
        getattr(stats, name).fit(x, **({"floc": 0} if name in POSITIVE else {}))
        for x in samples
        for name in FAMILIES
    ]


def sized(name, ours, peer, theirs, peer_rows=None, scale=1.0, **size):
    """`peer_rows` runs the peer on fewer rows; `scale` says how much else it leaves out."""
    smaller = size | {"n": peer_rows or size["n"]}
    peers = {peer: partial(theirs, **smaller)}
    return Case(name, partial(ours, **size), peers, peer_scale=scale * size["n"] / smaller["n"])


CASES = [
    *(
        sized(
            f"vuong_set, {n:,} rows × {k} models",
            vuong,
            Baseline("NumPy, statistics only"),
            vuong_by_pairs,
            n=n,
            k=k,
        )
        for n, k in [(200, 4), (10_000, 20), (100_000, 20), (100_000, 100)]
    ),
    *(
        sized(
            f"Bootstrap goodness of fit, Weibull, {n:,} rows, 199 resamples",
            goodness,
            "scipy.stats.goodness_of_fit",
            scipy_goodness,
            scale=10,
            n=n,
        )
        for n in (100, 2000, 20_000)
    ),
    *(
        sized(
            f"splice, 3 + 3 families, {n:,} rows", splice, "SciPy's fits alone", scipy_splice, n=n
        )
        for n in (500, 10_000, 100_000)
    ),
    *(
        sized(
            f"splice with the cut chosen, {n:,} rows",
            partial(splice, cuts="auto"),
            "SciPy's fits at 10 cuts",
            scipy_splice,
            scale=10,
            n=n,
        )
        for n in (500, 10_000, 100_000)
    ),
    *(
        sized(
            f"4 families of counts, {n:,} rows",
            count_set,
            Baseline("two SciPy fits, with no set"),
            scipy_counts,
            n=n,
        )
        for n in (200, 10_000, 100_000)
    ),
    *(
        sized(
            f"Spliced quantiles, {n:,} items",
            quantiles,
            "scipy.stats.Mixture",
            scipy_quantiles,
            peer_rows=min(n, 20_000),
            n=n,
        )
        for n in (10, 100_000, 1_000_000)
    ),
    *(
        Case(
            f"fit --by, {n_groups:,} groups of 200 values, 13 families",
            partial(groups, n_jobs=1, n_groups=n_groups),
            {"a SciPy loop": scipy_groups},
            target=10,
            peer_scale=n_groups / GROUPS_FOR_SCIPY,
        )
        for n_groups in (GROUPS // 10, GROUPS)
    ),
    Case(
        "fit --by, the same on two workers",
        partial(groups, n_jobs=2),
        {Baseline("one worker"): partial(groups, n_jobs=1)},
        target=1.6,
        threads=2,
    ),
]
