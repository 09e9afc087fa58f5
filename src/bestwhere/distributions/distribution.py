"""Fitted distributions: plain, picklable objects whose methods are named as in SciPy."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bestwhere.arrays import Floats, Seed
from bestwhere.distributions import quadrature
from bestwhere.distributions.catalogue import find_family
from bestwhere.distributions.families.biased import Biased
from bestwhere.distributions.family import Family, Params, Theta, excluded_end, log_difference
from bestwhere.distributions.sample import Power, Weighting, read_region
from bestwhere.errors import InputError
from bestwhere.storage import State, json_ready

# Draws made at once: few enough to stay in the processor's cache.
_BLOCK = 30_000
# Tail probabilities at which an expectation's cells are cut.
_TAILS = np.concatenate(
    [np.linspace(0.5, 0.05, 10), np.geomspace(0.02, 1e-16, 30), np.geomspace(1e-18, 1e-100, 42)]
)


class Distribution:
    """What follows from a density, its two tails and their inverses."""

    @property
    def discrete(self) -> bool:
        raise NotImplementedError

    def support(self) -> tuple[float, float]:
        """The least and greatest possible values."""
        raise NotImplementedError

    def logpdf(self, x: Any) -> Any:
        """The log of the density, or of the probability for a discrete distribution."""
        raise NotImplementedError

    def logcdf(self, x: Any) -> Any:
        """log P(X ≤ x)."""
        raise NotImplementedError

    def logsf(self, x: Any) -> Any:
        """log P(X > x)."""
        raise NotImplementedError

    def _quantile(self, below: Floats, above: Floats) -> Any:
        """The value with these probabilities on either side; the smaller is the accurate one."""
        raise NotImplementedError

    def ppf(self, q: Any) -> Any:
        """The quantile: the least x with P(X ≤ x) ≥ q."""
        q = np.asarray(q, dtype=float)
        return self._quantile(q, 1 - q)

    def isf(self, q: Any) -> Any:
        """The value exceeded with probability q; exact where 1 − q would round to 1."""
        q = np.asarray(q, dtype=float)
        return self._quantile(1 - q, q)

    def pdf(self, x: Any) -> Any:
        """The density, or the probability for a discrete distribution."""
        return np.exp(self.logpdf(x))

    def logpmf(self, x: Any) -> Any:
        """log P(X = x), for a discrete distribution."""
        if not self.discrete:
            raise InputError("A continuous distribution has no probability masses. Use `pdf`.")
        return self.logpdf(x)

    def pmf(self, x: Any) -> Any:
        """P(X = x), for a discrete distribution."""
        return np.exp(self.logpmf(x))

    def cdf(self, x: Any) -> Any:
        """P(X ≤ x)."""
        return np.exp(self.logcdf(x))

    def sf(self, x: Any) -> Any:
        """P(X > x)."""
        return np.exp(self.logsf(x))

    def rvs(self, size: Any = None, *, rng: Seed = None, random_state: Seed = None) -> Any:
        """Random draws: new ones on each call unless `rng`, or SciPy's `random_state`, is given."""
        uniform = np.random.default_rng(random_state if rng is None else rng).random(size)
        uniform = np.maximum(uniform, 2.0**-54)
        if uniform.size <= _BLOCK:
            return self.ppf(uniform)
        blocks = np.array_split(uniform.ravel(), uniform.size // _BLOCK)
        return np.concatenate([self.ppf(block) for block in blocks]).reshape(uniform.shape)

    def median(self) -> float:
        return float(self.ppf(0.5))

    def mean(self) -> float:
        """E[X]: infinite if one tail is too heavy to have a mean, NaN if both are."""
        return float(self.partial_expectation(-np.inf, np.inf))

    def limited_expected_value(self, limit: Any) -> Any:
        """E[min(X, limit)]."""
        beyond = self.sf(limit)
        return self.partial_expectation(-np.inf, limit) + np.where(beyond > 0, limit, 0) * beyond

    def expected_shortfall(self, q: Any) -> Any:
        """The mean of the worst 1 − q of outcomes, the largest being worst."""
        level = self.ppf(q)
        share = 1 - np.asarray(q, dtype=float)
        # An atom at the quantile counts for as much as the tail above it leaves over.
        atom = level * (share - self.sf(level)) if self.discrete else 0.0
        return (self.partial_expectation(level, np.inf) + atom) / share

    def partial_expectation(self, low: Any = -np.inf, high: Any = np.inf) -> Any:
        """E[X; low < X ≤ high], the part of the mean that comes from that range."""
        low, high = np.broadcast_arrays(np.asarray(low, dtype=float), np.asarray(high, dtype=float))
        with np.errstate(all="ignore"):
            grid, (left_index, right_index) = self._grid
            ends = np.floor([low, high]) if self.discrete else np.array([low, high])
            edges = np.union1d(grid, ends[np.abs(ends) < 1e300])
            x, weights = quadrature.nodes(edges[:-1], edges[1:], self.discrete)
            below, above = self.cdf(edges), self.sf(edges)
            probability = np.where(below[1:] < 0.5, np.diff(below), -np.diff(above))
            parts = probability * quadrature.cell_averages(self.logpdf(x), weights, x)
            i, j = edges.searchsorted(ends).clip(0, edges.size - 1)
            up_to = np.cumulative_sum(parts, include_initial=True)
            beyond = np.cumulative_sum(parts[::-1], include_initial=True)[::-1]
            from_right = (below[i] > 0.5) & np.isinf(high) | (np.abs(beyond[i]) < np.abs(up_to[j]))
            total = np.where(from_right, beyond[i] - beyond[j], up_to[j] - up_to[i])
            total += np.where(low == -np.inf, _remainder(edges[0], below[0], left_index), 0)
            total += np.where(high == np.inf, _remainder(edges[-1], above[-1], right_index), 0)
        empty = np.where(np.isnan(low) | np.isnan(high), np.nan, 0.0)
        return np.where(low < high, total, empty)[()]

    @cached_property
    def _grid(self) -> tuple[Floats, list[float]]:
        """Cell edges, and the extreme value index ξ of each tail: x grows as probability^−ξ."""
        sides, indices = [], []
        for inverse, log_tail in ((self.ppf, self.logcdf), (self.isf, self.logsf)):
            x = inverse(_TAILS)
            x = x[np.abs(x) < (1e17 if self.discrete else 1e250)]
            far = x[np.isfinite(log_tail(x))][-2:]
            index = -np.log(far[-1] / far[0]) / np.diff(log_tail(far))[0] if far.size > 1 else 0
            sides.append(x)
            indices.append(float(np.nan_to_num(index, posinf=0, neginf=0)))
        first, last = self.support()
        edges = np.concatenate([*sides, [first - self.discrete, last]])
        if self.discrete:
            start, stop = self.ppf(1e-12) - 1, self.isf(1e-12)
            edges = quadrature.with_whole_steps(edges, start, min(stop, start + 4000))
        return np.unique(edges[np.isfinite(edges)]), indices


def _remainder(edge: float, probability: float, index: float) -> float:
    """E[X; X beyond the last edge], for a tail that goes on as a power law."""
    if index > 1 - 1e-9:
        return float(np.sign(edge) * np.inf)
    return edge * probability / (1 - index)


@dataclass(frozen=True, eq=False, repr=False)
class Parametric(Distribution):
    """One member of a family, given that it lies in (low, high]."""

    family: Family
    theta: Theta
    low: float = -np.inf
    high: float = np.inf

    @property
    def discrete(self) -> bool:
        return self.family.discrete

    @property
    def params(self) -> Params:
        """The parameters, by SciPy's names."""
        with np.errstate(all="ignore"):
            return {name: float(value) for name, value in self.family.to_params(self.theta).items()}

    def truncated(self, low: float, high: float, open_low: bool = False) -> "Parametric":
        """This distribution, given that the value lies between `low` and `high`."""
        low = excluded_end(low, open_low, self.discrete)
        part = replace(self, low=max(low, self.low), high=min(high, self.high))
        if not np.all(part._log_mass > -np.inf):
            raise InputError(f"{self!r} has no probability from {low:g} to {high:g}. Widen that.")
        return part

    def biased(self, bias: Weighting) -> "Parametric":
        """What is seen when values are sampled in proportion to `bias`."""
        with np.errstate(all="ignore"):
            anchors = np.unique([self.ppf(_TAILS[:16]), self.isf(_TAILS[:16])])
            family = Biased(self.family, self.theta, bias, anchors, (self.low, self.high))
        return Parametric(family, ())

    @cached_property
    def _log_mass(self) -> Any:
        with np.errstate(all="ignore"):
            return self.family.log_between(self.low, self.high, self.theta)

    def _ends(self) -> tuple[Any, Any]:
        first, last = self.family.ends(self.theta)
        high = np.floor(self.high) if self.discrete else self.high
        return np.maximum(first, self.low + self.discrete), np.minimum(last, high)

    def support(self) -> tuple[float, float]:
        first, last = self._ends()
        return float(first), float(last)

    def logpdf(self, x: Any) -> Any:
        x, (first, last) = np.asarray(x, dtype=float), self._ends()
        possible = (x >= first) & (x <= last)
        if self.discrete:
            possible &= x == np.floor(x)
        with np.errstate(all="ignore"):
            inside = np.fmax(self.family.logpdf(x, self.theta) - self._log_mass, -np.inf)
        return np.where(possible, inside, np.where(np.isnan(x), np.nan, -np.inf))[()]

    def logcdf(self, x: Any) -> Any:
        return self._log_tail(x, upper=False)

    def logsf(self, x: Any) -> Any:
        return self._log_tail(x, upper=True)

    def _log_tail(self, x: Any, upper: bool) -> Any:
        x = np.asarray(x, dtype=float)
        family, theta, end = self.family, self.theta, self.high if upper else self.low
        with np.errstate(all="ignore"):
            if abs(end) == np.inf:
                tail = (family.logsf if upper else family.logcdf)(x, theta)
                if self.high == -self.low and np.isfinite(x).all():
                    return np.minimum(tail, 0)[()]
            elif family.logsf(end, theta) > -0.7:
                at_end, at_x = family.logcdf(end, theta), family.logcdf(x, theta)
                tail = log_difference(at_end, at_x) if upper else log_difference(at_x, at_end)
            else:
                at_end, at_x = family.logsf(end, theta), family.logsf(x, theta)
                tail = log_difference(at_x, at_end) if upper else log_difference(at_end, at_x)
            tail = np.minimum(tail - self._log_mass, 0)
        tail = np.where(x <= self.low if upper else x >= self.high, 0.0, tail)
        tail = np.where(x >= self.high if upper else x <= self.low, -np.inf, tail)
        return np.where(np.isnan(x), np.nan, tail)[()]

    def _quantile(self, below: Floats, above: Floats) -> Any:
        family, theta, (first, last) = self.family, self.theta, self._ends()
        with np.errstate(all="ignore"):
            # The untruncated tails at the answer. The smaller is the one known accurately.
            before = family.logcdf(self.low, theta) if self.low > -np.inf else -np.inf
            after = family.logsf(self.high, theta) if self.high < np.inf else -np.inf
            lower, upper = self._joined(before, below), self._joined(after, above)
            shape = np.broadcast(lower, upper, *theta).shape
            x, interior = np.full(shape, np.nan), (below > 0) & (above > 0)
            for logp, is_upper in ((lower, False), (upper, True)):
                side = np.broadcast_to(((lower >= upper) == is_upper) & interior, shape)
                if (rows := np.flatnonzero(side)).size:
                    logp, *part = (
                        np.broadcast_to(value, shape).take(rows) if np.ndim(value) else value
                        for value in (logp, *theta)
                    )
                    x.put(rows, family.quantile(logp, tuple(part), is_upper))
        x = x.clip(first, last)
        if not interior.all():
            x = np.where(below == 0, first, np.where(above == 0, last, x))
        return x[()]

    def _joined(self, log_outside: Any, share: Floats) -> Any:
        """log(P(outside, on one side) + share × P(inside)), without underflow."""
        top = np.maximum(log_outside, self._log_mass)
        return top + np.log(np.exp(log_outside - top) + share * np.exp(self._log_mass - top))

    def to_state(self) -> State:
        """Plain JSON data from which `from_state` rebuilds this distribution."""
        region = json_ready((self.low, self.high))
        family = self.family
        if isinstance(family, Biased):
            population = Parametric(family.population, family.theta, *family.span).to_state()
            return {"population": population, "bias": bias_state(family.bias), "region": region}
        if not family.known:
            raise InputError(
                f"{family.name!r} is your own family, and a saved file holds no code. "
                "Keep the parameters, or use pickle."
            )
        theta = [np.asarray(value, dtype=float).tolist() for value in self.theta]
        return {"family": family.name, "theta": theta, "region": region}

    @classmethod
    def from_state(cls, state: State) -> "Parametric":
        low, high = read_region(state["region"])
        if "population" in state:
            seen = cls.from_state(state["population"]).biased(Power(float(state["bias"])))
            return replace(seen, low=low, high=high)
        family = find_family(str(state["family"]))
        theta = tuple(np.asarray(value, dtype=float)[()] for value in state["theta"])
        if len(theta) != len(family.parameters) or not all(np.isfinite(t).all() for t in theta):
            raise ValueError(f"These are not the parameters of {family.name}.")
        return cls(family, theta, low, high)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value:.6g}" for name, value in self.params.items())
        cut = (self.low, self.high) != (-np.inf, np.inf)
        where = " from {:g} to {:g}".format(*self.support()) if cut else ""
        return f"{self.family.name}({shown}){where}"


def bias_state(bias: Weighting) -> float:
    if not isinstance(bias, Power):
        raise InputError(
            "`bias=` is a function, and a saved file holds no code. Save the population's "
            "distribution with `distribution.to_state()`, or use pickle."
        )
    return bias.k
