"""Features as small integer bins, with edges that a person would choose."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bestwhere.arrays import Floats, Ints
from bestwhere.compiled import njit
from bestwhere.parallel import run_threads
from bestwhere.regions.features import MISSING, Column, Feature, Features

MOST_CATEGORIES = 1024
# Rarer categories share one bin, which is also what keeps an identifier from being memorised.
FEWEST_ROWS_IN_CATEGORY = 5
_ROWS_FOR_EDGES = 20_000
_DATE_STEPS = np.array([86_400e6, 3_600e6, 60e6, 1e6, 1e3, 1.0])


@dataclass(frozen=True, eq=False)
class Bins:
    """One feature's bins. The last holds missing values.

    Ordered: bin b holds edges[b − 1] < x ≤ edges[b].
    Otherwise: bin b holds the category with code levels[b], and the one after those, all others.
    """

    edges: Floats | None = None
    levels: Ints | None = None

    def __len__(self) -> int:
        return len(self.levels if self.edges is None else self.edges) + 2  # type: ignore[arg-type]

    def codes(self, values: Column) -> NDArray[np.uint16]:
        if self.edges is not None:
            # Read-only views compile to one signature, whatever the table's buffers allow.
            view = np.ascontiguousarray(values, dtype=np.float64).view()
            view.flags.writeable = False
            return _search(view, self.edges, len(self) - 1)
        assert self.levels is not None
        lookup = np.full(max(values.max(initial=0), self.levels.max(initial=0)) + 2, len(self) - 2)
        lookup[self.levels] = np.arange(len(self.levels))
        lookup[MISSING] = len(self) - 1
        return lookup.astype(np.uint16)[values]


def choose_bins(feature: Feature, values: Column, most: int) -> Bins:
    if not feature.is_ordered:
        counts = np.bincount(values[values != MISSING])
        common = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
        return Bins(levels=np.sort(common[counts[common] >= FEWEST_ROWS_IN_CATEGORY]))

    if len(values) > _ROWS_FOR_EDGES:
        # Golden-ratio steps spread evenly and cannot lock on to a cycle in the rows.
        values = values[
            (np.arange(_ROWS_FOR_EDGES) * 0.6180339887498949 % 1 * len(values)).astype(int)
        ]
    # Infinities count as very large, so that an edge can part them from the rest.
    ordered = np.sort(values[~np.isnan(values)].astype(np.float64).clip(-1e300, 1e300))
    marks = ordered[np.diff(ordered, prepend=-np.inf) > 0]
    if len(marks) > most:
        marks = np.unique(ordered[np.linspace(0, len(ordered) - 1, most).astype(int)])
        keep = (
            np.searchsorted(ordered, marks, "right") - np.searchsorted(ordered, marks)
            > len(ordered) / most
        )
    else:
        keep = np.ones(len(marks), dtype=bool)
    low, high = marks[:-1], marks[1:]
    if feature.kind == "date":
        return Bins(edges=_round_dates(low, high))
    return Bins(edges=_round_numbers(low, high, keep[:-1]))


def bin_features(
    features: Features, most: int, n_jobs: int = 1
) -> tuple[list[Bins], NDArray[np.uint16]]:
    """Each feature's bins, and the codes with shape (n_features, n_rows)."""
    codes = np.empty((len(features.schema), features.n_rows), dtype=np.uint16)

    def bin_one(index: int) -> Bins:
        values = features.column(index)
        bins = choose_bins(features.schema[index], values, most)
        codes[index] = bins.codes(values)
        return bins

    return list(run_threads(bin_one, range(len(codes)), n_jobs)), codes


def _round_numbers(low: Floats, high: Floats, keep: NDArray[np.bool_]) -> Floats:
    """The number with the fewest digits in each [low, high); a short `low` itself where `keep`."""
    with np.errstate(all="ignore"):
        top = np.ceil(np.log10(np.maximum(np.abs(low), np.abs(high))))
        power = top[:, None] - np.arange(16)
        scale = 10 ** np.abs(power)
        up, down = np.where(power > 0, scale, 1), np.where(power > 0, 1, scale)
        candidates = np.ceil(low[:, None] * down / up - 1e-9) * up / down + 0.0
    # The margin keeps "0.2" from being an edge just under a float32's 0.2.
    fits = (candidates >= low[:, None]) & (candidates < (high - 1e-4 * (high - low))[:, None])
    edges = np.where(fits.any(axis=1), candidates[np.arange(len(low)), fits.argmax(axis=1)], low)
    return np.where(keep & (candidates[:, :7] == low[:, None]).any(axis=1), low, edges)


def _round_dates(low: Floats, high: Floats) -> Floats:
    """The last microsecond before the roundest instant in each (low, high]."""
    cuts = (low[:, None] // _DATE_STEPS + 1) * _DATE_STEPS
    return cuts[np.arange(len(low)), (cuts <= high[:, None]).argmax(axis=1)] - 1


@njit(cache=True, nogil=True)
def _search(values: Floats, edges: Floats, missing: int) -> NDArray[np.uint16]:
    """Count the edges below each value. That vectorises, and beats bisection several times over."""
    codes = np.empty(len(values), dtype=np.uint16)
    for row in range(len(values)):
        value, below = values[row], 0
        for place in range(len(edges)):
            below += edges[place] < value
        codes[row] = below if value == value else missing
    return codes
