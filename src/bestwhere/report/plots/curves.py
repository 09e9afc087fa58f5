"""Fitted distributions beside the data: density, Q-Q, survival and return levels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bestwhere.arrays import Floats
from bestwhere.distributions.distribution import Distribution
from bestwhere.distributions.observed import Observed, observe
from bestwhere.distributions.sample import Sample
from bestwhere.errors import InputError
from bestwhere.report.plots import style
from bestwhere.report.plots.style import BLUE, GREY, PALE, Drawing, Key, Look
from bestwhere.report.summary import number, percent, sentences, span, spoken
from bestwhere.report.text import labels

MOST_CURVES = 5
_DOTS: Look = {
    "linestyle": "none",
    "marker": "o",
    "ms": 3.5,
    "color": "#374151",
    "mew": 0,
}


@dataclass(frozen=True, eq=False)
class Subject:
    """What the views need of a fit, a set of families or a splice."""

    # Best first: the population's distributions, and those of the recorded values.
    laws: dict[str, Distribution]
    recorded: dict[str, Distribution]
    sample: Sample | None
    cuts: tuple[float, ...] = ()
    # Gives `low` and `high` for an array of probabilities, and what those mean.
    band: Callable[[Floats], Any] | None = None
    band_name: str = ""
    note: str = ""

    @cached_property
    def observed(self) -> Observed | None:
        return None if self.sample is None else observe(self.sample)

    @property
    def best(self) -> Distribution:
        return next(iter(self.recorded.values()))

    @cached_property
    def span(self) -> tuple[float, float]:
        if self.observed is not None and self.observed.ends.size > 1:
            return self.observed.ends[0], self.observed.ends[-1]
        return self.best.ppf(0.001), self.best.isf(0.001)

    @property
    def is_wide(self) -> bool:
        """Whether the values need a log scale."""
        return self.span[0] > 0 and self.span[1] > 25 * self.best.median()


def density(subject: Subject, ax: Axes, *, log: bool | None = None) -> Drawing:
    log, discrete = _scale(subject, log, subject.is_wide), subject.best.discrete
    key: Key = []
    top, left_out = 0.0, 0.0
    if subject.observed is not None and subject.observed.ends.size > 1 - discrete:
        edges, mass = subject.observed.histogram(log, discrete)
        heights = mass / np.diff(np.log10(edges) if log and not discrete else edges)
        look: Look = {"color": PALE, "edgecolor": "white", "linewidth": 0.4, "align": "edge"}
        key.append((ax.bar(edges[:-1], heights, np.diff(edges), **look)[0], "Data"))
        top, left_out = heights.max(), 1 - mass.sum()
        x = edges if discrete else _grid(subject, edges[0], edges[-1], log)
    else:
        x = _grid(subject, *subject.span, log)
        x = np.append(x, x[-1] + 1) - 0.5 if discrete else x

    ax.set_xlim(x[0], x[-1])
    for rank, (name, law) in enumerate(_named(subject.recorded)):
        look = _line(rank)
        if discrete:
            look |= {"marker": style.marker(rank), "ms": 4, "linewidth": 1}
            at, y = (x[1:] + x[:-1]) / 2, -np.diff(law.sf(np.floor(x))) / np.diff(x)
        else:
            at, y = x, law.pdf(x) * (x * math.log(10) if log else 1)
        key.append((ax.plot(at, y, **look)[0], name))
        # A density may rise without limit at an end, which must not flatten the rest.
        top = max(top, np.nanmax(y if discrete else y[4:-4]))
    if log:
        ax.set_xscale("log")
    if log and discrete:
        # Low enough to show a single row in the widest bin.
        ax.set(
            yscale="log",
            ylim=(0.1 / (subject.sample.n if subject.sample else 1000) / (x[-1] - x[-2]), 2 * top),
        )
    else:
        ax.set_ylim(0, 1.12 * top)
    what = "Probability" if discrete else "Share per factor of ten" if log else "Density"
    style.number_axis(ax.xaxis, "Value" + " (log scale)" * log, log, whole=discrete)
    style.number_axis(ax.yaxis, what, log and discrete)
    ax.grid(False, axis="x")
    beyond = left_out > 1e-9 and f"{_share(left_out)} of the data lies beyond the bars."
    return _drawing(subject, ax, "Density" if not discrete else "Probabilities", key, beyond)


def qq(subject: Subject, ax: Axes, *, log: bool | None = None) -> Drawing:
    if subject.observed is None:
        raise InputError('A Q-Q plot needs the rows, which this result lacks. Plot "density".')
    log = _scale(subject, log, subject.is_wide)
    x, above = subject.observed.points()
    key: Key = []
    for rank, (name, law) in enumerate(_named(subject.recorded)):
        look: Look = {"marker": style.marker(rank), "color": style.colour(rank), "mew": 0, "ms": 4}
        dots = ax.plot(x, law.isf(above), linestyle="none", alpha=0.8, zorder=3 - rank / 50, **look)
        key.append((dots[0], name))
    ax.plot(subject.span, subject.span, color=GREY, linewidth=0.9, zorder=1.5)
    if log:
        ax.set(xscale="log", yscale="log")
    style.number_axis(ax.xaxis, "Observed quantile", log, whole=subject.best.discrete)
    style.number_axis(ax.yaxis, "Fitted quantile", log, whole=subject.best.discrete)
    reading = "A good fit follows the straight line. Below it, the model's values are too small."
    return _drawing(subject, ax, "Q-Q plot", key, reading)


def survival(subject: Subject, ax: Axes, *, log: bool | None = None) -> Drawing:
    start, end = subject.span
    log = _scale(subject, log, start > 0 and end > 1.1 * start)
    key: Key = []
    floor = 1e-3
    if subject.observed is not None:
        x, above = subject.observed.points(middle=not subject.best.discrete)
        key.append((ax.plot(x, above, alpha=0.7, zorder=4, **_DOTS)[0], "Data"))
        floor = above.min(initial=0.1)
    x = _grid(subject, start, end * (end / start) ** 0.08 if log else end + (end - start) / 8, log)
    steps: Look = (
        {"drawstyle": "steps-post"} if subject.best.discrete and not subject.is_wide else {}
    )
    for rank, (name, law) in enumerate(_named(subject.recorded)):
        key.append((ax.plot(x, law.sf(x).clip(floor / 1e3), **_line(rank), **steps)[0], name))
    ax.set(xscale="log" if log else "linear", yscale="log", ylim=(floor / 4, 1.3))
    style.number_axis(ax.xaxis, "Value" + " (log scale)" * log, log, whole=subject.best.discrete)
    style.number_axis(ax.yaxis, "Chance of a larger value", log=True)
    reading = "A curve that falls below the dots understates how often large values occur."
    return _drawing(subject, ax, "The upper tail", key, subject.observed and reading)


def return_levels(
    subject: Subject, ax: Axes, *, per_year: float | None = None, log: bool | None = None
) -> Drawing:
    if not (per_year is None or (isinstance(per_year, Real) and 0 < per_year < math.inf)):
        raise InputError(f"`per_year=` is the number of observations a year, not {per_year!r}.")
    log, rate, sample = _scale(subject, log, subject.is_wide), per_year or 1, subject.sample
    periods = np.geomspace(1.25, np.clip(5 * sample.n if sample else 0, 1000, 1e12), 40)
    key: Key = []
    unbiased = sample is not None and sample.bias is None
    if subject.observed is not None and unbiased:
        x, above = subject.observed.points()
        rare = above <= 1 / periods[0]
        dots = ax.plot(1 / above[rare] / rate, x[rare], alpha=0.7, zorder=4, **_DOTS)
        key.append((dots[0], "Data"))
    for rank, (name, law) in enumerate(_named(subject.laws)):
        key.append((ax.plot(periods / rate, law.isf(1 / periods), **_line(rank))[0], name))
    ax.set(xscale="log", yscale="log" if log else "linear")
    off_scale = False
    if subject.band is not None:
        # An infinite limit is drawn up to the edge, and a huge one must not flatten the curves.
        band, (bottom, top) = subject.band(1 - 1 / periods), ax.get_ylim()
        most = top * (top / bottom) ** 0.5 if log else top + (top - bottom)
        top = float(np.clip(np.nanmax(band.high), top, most))
        limits = (band.low.clip(bottom, top), band.high.clip(bottom, top))
        shade = ax.fill_between(periods / rate, *limits, color=BLUE, alpha=0.13, linewidth=0)
        key.append((shade, subject.band_name))
        ax.set_ylim(bottom, top)
        off_scale = (band.high > top).any()
    style.number_axis(ax.xaxis, f"Return period in {'years' if per_year else 'observations'}", True)
    style.number_axis(ax.yaxis, "Level" + " (log scale)" * log, log, whole=subject.best.discrete)
    reading = sentences(
        "The level exceeded once in each period, on average. Past the data it is extrapolation.",
        off_scale and "The band runs off the top.",
        sample
        and not unbiased
        and "The curves are the population's, so the biased rows are left out.",
    )
    return _drawing(subject, ax, "Return levels", key, reading, levels=True)


VIEWS = {"density": density, "qq": qq, "survival": survival, "return_levels": return_levels}


def views_of(subject_of: Callable[[Any], Subject]) -> dict[str, Callable[..., Drawing]]:
    """These views, for a kind of result that can be made into a subject."""
    return {name: style.adapted(view, subject_of) for name, view in VIEWS.items()}


def tour(sample: Sample | None, law: Distribution) -> style.Tour:
    try:
        law.median()
    except InputError:
        # A user's own family may have no distribution function.
        return []
    return [(name, {}) for name in VIEWS if name != "qq" or sample is not None]


def _drawing(
    subject: Subject, ax: Axes, title: str, key: Key, reading: object, levels: bool = False
) -> Drawing:
    marks, name, sample = subject.cuts, "Cut", subject.sample
    if sample is not None and sample.score == "censored":
        marks, name = tuple(filter(math.isfinite, sample.region)), "End of the region"
    rule = ax.axhline if levels else ax.axvline
    low, high = ax.get_ylim() if levels else ax.get_xlim()
    lines = [
        rule(at, color="#111827", linewidth=0.9, linestyle=":") for at in marks if low < at < high
    ]
    key = [*key, *((line, name) for line in lines[:1])]
    alt = f"{title} of {spoken(list(subject.laws))}"
    alt += f", for values from {span(*subject.span)}."
    note = sentences(reading, subject.note, _about_rows(sample, levels))
    return Drawing(title, note, alt, key, height=2.7)


def _about_rows(sample: Sample | None, levels: bool) -> str:
    if sample is None:
        return "This result holds no rows, so only the fitted curves are drawn."
    low, high = sample.truncation
    bounds = {"above" if sample.open_low else "at least": low, "at most": high}
    ends = [f"{word} {number(end)}" for word, end in bounds.items() if math.isfinite(end)]
    return sentences(
        ends and f"It covers only values that are {spoken([*ends])}.",
        sample.lower is not None
        and "Censored rows count by the Kaplan–Meier or Turnbull estimate.",
        sample.weights is not None and "The data are weighted.",
        sample.bias and not levels and "The curves include the sampling bias, as the data do.",
        sample.focus and "The fit attends to its focus, and may be poor elsewhere.",
    )


def _scale(subject: Subject, log: bool | None, default: bool) -> bool:
    if log and subject.span[0] <= 0:
        raise InputError("A log scale needs positive values, and some are not. Use `log=False`.")
    return bool(default if log is None else log)


def _grid(subject: Subject, start: float, end: float, log: bool) -> Floats:
    x = (np.geomspace if log else np.linspace)(start, end, 50 if subject.best.discrete else 240)
    if subject.best.discrete:
        return np.unique(np.round(x))
    # A spliced density jumps at each cut.
    cuts = [cut for cut in subject.cuts if start < cut < end]
    return np.union1d(x, [*cuts, *np.nextafter(cuts, np.inf)])


def _named(laws: dict[str, Distribution]) -> list[tuple[str, Distribution]]:
    return list(zip(labels(laws, 44), laws.values(), strict=True))


def _line(rank: int) -> Look:
    return style.line(rank) | {"zorder": 3 - rank / 50}


def _share(share: float) -> str:
    return percent(share) if share >= 0.001 else "Under 0.1%"
