"""How often a set of distributions keeps the best family, and how large it is, by both rules."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import stats

import bestwhere as bw
from bestwhere.confidence.vuong import RULES
from bestwhere.confidence.vuong_result import set_from_logliks
from bestwhere.distributions.sample import read_sample
from bestwhere.distributions.selection.candidates import default_candidates, read_candidates
from bestwhere.distributions.selection.compare import fit_each

SIZES = (15, 50, 500, 5000)
THREE = ("lognorm", "gamma", "weibull_min")
TAILS = ("genpareto", "expon", "lognorm", "weibull_min", "pareto")


@dataclass(frozen=True)
class Design:
    label: str
    best: str
    # None is the default list.
    families: tuple[str, ...] | None
    draw: Callable
    options: dict = field(default_factory=dict)


def whole(label, families, law):
    return Design(label, law.dist.name, families, lambda rng, n: law.rvs(n, random_state=rng))


def tail(label, families, law, share=0.1):
    """n rows from the top `share` of the distribution."""
    region = {"region": (law.isf(share), None)}
    return Design(
        label, law.dist.name, families, lambda rng, n: law.isf(share * rng.random(n)), region
    )


def censored(rng, n):
    life, watch = rng.weibull(1.0, n), rng.exponential(2.0, n)
    return np.column_stack([np.minimum(life, watch), np.where(life < watch, life, np.inf)])


NESTED = ("expon", "gamma", "weibull_min", "lognorm")
SYMMETRIC = ("logistic", "norm", "laplace", "cauchy")
COUNTS = ("nbinom", "poisson", "geom")
TRUE_FAMILY = (
    whole("Separate: lognormal 0.5; gamma, Weibull", THREE, stats.lognorm(0.5)),
    whole("Separate: Weibull 2; lognormal", ("weibull_min", "lognorm"), stats.weibull_min(2)),
    whole("Separate: logistic; normal, Laplace, Cauchy", SYMMETRIC, stats.logistic()),
    whole("Separate: normal; GEV", ("norm", "genextreme"), stats.norm()),
    whole("Overlapping: gamma 1; Weibull", ("gamma", "weibull_min"), stats.gamma(1)),
    whole("Nested: gamma 1; exponential, Weibull, lognormal", NESTED, stats.gamma(1)),
    whole("Nested: gamma 1.2; the same", NESTED, stats.gamma(1.2)),
    whole("Nested: exponential; the same", NESTED, stats.expon()),
    Design("Nested: Weibull 1, a third censored; the same", "weibull_min", NESTED, censored),
    whole("Nested: t 30; normal", ("t", "norm"), stats.t(30)),
    whole("Nested: Gumbel; GEV", ("gumbel_r", "genextreme"), stats.gumbel_r()),
    whole("Nested: negative binomial 20; Poisson, geometric", COUNTS, stats.nbinom(20, 0.8)),
    tail("Tail: lognormal 1; five tail families", TAILS, stats.lognorm(1)),
    tail("Tail: exponential; the same", TAILS, stats.expon()),
    tail("Tail: generalised Pareto 0.3; the same", TAILS, stats.genpareto(0.3)),
    tail("Tail: Pareto 2; Burr", ("pareto", "burr12"), stats.pareto(2)),
    tail("Tail: generalised Pareto 0.5; Burr", ("genpareto", "burr12"), stats.genpareto(0.5, 2)),
    whole("Default list: lognormal 1", None, stats.lognorm(1)),
    whole("Default list: exponential", None, stats.expon()),
    whole("Default list: normal", None, stats.norm()),
    tail("Default list, tail: Pareto 2", None, stats.pareto(2)),
)
# log X is symmetric, so a family and that of its reciprocals are exactly as far from the truth.
TIED = tuple(
    replace(whole(f"{pair[0]} and {pair[1]} on {label} data", pair, law), best=pair[0])
    for label, law in (
        ("lognormal", stats.lognorm(0.7)),
        ("log-logistic", stats.fisk(6)),
        ("log-Laplace", stats.loglaplace(3)),
    )
    for pair in (("gamma", "invgamma"), ("weibull_min", "invweibull"))
)


def simulate(design, n, runs, seed=0):
    """For each rule, the share of sets that keep the best family and their mean size.

    Each sample is fitted once, and both rules judge the same log-likelihoods.
    """
    rng = np.random.default_rng([seed, n])
    tallies = {rule: [] for rule in RULES}
    for _ in range(runs):
        sample = read_sample(design.draw(rng, n), **design.options)
        if design.families is None:
            candidates = default_candidates(sample, discrete=False)
        else:
            candidates = read_candidates(design.families)
        fits, loglik, _ = fit_each(sample, candidates, 0.05)
        sizes = np.array([fit.n_params for fit in fits.values()], dtype=float)
        for rule, tally in tallies.items():
            kept = set_from_logliks(loglik, list(fits), sizes, rule=rule, alpha=0.05).included
            tally.append((design.best in kept, len(kept)))
    return {rule: np.mean(tally, axis=0) for rule, tally in tallies.items()}


def undersampled(rng, n):
    """Lognormal values, of which those above 2 are seen a sixth as often."""
    x = rng.lognormal(0, 0.8, 4 * n)
    x = x[(x < 2) | (rng.random(x.size) < 1 / 6)][:n]
    return {"x": x, "weights": np.where(x < 2, 1, 6), "families": THREE}


def focused(rng, n):
    return {"x": rng.lognormal(0, 0.5, n), "focus": lambda x: x**3, "families": THREE}


FEW_ROWS_TELL = (
    ("t 2.5, default list", "t", lambda rng, n: {"x": rng.standard_t(2.5, n)}),
    ("Fréchet 1.5, default list", "invweibull", lambda rng, n: {"x": 1 / rng.weibull(1.5, n)}),
    ("Power law 2.2, default list", "zipf", lambda rng, n: {"x": rng.zipf(2.2, n)}),
    ("Lognormal, large values undersampled and weighted", "lognorm", undersampled),
    ("Lognormal, focus x³", "lognorm", focused),
)


def survivors(best, draw, n, runs, seed=0):
    """The share of default sets that keep the true family, and the largest AIC gap kept by any."""
    rng = np.random.default_rng([seed, n])
    kept, gap = 0, 0.0
    for _ in range(runs):
        found = bw.compare_distributions(**draw(rng, n))
        kept += best in found.included
        gap = max(gap, found.confidence_set.aic_gaps[found.included[-1]])
    return f"{100 * kept / runs:.1f} ({gap:.0f})"


def spliced(n, runs, cuts, seed=0):
    """The share of splices that keep the true family on both pieces, and their mean size."""
    rng = np.random.default_rng([seed, n])
    tally = []
    for _ in range(runs):
        found = bw.splice(rng.gamma(1.2, size=n), cuts, NESTED, rng=rng)
        tally.append((all("gamma" in piece.included for piece in found.pieces), found.n_members))
    return np.mean(tally, axis=0)


def exact(rng, n):
    return {"x": rng.gamma(2, size=n)}


def rounded(rng, n):
    return {"x": np.floor(rng.gamma(6, size=n)) + 0.5}


def weighted(rng, n):
    return exact(rng, n) | {"weights": rng.lognormal(0, 0.5, n)}


MISFIT = (
    ("Gamma, exact values", "gamma", exact),
    ("Gamma, rounded", "gamma", rounded),
    ("Gamma, sampling weights", "gamma", weighted),
    ("Weibull, a third censored", "weibull_min", lambda rng, n: {"x": censored(rng, n)}),
    ("Poisson", "poisson", lambda rng, n: {"x": rng.poisson(4, n)}),
    ("Wrong: gamma on lognormal σ = 1", "gamma", lambda rng, n: {"x": rng.lognormal(size=n)}),
)


def called_poor(family, draw, n, runs, seed=0, **options):
    rng = np.random.default_rng([seed, n])
    sets = (
        bw.compare_distributions(**draw(rng, n), families=[family], rng=rng, **options)
        for _ in range(runs)
    )
    return np.mean([found.all_poor for found in sets])


def table(title, header, rows):
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def cell(kept, size):
    return f"{100 * kept:.1f} ({size:.2f})"


def by_rule(designs, runs):
    for design in designs:
        found = [simulate(design, n, runs) for n in SIZES]
        yield [design.label, *(cell(*each[rule]) for rule in RULES for each in found)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    header = ["Design", *(f"{rule}, {n:,}" for rule in RULES for n in SIZES)]
    table("Percent keeping the true family (mean size)", header, by_rule(TRUE_FAMILY, runs))
    table("Percent keeping one of two tied wrong families", header, by_rule(TIED, runs))
    table(
        "Percent keeping the true family when a few rows tell (largest AIC gap kept)",
        ["Design", "30", "200", "1,000"],
        (
            [label, *(survivors(best, draw, n, max(runs // 2, 1)) for n in (30, 200, 1000))]
            for label, best, draw in FEW_ROWS_TELL
        ),
    )
    table(
        "Percent of splices keeping the true family on both pieces (mean members)",
        ["Cut", "200", "2,000"],
        (
            [str(cuts), *(cell(*spliced(n, max(runs // 4, 1), cuts)) for n in (200, 2000))]
            for cuts in (2.0, "auto")
        ),
    )
    bootstrap = {"goodness_of_fit": True, "n_resamples": 39}
    table(
        "Percent of fits to 100 rows called poor",
        ["Family and data", "Default flag", "Bootstrap"],
        (
            [
                label,
                f"{100 * called_poor(family, draw, 100, runs):.1f}",
                f"{100 * called_poor(family, draw, 100, max(runs // 2, 1), **bootstrap):.1f}",
            ]
            for label, family, draw in MISFIT
        ),
    )
