"""One fitted family, in words."""

import math
from typing import Any

from bestwhere.calls import Variable, call_text
from bestwhere.distributions.family import SetAside
from bestwhere.distributions.fitting import fit
from bestwhere.distributions.result import USUAL_LEVELS, Fit
from bestwhere.distributions.sample import Power
from bestwhere.distributions.search import CONVERGED, NO_MAXIMUM
from bestwhere.report.summary import Grid, Summary, level, number
from bestwhere.storage import json_ready


def summarise(result: Fit) -> Summary:
    parameters = Grid(
        "Parameters" if result.bias is None else "Parameters of the population",
        ("Parameter", "Estimate", "Standard error"),
        tuple(
            (
                name,
                number(value, 6),
                "fixed" if name in result.fixed else number(result.stderr[name]),
            )
            for name, value in result.params.items()
        ),
        "lrr",
        f"Log-likelihood {result.loglik:,.3f}, AIC {result.aic:,.1f}, BIC {result.bic:,.1f}.",
    )
    answer, grids = _opening(result), [parameters]
    try:
        found = result.quantile(USUAL_LEVELS)
    except SetAside:
        # A user's family without a distribution function has no quantiles.
        pass
    else:
        cells = [
            tuple(map(number, row))
            for row in zip(found.estimate, found.low, found.high, strict=True)
        ]
        whose = population(result)
        estimate, low, high = cells[USUAL_LEVELS.index(0.99)]
        answer += (
            f" If that family is right, 99% of {whose} are at most {estimate} "
            f"({level(result.alpha)} interval {low} to {high})."
        )
        rows = tuple((f"{100 * q:g}%", *row) for q, row in zip(USUAL_LEVELS, cells, strict=True))
        note = "The intervals assume this family. `compare_distributions` tests it against others."
        header = ("Quantile", "Estimate", "Low", "High")
        grids.append(Grid(f"Quantiles of {whose}", header, rows, "lrrr", note))
    return Summary(
        f"Fit of {result.family}",
        answer,
        tuple(grids),
        result.cautions,
        _method(result),
        _call(result),
    )


def region_words(result: Fit) -> str:
    """The region as it follows "values" in a sentence; empty if there is none."""
    low, high = result.region
    if math.isinf(low):
        return "" if math.isinf(high) else f" up to {number(high)}"
    start = f" {'above' if result.open_low else 'from'} {number(low)}"
    return (
        start + ("" if result.open_low else " up")
        if math.isinf(high)
        else f"{start} to {number(high)}"
    )


def population(result: Fit) -> str:
    """What the quantiles are quantiles of."""
    whose = "values" if result.bias is None else "the population's values"
    return whose + region_words(result) if result.score == "conditional" else whose


def _opening(result: Fit) -> str:
    if result.score == "censored":
        rows = f"{result.n - result.n_outside:,} values{region_words(result)}"
        rows += f" and the count of {result.n_outside:,} outside" if result.n_outside else ""
    else:
        rows = f"{result.n:,} values{region_words(result)}"
        rows += f", leaving out {result.n_outside:,} outside that range" if result.n_outside else ""
    text = f"Fitted {result.family} to {rows}"
    if result.status == NO_MAXIMUM:
        text += "; it has no interior maximum, so its parameters mean little"
    elif result.status != CONVERGED:
        text += ", but the search did not converge"
    if result.bias is not None:
        text += ". The results describe the population, not the biased sample"
    return text + "."


def _method(result: Fit) -> tuple[str, ...]:
    fitted = ["Parameters are maximum-likelihood estimates, named as in SciPy."]
    if region_words(result) and result.score == "conditional":
        fitted.append("The density is rescaled to the region, so truncation does not bias the fit.")
    elif region_words(result):
        fitted.append("Each row outside the region contributes the probability of lying outside.")
    if result.bias is not None:
        fitted.append(
            "The likelihood allows for values having been sampled in proportion to the bias; "
            "`sample_distribution` is the distribution of the values as recorded."
        )
    if "censored" in result.given:
        fitted.append("A censored row contributes the probability of its interval.")
    if "focus" in result.given:
        fitted.append("Each row's score is weighted by the focus.")
    robust = {"weights", "focus"} & set(result.given)
    source = "the sandwich formula" if robust else "the observed information"
    errors = (
        f"Standard errors come from {source}. A quantile's interval holds every value that a "
        "likelihood-ratio test does not reject. Both take the rows to be independent."
    )
    return " ".join(fitted), errors


def sample_options(result: Fit) -> dict[str, Any]:
    """The arguments that described the sample, as `call_text` takes them."""
    options: dict[str, Any] = {name: Variable(name) for name in result.given}
    if region_words(result):
        options["region"] = tuple(json_ready(result.region))
    if result.bias is not None:
        power = result.bias.k if isinstance(result.bias, Power) else Variable("bias")
        options["bias"] = "length" if power == 1 else power
    return options | {"score": result.score}


def _call(result: Fit) -> str:
    fixed: dict[str, float | None] = {name: result.params[name] for name in result.fixed}
    if "loc" in result.params and "loc" not in fixed and result.untruncated.family.support[0] == 0:
        fixed["loc"] = None
    options = {"family": result.family, "fixed": fixed or None, "alpha": result.alpha}
    return call_text(fit, sample_options(result) | options)
