"""Integrals of a weighting function against a density, cell by cell.

Each cell contributes (its exact probability) × (the function's average under the density, by
Gauss–Legendre). The nodes are fixed, so the function is called once and the integral is smooth
in the parameters, as an adaptive rule's is not; the probabilities are exact, so no mass can hide
between nodes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bestwhere.arrays import Floats
from bestwhere.distributions.family import Family, Theta, log_difference
from bestwhere.distributions.sample import Power, Weighting, evaluate

_ORDER = 8
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(_ORDER)
_ROOTS, _WEIGHTS = (_ROOTS + 1) / 2, _WEIGHTS / 2
# Distances from the data, in units of their range: from 0.03 out to 1e60.
_OUTWARD = np.exp(np.cumsum(np.minimum(0.5 * 1.12 ** np.arange(46), 4.0)) - 4)
_MOST_CELLS = 4000


def nodes(left: Floats, right: Floats, discrete: bool) -> tuple[Floats, Floats]:
    """Points and weights for each cell (left, right], along a new last axis."""
    left, right = left[..., None], right[..., None]
    start, stop = (left + 0.5, right + 0.5) if discrete else (left, right)
    growth = np.log(stop / start)
    # A cell that spans a large factor is integrated in log |x|, where power laws are smooth.
    wide = np.isfinite(growth) & (np.abs(growth) > 0.4)
    x = np.where(wide, start * np.exp(growth * _ROOTS), start + (stop - start) * _ROOTS)
    weights = np.where(wide, x * growth, stop - start) * _WEIGHTS
    if not discrete:
        return x, weights
    each, few = left + 1 + np.arange(_ORDER), right - left <= _ORDER
    return np.where(few, np.minimum(each, right), x.round()), np.where(few, each <= right, weights)


def cell_averages(log_density: Any, weights: Floats, values: Floats) -> Any:
    """The average of `values` in each cell; unweighted where the density is 0 on every node."""
    log_density = np.fmax(log_density, -1e300)
    shares = weights * np.exp(log_density - log_density.max(axis=-1, keepdims=True))
    total = np.einsum("...i->...", shares)
    return np.einsum("...i,...i->...", shares, values) / np.maximum(total, 1e-300)


def with_whole_steps(edges: Floats, first: float, last: float) -> Floats:
    """Whole-number edges, close enough between `first` and `last` that sums there are exact."""
    step = max(_ORDER, (last - first) // 500)
    return np.floor(np.concatenate([edges, np.arange(first, last, step)]))


@dataclass(frozen=True, eq=False)
class Cells:
    """A weighting function, tabulated on the cells between consecutive `edges`."""

    weighting: Weighting
    edges: Floats
    x: Floats
    weights: Floats
    values: Floats

    @classmethod
    def around(
        cls,
        weighting: Weighting,
        anchors: Floats,
        span: tuple[float, float],
        discrete: bool,
        through: Any = (),
    ) -> "Cells":
        """Cells over `span`: fine among the sorted `anchors`, with an edge at each of `through`."""
        first, last = anchors[0], anchors[-1]
        width = (last - first) or abs(first) or 1.0
        parts = [anchors, first - width * _OUTWARD, last + width * _OUTWARD, [0.0], span]
        if first > 0 and not discrete:
            parts.append(first / (1 + 8 * _OUTWARD))
        edges = np.concatenate(parts)
        if discrete:
            edges = with_whole_steps(edges, max(first - width - 64, span[0]), last + width + 64)
        edges = edges[np.isfinite(edges) & (edges >= span[0]) & (edges <= span[1])]
        edges = np.unique(edges)
        if not (discrete or isinstance(weighting, Power)):
            edges = _refined(weighting, edges)
        through = np.floor(through) if discrete else through
        edges = np.union1d(edges, np.clip(through, edges[0], edges[-1]))
        x, weights = nodes(edges[:-1], edges[1:], discrete)
        return cls(weighting, edges, x, weights, usable(weighting, x))

    def log_masses(self, family: Family, theta: Theta) -> Any:
        """log ∫ δ f over each cell."""
        columns = tuple(t[..., None] if np.ndim(t) else t for t in theta)
        average = cell_averages(family.logpdf(self.x, columns), self.weights, self.values)
        return np.log(average) + log_cell_probabilities(family, theta, self.edges)

    def log_between(self, low: Any, high: Any, log_masses: Any) -> Any:
        """log ∫ δ f over (low, high], for ends that are edges."""
        below, above = running_totals(log_masses)
        i, j = ((self.edges.searchsorted(end, "right") - 1).clip(0) for end in (low, high))
        i, j = np.broadcast_arrays(i, j)
        from_left = log_difference(below[..., j], below[..., i])
        from_right = log_difference(above[..., i], above[..., j])
        return np.where(below[..., j] < above[..., i], from_left, from_right)


def log_cell_probabilities(family: Family, theta: Theta, edges: Floats) -> Any:
    above, below = family.logsf(edges, theta), family.logcdf(edges, theta)
    from_left = log_difference(below[..., 1:], below[..., :-1])
    from_right = log_difference(above[..., :-1], above[..., 1:])
    return np.where(below[..., 1:] < above[..., :-1], from_left, from_right)


def running_totals(log_masses: Any) -> tuple[Any, Any]:
    """The log of the mass below, and above, each edge."""
    nothing = np.full((*log_masses.shape[:-1], 1), -np.inf)
    below = np.logaddexp.accumulate(np.concatenate([nothing, log_masses], -1), -1)
    above = np.logaddexp.accumulate(np.concatenate([nothing, log_masses[..., ::-1]], -1), -1)
    return below, above[..., ::-1]


def usable(weighting: Weighting, x: Floats) -> Floats:
    """The function far from the data too, where it may be negative, undefined or overflow."""
    return np.minimum(np.fmax(evaluate(weighting, x), 0), 1e200)


def _refined(weighting: Weighting, edges: Floats) -> Floats:
    """Halve the cells in which the function jumps or turns sharply."""
    left, right, found = edges[:-1], edges[1:], [edges]
    # The polynomial through the nodes must predict the function at both ends and the middle.
    probes = np.array([1e-9, 0.5, 1 - 1e-9])
    predict = np.vander(probes, _ORDER) @ np.linalg.inv(np.vander(_ROOTS))
    for _ in range(30):
        x, _weights = nodes(left, right, False)
        growth = np.log(right / left)[:, None]
        linear = left[:, None] + (right - left)[:, None] * probes
        wide = np.isfinite(growth) & (np.abs(growth) > 0.4)
        at = np.where(wide, left[:, None] * np.exp(growth * probes), linear)
        values, actual = usable(weighting, x), usable(weighting, at)
        miss = np.abs(values @ predict.T - actual).max(axis=1)
        size = np.maximum(values.max(axis=1), actual.max(axis=1))
        rough = (miss > 1e-3 * size + 1e-12 * np.median(size)) & (left != 0) & (right != 0)
        if not rough.any() or sum(map(len, found)) + rough.sum() > _MOST_CELLS:
            break
        middle = at[rough, 1]
        found.append(middle)
        left, right = np.append(left[rough], middle), np.append(middle, right[rough])
    return np.unique(np.concatenate(found))
