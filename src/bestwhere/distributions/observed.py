"""What a sample says of its distribution without any model: the plain data behind the plots.

Right-censored rows give Kaplan and Meier's estimate, and other intervals Turnbull's. SciPy's `ecdf`
takes neither weights nor intervals.
"""

from dataclasses import dataclass

import numpy as np

from bestwhere.arrays import Floats
from bestwhere.distributions.sample import Sample
from bestwhere.distributions.values import Values

_MOST_ENDS = 200
_MOST_BARS = 55
_MOST_ROUNDS = 2000
_POINTS_IN_BODY, _POINTS_IN_TAIL = 100, 50


@dataclass(frozen=True, eq=False)
class Observed:
    """Probability on disjoint intervals (low, high] in rising order; equal ends are one value.

    The outermost ends are infinite where censoring leaves some probability unplaced.
    """

    low: Floats
    high: Floats
    mass: Floats
    n: int

    @property
    def ends(self) -> Floats:
        ends = self.low if self.low is self.high else np.union1d(self.low, self.high)
        return ends[np.isfinite(ends)]

    def points(self, middle: bool = True) -> tuple[Floats, Floats]:
        """At most 200 values x, with both tails in full detail, and P(X > x) at each.

        With `middle`, half of the probability on x itself counts as above it.
        """
        above = np.append(np.cumsum(self.mass[:0:-1])[::-1], 0.0)
        above += middle * (self.low == self.high) * self.mass / 2
        usable = np.flatnonzero(np.isfinite(self.high) & (above > 0) & (above < 1))
        if usable.size > _POINTS_IN_BODY + 2 * _POINTS_IN_TAIL:
            tail = np.geomspace(1, usable.size / 2, _POINTS_IN_TAIL).astype(int)
            body = np.linspace(0, usable.size - 1, _POINTS_IN_BODY).astype(int)
            usable = usable[np.unique([*(tail - 1), *body, *(usable.size - tail)])]
        return self.high[usable], above[usable]

    def histogram(self, log: bool, discrete: bool) -> tuple[Floats, Floats]:
        """Edges, and the probability between each pair. Far outliers may be left outside."""
        ends, cumulative = self.ends, np.cumsum(self.mass)
        first, last = ends[0], ends[-1]
        if not log:
            inner = self.high[cumulative.searchsorted([0.02, 0.98])].clip(first, last)
            reach = 1.5 * (inner[1] - inner[0]) or np.inf
            first, last = ends[(ends >= inner[0] - reach) & (ends <= inner[1] + reach)][[0, -1]]
        count = int(np.clip(min(2.5 * self.n ** (1 / 3), ends.size / 2), 6, _MOST_BARS))
        space = np.geomspace if log else np.linspace
        edges = space(first, last, count + 1)
        if (self.low < self.high)[np.isfinite(self.high)].any():
            # Nothing is known about where in an interval its probability lies.
            edges = np.unique(ends[ends.searchsorted(edges).clip(max=ends.size - 1)])
        elif discrete or (ends.size < self.n / 2 and not log) or first == last:
            # Each bin takes a whole number of the steps to which the values were rounded.
            step = 1.0 if discrete or ends.size == 1 else np.diff(ends).min()
            edges = space(first, last + step, (_MOST_BARS if discrete else count) + 1)
            edges = first + step * (np.unique(np.round((edges - first) / step)) - 0.5)
        through = np.append(0.0, cumulative)[self.high.searchsorted(edges, "right")]
        through[0] = self.mass[(self.high <= edges[0]) & (self.low < edges[0])].sum()
        return edges, np.diff(through)


def observe(sample: Sample) -> Observed:
    """Counts and sampling weights apply. The focus does not: it weighs the fit, not the data."""
    weights, lower, upper = sample.frequency, sample.lower, sample.upper
    if lower is None or upper is None:
        values = sample.values if sample.row_focus is None else Values.of(sample.x, weights)
        return Observed(values.x, values.x, values.w / values.total, sample.n)
    weights = np.ones(lower.size) if weights is None else weights
    # The fit takes an interval that reaches past the region to lie inside it.
    lower, upper = lower.clip(*sample.truncation), upper.clip(*sample.truncation)
    estimate = _kaplan_meier if ((lower == upper) | (upper == np.inf)).all() else _turnbull
    low, high, mass = estimate(lower, upper, weights)
    kept = mass > 1e-6 / sample.n
    return Observed(low[kept], high[kept], mass[kept] / mass[kept].sum(), sample.n)


def _kaplan_meier(lower: Floats, upper: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """S(t) = Π (1 − events / at risk) over times up to t. A row censored at t is at risk at t."""
    times, place = np.unique(lower, return_inverse=True)
    at_risk = np.cumsum(np.bincount(place, weights)[::-1])[::-1]
    surviving = np.cumprod(1 - np.bincount(place, weights * (lower == upper)) / at_risk)
    mass = -np.diff(surviving, prepend=1.0, append=0.0)
    return np.append(times, times[-1]), np.append(times, np.inf), mass


def _turnbull(lower: Floats, upper: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Share each row among the cells it covers, in proportion to their mass, until that settles.

    With many distinct ends, the rows are first widened to a grid of them.
    """
    ends = np.unique(np.concatenate([lower, upper]))
    ends = ends[np.isfinite(ends)]
    if ends.size > _MOST_ENDS:
        ends = ends[np.linspace(0, ends.size - 1, _MOST_ENDS).astype(int)]
    # Cell 2k is the gap below ends[k], and cell 2k + 1 is ends[k] itself.
    bounds = np.concatenate([[-np.inf], ends.repeat(2), [np.inf]])
    n_cells = bounds.size - 1
    below, exact = ends.searchsorted(lower, "right"), lower == upper
    on_grid = exact & np.isin(lower, ends)
    first = 2 * below - on_grid
    last = np.minimum(2 * ends.searchsorted(upper) + 1, n_cells - 1)
    totals = np.bincount(first * n_cells + last, weights)
    first, last = np.divmod(np.flatnonzero(totals), n_cells)
    shares = totals[totals > 0] / totals.sum()

    # Only a run from some row's start to the very next end of a row can hold any mass.
    starts, stops = np.unique(first), np.unique(last)
    stops = np.unique(stops[stops.searchsorted(starts)])
    starts = starts[starts.searchsorted(stops, "right") - 1]
    first, past = starts.searchsorted(first), stops.searchsorted(last, "right")
    mass = np.full(stops.size, 1 / stops.size)
    for _ in range(_MOST_ROUNDS):
        cumulative = np.append(0.0, np.cumsum(mass))
        pull = shares / (cumulative[past] - cumulative[first])
        turns = np.bincount(first, pull, mass.size + 1) - np.bincount(past, pull, mass.size + 1)
        before, mass = mass, mass * np.cumsum(turns)[:-1]
        if np.abs(mass - before).max() < 1e-7:
            break
    return bounds[starts], bounds[stops + 1], mass
