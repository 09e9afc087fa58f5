"""Standard errors that allow for serial dependence, clusters, unequal weights and skew."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from scipy.special import stdtr, stdtrit

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence import skew
from bestwhere.confidence.spectrum import Shapes, cosines, shapes_for
from bestwhere.confidence.sums import LossSums

# Turns an array with one row per model into one with a row per comparison, linearly.
Contrast = Callable[[Floats], Floats]

SMALLEST_TAIL = 1e-100
_GROUPS_PER_EFFECTIVE_UNIT = 1.5
_MOST_PROBES = 32
# Comparisons × units worked on at once: few enough to stay in the cache.
_BATCH = 50_000


@dataclass(frozen=True, eq=False)
class Errors:
    """The sampling error of some comparisons. Arrays are (kinds of dependence, comparisons)."""

    variances: Floats
    degrees: Floats
    # Each variance over what independent units would give.
    inflation: Floats
    # Hall's `a`, for each comparison and for its negative: (2, comparisons).
    bends: Floats

    @property
    def standard(self) -> Floats:
        return np.sqrt(self.variances.sum(axis=0))

    def statistics(self, gaps: Floats) -> Floats:
        """t for gaps ≥ 0, after the allowance for skew."""
        return skew.shrink(gaps / np.maximum(self.standard, gaps * 1e-100 + 1e-300), self.bends[0])

    def tails(self, t: Floats) -> Floats:
        """The two-sided p-value of each t."""
        if len(self.degrees) == 1:
            return 2 * stdtr(self.degrees[0], -t)
        # Invert `_critical` by bisection on the log scale, between the two t distributions.
        low, high = np.log(np.sort(2 * stdtr(self.degrees, -t), axis=0).clip(SMALLEST_TAIL))
        for _ in range(16):
            middle = (low + high) / 2
            reached = self._critical(np.exp(middle)) <= t
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return np.exp(high)

    def margins(self, tail: float) -> Floats:
        """How far below and above its estimate each two-sided interval of this level reaches."""
        critical = self._critical(max(tail, SMALLEST_TAIL))
        return self.standard * skew.stretch(critical, self.bends)

    def _critical(self, tail: Floats | float) -> Floats:
        """Banerjee's (1961) value, which is safe whichever variance dominates in truth."""
        variances = self.variances + 1e-300
        squares = stdtrit(self.degrees, tail / 2) ** 2
        return np.sqrt((squares * (variances / variances.sum(axis=0))).sum(axis=0))


@dataclass(frozen=True, eq=False)
class Direction:
    """What one kind of dependence, over time or within clusters, says. One row per model."""

    # Each group of units' contribution to the error of the mean.
    shares: Floats
    # The cosine transforms of the shares.
    transforms: Floats
    # None if the groups are independent.
    shapes: Shapes | None
    most_degrees: float

    def whitened(self) -> Floats:
        """Transforms that each have roughly the variance of the mean."""
        if self.shapes is None:
            return self.transforms
        correction = self.shapes.typical_correction()
        return self.transforms[:, : len(correction)] * np.sqrt(correction)

    def errors(self, contrast: Contrast) -> Floats:
        """Five rows, which hold the fields of `Errors` in order."""
        transforms = contrast(self.transforms)
        if self.shapes is None:
            count = transforms.shape[1]
            variances = np.vecdot(transforms, transforms) / count
            degrees = np.full(len(transforms), float(count))
        else:
            variances, degrees = self.shapes.variances(transforms)
        shares = contrast(self.shares)
        squares = np.vecdot(shares, shares) + 1e-300
        inflation = variances / squares
        bends = [skew.bends(shares[b], squares[b], inflation[b]) for b in _batches(*shares.shape)]
        degrees = np.minimum(degrees, self.most_degrees)
        return np.array([variances, degrees, inflation, *np.concatenate(bends, axis=1)])


def directions_of(
    sums: LossSums, shares: list[Floats], *, serial: bool, slow: bool = True
) -> list[Direction]:
    """One direction for each table of `sums`, from its (models, units) array of `shares`.

    The shares are overwritten. `serial=False` takes the units in time to be independent, and
    `slow=False` takes their dependence to die out within the sample.
    """
    return [
        _direction(rows, table.weights, serial and table is sums.in_time, slow)
        for table, rows in zip(sums.tables, shares, strict=True)
    ]


def common_factor(directions: list[Direction]) -> Floats:
    """One row per model, whose distances are roughly the standard errors.

    Rotations need columns that are alike, so two directions' are added, not set side by side.
    """
    parts = [direction.whitened() for direction in directions]
    count = min(part.shape[1] for part in parts)
    return reduce(np.add, [part[:, :count] for part in parts]) / math.sqrt(count)


def errors_of_pairs(directions: list[Direction], models: Ints, others: Ints) -> Errors:
    """The errors of each of `models` less the matching one of `others`."""
    batches = _batches(len(models), directions[0].shares.shape[1])
    return errors_of(directions, *(partial(_difference, models[b], others[b]) for b in batches))


def _batches(n_comparisons: int, n_units: int) -> list[slice]:
    size = max(32, min(256, _BATCH // n_units))
    return [slice(start, start + size) for start in range(0, n_comparisons, size)]


def _difference(models: Ints, others: Ints, rows: Floats) -> Floats:
    return rows[models] - rows[others]


def errors_of(directions: list[Direction], *contrasts: Contrast) -> Errors:
    """With time and clusters the variances add, which counts each row's own noise twice."""
    found = np.concatenate([[d.errors(contrast) for d in directions] for contrast in contrasts], 2)
    variances, degrees, inflation, bends = found[:, 0], found[:, 1], found[:, 2], found[:, 3:]
    if len(directions) == 1:
        return Errors(variances, degrees, inflation, bends[0])
    # Third cumulants add too.
    portions = variances / (variances.sum(axis=0) + 1e-300)
    return Errors(variances, degrees, inflation, (bends * portions[:, None] ** 1.5).sum(axis=0))


def _direction(shares: Floats, weights: Floats, serial: bool, slow: bool) -> Direction:
    shares, weights = _balanced(shares, weights / weights.sum())
    count = len(weights)
    # A heavy group pulls the mean to itself and hides its own error. The jackknife's 1 / (1 − w)
    # restores it, and changes nothing when all weigh the same.
    shares *= (1 - 1 / count) / np.maximum(1 - weights, 1e-12)
    # Kish's effective number, with heavy groups counted a little more for the far tail's sake.
    stressed = weights**1.1
    most_degrees = max(1.0, stressed.sum() ** 2 / (stressed @ stressed) - 1)
    transforms = shares @ cosines(count)
    shapes = shapes_for(count, slow) if serial else None
    if shapes and len(transforms) > 3:
        # Differences of neighbours, so that an odd model spoils two of them at most.
        probes = np.arange(1, len(transforms), math.ceil(len(transforms) / _MOST_PROBES))
        shapes = shapes.informed_by(transforms[probes] - transforms[probes - 1])
    return Direction(shares, transforms, shapes, most_degrees)


def _balanced(shares: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Join light neighbours, so that the number of groups reflects the evidence they hold.

    Weights add up to one, so Kish's effective number of units is 1 / Σ w².
    """
    target = math.ceil(_GROUPS_PER_EFFECTIVE_UNIT / (weights @ weights))
    if target >= len(weights):
        return shares, weights
    slots = np.minimum(((np.cumsum(weights) - weights / 2) * target).astype(np.int64), target - 1)
    starts = np.flatnonzero(np.diff(slots, prepend=-1))
    if len(starts) == 1:
        return shares, weights
    return np.add.reduceat(shares, starts, axis=1), np.add.reduceat(weights, starts)
