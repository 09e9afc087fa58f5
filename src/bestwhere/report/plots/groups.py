"""Pictures of an analysis repeated in groups."""

from collections import Counter
from itertools import islice

import numpy as np
from matplotlib.axes import Axes

from bestwhere.distributions.groups import Grouped, label_text
from bestwhere.distributions.selection.result import DistributionSet
from bestwhere.errors import check_whole
from bestwhere.report.plots import grid, style
from bestwhere.report.plots.style import BLUE, PALE, Drawing, Key, Tour
from bestwhere.report.summary import level_in_each, sentences, spoken
from bestwhere.report.text import labels

_MOST_BARS = 20


def groups(result: Grouped, ax: Axes, *, most: int = grid.MOST_ROWS) -> Drawing:
    check_whole("most", most)
    rows = []
    shown = dict(islice(result.results.items(), most))
    for label, found in shown.items():
        name = label_text(label)
        pieces = [found] if isinstance(found, DistributionSet) else found.pieces
        for count, piece in enumerate(pieces, 1):
            title = f"{name}: piece {count}" if len(pieces) > 1 else name
            rows.append(grid.Row(title, piece.n, piece.best, piece.included, piece.excluded))
    total = len(result.entries)
    note = sentences(
        level_in_each(found.alpha, "group"),
        len(shown) < total and f"These are the first {len(shown)} of {total:,} groups.",
    )
    return grid.draw_families(ax, rows, f"Which families fit, by {spoken(result.by)}", note)


def tally(result: Grouped, ax: Axes) -> Drawing:
    best = Counter(entry.best for entry in result.entries.values())
    kept = Counter(name for entry in result.entries.values() for name in entry.included)
    every = sorted(best | kept, key=lambda name: (-best[name], -kept[name]))
    names, rows = every[:_MOST_BARS], np.arange(min(len(every), _MOST_BARS))
    key: Key = []
    for counts, meaning, height, shade in (
        (kept, "Could be best", 0.75, PALE),
        (best, "Best", 0.35, BLUE),
    ):
        if counts:
            key.append((ax.barh(rows, [counts[n] for n in names], height, color=shade)[0], meaning))
    ax.set_ylim(len(names) - 0.4, -0.6)
    style.name_ticks(ax.yaxis, rows, labels(names))
    style.number_axis(ax.xaxis, "Groups", whole=True)
    note = sentences(
        f"Of {len(result.entries):,} groups analysed.",
        len(names) < len(every) and f"These are the leading {len(names)} of {len(every):,}.",
    )
    alt = f"Bar chart of groups: {spoken([f'{n} is best in {best[n]:,}' for n in names[:3]])}."
    return Drawing("How often each is best", note, alt, key, height=0.4 + 0.26 * len(names))


VIEWS = {"groups": groups, "tally": tally}


def tour(result: Grouped) -> Tour:
    many = len(result.entries) > grid.MOST_ROWS
    return [("tally", {}), ("groups", {})] if many else [("groups", {}), ("tally", {})]
