"""A comparison along its features: the map, and the models' profiles."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.colors import to_rgba

from bestwhere.arrays import Floats
from bestwhere.comparison.profiles import Chart, Profile, Scale
from bestwhere.regions.conditions import spoken_name, spoken_value
from bestwhere.report.plots import style
from bestwhere.report.plots.style import FAINT, GREY, Key, Look
from bestwhere.report.text import labels, shortened

# Each model that appears: its label, and the rank that gives it the same look in every picture.
Cast = list[tuple[str, int]]
# About how many letters fit side by side along the narrowest horizontal axis.
_LETTERS = 48


def draw_tiles(ax: Axes, chart: Chart, cast: Cast) -> Key:
    """Two features: a tile a cell, for the model that most of its rows use."""
    share, leader = chart.shares.max(axis=2).T, chart.shares.argmax(axis=2).T
    shades = np.array([to_rgba(style.colour(rank)) for _, rank in cast])[leader]
    shades[..., 3] = np.select([share == 1, share > 0], [0.4, 0.16], 0)
    ax.pcolormesh(shades, edgecolors=ax.get_facecolor(), linewidth=1.2)
    size = min(7, 130 / max(share.shape))
    key: Key = []
    for place, (name, rank) in enumerate(cast):
        leads = (leader == place) & (share > 0)
        look: Look = {"marker": style.marker(rank), "color": style.colour(rank)}
        for among, fill in ((leads & (share == 1), None), (leads & (share < 1), "white")):
            y, x = np.nonzero(among)
            style.dots(ax, x + 0.5, y + 0.5, look, ms=size, mfc=fill)
        key += [(style.symbol(ms=7, **look), name)] if leads.any() else []
    ax.set(xlim=(0, share.shape[1]), ylim=(0, share.shape[0]))
    mark_scale(ax.xaxis, chart.scales[0])
    mark_scale(ax.yaxis, chart.scales[1])
    ax.spines[:].set_visible(False)
    return key


def draw_lanes(ax: Axes, chart: Chart, cast: Cast, order: list[int]) -> None:
    """One feature: a lane a model, filled as high as its share of each bin's rows."""
    (scale,) = chart.scales
    for lane, place in enumerate(order):
        shares, shade = chart.shares[:, place], style.colour(cast[place][1])
        ax.bar(len(scale) / 2, 0.8, len(scale), lane + 0.1, color=FAINT)
        bins = np.flatnonzero(shares)
        ax.bar(bins + 0.5, -0.8 * shares[bins], 0.94, lane + 0.9, color=shade)
    ax.set(xlim=(0, len(scale)), ylim=(len(order), 0))
    mark_scale(ax.xaxis, scale)
    style.name_ticks(ax.yaxis, np.arange(len(order)) + 0.5, [cast[place][0] for place in order])
    ax.spines[:].set_visible(False)


def draw_profile(ax: Axes, profile: Profile, heights: Floats, cast: Cast) -> Key:
    scale = profile.scale
    x = np.arange(len(scale)) + 0.5
    joined = scale.n_main if scale.feature.is_ordered else 0
    key: Key = []
    for place, (name, rank) in enumerate(cast):
        y = heights[:, place]
        look: Look = {
            "marker": style.marker(rank),
            "ms": 4.5 if len(x) > 14 else 6,
            **style.line(rank),
        }
        look |= {"zorder": 3 - place / len(cast), "mec": "white", "mew": 0.5}
        # Bins without an order stand apart, side by side.
        shift = 0.6 * ((place + 0.5) / len(cast) - 0.5)
        lone = style.dots(ax, x[joined:] + shift, y[joined:], look, ms=6.5)
        key.append((ax.plot(x[:joined], y[:joined], **look)[0] if joined else lone, name))
    for start in range(joined + (not joined), len(scale), 2):
        ax.axvspan(start, start + 1, color=GREY, alpha=0.08, linewidth=0)
    ax.set_xlim(0, len(scale))
    mark_scale(ax.xaxis, scale)
    return key


def draw_bands(ax: Axes, chart: Chart, cast: Cast) -> None:
    """Behind a profile along the only feature that the map reads: where each model is used."""
    chosen = chart.shares.argmax(axis=1)
    starts = np.flatnonzero(np.diff(chosen, prepend=-1))
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, top + 0.1 * (top - bottom))
    for start, stop in pairwise([*starts, len(chosen)]):
        name, rank = cast[chosen[start]]
        ax.axvspan(start, stop, color=style.colour(rank), alpha=0.09, linewidth=0)
        text = f"use {name}"
        if len(text) <= _LETTERS * (stop - start) / len(chosen):
            place: Look = {"transform": ax.get_xaxis_transform(), "ha": "center", "va": "top"}
            look: Look = {"color": style.colour(rank), "size": "small", "weight": "bold"}
            ax.text((start + stop) / 2, 0.97, text, **place, **look, **style.literal())


def mark_scale(axis: Axis, scale: Scale) -> None:
    """Bin b runs from b to b + 1. Levels are named at the middle, and edges where they fall."""
    feature, across = scale.feature, isinstance(axis, XAxis)
    if scale.edges is None:
        values, places = scale.levels, np.arange(scale.n_main) + 0.5
    else:
        # A date's edge is the microsecond before its cut.
        values, places = scale.edges + (feature.kind == "date"), np.arange(1.0, scale.n_main)
    names = labels((spoken_value(feature, value).removesuffix(" UTC") for value in values), 22)
    extras = ["(others)"] * scale.has_rest + ["(missing)"] * scale.has_missing
    longest = max(map(len, names), default=1)
    if feature.is_ordered and (longest <= 5 or not across):
        step = int(np.ceil(len(scale) * (longest + 1) / _LETTERS if across else len(scale) / 14))
        names, places = names[::step], places[::step]
    elif feature.is_ordered and len(names) > 14:
        names, places = names[::2], places[::2]
    names, places = (
        [*names, *extras],
        np.append(places, scale.n_main + np.arange(len(extras)) + 0.5),
    )
    room = (
        _LETTERS * np.diff(places[: len(names) - len(extras)]).min(initial=len(scale)) / len(scale)
    )
    slanted = across and longest > room
    angle = 90 if len(names) > 16 else 40
    slant = {"rotation": angle, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    style.name_ticks(axis, places, names, size="small", **(slant if slanted else {}))
    if across and extras and not slanted and len(scale) > 5:
        for label in axis.get_ticklabels()[-len(extras) :]:
            label.set(rotation=90)
    axis.set_tick_params(length=0 if scale.edges is None else 4, pad=6 if slanted else 3.5)
    title = shortened(spoken_name(feature), 40) + " (UTC)" * feature.in_utc
    axis.set_label_text(title, **style.literal())
