"""A comparison of families of distributions in words."""

import math
from dataclasses import replace

from bestwhere.calls import call_text
from bestwhere.distributions.result import USUAL_LEVELS
from bestwhere.distributions.selection.compare import compare_distributions
from bestwhere.distributions.selection.result import DistributionSet, Range
from bestwhere.report.summaries import vuong_set
from bestwhere.report.summaries.fit import population, region_words, sample_options
from bestwhere.report.summary import Grid, Summary, aic_gap, number, pvalue

RANGE_NOTE = (
    "The range shows how much the choice of model matters. It leaves out the error in each "
    "model's parameters, so it is not a confidence interval."
)


def summarise(result: DistributionSet) -> Summary:
    fit = result.fits[result.best]
    whose = population(fit)
    if result.all_poor:
        answer = (
            f"None of these families describes the data well. {result.best} ranks first, but do "
            "not rely on it: try other families, a part of the range, or a splice."
        )
    else:
        answer = vuong_set.answer(result.confidence_set, "family", "families")
    grids = [families_grid(result)]
    if (found := result.usual_quantiles) is not None:
        grids.append(quantile_grid(found, f"Quantiles of {whose}"))
        if not result.all_poor:
            answer += " " + quantile_sentence(found, whose)
    if fit.n_outside:
        used = "count only as lying there" if fit.score == "censored" else "were left out"
        note = f"{grids[0].note} The {fit.n_outside:,} values outside the region {used}."
        grids[0] = replace(grids[0], note=note)
    return Summary(
        title="Which distributions fit",
        answer=answer,
        grids=tuple(grids),
        cautions=result.cautions,
        method=(vuong_set.method(result.rule, result.alpha), goodness_method(result), RANGE_NOTE),
        call=_call(result),
    )


def quantile_sentence(found: Range, whose: str) -> str:
    at = USUAL_LEVELS.index(0.99)
    estimate, low, high = (number(part[at]) for part in (found.estimate, found.low, found.high))
    spread = "" if low == high else f" ({low} to {high} across those not ruled out)"
    return f"By that model, 99% of {whose} are at most {estimate}{spread}."


def quantile_grid(found: Range, title: str) -> Grid:
    rows = zip(USUAL_LEVELS, found.estimate, found.low, found.high, strict=True)
    return Grid(
        title,
        ("Quantile", "Best model", "Lowest in the set", "Highest in the set"),
        tuple((f"{100 * q:g}%", *map(number, values)) for q, *values in rows),
        "lrrr",
        RANGE_NOTE,
    )


def families_grid(result: DistributionSet, title: str = "") -> Grid:
    """One row per family, best first."""
    included, gaps = set(result.included), result.confidence_set.aic_gaps

    def cells(name: str) -> tuple[str, ...]:
        fit, good = result.fits[name], result.goodness[name]
        free = [f"{key}={value:.4g}" for key, value in fit.params.items() if key not in fit.fixed]
        tested = ["–" if good.pvalue is None else pvalue(good.pvalue)] if result.bootstrap else []
        return (
            name,
            "yes" if name in included else "no",
            aic_gap(gaps[name]),
            pvalue(result.pvalues[name]),
            ("–" if math.isnan(good.distance) else f"{good.distance:.3f}") + " poor" * good.poor,
            *tested,
            ", ".join(free) if fit.status == "converged" else fit.status,
        )

    tested = ("Misfit p",) if result.bootstrap else ()
    where = region_words(result.fits[result.best])
    return Grid(
        title or f"Families on {result.n:,} values{where and ','}{where}",
        ("Family", "Could be best", "AIC gap", "p-value", "Misfit", *tested, "Parameters"),
        tuple(map(cells, result.fits)),
        "llrrl" + "r" * len(tested) + "l",
        "Misfit is the largest gap between the fitted and the observed cumulative probability.",
    )


def goodness_method(result: DistributionSet) -> str:
    if not result.bootstrap:
        return (
            "A fit is called poor when its Kolmogorov–Smirnov distance from the data is both "
            "clearly beyond chance and above 0.02. That catches only gross misfit; "
            "`goodness_of_fit=True` runs a full test."
        )
    source = "drawn from its fit" if result.bootstrap == "parametric" else "of resampled rows"
    return (
        "Each family's Kolmogorov–Smirnov distance from the data is compared with those of "
        f"{result.n_resamples:,} samples {source}, with the parameters estimated afresh each time."
    )


def _call(result: DistributionSet) -> str:
    options = sample_options(result.fits[result.best]) | {
        "families": [*result.fits, *result.set_aside],
        "fixed": dict(result.fixed) or None,
        "rule": result.rule,
        "alpha": result.alpha,
    }
    if result.bootstrap:
        options |= {"goodness_of_fit": True, "n_resamples": result.n_resamples}
    return call_text(compare_distributions, options)
