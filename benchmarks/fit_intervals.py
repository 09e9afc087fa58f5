"""How often a fit's 95% quantile intervals hold the truth: python -m benchmarks.fit_intervals"""

import sys

import numpy as np
from scipy import stats

import bestwhere as bw

PROBABILITIES = np.array([0.01, 0.5, 0.99, 0.999])


def plain(law, n):
    return lambda rng: (law.rvs(n, random_state=rng), {}, law.ppf(PROBABILITIES))


def tail(rng):
    law = stats.lognorm(1.0)
    x, truth = law.ppf(rng.uniform(0.8, 1, 200)), law.ppf(0.8 + 0.2 * PROBABILITIES)
    return x, {"region": (law.ppf(0.8), None)}, truth


def censored(rng):
    law = stats.weibull_min(1.5)
    x, stop = law.rvs(60, random_state=rng), rng.exponential(1.2, 60)
    return np.minimum(x, stop), {"censored": x > stop}, law.ppf(PROBABILITIES)


def biased(rng):
    return rng.gamma(4, size=100), {"bias": "length"}, stats.gamma(3).ppf(PROBABILITIES)


def weighted(rng):
    x = rng.lognormal(size=1000)
    chance = np.where(x > 1, 0.5, 0.1)
    seen = rng.random(x.size) < chance
    return x[seen], {"weights": 1 / chance[seen]}, stats.lognorm(1).ppf(PROBABILITIES)


DESIGNS = {
    "Lognormal, 15 rows": ("lognorm", plain(stats.lognorm(1), 15)),
    "Gamma, 50 rows": ("gamma", plain(stats.gamma(2), 50)),
    "Weibull, 10 rows": ("weibull_min", plain(stats.weibull_min(3), 10)),
    "Pareto, 20 rows": ("pareto", plain(stats.pareto(1.2), 20)),
    "Bounded GEV, 20 rows": ("genextreme", plain(stats.genextreme(0.15), 20)),
    "GEV, 60 rows": ("genextreme", plain(stats.genextreme(-0.1), 60)),
    "Bounded generalised Pareto, 25 rows": ("genpareto", plain(stats.genpareto(-0.3), 25)),
    "Generalised Pareto, 15 rows": ("genpareto", plain(stats.genpareto(0.15), 15)),
    "Generalised Pareto, 100 rows": ("genpareto", plain(stats.genpareto(0.5), 100)),
    "t on normal data, 200 rows": ("t", plain(stats.norm(), 200)),
    "Burr XII, 200 rows": ("burr12", plain(stats.burr12(2, 3), 200)),
    "Laplace, 100 rows": ("laplace", plain(stats.laplace(), 100)),
    "Lognormal's top fifth, 200 rows": ("lognorm", tail),
    "Weibull, half of 60 rows censored": ("weibull_min", censored),
    "Length-biased gamma, 100 rows": ("gamma", biased),
    "Weighted lognormal, 300 rows": ("lognorm", weighted),
}


def main(runs=1000):
    print("| Design | 1% | 50% | 99% | 99.9% |\n|---|--:|--:|--:|--:|")
    for name, (family, draw) in DESIGNS.items():
        rng, held = np.random.default_rng(0), np.zeros(PROBABILITIES.size)
        for _ in range(runs):
            x, options, truth = draw(rng)
            found = bw.fit(x, family, **options).quantile(PROBABILITIES)
            held += (found.low <= truth) & (truth <= found.high)
        print(
            f"| {name} | {' | '.join(f'{100 * share:.1f}' for share in held / runs)} |", flush=True
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
