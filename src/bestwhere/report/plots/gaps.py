"""How far each candidate is behind the best."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from bestwhere.arrays import Floats, Name
from bestwhere.confidence.result import ConfidenceSet
from bestwhere.confidence.vuong_result import VuongSet
from bestwhere.errors import check_whole
from bestwhere.report.plots import style
from bestwhere.report.plots.style import BLUE, GREY, Drawing, Key, Look
from bestwhere.report.summary import level, number, sentences, spoken
from bestwhere.report.text import labels

MOST_ROWS = 30
# One hopeless candidate must not squash the rest: the axis stops at this many usual gaps.
_REACH = 12


def loss_gaps(found: ConfidenceSet, ax: Axes, measure: str, most: int, title: str) -> Drawing:
    check_whole("most", most)
    names = found.names[:most]
    key, left_out = _draw(found, ax, names, found.gaps, least_reach=0)
    style.number_axis(ax.xaxis, f"Gap in mean {measure}")
    lines = found.gap_low and len(names) > 1
    note = sentences(
        "Further right is worse.",
        lines and f"Lines are {level(found.alpha)} intervals that hold for all models at once.",
        left_out,
    )
    return Drawing(title, note, _alt(found, f"mean {measure}"), key, _height(len(names)))


def aic_gaps(found: VuongSet, ax: Axes, most: int, title: str) -> Drawing:
    check_whole("most", most)
    names = found.names[:most]
    key, left_out = _draw(found, ax, names, found.aic_gaps, least_reach=10)
    style.number_axis(ax.xaxis, "AIC gap to the best")
    note = sentences(
        "Further right is worse. A large gap that rests on a few rows may rule nothing out.",
        left_out,
    )
    return Drawing(title, note, _alt(found, "AIC"), key, _height(len(names)))


def _draw(
    found: ConfidenceSet,
    ax: Axes,
    names: list[Name],
    gaps: Mapping[Name, float],
    least_reach: float,
) -> tuple[Key, str]:
    gap = np.array([gaps[name] for name in names])
    low = np.array([0, *(found.gap_low.get(name, 0) for name in names[1:])])
    high = np.array([0, *(found.gap_high.get(name, gaps[name]) for name in names[1:])])
    included = set(found.included)
    kept = np.array([name in included for name in names])
    start, end = _limits(gap, low, high, least_reach)
    pad, rows, shades = 0.04 * (end - start), np.arange(len(names)), np.where(kept, BLUE, GREY)

    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    width = 2.2 if found.gap_low else 0.8
    ax.hlines(
        rows, low.clip(start, end), high.clip(start, end), list(shades), alpha=0.6, linewidth=width
    )
    for beyond, edge, head in ((low < start, start, "<"), (high > end, end, ">")):
        ax.scatter(np.full(beyond.sum(), edge), rows[beyond], 24, shades[beyond], marker=head)
    for row in rows[gap > end]:
        place: Look = {
            "xytext": (-7, 0),
            "textcoords": "offset points",
            "ha": "right",
            "va": "center",
        }
        backing = {"facecolor": ax.get_facecolor(), "edgecolor": "none", "pad": 1.5}
        ax.annotate(number(gap[row], 3), (end, row), size="small", bbox=backing, **place)

    key: Key = []
    for among, meaning, look in (
        (kept, "Could be best", {"marker": "o", "color": BLUE}),
        (~kept, "Ruled out", {"marker": "X", "color": GREY}),
    ):
        shown = among & (gap <= end)
        dots = style.dots(ax, gap[shown], rows[shown], look, ms=8.5, mec="white", mew=0.6)
        key += [(dots, meaning)] if among.any() else []
    ax.set(xlim=(start - pad, end + pad), ylim=(len(names) - 0.4, -0.6))
    style.name_ticks(ax.yaxis, rows, labels(found.names)[: len(names)])
    for label, is_kept in zip(ax.get_yticklabels(), kept, strict=True):
        label.set_color(BLUE if is_kept else GREY)
    ax.spines["left"].set_visible(False)

    total, unbounded = len(found.names), np.isinf([low, high]).any()
    return key, sentences(
        unbounded and "The data set no limit on some gaps.",
        ((low < start) | (high > end)).any() and "An arrow marks what runs off the scale.",
        total > len(names)
        and f"These are the leading {len(names)} of {total:,}; in all, "
        f"{len(included):,} could be best.",
    )


def _limits(gap: Floats, low: Floats, high: Floats, least_reach: float) -> tuple[float, float]:
    ends = np.concatenate([gap, low, high])
    ends = ends[np.isfinite(ends)]
    sizes = np.sort(np.where(np.isfinite(high), high, gap))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if not sizes.size:
        return -1.0 if np.isinf(low).any() else 0.0, 1.0
    ends = ends[np.abs(ends) <= _REACH * max(sizes[(len(sizes) - 1) // 2], least_reach)]
    start, end = ends.min(), ends.max() or least_reach
    # Room for the arrows, clear of the last point.
    spare = 0.25 * (end - start)
    return start - spare * (low < start).any(), end + spare * (high > end).any()


def _height(n_rows: int) -> float:
    return 0.3 + n_rows * (0.36 if n_rows <= 8 else 0.22)


def _alt(found: ConfidenceSet, measure: str) -> str:
    return sentences(
        f"Dot chart of the gap in {measure} to {found.best}.",
        f"Could be best: {spoken(found.included)}.",
        found.excluded and f"Ruled out: {spoken(found.excluded)}.",
    )
