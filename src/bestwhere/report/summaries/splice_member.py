"""One spliced model in words."""

from bestwhere.distributions.result import USUAL_LEVELS
from bestwhere.distributions.splice.result import Member
from bestwhere.report.summaries.splice import described, members_grid
from bestwhere.report.summary import Grid, Summary, number


def summarise(result: Member) -> Summary:
    law = result.distribution
    found = dict(zip(USUAL_LEVELS, map(number, law.ppf(USUAL_LEVELS)), strict=True))
    rows = tuple((f"{100 * q:g}%", value) for q, value in found.items())
    return Summary(
        title="A spliced distribution",
        answer=f"By this splice, {described(result)}, 99% of values are at most {found[0.99]}.",
        grids=(
            members_grid([result], repr(law)),
            Grid("Quantiles", ("Quantile", "Value"), rows, "lr"),
        ),
        cautions=result.cautions,
        method=("Each piece is a truncated fit, scaled by its weight.",),
        call=f"splice.member({', '.join(map(repr, result.families))})",
    )
