"""Sorted, weighted values: the summaries that start a search, and a short stand-in for many."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bestwhere.arrays import Floats

# Up to this many distinct values, compressing them saves less than it costs.
FEW = 1500
_QUARTERS = np.array([0.25, 0.5, 0.75])


@dataclass(frozen=True, eq=False)
class Values:
    """Distinct values in rising order, and the total weight on each."""

    x: Floats
    w: Floats

    @classmethod
    def of(cls, x: Floats, w: Floats | None = None) -> "Values":
        if w is None:
            x, w = np.sort(x), np.ones(x.size)
        else:
            order = np.argsort(x)
            x, w = x[order], w[order]
        changes = x[1:] != x[:-1]
        if changes.all():
            return cls(x, w)
        firsts = np.flatnonzero(np.concatenate([[True], changes]))
        return cls(x[firsts], np.add.reduceat(w, firsts))

    @cached_property
    def total(self) -> float:
        return float(self.w.sum())

    def average(self, terms: Floats) -> Any:
        return terms @ self.w / self.total

    @cached_property
    def mean(self) -> Any:
        return self.average(self.x)

    @cached_property
    def sd(self) -> Any:
        # Scaled first, so that squares neither overflow nor vanish.
        unit = self.x[-1] - self.x[0]
        if not unit:
            return np.abs(self.x[0]) or np.float64(1)
        return unit * np.sqrt(self.average(((self.x - self.mean) / unit) ** 2))

    @cached_property
    def _cumulative(self) -> Floats:
        return np.cumsum(self.w)

    def quantile(self, p: Any) -> Any:
        """The smallest value with at least a share `p` of the weight at or below it."""
        return self.x[self._cumulative.searchsorted(p * self._cumulative[-1])]

    @cached_property
    def median(self) -> Any:
        return (self.quantile(0.5 - 1e-12) + self.quantile(0.5 + 1e-12)) / 2

    @cached_property
    def spread(self) -> Any:
        """The interquartile range, or the standard deviation where ties close that range."""
        first, _, third = self.quantile(_QUARTERS)
        return (third - first) or self.sd

    @cached_property
    def logs(self) -> "Values":
        return Values(np.log(self.x), self.w)

    @cached_property
    def compressed(self) -> "Values":
        """Two points a bin that keep the bin's weight and first three moments.

        That is two-point Gauss quadrature, so the sum of any smooth function is kept to fourth
        order in the bin's width. The outermost values stay as they are: they decide whether a
        family's support holds the data.
        """
        x, w, size = self.x, self.w, self.x.size
        if size <= FEW:
            return self
        ranks = np.geomspace(1, size / 2, int(5 * np.log(size))).astype(int)
        # Cuts by value as well as by rank keep a bin from spanning a gap in the data.
        by_value = [np.linspace(x[0], x[-1], 64)]
        if x[0] > 0:
            by_value.append(np.geomspace(x[0], x[-1], 64))
        by_rank = np.arange(192) * size // 192
        cuts = [by_rank, ranks, size - ranks, x.searchsorted(np.concatenate(by_value))]
        firsts = np.unique(np.concatenate(cuts).clip(0, size - 1))
        lengths = np.diff(firsts, append=size)
        left, right = x[firsts], x[firsts + lengths - 1]
        width = np.where(lengths > 1, right - left, 1.0)

        t = (x - np.repeat(left, lengths)) / np.repeat(width, lengths)
        mass = np.add.reduceat(w, firsts)
        m1, m2, m3 = (np.add.reduceat(w := w * t, firsts) / mass for _ in range(3))
        variance = np.maximum(m2 - m1**2, 1e-30)
        lean = (m3 - 3 * m1 * m2 + 2 * m1**3) / (2 * variance)
        half_gap = np.sqrt(lean**2 + variance)
        upper_share = (half_gap - lean) / (2 * half_gap)
        nodes = left + width * (m1 + lean + np.array([[-1.0], [1.0]]) * half_gap)
        shares = np.array([1 - upper_share, upper_share])
        kept = shares > 0
        return Values.of(nodes.clip(left, right)[kept], (mass * shares)[kept])
