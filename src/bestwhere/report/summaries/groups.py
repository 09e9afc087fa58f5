"""Separate analyses of groups in words."""

from collections import Counter
from itertools import islice

from bestwhere.distributions.groups import Entry, Grouped, label_text
from bestwhere.distributions.result import USUAL_LEVELS
from bestwhere.distributions.selection.result import DistributionSet
from bestwhere.report.summaries.fit import population
from bestwhere.report.summaries.selection import RANGE_NOTE
from bestwhere.report.summary import (
    MOST_ROWS,
    Grid,
    Summary,
    counted,
    level_in_each,
    not_shown,
    number,
    sentences,
    span,
    spoken,
)
from bestwhere.report.summary import summarise as summarise_one


def summarise(result: Grouped) -> Summary:
    entries, by = list(result.entries.values()), ", ".join(result.by)
    shown = islice(result.entries.items(), MOST_ROWS)
    rows = [(label_text(label), *_cells(entry)) for label, entry in shown]
    one = entries[0].result
    note = level_in_each(one.alpha, "group")
    if isinstance(one, DistributionSet) and (whose := population(one.fits[one.best])) != "values":
        note += f" Quantiles are of {whose}."
    grids = [
        Grid(
            "Groups",
            (by, "Rows", "Best", "In the set", "99% quantile", "Range in the set"),
            tuple(rows),
            "lrlrrr",
            sentences(note, RANGE_NOTE, not_shown(len(entries), "group")),
        )
    ]
    if result.failures:
        failed = [(label_text(k), why) for k, why in islice(result.failures.items(), MOST_ROWS)]
        note = not_shown(len(result.failures), "group")
        grids.append(Grid("Groups not analysed", (by, "Reason"), tuple(failed), "ll", note))
    first = summarise_one(one)
    return Summary(
        title=f"{first.title}, by {by}",
        answer=_answer(entries, len(result.failures)),
        grids=tuple(grids),
        cautions=result.cautions,
        method=first.method,
        call=f"# For each {by!r}; for the first:\n{first.call}",
    )


def _answer(entries: list[Entry], failed: int) -> str:
    total, poor = len(entries), sum(entry.poor for entry in entries)
    unanalysed = f" {failed:,} more could not be analysed." * (failed > 0)
    if poor == total:
        return (
            "No group is described well by anything on the list, so do not rely on the "
            f"rankings.{unanalysed}"
        )
    best, wins = Counter(entry.best for entry in entries).most_common(1)[0]
    answer = f"{best} fits best in {wins:,} of {counted(total, 'group')}."
    if wins == 1 < total:
        answer = f"Each of the {total:,} groups has a different best model."
    kept = Counter(name for entry in entries for name in entry.included)
    if kept and total > 1:
        most = max(kept.values())
        names = spoken([name for name, count in kept.items() if count == most], 4)
        where = f"all {total:,}" if most == total else f"{most:,} of them"
        answer += f" {names} could be best in {where}."
    if poor:
        answer += f" In {poor:,}, nothing on the list fits well."
    return answer + unanalysed


def _cells(entry: Entry) -> tuple[str, ...]:
    result = entry.result
    if isinstance(result, DistributionSet):
        size, found = len(result.included), result.usual_quantiles
    else:
        size, found = result.n_members, result.quantile(USUAL_LEVELS)
    at, quantile = USUAL_LEVELS.index(0.99), ("–", "–")
    if found is not None:
        quantile = (number(found.estimate[at]), span(found.low[at], found.high[at]))
    return f"{result.n:,}", entry.best + " (poor)" * entry.poor, f"{size:,}", *quantile
