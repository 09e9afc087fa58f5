"""The log-likelihood of a sample under a family, in total and row by row.

With bias δ, focus w and region A, an exact row scores

    conditional:  w(x) log[δ(x) f(x) / ∫_A w δ f]
    censored:     w(x) log[δ(x) f(x) / ∫ δ f] + (1 − w(x)) log[1 − ∫_A w δ f / ∫ δ f]

where w is 0 outside A. A censored row has the integral over its interval in place of δ f.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bestwhere.arrays import Floats
from bestwhere.distributions.family import Family, Theta, excluded_end
from bestwhere.distributions.quadrature import Cells, usable
from bestwhere.distributions.sample import Sample, Weighting
from bestwhere.distributions.special import log_total
from bestwhere.distributions.values import Values

# Numbers evaluated at once: few enough to stay in the processor's cache.
_BLOCK = 16_000
# The log of the least share of a tail that a difference of two tails can resolve.
_SLIVER = -19.0
_ANCHORS = np.concatenate([[0, 0.003, 0.01], np.linspace(0.03, 0.97, 20), [0.99, 0.997, 1]])


@dataclass(frozen=True, eq=False)
class _Term:
    """Rows of one kind: exact where `high` is None, otherwise in (low, high]."""

    low: Any
    high: Any
    w: Floats

    def blocks(self, size: int) -> Iterator["_Term"]:
        if self.w.size <= size:
            yield self
            return
        for start in range(0, self.w.size, size):
            parts = (self.low, self.high, self.w)
            yield _Term(*(part[start : start + size] if np.ndim(part) else part for part in parts))


class Likelihood:
    """One sample's likelihood, for any family that is discrete, or not, and starts at `floor`."""

    def __init__(self, sample: Sample, discrete: bool, floor: float, compress: bool) -> None:
        self.sample, self.discrete = sample, discrete
        self.region = (excluded_end(sample.region[0], sample.open_low, discrete), sample.region[1])
        self.span = self.region if sample.score == "conditional" else (-np.inf, np.inf)
        self.inside = sample.values.total
        self.outside = 0.0
        if sample.score == "censored" and sample.row_focus is not None:
            self.outside = max(sample.n - self.inside, 0.0)
        self.total = self.inside + self.outside
        self.compressed = False
        self.terms = list(self._terms(compress))
        self.tied = sample.values.x.size < 0.9 * sample.n
        self.cells: dict[str, Cells] = {}
        self.constants: Floats | None = None
        if sample.bias is not None or sample.focus is not None:
            self._tabulate(floor)

    @classmethod
    def of(cls, sample: Sample, family: Family, floor: float, compress: bool) -> "Likelihood":
        if sample.bias is None and sample.focus is None:
            floor = -np.inf
        key = (family.discrete, floor, compress)
        if key not in sample.shared:
            sample.shared[key] = cls(sample, *key)
        return sample.shared[key]

    @classmethod
    def for_rows(cls, sample: Sample, family: Family, floor: float) -> "Likelihood":
        """One whose `rows` are exact. Compression matters only to the cells' edges."""
        tabulated = sample.bias is not None or sample.focus is not None
        return cls.of(sample, family, floor, compress=sample.lower is None or not tabulated)

    def _terms(self, compress: bool) -> Iterator[_Term]:
        sample = self.sample

        def shortened(values: Values) -> tuple[Floats, Floats]:
            if compress and not self.discrete and values.compressed is not values:
                self.compressed, values = True, values.compressed
            return values.x, values.w

        if sample.lower is None or sample.upper is None:
            x, w = shortened(sample.values)
            yield _Term(x, None, w)
            return
        low, high = sample.lower.clip(*self.span), sample.upper.clip(*self.span)
        mass = sample.mass
        exact = sample.lower == sample.upper
        right = ~exact & (high == self.span[1])
        left = ~exact & ~right & (low == self.span[0])
        for kind, ends in ((exact, low), (right, low), (left, high)):
            if (rows := kind & sample.scored).any():
                x, w = shortened(Values.of(ends[rows], None if mass is None else mass[rows]))
                if kind is exact:
                    yield _Term(x, None, w)
                else:
                    yield _Term(x, self.span[1], w) if kind is right else _Term(self.span[0], x, w)
        if (rows := ~(exact | right | left) & sample.scored).any():
            pairs, which = np.unique(low[rows] + 1j * high[rows], return_inverse=True)
            w = np.bincount(which, None if mass is None else mass[rows]).astype(float)
            yield _Term(pairs.real.copy(), pairs.imag.copy(), w)

    def _tabulate(self, floor: float) -> None:
        sample, (low, high) = self.sample, self.region
        bias, focus = sample.bias or np.ones_like, sample.focus or np.ones_like

        def both(x: Floats) -> Floats:
            return usable(bias, x) * usable(focus, x)

        def missed(x: Floats) -> Floats:
            return usable(bias, x) * (1 - usable(focus, x).clip(0, 1) * (x > low) * (x <= high))

        weightings: dict[str, Weighting] = {"rows": bias if sample.focus is None else both}
        if sample.score == "censored":
            weightings |= {"whole": bias, "missed": missed}
        ends = [
            end for term in self.terms if term.high is not None for end in (term.low, term.high)
        ]
        span = (max(self.span[0], floor - self.discrete), self.span[1])
        for name, weighting in weightings.items():
            through = np.hstack([self.region, *ends * (name == "rows")])
            self.cells[name] = Cells.around(weighting, self.anchors, span, self.discrete, through)

        # What each row adds whatever the parameters: log δ, or for a censored row −log w.
        constants = np.log(usable(bias, sample.x))
        if sample.lower is not None:
            row_focus = 1.0 if sample.row_focus is None else sample.row_focus
            constants = np.where(sample.lower == sample.upper, constants, -np.log(row_focus))
        self.constants = np.where(sample.scored, constants, 0.0)

    @property
    def anchors(self) -> Floats:
        """Where among the data the cells of an integral are cut."""
        return np.unique(self.sample.values.quantile(_ANCHORS))

    @property
    def constant(self) -> float:
        """What `mean` leaves out of the total."""
        if self.constants is None:
            return 0.0
        mass = self.sample.mass
        return float(self.constants.sum() if mass is None else self.constants @ mass)

    def _normalisers(self, family: Family, theta: Theta) -> tuple[Any, Any, Callable[..., Any]]:
        """log of the denominator, log P(outside), and the log mass of an interval."""
        if not self.cells:
            missed = 0.0
            if self.outside:
                low, high = self.region
                missed = np.logaddexp(family.logcdf(low, theta), family.logsf(high, theta))
            whole = family.log_between(*self.span, theta)
            return whole, missed, lambda low, high: family.log_between(low, high, theta)
        masses = {name: cells.log_masses(family, theta) for name, cells in self.cells.items()}
        whole = log_total(masses.get("whole", masses["rows"]))
        missed = log_total(masses["missed"]) - whole if self.outside else 0.0
        cells = self.cells["rows"]
        return whole, missed, lambda low, high: cells.log_between(low, high, masses["rows"])

    def mean(self, family: Family, theta: Theta, k: int) -> Floats:
        """The average score at k values of theta, given as columns; −∞ where one is impossible."""
        whole, missed, between = self._normalisers(family, theta)
        if np.ndim(whole) and not whole.min() > _SLIVER:
            whole = np.where(self._resolved(family, theta, whole), whole, np.nan)
        shift = self.outside * missed - self.inside * whole
        total = np.zeros(k) + (shift.ravel() if np.ndim(shift) else shift)
        for term in self.terms:
            # Cumulative masses are shared by all the intervals, so those are not split up.
            size = term.w.size if self.cells and term.high is not None else _BLOCK // k + 256
            for block in term.blocks(size):
                exact = block.high is None
                logs = family.logpdf(block.low, theta) if exact else between(block.low, block.high)
                total += logs @ block.w
        return np.where(total < np.inf, total / self.total, -np.inf)

    def at_each(self, family: Family, members: Sequence[Theta]) -> Floats:
        return self.mean(family, tuple(np.array(members, dtype=float).T[:, :, None]), len(members))

    def _resolved(self, family: Family, theta: Theta, whole: Any) -> Any:
        """Where log P(region) keeps enough digits. Elsewhere rounding passes for a better fit."""
        low, high = self.span
        if self.cells or np.isinf(low) or np.isinf(high):
            return whole > -1e6
        tail = np.minimum(family.logsf(low, theta), family.logcdf(high, theta))
        return (whole > -1e6) & (whole - tail > _SLIVER)

    def rows(self, family: Family, theta: Theta) -> Floats:
        """Each row's score, before its count and sampling weight."""
        sample = self.sample
        whole, missed, between = self._normalisers(family, theta)
        scores = np.empty(sample.x.size)
        for start in range(0, scores.size, _BLOCK):
            block = slice(start, start + _BLOCK)
            scores[block] = family.logpdf(sample.x[block], theta)
        if sample.lower is not None and sample.upper is not None:
            low, high = sample.lower.clip(*self.span), sample.upper.clip(*self.span)
            censored = sample.lower < sample.upper
            if (right := censored & (high == self.span[1])).any():
                scores[right] = between(low[right], self.span[1])
            if (rest := censored & ~right).any():
                scores[rest] = between(low[rest], high[rest])
        if self.constants is not None:
            scores += self.constants
        if np.ndim(whole) or whole:
            scores -= whole
        if sample.row_focus is not None:
            scores = np.where(sample.scored, sample.row_focus * scores, 0.0)
            if self.outside:
                scores += np.where(sample.row_focus < 1, (1 - sample.row_focus) * missed, 0.0)
        return np.fmax(scores, -np.inf, out=scores)
