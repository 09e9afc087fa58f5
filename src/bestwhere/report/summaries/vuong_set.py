"""A set from log-likelihoods in words."""

from bestwhere.confidence.vuong_result import VuongSet
from bestwhere.report.summary import (
    MOST_ROWS,
    Grid,
    Summary,
    aic_gap,
    confidence,
    level,
    not_shown,
    number,
    pvalue,
    spoken,
)


def summarise(result: VuongSet) -> Summary:
    return Summary(
        title="Which models fit best",
        answer=answer(result, "model", "models"),
        grids=(_grid(result),),
        cautions=result.cautions,
        method=(method(result.rule, result.alpha),),
        call=result.call,
    )


def answer(result: VuongSet, one: str, many: str) -> str:
    """The verdict in a sentence or two. `one` and `many` say what is being compared."""
    best, included, total = result.best, result.included, len(result.names)
    sure = confidence(result.alpha)
    if total == 1:
        return f"{best} is the only {one} fitted, so there is nothing to compare it with."
    if len(included) == 1:
        return f"{best} fits best of the {total:,} {many}, with {sure}."
    if len(included) == total:
        verdict = f"The data cannot rule out any of the {total:,} {many} at {sure}."
    else:
        verb = "fits" if len(result.excluded) == 1 else "fit"
        verdict = (
            f"{spoken(included)} cannot be ruled out at {sure}; "
            f"{spoken(result.excluded, 4)} {verb} worse."
        )
    return f"{verdict} If you need just one, use {best}."


def method(rule: str, alpha: float) -> str:
    """A paragraph on how the set was made."""
    opening = (
        "Each candidate is compared with every other by Vuong's test on the per-row "
        "log-likelihoods, and leaves the set if a rival fits clearly better. Rows are taken to "
        "be independent. Candidates are ranked by AIC. "
    )
    if rule == "paper":
        return opening + (
            "The rule is that of Payandeh Najafabadi, Barmalzan and Aghaei. When one candidate "
            f"contains another, it keeps the true one in fewer than {level(alpha)} of samples."
        )
    return opening + (
        f"The rule is built to keep the true candidate in at least {level(alpha)} of samples, "
        "also when one contains another."
    )


def _grid(result: VuongSet) -> Grid:
    included, gaps = set(result.included), result.aic_gaps
    rows = tuple(
        (
            str(name),
            "yes" if name in included else "no",
            f"{n_params:g}",
            aic_gap(gaps[name]),
            number(result.statistics[name], 3),
            pvalue(result.pvalues[name]),
        )
        for name, n_params in zip(result.names[:MOST_ROWS], result.n_params, strict=False)
    )
    return Grid(
        title=f"Models on {result.n:,} rows",
        header=("Model", "Could be best", "Parameters", "AIC gap", "Statistic", "p-value"),
        rows=rows,
        align="llrrrr",
        note=not_shown(len(result.names), "model"),
    )
