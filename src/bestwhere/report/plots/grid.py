"""A row for each region or group and a column for each candidate, marking each row's set."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from bestwhere.arrays import Name
from bestwhere.report.plots import style
from bestwhere.report.plots.style import BLUE, FAINT, GREY, Drawing, Key
from bestwhere.report.summary import counted, sentences, spoken
from bestwhere.report.text import labels, wrapped

MOST_ROWS, MOST_COLUMNS = 20, 30
_COLUMNS_ON_A_PHONE = 12
_NO_BREAK = "\u00a0"


@dataclass(frozen=True)
class Row:
    label: str
    n: int
    chosen: Name
    included: Collection[Name]
    excluded: Collection[Name]


def draw_grid(
    ax: Axes, rows: Sequence[Row], ranked: Sequence[Name], title: str, chosen: str, note: str
) -> Drawing:
    """`ranked` lists every candidate, leading ones first. `chosen` says what the star means."""
    needed = dict.fromkeys(row.chosen for row in rows)
    spare = [name for name in ranked if name not in needed][: max(MOST_COLUMNS - len(needed), 0)]
    shown = {*needed, *spare}
    columns = [name for name in ranked if name in shown]
    if len(columns) > _COLUMNS_ON_A_PHONE:
        columns.sort(key=lambda name: name not in needed)
    kept = np.array([[name in row.included for name in columns] for row in rows])
    out = np.array([[name in row.excluded for name in columns] for row in rows])
    star = np.array([[name == row.chosen for name in columns] for row in rows])

    shades = ListedColormap([FAINT, style.tint(BLUE, 0.25), BLUE])
    tiles = np.ma.masked_array(kept * (1 + star), ~(kept | out))
    ax.pcolormesh(tiles, cmap=shades, vmin=0, vmax=2, edgecolors=ax.get_facecolor(), linewidth=2)
    key: Key = []
    for among, meaning, look in (
        (star & kept, chosen, {"marker": "*", "ms": 13, "mfc": "white", "mec": BLUE}),
        (
            star & ~kept,
            f"{chosen}, though ruled out",
            {"marker": "*", "ms": 11, "color": style.RED},
        ),
        (kept & ~star, "Could be best", {"marker": "o", "ms": 6, "color": BLUE}),
        (out & ~star, "Ruled out", {"marker": "x", "ms": 4, "color": GREY}),
    ):
        if among.any():
            y, x = np.nonzero(among)
            key.append((style.dots(ax, x + 0.5, y + 0.5, look), meaning))

    names, rules = labels(columns, 26), _row_labels(rows)
    ax.set(xlim=(0, len(columns)), ylim=(len(rows), 0))
    ax.xaxis.tick_top()
    upright = max(map(len, names)) * len(names) <= 30
    slant = {} if upright else {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}
    style.name_ticks(ax.xaxis, np.arange(len(columns)) + 0.5, names, **slant)
    style.name_ticks(ax.yaxis, np.arange(len(rows)) + 0.5, rules, size="small")
    ax.spines[:].set_visible(False)

    n_lines = 1 + max(rule.count("\n") for rule in rules)
    said = [f"{row.label}: {row.chosen} ({spoken(list(row.included), 4)})" for row in rows[:4]]
    hidden = len(ranked) - len(columns)
    return Drawing(
        title,
        sentences(note, hidden and f"{hidden:,} more columns are not shown."),
        f"Grid of {len(rows)} rows by {len(columns)} candidates, with the one chosen and those "
        f"that could be best. {'; '.join(said)}.",
        key,
        height=len(rows) * max(0.55 if len(rows) <= 5 else 0.27, 0.1 + 0.14 * n_lines),
        least_width=max(0.23, 0.085 * max(map(len, names)) * upright) * len(columns),
        most_width=1.1 * len(columns),
    )


def draw_families(ax: Axes, rows: Sequence[Row], title: str, note: str) -> Drawing:
    """A grid whose rows need not all have fitted the same families."""
    kept = Counter(name for row in rows for name in row.included)
    ranked = list(
        dict.fromkeys([*dict(kept.most_common()), *(n for r in rows for n in r.excluded)])
    )
    gaps = any(len(row.included) + len(row.excluded) < len(ranked) for row in rows)
    note = sentences(note, gaps and "A blank cell is a family that was not fitted there.")
    return draw_grid(ax, rows, ranked, title, "Best", note)


def _row_labels(rows: Sequence[Row]) -> list[str]:
    rules = labels((row.label for row in rows), 84)
    return [
        wrapped(f"{rule} ({counted(row.n, 'row').replace(' ', _NO_BREAK)})", 32)
        for rule, row in zip(rules, rows, strict=True)
    ]
