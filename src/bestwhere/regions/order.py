"""What the order of the rows shows about them, when neither time nor cluster is declared.

A table sorted by shop has runs of rows whose shop-level features never change. A split that cuts
through those runs lets a map memorise each shop's luck and pass every check. But a table may also
be sorted by a feature itself, such as the horizon, and each of its values must then be learned.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bestwhere.arrays import Bools, Floats, Ints, effective_size
from bestwhere.confidence.design import Design
from bestwhere.regions.features import Column, Feature, Features

# A rising number with more values than this is more likely a period or an identifier.
_MOST_VALUES_OF_A_KEY = 24
_FEWEST_CLUSTERS = 5
_SHORTEST_MEAN_RUN = 4
_STRETCHES = 10
# Stands for anything larger, so that differences and their squares stay finite.
_HUGE = 1e100
# A feature wanders if the means of this many blocks are this much rougher than if shuffled.
_BLOCKS, _ROUGH = 32, 3.0


@dataclass(frozen=True, eq=False)
class _Runs:
    index: int
    # The first row of each run of equal values, and that value.
    starts: Ints
    values: Column


def follows_row_order(design: Design) -> bool:
    return design.serial and design.period is None and design.cluster is None


def apparent_design(features: Features, design: Design) -> Design:
    """The design to split the rows by: `design`, with clusters if their order shows any."""
    n_rows = features.n_rows
    if not follows_row_order(design) or not features.schema or n_rows < 2 * _BLOCKS:
        return design
    # Runs that this stride misses are far shorter than the blocks that are dealt anyway.
    some = features.take(np.arange(0, n_rows, max(1, math.isqrt(n_rows) // 32)))
    sample = np.array([some.column(index) for index in range(len(features.schema))])
    slow = np.flatnonzero(_changes(sample).sum(axis=1) <= some.n_rows / _SHORTEST_MEAN_RUN)
    _, strata, others = _sort_keys(features, slow.tolist())
    cycles = [runs.index for runs in others if _is_cycle(runs.values)]

    starts, fewest = strata, max(_FEWEST_CLUSTERS, 2 * len(strata))
    for runs in (runs for runs in others if runs.index not in cycles):
        # A much finer feature probably varies within a cluster, as a price does in a shop.
        count = effective_size(np.diff(starts, append=n_rows))
        if count >= 2 * fewest or (count >= fewest and len(runs.starts) > 4 * len(starts)):
            break
        starts = np.union1d(starts, runs.starts)
    if len(starts) < fewest:
        if not _wanders(np.delete(sample, cycles, axis=0)):
            return design
        # The clusters' ends are hidden, so the rows are cut in as few places as will do.
        shares = np.arange(_STRETCHES) / _STRETCHES
        starts = np.unique(strata + np.outer(shares, np.diff(strata, append=n_rows)).astype(int))
    sizes = np.diff(starts, append=n_rows)
    return replace(design, cluster=np.repeat(np.arange(len(sizes)), sizes))


def is_sorted_by(features: Features, used: list[int]) -> bool:
    """Whether the rows are sorted by one of these features, and not by time in disguise."""
    if _sort_keys(features, used)[0]:
        return True
    for index in used:
        if features.schema[index].kind == "number":
            steps = np.diff(features.column(index).clip(-_HUGE, _HUGE))
            steps = steps[np.abs(steps) > 0]
            # Time is counted in whole or even steps, and measurements are not.
            if _is_monotone(steps) and (steps % 1).any() and steps.std() > abs(steps.mean()) / 2:
                return True
    return False


def comes_in_runs(group: Ints) -> bool:
    return 1 + int(_changes(group).sum()) <= len(group) / _SHORTEST_MEAN_RUN


def riffle(region: Ints, rng: np.random.Generator) -> Ints:
    """Each row's place once the regions are shuffled together, each keeping its own order."""
    labels = region.astype(np.min_scalar_type(region.max()))
    place = np.empty(len(region), dtype=np.intp)
    place[labels.argsort(kind="stable")] = rng.permutation(labels).argsort(kind="stable")
    return place


def _sort_keys(features: Features, indices: list[int]) -> tuple[list[int], Ints, list[_Runs]]:
    """The features that the rows are sorted by, where their runs start, and the other runs."""
    found = (_runs(index, features.column(index)) for index in indices)
    keys, strata, others = [], np.zeros(1, dtype=np.intp), []
    for runs in sorted(filter(None, found), key=lambda runs: len(runs.starts)):
        if _is_key(features.schema[runs.index], runs, strata, features.n_rows):
            keys.append(runs.index)
            strata = np.union1d(strata, runs.starts)
        else:
            others.append(runs)
    return keys, strata, others


def _runs(index: int, values: Column) -> _Runs | None:
    """None for a constant, or where equal values are neighbours only by chance."""
    starts = np.append(0, 1 + np.flatnonzero(_changes(values)))
    sizes = np.diff(starts, append=len(values))
    if len(starts) == 1 or sizes.mean() < _SHORTEST_MEAN_RUN or np.mean(sizes == 1) > 1 / 3:
        return None
    return _Runs(index, starts, values[starts])


def _is_key(feature: Feature, runs: _Runs, strata: Ints, n_rows: int) -> bool:
    """Whether the feature is sorted within the strata that coarser keys make."""
    if feature.kind == "date" or len(runs.starts) > 2 * math.isqrt(n_rows):
        return False
    starts = np.union1d(strata, runs.starts)
    values = runs.values[np.searchsorted(runs.starts, starts, "right") - 1]
    stratum = np.searchsorted(strata, starts, "right")
    if not feature.is_ordered:
        return len(np.unique(stratum * (len(feature.categories) + 2) + values)) == len(starts)
    steps = np.diff(values.clip(-_HUGE, _HUGE))[np.diff(stratum) == 0]
    return len(np.unique(values)) <= _MOST_VALUES_OF_A_KEY and _is_monotone(steps)


def _is_cycle(values: Column) -> bool:
    """Whether runs sweep through the same values again and again, as horizons or months do."""
    period = len(np.unique(values))
    # Two values have no choice but to alternate.
    return 2 < period <= len(values) / 2 and np.array_equal(values[period:], values[:-period])


def _is_monotone(steps: Floats) -> bool:
    return not ((steps > 0).any() and (steps < 0).any())


def _changes(values: Column) -> Bools:
    before, after = values[..., :-1], values[..., 1:]
    return (before != after) & ((before == before) | (after == after))


def _wanders(sample: Floats) -> bool:
    """Whether some feature moves between levels along the rows. A steady trend does not count."""
    length = sample.shape[1] // _BLOCKS
    values = np.nan_to_num(sample[:, : length * _BLOCKS].clip(-_HUGE, _HUGE), copy=False)
    means = values.reshape(-1, _BLOCKS, length).mean(axis=2)
    # Second differences of independent means have six times their variance.
    roughness = np.square(np.diff(means, 2)).mean(axis=1) / 6
    return bool((roughness * length > _ROUGH * values.var(axis=1)).any())
