"""Separate analyses of groups in words."""

from collections import Counter
from itertools import islice

from bestwhere.distributions.groups import Analysed, Grouped, label_text
from bestwhere.distributions.selection_result import USUAL_LEVELS, DistributionSet
from bestwhere.report.summaries.selection import RANGE_NOTE
from bestwhere.report.summary import Grid, Summary, level, number, spoken
from bestwhere.report.summary import summarise as summarise_one

_MOST_ROWS = 50


def summarise(result: Grouped) -> Summary:
    results, by = list(result.results.values()), ", ".join(result.by)
    rows = [
        (label_text(k), *_cells(each)) for k, each in islice(result.results.items(), _MOST_ROWS)
    ]
    note = f"Each set holds at {level(results[0].alpha)} for its own group, not for all at once."
    grids = [
        Grid(
            "Groups",
            (by, "Rows", "Best", "In the set", "99% quantile", "Range in the set"),
            tuple(rows),
            "lrlrrr",
            f"{note} {RANGE_NOTE}{_hidden(len(results))}",
        )
    ]
    if result.failures:
        failed = [(label_text(k), why) for k, why in islice(result.failures.items(), _MOST_ROWS)]
        note = f"Rows of data are counted from 0.{_hidden(len(result.failures))}"
        grids.append(Grid("Groups not analysed", (by, "Reason"), tuple(failed), "ll", note))
    first = summarise_one(results[0])
    return Summary(
        title=f"{first.title}, by {by}",
        answer=_answer(results, len(result.failures)),
        grids=tuple(grids),
        cautions=result.cautions,
        method=first.method,
        call=f"# For each {by!r}; for the first:\n{first.call}",
    )


def _answer(results: list[Analysed], failed: int) -> str:
    total = len(results)
    best, wins = Counter(map(_best, results)).most_common(1)[0]
    answer = f"{best} fits best in {wins:,} of {total:,} group{'s' * (total > 1)}."
    kept = Counter(
        n for each in results if isinstance(each, DistributionSet) for n in each.included
    )
    if kept and total > 1:
        most = max(kept.values())
        names = spoken([name for name, count in kept.items() if count == most], 4)
        where = "any group" if most == total else f"{most:,} of them"
        answer += f" {names} cannot be ruled out in {where}."
    if poor := sum(map(_is_poor, results)):
        answer += f" In {poor:,}, nothing on the list fits well."
    return answer + f" {failed:,} more could not be analysed." * (failed > 0)


def _best(result: Analysed) -> str:
    if isinstance(result, DistributionSet):
        return result.best
    return " + ".join(piece.best for piece in result.pieces)


def _is_poor(result: Analysed) -> bool:
    pieces = [result] if isinstance(result, DistributionSet) else result.pieces
    return any(piece.all_poor for piece in pieces)


def _cells(result: Analysed) -> tuple[str, ...]:
    if isinstance(result, DistributionSet):
        size, found = len(result.included), result.usual_quantiles
    else:
        size, found = result.n_members, result.quantile(USUAL_LEVELS)
    at, quantile = USUAL_LEVELS.index(0.99), ("–", "–")
    if found is not None:
        low, high = number(found.low[at]), number(found.high[at])
        quantile = (number(found.estimate[at]), f"{low} to {high}")
    return f"{result.n:,}", _best(result) + " (poor)" * _is_poor(result), f"{size:,}", *quantile


def _hidden(count: int) -> str:
    hidden = count - _MOST_ROWS
    return f" {hidden:,} more are not shown; the JSON output has them all." if hidden > 0 else ""
