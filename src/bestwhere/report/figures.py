"""From a view to a finished figure: on a user's axes, on a new pyplot figure, or as SVG."""

import inspect
import io
import math
import threading
import warnings
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D, Bbox, ScaledTranslation

from bestwhere.errors import InputError, suggestion
from bestwhere.report.plots.style import GREY, PALE, Drawing, literal
from bestwhere.report.text import visible, wrapped
from bestwhere.results import Result

# Inches. A picture on the page is narrow enough to be read on a phone.
_PLOT_WIDTH, _PAGE_WIDTH, _MARGIN = 7.0, 4.9, 0.1
_PAGE_STYLE: dict[Any, Any] = {
    # Text stays text, so the browser can draw any script.
    "svg.fonttype": "none",
    "svg.hashsalt": "bestwhere",
    "font.size": 11,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": "#1F2937",
    "axes.labelcolor": "#1F2937",
}
# The room for text was measured in DejaVu Sans, and these are all narrower.
_BROWSER_FONTS = "'Segoe UI', 'Helvetica Neue', Arial"
# Matplotlib's settings are shared by all threads.
_STYLE_LOCK = threading.Lock()


@dataclass(frozen=True)
class Picture:
    svg: bytes
    # In CSS pixels.
    width: int
    height: int
    title: str
    note: str
    alt: str


def draw(result: Result, view: str | None, ax: Axes | None, options: dict[str, Any]) -> Axes:
    plots = _plots(result)
    if view is None:
        view = next(iter(dict(plots.tour(result)) or plots.VIEWS))
    if not isinstance(view, str) or view not in plots.VIEWS:
        raise InputError(f"This result has no view {view!r}. {suggestion(view, plots.VIEWS)}")
    known = [*list(inspect.signature(plots.VIEWS[view]).parameters)[2:], "title"]
    for name in options.keys() - known:
        raise TypeError(f"The {view!r} view has no option {name!r}. {suggestion(name, known)}")

    def function(ax: Axes, title: str | None = None, **options: Any) -> Drawing:
        drawing = plots.VIEWS[view](result, ax, **options)
        return drawing if title is None else replace(drawing, title=title)

    if ax is not None:
        _dress(ax, function(ax, **options))
        return ax

    from matplotlib import pyplot

    panels = plots.panels(result, view, options) if hasattr(plots, "panels") else [options]
    figure = pyplot.figure(layout="none")
    try:
        if len(panels) > 1:
            _draw_panels(figure, [partial(function, **each) for each in panels])
        else:
            ax = figure.add_subplot()
            _fit_figure(ax, function(ax, **options), _PLOT_WIDTH, worded=True)
    except BaseException:
        pyplot.close(figure)
        raise
    return figure.axes[0]


def page_pictures(result: Result) -> list[Picture]:
    """The result's tour, untouched by pyplot and by the user's own Matplotlib settings."""
    plots = _plots(result)
    with _STYLE_LOCK, mpl.style.context(["default", _PAGE_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does")
        return [_picture(plots.VIEWS[view], result, opts) for view, opts in plots.tour(result)]


def _plots(result: Result) -> ModuleType:
    return import_module(f"bestwhere.report.plots.{result.kind}")


def _picture(function: Any, result: Result, options: dict[str, Any]) -> Picture:
    figure = Figure(dpi=72)
    # With a canvas of its own, the figure measures all its text with one renderer.
    FigureCanvasAgg(figure)
    ax = figure.add_subplot()
    drawing = function(result, ax, **options)
    _fit_figure(ax, drawing, _PAGE_WIDTH, worded=False)
    buffer = io.StringIO()
    figure.savefig(
        buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    svg = buffer.getvalue()
    svg = svg[svg.index("<svg") :].replace("font-family: ", f"font-family: {_BROWSER_FONTS}, ")
    width, height = (round(96 * inches) for inches in figure.get_size_inches())
    return Picture(svg.encode(), width, height, drawing.title, drawing.note, drawing.alt)


def _draw_panels(figure: Figure, views: list[Any]) -> None:
    """Two panels a row, under the key and above the note of the first."""
    n_rows = (len(views) + 1) // 2
    figure.set_size_inches(10, 1.2 + 2.9 * n_rows)
    figure.set_layout_engine("constrained")
    drawings = []
    for place, view in enumerate(views, 1):
        ax = figure.add_subplot(n_rows, 2, place)
        drawings.append(view(ax))
        _frame(ax)
        ax.set_title(wrapped(drawings[-1].title, 48, 2), loc="left", weight="bold", **literal())
    _key(figure, drawings[0], 9.5, loc="outside upper center")
    note = wrapped(drawings[0].note, 140)
    figure.supxlabel(note, x=0.01, ha="left", color=GREY, size="small", **literal())


def _fit_figure(ax: Axes, drawing: Drawing, width: float, worded: bool) -> None:
    """Give the axes the room that the view asked for, and make the figure fit around them."""
    figure = ax.get_figure(root=True)
    assert figure is not None
    _frame(ax)
    figure.set_size_inches(width, drawing.height)
    ax.set_position((0.1, 0, 0.8, 1))
    left, _, right, _ = _overhang(ax)
    inner = min(max(width - left - right - 2 * _MARGIN, drawing.least_width), drawing.most_width)
    ax.set_position((0, 0, inner / width, 1))
    _dress(ax, drawing, worded, least_room=width - 2 * _MARGIN)
    left, bottom, right, top = (side + _MARGIN for side in _overhang(ax))
    total = (left + inner + right, bottom + drawing.height + top)
    figure.set_size_inches(total)
    ax.set_position(
        (left / total[0], bottom / total[1], inner / total[0], drawing.height / total[1])
    )


def _overhang(ax: Axes) -> tuple[float, float, float, float]:
    """How far the axes' text reaches past their left, bottom, right and top, in inches."""
    inner, outer = ax.get_window_extent(), ax.get_tightbbox()
    assert outer is not None
    left, bottom, right, top = (
        np.subtract(outer.extents, inner.extents) * (-1, -1, 1, 1) / ax.figure.dpi
    )
    return left, bottom, right, top


def _frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(PALE)
    ax.tick_params(which="both", color=PALE)
    ax.set_axisbelow(True)


def _dress(ax: Axes, drawing: Drawing, worded: bool = True, least_room: float = 0) -> None:
    """Stack the key and the title above the axes and the note below, flush with the labels."""
    _frame(ax)
    dpi = ax.figure.dpi
    left, bottom, right, top = _overhang(ax)
    room = max(left + ax.get_window_extent().width / dpi + right, least_room)

    def beside(down_or_up: float) -> Any:
        return ax.transAxes + ScaledTranslation(-left, down_or_up, ax.figure.dpi_scale_trans)

    if drawing.key:
        anchor = {
            "bbox_to_anchor": Bbox.from_bounds(0, 1, 0, 0),
            "bbox_transform": beside(top + 0.08),
        }
        top += 0.08 + _key(ax, drawing, room, loc="lower left", **anchor).height / dpi
    if worded:
        text = wrapped(drawing.title, _letters(room, 1.4))
        title = ax.set_title(
            text, y=1, loc="center", ha="left", va="bottom", weight="bold", **literal()
        )
        title.set_transform(Affine2D().translate(-0.5, 0) + beside(top + 0.1))
        note = wrapped(drawing.note, _letters(room, 0.8))
        place = {"transform": beside(-bottom - 0.12), "va": "top", "linespacing": 1.35}
        ax.text(0, 0, note, color=GREY, size="small", **place, **literal())


def _key(parent: Axes | Figure, drawing: Drawing, room: float, **place: Any) -> Bbox:
    handles, names = zip(*drawing.key, strict=True)
    widths = [len(name) + 7 for name in names]
    # A key fills column by column, and each is as wide as its longest name.
    counts = (math.ceil(len(names) / n_rows) for n_rows in range(1, len(names)))
    letters = _letters(room, 0.9)
    fits = (count for count in counts if sum(map(max, np.array_split(widths, count))) <= letters)
    legend = parent.legend(
        handles,
        [visible(name) for name in names],
        ncols=next(fits, 1),
        fontsize=0.9 * mpl.rcParams["font.size"],
        frameon=False,
        borderaxespad=0,
        borderpad=0.2,
        columnspacing=1.2,
        handletextpad=0.5,
        **place,
    )
    for text in legend.get_texts():
        text.update(literal())
    return legend.get_window_extent()


def _letters(inches: float, scale: float) -> int:
    """About how many letters fit, at `scale` times the usual size."""
    return max(int(inches * 72 / (0.55 * scale * mpl.rcParams["font.size"])), 20)
