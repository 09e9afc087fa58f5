"""Coverage and size of confidence sets from losses, ours beside arch's, as Markdown tables.

Coverage is the share of runs that keep all of m equally good models, at a nominal 90%. Size is the
mean number kept when the same losses are shifted so that the models get steadily worse.
"""

import argparse
import itertools
import math
import zlib

import numpy as np

import bestwhere as bw
from benchmarks.calibration.loss_designs import DESIGNS, ORDINARY
from bestwhere.parallel import run_each

ALPHA = 0.1
ROWS = (100, 500, 5000)
# The worst model's handicap, in true standard errors of a typical difference.
WORST_GAP = 8
# Runs for each number of models, and a third as many at 5,000 rows. Sizes use the first tenth.
RUNS = {2: 800, 10: 800, 100: 240}


def ours(**settings):
    def kept(losses, options, seed):
        return len(bw.confidence_set(losses, alpha=ALPHA, rng=seed, **options, **settings).included)

    return kept


def in_order(losses, options):
    """arch takes no weights, time or clusters, so it gets the rows sorted by period or cluster."""
    labels = options.get("time", options.get("cluster"))
    return losses if labels is None else losses[np.argsort(labels, kind="stable")]


def textbook(losses, options, seed):
    """The procedure that arch runs by default, in our code, which is fast enough for many runs."""
    return ours(resampling="stationary")(in_order(losses, options), {}, seed)


def arch(losses, options, seed):
    """Its defaults. With 100 models it takes seconds a set."""
    from arch.bootstrap import MCS

    found = MCS(in_order(losses, options), ALPHA, seed=seed)
    try:
        with np.errstate(all="ignore"):
            found.compute()
    except (IndexError, ValueError):
        # It fails on some tied 0/1 losses. Such runs are left out.
        return math.nan
    return len(found.included)


METHODS = {
    "auto": (ours(), DESIGNS),
    "max": (ours(statistic="max"), ORDINARY),
    "iid": (ours(resampling="iid"), DESIGNS),
    "textbook": (textbook, ORDINARY),
    "arch": (arch, ORDINARY),
}


def cell(job):
    """Coverage and mean size, for one method on one design."""
    method, name, n, m, scale = job
    kept, design = METHODS[method][0], DESIGNS[name]
    runs = math.ceil(scale * RUNS[m] / (3 if n > 1000 else 1))
    seed = [zlib.crc32(name.encode()), n, m]

    rng = np.random.default_rng([*seed, 0])
    pilot = (design(rng, n, m) for _ in range(max(10, 400 // m)))
    means = [np.average(losses, 0, options.get("weights")) for losses, options in pilot]
    gaps = np.linspace(0, WORST_GAP * np.sqrt(2 * np.var(means, axis=1, ddof=1).mean()), m)

    rng, equal, shifted = np.random.default_rng([*seed, 1]), [], []
    for run in range(runs):
        losses, options = design(rng, n, m)
        equal.append(kept(losses, options, run))
        if run < runs / 10:
            shifted.append(kept(losses + gaps, options, run))
    equal = np.array(equal, float)
    return np.mean(equal[~np.isnan(equal)] == m), np.nanmean(shifted)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["auto", "textbook"])
    parser.add_argument("--designs", nargs="+", default=[""], help="parts of their names")
    parser.add_argument("--rows", nargs="+", type=int, default=ROWS)
    parser.add_argument("--models", nargs="+", type=int, choices=RUNS, default=list(RUNS))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of runs")
    parser.add_argument("--jobs", type=int, default=1)
    chosen = parser.parse_args()

    sizes = list(itertools.product(chosen.rows, chosen.models))
    for method in chosen.methods:
        print(f"\n{method}: coverage in per cent (mean size), for rows × models\n")
        print("| Design |", " | ".join(f"{n:,} × {m}" for n, m in sizes), "|")
        print("|---|" + "--:|" * len(sizes))
        for name in METHODS[method][1]:
            if any(part in name for part in chosen.designs):
                jobs = [(method, name, n, m, chosen.scale) for n, m in sizes]
                cells = run_each(cell, jobs, name, n_jobs=chosen.jobs, prefer="processes")
                shown = (f"{100 * coverage:.0f} ({size:.1f})" for coverage, size in cells)
                print(f"| {name} |", " | ".join(shown), "|", flush=True)
