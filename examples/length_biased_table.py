"""Table 1 of Payandeh Najafabadi, Barmalzan and Aghaei's paper on weighted model confidence sets.

Length-biased lognormal samples (μ = 2, σ² = 0.5) are fitted by three length-biased families, and
each family's statistic min_j T_ij is averaged. Run: python examples/length_biased_table.py [RUNS]
"""

import sys

import numpy as np

import bestwhere as bw

FAMILIES = ["lognorm", "gamma", "weibull_min"]
PUBLISHED = {50: (0.98, -1.12, -1.48), 200: (1.87, -1.88, -2.37), 300: (2.24, -2.24, -2.80)}


def mean_statistics(n, runs):
    """Each family's mean statistic, and the Monte Carlo error of that mean."""
    rng = np.random.default_rng(n)
    statistics = []
    for _ in range(runs):
        # Sampling a lognormal in proportion to length raises μ by σ².
        x = rng.lognormal(2 + 0.5, np.sqrt(0.5), n)
        found = bw.compare_distributions(x, FAMILIES, bias="length", rule="paper")
        statistics.append([found.statistics[name] for name in FAMILIES])
    return np.mean(statistics, axis=0), np.std(statistics, axis=0) / np.sqrt(runs)


def main(runs=1000):
    print(f"{'n':>4}  {'family':12}{'paper':>7}{'here':>7}{'error':>7}")
    for n, published in PUBLISHED.items():
        for name, *figures in zip(FAMILIES, published, *mean_statistics(n, runs), strict=True):
            print(f"{n:4}  {name:12}" + "".join(f"{figure:7.2f}" for figure in figures))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
