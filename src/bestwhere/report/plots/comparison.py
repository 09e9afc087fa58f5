"""Pictures of a comparison."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bestwhere.arrays import Name
from bestwhere.comparison import profiles
from bestwhere.comparison.result import Comparison
from bestwhere.errors import InputError, check_whole, listing, suggestion
from bestwhere.regions.conditions import spoken_name
from bestwhere.report.plots import features as along
from bestwhere.report.plots import grid, style
from bestwhere.report.plots.gaps import MOST_ROWS, loss_gaps
from bestwhere.report.plots.style import BLUE, PALE, Drawing, Tour
from bestwhere.report.summaries.comparison import (
    STRATEGY_NAMES,
    gain_interval,
    largest_regions,
    measure,
    regions_unused,
)
from bestwhere.report.summary import level_in_each, number, percent, sentences, spoken
from bestwhere.report.text import labels, shortened, wrapped

_MOST_LINES, _MOST_LANES, _MOST_PROFILES = 6, 20, 6
_UNEVEN = "Bins are drawn equally wide, so the scale is uneven."
_RERUN = "Call compare() on the table again"


def gaps(
    result: Comparison, ax: Axes, *, most: int = MOST_ROWS, region: int | None = None
) -> Drawing:
    if region is None:
        return loss_gaps(
            result.overall, ax, measure(result), most, "Behind the best, over all rows"
        )
    place = result.regions[check_whole("region", region, 0, len(result.regions) - 1)]
    title = f"Behind the best where {shortened(place.rule, 90)}"
    return loss_gaps(place.confidence_set, ax, measure(result), most, title)


def regions(result: Comparison, ax: Axes, *, most: int = grid.MOST_ROWS) -> Drawing:
    check_whole("most", most)
    every = result.regions
    rows = [
        grid.Row(r.rule, r.n, r.model, r.confidence_set.included, r.confidence_set.excluded)
        for r in largest_regions(result, most)
    ]
    note = sentences(
        level_in_each(result.overall.alpha, "region"),
        len(rows) < len(every) and f"These are the {len(rows)} largest of {len(every):,} regions.",
        regions_unused(result),
    )
    chosen = "Use" if result.strategy == "map" else "Region's model"
    return grid.draw_grid(ax, rows, result.overall.names, "Which could be best where", chosen, note)


def region_map(result: Comparison, ax: Axes, *, features: Any = None) -> Drawing:
    used = result.router.region_map.used_features
    indices = _map_features(result) if features is None else _features(result, features)
    if not 1 <= len(indices) <= 2:
        raise InputError("A map is drawn over one or two features. Name them in `features=`.")
    if not profiles.can_chart(result, indices):
        raise InputError(
            "A loaded comparison has no rows, so its map can be drawn only over all the features "
            f'of its rules, if they are one or two. {_RERUN}, or plot "regions".'
        )
    chart = profiles.chart(result, indices)
    cast, names = _cast(result, chart.models.tolist()), _names(result, indices)
    others = _names(result, [index for index in used if index not in indices])
    mixed = ((chart.shares > 0) & (chart.shares < 1)).any()
    note: list[object] = [mixed and others and f"The choice also depends on {spoken(others, 4)}."]
    if len(indices) == 2:
        key, height = along.draw_tiles(ax, chart, cast), max(2.6, 0.16 * len(chart.scales[1]))
        note.append(mixed and "A hollow symbol is the commonest choice where rows differ.")
        note.append(not chart.shares.any(axis=2).all() and "A blank cell has no rows here.")
    else:
        order = sorted(range(len(cast)), key=lambda place: cast[place][1])[:_MOST_LANES]
        along.draw_lanes(ax, chart, cast, order)
        key, height = [], len(order) * (0.5 if len(order) <= 5 else 0.27)
        note.append(mixed and "A bar's height is the share of its rows that use the model.")
        note.append(len(cast) > len(order) and f"{len(cast) - len(order)} more models are used.")
    uneven = any(scale.feature.is_ordered for scale in chart.scales)
    return Drawing(
        f"Which model to use, by {spoken([shortened(name) for name in names])}",
        sentences(*note, uneven and _UNEVEN, _sampled(result), regions_unused(result)),
        f"Map of where {spoken([name for name, _ in cast])} are used, over {spoken(names)}.",
        key,
        height,
    )


def profile(
    result: Comparison,
    ax: Axes,
    *,
    features: Any = None,
    models: Any = None,
    relative: bool | None = None,
) -> Drawing:
    if result.excerpt is None:
        raise InputError(f'A loaded comparison has no rows to describe. {_RERUN}, or plot "gaps".')
    lines = _lines(result, models)
    indices = _ranked(result)[:1] if features is None else _features(result, features)
    if len(indices) != 1:
        raise InputError("One axes holds one profile. Name one feature, or leave out `ax=`.")
    found, cast = profiles.profile(result, indices[0], lines), _cast(result, lines)
    heights, what = found.means, f"Mean {measure(result)}"
    if relative or (relative is None and _are_close(result, lines)):
        heights, what = (
            heights - heights[:, :1],
            f"{what}\nless that of {cast[0][0]}",
        )
    key = along.draw_profile(ax, found, heights, cast)
    alone = result.strategy == "map" and result.router.region_map.used_features == indices
    chart = profiles.chart(result, indices) if alone and found.scale.feature.is_ordered else None
    banded = chart is not None and (chart.shares.max(axis=1) == 1).all()
    if chart is not None and banded:
        along.draw_bands(ax, chart, _cast(result, chart.models.tolist()))
    style.number_axis(ax.yaxis, what)

    (name,), total = _names(result, indices), len(result.router.schema)
    higher, n_models = result.overall.higher_is_better, len(result.models)
    filled = found.means[~np.isnan(found.means[:, 0])]
    leaders = Counter((filled if higher else -filled).argmax(axis=1).tolist())
    leads: list[object] = [f"{cast[place][0]} in {count}" for place, count in leaders.most_common()]
    note = sentences(
        f"{'Higher' if higher else 'Lower'} is better.",
        banded and "Shading shows the model to use.",
        "The means are description, not a test: a lead may be luck.",
        len(lines) < n_models and f"It shows {len(lines)} of the {n_models:,} models.",
        total > _MOST_PROFILES and f"There are {total:,} features in all.",
        _sampled(result),
    )
    alt = f"Mean {measure(result)} in {len(filled)} bins of {name}. Leading: {spoken(leads)}."
    return Drawing(f"How they compare by {shortened(name, 40)}", note, alt, key, height=2.5)


def gain(result: Comparison, ax: Axes) -> Drawing:
    found = result.gain
    bars = {STRATEGY_NAMES[result.strategy]: found.loss}
    baseline = labels(result.models, 22)[result.models.index(found.baseline)]
    bars[f"{baseline} everywhere"] = found.single_loss
    if found.average_loss is not None:
        bars["Average of all models"] = found.average_loss
    rows, values = np.arange(len(bars)), list(bars.values())
    drawn = ax.barh(rows, values, 0.6, color=[BLUE, PALE, PALE][: len(bars)])
    ax.bar_label(drawn, [number(value) for value in values], padding=4, size="small")
    ax.margins(x=0.2)
    ax.set_ylim(len(bars) - 0.4, -0.6)
    style.name_ticks(ax.yaxis, rows, [wrapped(name, 22) for name in bars])
    style.number_axis(ax.xaxis, f"Mean {measure(result)}")
    note = (
        f"{'Higher' if result.overall.higher_is_better else 'Lower'} is better. On {found.n:,} "
        f"rows the gain is {percent(found.estimate)} ({gain_interval(result)})."
    )
    alt = f"Bar chart of {spoken([f'{name}: {number(value)}' for name, value in bars.items()])}."
    return Drawing("What it gains on unseen rows", note, alt, height=0.2 + 0.5 * len(bars))


VIEWS = {"regions": regions, "map": region_map, "profile": profile, "gaps": gaps, "gain": gain}


def tour(result: Comparison) -> Tour:
    described: Tour = [("profile", options) for options in _each_feature(result, {})]
    stops: Tour = [("gain", {})] if result.strategy != "map" else []
    if len(result.regions) == 1:
        return [*stops, *described[:1], ("gaps", {}), *described[1:]]
    stops.append(("regions", {}))
    switches = len({region.model for region in result.regions}) > 1
    if switches and profiles.can_chart(result, _map_features(result)):
        stops.append(("map", {}))
    if switches and result.strategy == "map":
        stops.append(("gain", {}))
    return [*stops, ("gaps", {}), *described]


def panels(result: Comparison, view: str, options: dict[str, Any]) -> list[dict[str, Any]]:
    """The options of each panel of a new figure."""
    return _each_feature(result, options) if view == "profile" else [options]


def _each_feature(result: Comparison, options: dict[str, Any]) -> list[dict[str, Any]]:
    if result.excerpt is None or not result.router.schema or len(result.models) == 1:
        return []
    asked, schema = options.get("features"), result.router.schema
    indices = _ranked(result)[:_MOST_PROFILES] if asked is None else _features(result, asked)
    return [options | {"features": [schema[index].name]} for index in indices]


def _ranked(result: Comparison) -> list[int]:
    if not result.router.schema:
        raise InputError('This comparison has no features. Give compare() some, or plot "gaps".')
    return profiles.ranked_features(result, _lines(result, None))


def _map_features(result: Comparison) -> list[int]:
    return profiles.telling_features(result, _ranked(result))


def _features(result: Comparison, asked: Any) -> list[int]:
    return _positions("feature", asked, [feature.name for feature in result.router.schema])


def _lines(result: Comparison, asked: Any) -> list[int]:
    return _positions(
        "model", _leading(result)[:_MOST_LINES] if asked is None else asked, result.models
    )


def _positions(what: str, asked: Any, known: list[Name]) -> list[int]:
    several = isinstance(asked, list | tuple | np.ndarray) and not (
        isinstance(asked, tuple) and asked in known
    )
    names = list(dict.fromkeys(asked)) if several else [asked]
    for name in names:
        if name not in known:
            advice = suggestion(name, known) if known else "Give it to compare() first."
            raise InputError(f"This comparison has no {what} {name!r}. {advice}")
    if not names:
        raise InputError(f"`{what}s=` is empty. Choose from {listing(known)}.")
    return [known.index(name) for name in names]


def _leading(result: Comparison) -> list[Name]:
    """Every model: the best overall, those that the map uses on most rows, then the rest."""
    rows: Counter[Name] = Counter()
    for region in result.regions:
        rows[region.model] += region.n
    best, *others = result.overall.names
    return [best, *sorted(others, key=lambda name: -rows[name])]


def _cast(result: Comparison, positions: list[int]) -> along.Cast:
    models, rank = result.models, {name: at for at, name in enumerate(_leading(result))}
    names = labels(models)
    return [(names[position], rank[models[position]]) for position in positions]


def _are_close(result: Comparison, lines: list[int]) -> bool:
    """Whether plain means would lie on top of each other."""
    means = sorted(result.overall.means[result.models[position]] for position in lines)
    return len(means) > 1 and means[-1] - means[0] < 0.15 * max(abs(means[0]), abs(means[-1]))


def _names(result: Comparison, indices: list[int]) -> list[object]:
    return [spoken_name(result.router.schema[index]) for index in indices]


def _sampled(result: Comparison) -> str:
    total = sum(region.n for region in result.regions)
    if result.excerpt is None:
        return "Drawn from the saved map alone, with no rows."
    if len(result.excerpt.region) >= total:
        return ""
    return f"Drawn from {len(result.excerpt.region):,} of the {total:,} rows, taken at random."
