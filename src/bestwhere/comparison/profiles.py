"""A comparison described along its features: the plain data behind the profile and map plots.

It all comes from the excerpt, a bounded sample of the rows, and carries no confidence level.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bestwhere.arrays import Bools, Floats, Ints
from bestwhere.comparison.result import Comparison, Excerpt
from bestwhere.regions.binning import choose_bins
from bestwhere.regions.conditions import Among, Between
from bestwhere.regions.features import MISSING, Feature, Features
from bestwhere.regions.groups import GroupMap
from bestwhere.regions.rules import RuleMap

_MOST_BINS, _MOST_LEVELS = 12, 24
_ROWS_IN_A_BIN = 25
_MOST_TRIED = 5
# Of one feature's values, when there are no rows to take them from.
_MOST_MADE_UP = 1000


@dataclass(frozen=True, eq=False)
class Scale:
    """One feature cut into bins: those of `edges` or `levels`, then the rest, then the missing."""

    index: int
    feature: Feature
    # Bin b holds edges[b − 1] < x ≤ edges[b]. None if each bin is one of `levels`.
    edges: Floats | None
    # Sorted values, or codes of categories.
    levels: Floats
    has_rest: bool = False
    has_missing: bool = False

    @property
    def n_main(self) -> int:
        return len(self.levels) if self.edges is None else len(self.edges) + 1

    def __len__(self) -> int:
        return self.n_main + self.has_rest + self.has_missing

    def bins(self, values: Floats | Ints) -> Ints:
        if self.edges is None:
            places = np.searchsorted(self.levels, values)
            places[~np.isin(values, self.levels)] = self.n_main
        else:
            places = np.searchsorted(self.edges, values)
        return np.where(_is_missing(self.feature, values), len(self) - 1, places)


@dataclass(frozen=True, eq=False)
class Profile:
    scale: Scale
    # Mean loss, or score, with shape (n_bins, n_models). NaN where a bin has no weight.
    means: Floats
    # What using each bin's leading model would save on these same rows.
    saving: float


@dataclass(frozen=True, eq=False)
class Chart:
    """Which models the map gives to the rows in each cell of one or two scales."""

    scales: tuple[Scale, ...]
    # Positions of the models that appear.
    models: Ints
    # Each model's share of each cell's rows, with the models on the last axis. 0 in an empty cell.
    shares: Floats
    # The share of all rows that use the commonest model of their cell.
    agreement: float


def profile(result: Comparison, index: int, models: Sequence[int]) -> Profile:
    excerpt = result.excerpt
    assert excerpt is not None
    scale = _scale(result, excerpt, index, _MOST_BINS)
    bins = scale.bins(excerpt.features.column(index))
    weights = np.ones(len(bins)) if excerpt.weights is None else excerpt.weights
    columns = (weights * excerpt.losses[:, model] for model in models)
    totals = np.column_stack([np.bincount(bins, column, len(scale)) for column in columns])
    mass = np.bincount(bins, weights, len(scale))[:, None]
    means = np.divide(totals, mass, out=np.full(totals.shape, np.nan), where=mass > 0)
    saving = totals.sum(axis=0).min() - totals.min(axis=1).sum()
    return Profile(scale, -means if result.overall.higher_is_better else means, saving)


def ranked_features(result: Comparison, models: Sequence[int]) -> list[int]:
    """The features that the map uses, then the others, each by how much the lead changes."""
    used = result.router.region_map.used_features
    if result.excerpt is None:
        return list(used)
    every = range(len(result.router.schema))
    return sorted(every, key=lambda i: (i not in used, -profile(result, i, models).saving))


def telling_features(result: Comparison, ranked: Sequence[int]) -> list[int]:
    """Of the leading features, the one or two that best tell which model the map gives a row."""
    n_used = len(result.router.region_map.used_features)
    if n_used <= 2 or result.excerpt is None:
        return list(ranked[: min(n_used, 2) or 1])
    pairs = combinations(ranked[: min(n_used, _MOST_TRIED)], 2)
    return list(max(pairs, key=lambda pair: chart(result, pair).agreement))


def can_chart(result: Comparison, indices: Sequence[int]) -> bool:
    """Without rows, only a map of rules or groups that reads no other feature can be drawn."""
    region_map = result.router.region_map
    readable = isinstance(region_map, RuleMap | GroupMap)
    return result.excerpt is not None or (
        readable and set(indices) == set(region_map.used_features)
    )


def chart(result: Comparison, indices: Sequence[int]) -> Chart:
    region_map, excerpt = result.router.region_map, result.excerpt
    if excerpt is None:
        scales, features = _one_row_a_cell(result, indices)
        region = region_map.apply(features)
    else:
        most = _MOST_BINS if len(indices) == 1 else int(np.sqrt(len(excerpt.region) / 4))
        scales = [
            _scale(result, excerpt, index, min(max(most, 3), _MOST_BINS)) for index in indices
        ]
        features, region = excerpt.features, excerpt.region
    models, chosen = np.unique(region_map.models[region], return_inverse=True)
    shape = (*map(len, scales), len(models))
    places = (*(scale.bins(features.column(scale.index)) for scale in scales), chosen)
    counts = np.bincount(np.ravel_multi_index(places, shape), minlength=np.prod(shape)).reshape(
        shape
    )
    shares = counts / counts.sum(axis=-1, keepdims=True).clip(1)
    return Chart(tuple(scales), models, shares, counts.max(axis=-1).sum() / len(region))


def _scale(result: Comparison, excerpt: Excerpt, index: int, most: int) -> Scale:
    feature, values = result.router.schema[index], excerpt.features.column(index)
    missing = _is_missing(feature, values)
    levels, counts = np.unique(values[~missing], return_counts=True)
    few = len(levels) <= 3 or len(levels) <= min(2 * most, len(values) / _ROWS_IN_A_BIN * 2)
    if few or not feature.is_ordered:
        common = np.sort(levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        return Scale(index, feature, None, common, len(common) < len(levels), bool(missing.any()))

    most = min(most, max(len(values) // _ROWS_IN_A_BIN, 3))
    ordered = np.sort(values[~missing])
    # The map's own thresholds come first, so that no bin straddles one; round numbers fill in.
    edges = _thresholds(result, index)
    for edge in choose_bins(feature, ordered, most + 1).edges:  # type: ignore[union-attr]
        taken = [0, len(ordered), *np.searchsorted(ordered, edges, "right")]
        if np.abs(np.searchsorted(ordered, edge, "right") - taken).min() > len(ordered) / most / 2:
            edges.append(edge)
    return Scale(index, feature, np.unique(edges), np.empty(0), False, bool(missing.any()))


def _one_row_a_cell(result: Comparison, indices: Sequence[int]) -> tuple[list[Scale], Features]:
    """Scales made from the map alone, and a made-up row in each of their cells."""
    region_map, schema = result.router.region_map, result.router.schema
    scales, samples = [], []
    for index in indices:
        feature, conditions = schema[index], _conditions(result, index)
        edges, levels = None, np.arange(len(feature.categories), dtype=float)
        has_missing = any(condition.missing for condition in conditions)
        if isinstance(region_map, GroupMap):
            levels = np.unique(region_map.keys[:, region_map.used_features.index(index)])
            has_missing, levels = bool(np.isnan(levels).any()), levels[~np.isnan(levels)]
        elif feature.is_ordered:
            edges = np.unique(_thresholds(result, index))
        values = levels if edges is None else np.append(edges, np.inf)
        has_rest = len(levels) > _MOST_LEVELS
        scales.append(Scale(index, feature, edges, levels[:_MOST_LEVELS], has_rest, has_missing))
        values = values[:_MOST_MADE_UP]
        values = np.append(values, [np.nan if feature.is_ordered else MISSING] * has_missing)
        samples.append(values if feature.is_ordered else values.astype(np.intp))
    columns = [column.ravel() for column in np.meshgrid(*samples)]
    return scales, Features(schema, dict(zip(indices, columns, strict=True)), len(columns[0]))


def _conditions(result: Comparison, index: int) -> list[Among | Between]:
    region_map = result.router.region_map
    rules = region_map.rules if isinstance(region_map, RuleMap) else ()
    return [c for rule in rules for part in rule for c in part if c.feature == index]


def _thresholds(result: Comparison, index: int) -> list[float]:
    ranges = [c for c in _conditions(result, index) if isinstance(c, Between) and not c.is_empty]
    return [end for c in ranges for end in (c.low, c.high) if end is not None]


def _is_missing(feature: Feature, values: Floats | Ints) -> Bools:
    return np.isnan(values) if feature.is_ordered else values == MISSING
