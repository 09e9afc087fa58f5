"""A distribution made of truncated pieces laid end to end."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.distributions.distribution import Distribution, Parametric
from bestwhere.storage import State


@dataclass(frozen=True, eq=False, repr=False)
class Spliced(Distribution):
    """f = Σ w_k f_k, where the parts f_k lie on ranges that rise and do not overlap.

    Each value belongs to one part, so every method costs one call of that part's own.
    """

    parts: tuple[Parametric, ...]
    # Positive, and adding up to 1.
    weights: tuple[float, ...]

    @property
    def discrete(self) -> bool:
        return self.parts[0].discrete

    def support(self) -> tuple[float, float]:
        return self.parts[0].support()[0], self.parts[-1].support()[1]

    @cached_property
    def _below(self) -> Floats:
        """The weight of the parts below each."""
        return np.cumulative_sum(self.weights[:-1], include_initial=True, dtype=float)

    @cached_property
    def _above(self) -> Floats:
        return np.cumulative_sum(self.weights[:0:-1], include_initial=True, dtype=float)[::-1]

    def logpdf(self, x: Any) -> Any:
        return self._by_value(x, lambda k, x: np.log(self.weights[k]) + self.parts[k].logpdf(x))

    def logcdf(self, x: Any) -> Any:
        return self._by_value(x, lambda k, x: self._tail(self._below, k, self.parts[k].logcdf(x)))

    def logsf(self, x: Any) -> Any:
        return self._by_value(x, lambda k, x: self._tail(self._above, k, self.parts[k].logsf(x)))

    def partial_expectation(self, low: Any = -np.inf, high: Any = np.inf) -> Any:
        pairs = zip(self.weights, self.parts, strict=True)
        return sum(weight * part.partial_expectation(low, high) for weight, part in pairs)

    def _tail(self, beyond: Floats, k: int, within: Floats) -> Floats:
        within = within + np.log(self.weights[k])
        if not beyond[k]:
            return within
        return np.minimum(np.log(beyond[k] + np.exp(within)), 0.0)

    def _by_value(self, x: Any, on_part: Callable[[int, Floats], Floats]) -> Any:
        x = np.asarray(x, dtype=float)
        flat, result = x.ravel(), np.empty(x.size)
        for k, rows in _split(flat, [part.high for part in self.parts[:-1]]):
            result[rows] = on_part(k, flat[rows])
        return result.reshape(x.shape)[()]

    def _quantile(self, below: Floats, above: Floats) -> Any:
        shape, below, above = below.shape, below.ravel(), above.ravel()
        x = np.empty(below.size)
        # The slack lets ppf(cdf(cut)) be the cut in spite of rounding.
        for k, rows in _split(below, self._below[1:] * (1 + 1e-14)):
            part, weight = self.parts[k], self.weights[k]
            if k and k == len(self.parts) - 1:
                x[rows] = part.isf(np.minimum(above[rows] / weight, 1))
            else:
                x[rows] = part.ppf(np.minimum((below[rows] - self._below[k]) / weight, 1))
        x[(below < 0) | (above < 0)] = np.nan
        return x.reshape(shape)[()]

    def to_state(self) -> State:
        """Plain JSON data from which `from_state` rebuilds this distribution."""
        return {"parts": [part.to_state() for part in self.parts], "weights": list(self.weights)}

    @classmethod
    def from_state(cls, state: State) -> "Spliced":
        weights = tuple(map(float, state["weights"]))
        if len(weights) != len(state["parts"]) or min(weights) <= 0 or abs(sum(weights) - 1) > 1e-9:
            raise ValueError("These are not the weights of a splice.")
        return cls(tuple(map(Parametric.from_state, state["parts"])), weights)

    def __repr__(self) -> str:
        pairs = zip(self.weights, self.parts, strict=True)
        return " + ".join(f"{weight:.4g} × {part!r}" for weight, part in pairs)


def _split(values: Floats, tops: Any) -> Iterator[tuple[int, Ints]]:
    """Each range (top before, top] that holds any value, with those values' positions."""
    place = np.zeros(values.size, dtype=np.int32)
    for top in tops:
        place += values > top
    for k in range(len(tops) + 1):
        if (rows := np.flatnonzero(place == k)).size:
            yield k, rows
