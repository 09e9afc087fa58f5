"""Example 2 of Payandeh Najafabadi, Barmalzan and Aghaei's paper, on a stand-in density.

The paper's own density was not available. The stand-in has its shape: ⅓ Laplace(−4, 0.5) and
⅔ logistic(6, 1), with 500 rows cut at 0. Run: python examples/two_mode_splice.py [RUNS]
"""

import sys

import numpy as np
from scipy import special

import bestwhere as bw

FAMILIES = [["norm", "cauchy", "logistic", "laplace"], ["gamma", "weibull_min", "lognorm"]]


def spliced(rng, n=500):
    x = np.where(rng.random(n) < 1 / 3, rng.laplace(-4, 0.5, n), rng.logistic(6, 1, n))
    return bw.splice(x, cuts=[0], families=FAMILIES, rule="paper")


def decisions(runs):
    """Each family's mean statistic, and whether that mean passes the paper's test."""
    rng = np.random.default_rng(0)
    splices = [spliced(rng) for _ in range(runs)]
    found = {}
    for k, names in enumerate(FAMILIES):
        critical = special.ndtri(splices[0].pieces[k].alpha / (len(names) - 1))
        for name in names:
            mean = np.mean([each.pieces[k].statistics[name] for each in splices])
            found[name] = (mean, mean >= critical)
    return found


def main(runs=1000):
    for name, (mean, stays) in decisions(runs).items():
        print(f"{name:12}{mean:6.2f}  {'stays' if stays else 'leaves'}")
    print(f"\nOne sample:\n{spliced(np.random.default_rng(1))}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
