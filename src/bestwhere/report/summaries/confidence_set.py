"""A confidence set in words."""

from bestwhere.arrays import Name
from bestwhere.confidence.result import ConfidenceSet
from bestwhere.report.summary import (
    MOST_ROWS,
    Grid,
    Summary,
    confidence,
    counted,
    level,
    not_shown,
    number,
    pvalue,
    sentences,
    span,
    spoken,
)

# Means this close, relatively, differ by the order in which they were added up.
_ROUNDING = 4e-15


def summarise(result: ConfidenceSet) -> Summary:
    return Summary(
        title="Which models are best",
        answer=answer(result),
        grids=(grid(result),),
        cautions=result.cautions,
        method=method(result),
        call=result.call,
    )


def answer(result: ConfidenceSet) -> str:
    """The verdict in a sentence or two."""
    best, included, excluded = result.best, result.included, result.excluded
    sure = confidence(result.alpha)
    lead = "highest mean score" if result.higher_is_better else "lowest mean loss"
    if len(result.names) == 1:
        return f"{best} is the only model, so there is nothing to compare it with."
    if len(result.names) == 2:
        other = result.names[1]
        value = pvalue(result.pvalues[other])
        p = f"p < {value[1:]}" if value.startswith("<") else f"p = {value}"
        if excluded:
            return f"{best} is better than {other}, with {sure} ({p})."
        verdict = f"The data cannot tell {best} and {other} apart at {sure} ({p})."
    elif len(included) == 1:
        return f"{best} is the best of the {len(result.names):,} models, with {sure}."
    elif not excluded:
        verdict = f"The data cannot rule out any of the {len(included):,} models at {sure}."
    else:
        verb = "is" if len(excluded) == 1 else "are"
        verdict = (
            f"{spoken(included)} are tied for best at {sure}; {spoken(excluded, 4)} {verb} worse."
        )
    if not _gaps(result)[result.names[1]] > 0:
        return verdict
    return f"{verdict} If you need just one, {best} has the {lead}."


def grid(result: ConfidenceSet, title: str = "") -> Grid:
    """One row per model, best first."""
    shown, gaps, included = result.names[:MOST_ROWS], _gaps(result), set(result.included)
    limits = [f"{level(result.alpha)} interval"] if result.gap_low else []

    def cells(name: object) -> tuple[str, ...]:
        gap = [number(gaps[name], 3)]
        if limits:
            gap.append(span(result.gap_low[name], result.gap_high[name], 3))
        return (
            str(name),
            "yes" if name in included else "no",
            number(result.means[name]),
            *([""] * len(gap) if name == result.best else gap),
            pvalue(result.pvalues[name]),
        )

    note = sentences(
        limits and "The intervals for the gaps hold for all models at once.",
        limits
        and any(result.gap_low[name] <= 0 for name in shown if name not in included)
        and "A model can be ruled out although its interval holds 0: it lost to another model, "
        "or once the worst had been set aside.",
        not_shown(len(result.names), "model"),
    )
    mean = "Mean score" if result.higher_is_better else "Mean loss"
    return Grid(
        title=title or f"Models on {counted(result.n, 'row')}",
        header=("Model", "Could be best", mean, "Gap to best", *limits, "p-value"),
        rows=tuple(map(cells, shown)),
        align="llrr" + "r" * len(limits) + "r",
        note=note,
    )


def method(result: ConfidenceSet) -> tuple[str, ...]:
    """Paragraphs on how the set was made."""
    against = "every other model" if result.statistic == "range" else "the average of those left"
    procedure = (
        "This is a model confidence set (Hansen, Lunde and Nason 2011). Each model is compared "
        f"with {against}, and the worst is removed until the rest cannot be told apart. It is "
        f"built to keep every truly best model in {level(result.alpha)} of samples. Staying in "
        "the set does not show that a model is as good as the best: the interval for its gap "
        "says how much worse it could be."
    )
    if len(result.names) == 2:
        procedure += " With two models this is a two-sided Diebold–Mariano test."
    if result.block_size is not None:
        return procedure, (
            f"Sampling error comes from {result.n_resamples:,} resamples of the "
            f"{result.resampling} block bootstrap, with blocks of {result.block_size:,}."
        )
    if result.degrees_of_freedom is None:
        return (procedure,)
    order = (
        "dependence between neighbouring rows or periods, " if result.resampling == "auto" else ""
    )
    return procedure, (
        f"Standard errors allow for {order}skewed losses, and any weights and clusters given. "
        f"A typical one rests on {result.degrees_of_freedom:,.0f} degrees of freedom."
    )


def _gaps(result: ConfidenceSet) -> dict[Name, float]:
    rounding = _ROUNDING * abs(result.means[result.best])
    return {name: 0.0 if gap <= rounding else gap for name, gap in result.gaps.items()}
