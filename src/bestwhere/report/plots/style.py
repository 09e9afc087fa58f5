"""What a view hands back, and the colours and symbols that all views use."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, TypeAlias

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex, to_rgb
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

Key: TypeAlias = list[tuple[Artist, str]]
# Keyword arguments for Matplotlib.
Look: TypeAlias = dict[str, Any]
Tour: TypeAlias = list[tuple[str, dict[str, Any]]]

# The palette of Okabe and Ito, without its yellow, which fades on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444")
BLUE, RED = COLOURS[:2]
GREY, PALE, FAINT = "#6B7280", "#C9CED6", "#EEF0F3"
# The counts of colours, markers and dashes share no factor, so that pairs do not soon recur.
_MARKERS = "osD^vPX<>ph"
_DASHES = ("-", (0, (5, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)), (0, (2.5, 2.5)))
# Matplotlib's own font lacks the scripts of East and South Asia.
_WIDE_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("Arial Unicode MS", "Hiragino Sans", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)


@dataclass(frozen=True)
class Drawing:
    """The words and the room that a view needs around its axes. Every string is plain text."""

    title: str
    # How to read the picture, and what it leaves out.
    note: str
    # What it shows, for someone who cannot see it.
    alt: str
    key: Sequence[tuple[Artist, str]] = ()
    # Of the axes alone, in inches.
    height: float = 2.8
    least_width: float = 2.4
    most_width: float = 12.0


def colour(rank: int) -> str:
    return COLOURS[rank % len(COLOURS)]


def marker(rank: int) -> str:
    return _MARKERS[rank % len(_MARKERS)]


def line(rank: int) -> Look:
    return {"color": colour(rank), "linestyle": _DASHES[rank % len(_DASHES)], "linewidth": 1.8}


def tint(shade: str, strength: float) -> str:
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(shade))
    return to_hex((red, green, blue))


def dots(ax: Axes, x: Any, y: Any, look: Mapping[str, object], **more: Any) -> Line2D:
    """Markers with no line between them."""
    settings: Look = {**look, **more, "linestyle": "none"}
    return ax.plot(x, y, **settings)[0]


def symbol(**style: Any) -> Line2D:
    """A marker for the key."""
    return Line2D([], [], linestyle="none", **style)


def literal() -> Look:
    """Text properties under which a name is drawn as it is written."""
    families = [*mpl.rcParams["font.family"], *_installed_wide_fonts()]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def name_ticks(axis: Axis, places: Any, names: Sequence[str], **style: Any) -> None:
    axis.set_ticks(places, names, **literal(), **style)
    axis.set_tick_params(length=0)


def number_axis(axis: Axis, title: str, log: bool = False, whole: bool = False) -> None:
    """Call once the limits are set."""
    axis.set_label_text(title, **literal())
    axis.grid(True, color=PALE, alpha=0.45, linewidth=0.7)
    if not log:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=whole))
        return
    low, high = axis.get_view_interval()
    # Within a factor of ten there may be no power of ten to mark.
    steps = (1.0, 2.0, 5.0) if high < 300 * low else (1.0,)
    axis.set_major_locator(MaxNLocator(5) if high < 8 * low else LogLocator(subs=steps, numticks=7))
    axis.set_major_formatter(FuncFormatter(_log_tick))
    axis.set_minor_formatter(NullFormatter())


def adapted(view: Callable[..., Drawing], convert: Callable[[Any], Any]) -> Callable[..., Drawing]:
    """The view, with its options, applied to `convert(result)`."""
    return wraps(view)(lambda result, ax, **options: view(convert(result), ax, **options))


def _log_tick(value: float, _: object) -> str:
    if 1e-4 <= value < 1e6:
        return f"{value:,.10g}"
    return np.format_float_scientific(value, 9, trim="-", exp_digits=1).replace(".e", "e")


@cache
def _installed_wide_fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return [name for name in _WIDE_FONTS if name in installed]
