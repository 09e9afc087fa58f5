"""A splice in words."""

from dataclasses import replace
from itertools import pairwise

from bestwhere.calls import Variable, call_text
from bestwhere.distributions.result import USUAL_LEVELS
from bestwhere.distributions.splice.result import Member, Splice
from bestwhere.distributions.splice.splicing import piece_name, splice
from bestwhere.report.summaries import selection, vuong_set
from bestwhere.report.summary import Grid, Summary, confidence, counted, level, number, spoken
from bestwhere.storage import json_ready

_MOST_MEMBERS = 8
_WEIGHTS = {
    "kl": "Each piece's weight is its share of the rows.",
    "hellinger": "The pieces' weights minimise the Hellinger distance from the data.",
    "l2": "The pieces' weights minimise the L2 distance from the data.",
}


def summarise(result: Splice) -> Summary:
    found, count = result.quantile(USUAL_LEVELS), result.n_members
    sure, best = confidence(result.alpha), described(result.best)
    if any(piece.all_poor for piece in result.pieces):
        answer = f"No splice of these families describes the data well. The best is {best}."
    else:
        answer = f"The best splice is {best}"
        if count > 1:
            answer += f"; {counted(count - 1, 'other')} cannot be ruled out at {sure}"
        elif any(len(piece.fits) > 1 for piece in result.pieces):
            answer += f", with {sure}"
        answer += f". {selection.quantile_sentence(found, 'values')}"
    if result.single is not None:
        answer = f"One {result.single} fits as well as a splice, and is simpler. {answer}"
    pieces = [
        selection.families_grid(piece, f"The {piece.n:,} values {piece_name(*piece.region)}")
        for piece in result.pieces
    ]
    each = (
        f"Each piece's set is at {level(result.pieces[0].alpha)}, so that all hold together at "
        f"{level(result.alpha)}."
    )
    pieces[-1] = replace(pieces[-1], note=f"{pieces[-1].note} {each}")
    note = f"These are the first {_MOST_MEMBERS} of {count:,}." if count > _MOST_MEMBERS else ""
    members = members_grid(result.members[:_MOST_MEMBERS], note)
    return Summary(
        title="Which spliced distributions fit",
        answer=answer,
        grids=(selection.quantile_grid(found, "Quantiles"), *pieces, members),
        cautions=result.cautions,
        method=_method(result),
        call=_call(result),
    )


def described(member: Member) -> str:
    ends = pairwise([-float("inf"), *member.cuts, float("inf")])
    named = zip(member.families, ends, strict=True)
    return spoken([f"{family} {piece_name(*piece)}" for family, piece in named])


def members_grid(members: list[Member], note: str = "") -> Grid:
    rows = tuple(
        (
            " + ".join(member.families),
            ", ".join(number(weight, 3) for weight in member.weights),
            f"{member.loglik:,.3f}",
            number(member.hellinger, 3),
            number(member.l2, 3),
        )
        for member in members
    )
    header = ("Families", "Weights", "Log-likelihood", "Hellinger", "L2")
    return Grid("Spliced models", header, rows, "llrrr", note)


def _method(result: Splice) -> tuple[str, ...]:
    first = result.pieces[0]
    joined = (
        "Each piece is fitted as a truncated sample. A spliced model takes one surviving "
        f"family from each piece. {_WEIGHTS[result.criterion]} The density may jump at a cut."
    )
    if result.n_choosing:
        joined += (
            f" {result.n_choosing:,} random rows chose the cuts. The sets and AIC gaps come from "
            f"the other {result.n - result.n_choosing:,}, and the parameters from all."
        )
    test = vuong_set.method(first.rule, first.alpha)
    return joined, test, selection.goodness_method(first), selection.RANGE_NOTE


def _call(result: Splice) -> str:
    given = (name for piece in result.pieces for name in piece.fits[piece.best].given)
    options = {
        "cuts": "auto" if result.n_choosing else list(result.cuts),
        "families": [[*piece.fits, *piece.set_aside] for piece in result.pieces],
        "region": tuple(json_ready(result.region)),
        "criterion": result.criterion,
        "rule": result.pieces[0].rule,
        "alpha": result.alpha,
    }
    return call_text(splice, options | {name: Variable(name) for name in given})
