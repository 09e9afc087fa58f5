"""Families whose formulas live elsewhere: in SciPy, or with the user."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from bestwhere.distributions.family import POSITIVE, REAL, Family, Params, SetAside, Theta
from bestwhere.distributions.sample import Sample
from bestwhere.distributions.special import log1mexp
from bestwhere.distributions.values import Values
from bestwhere.errors import InputError


class SciPyFamily(Family):
    """Any `rv_continuous` or `rv_discrete`, SciPy's own or a subclass."""

    def __init__(self, law: Any, known: bool) -> None:
        self.law, self.known = law, known
        unnamed = law.name in (None, "Distribution")
        self.name = type(law).__name__ if unnamed else law.name
        self.discrete = hasattr(law, "logpmf")
        names = law.shapes.replace(",", " ").split() if law.shapes else []
        # SciPy publishes no ranges. Without these, invalid values are found by giving NaN.
        declared = law._shape_info() if hasattr(law, "_shape_info") else []
        self.shapes = dict.fromkeys(names, REAL)
        self.shapes |= {info.name: tuple(map(float, info.domain)) for info in declared}
        self.whole = [info.name for info in declared if info.integrality]
        self.parameters = (
            self.shapes | {"loc": REAL} | ({} if self.discrete else {"scale": POSITIVE})
        )
        self.from_zero = law.a > -np.inf and law.a >= 0 and (law.b == np.inf or self.discrete)
        self.support = (float(law.a if self.discrete else 0), np.inf) if self.from_zero else REAL
        self.closed = True

    def logpdf(self, x: Any, theta: Theta) -> Any:
        log_density = (self.law.logpmf if self.discrete else self.law.logpdf)(x, *theta)
        return np.where(log_density == np.inf, np.nan, log_density)

    def logcdf(self, x: Any, theta: Theta) -> Any:
        return self._log_tail(self.law.cdf, self.law.logcdf, x, theta)

    def logsf(self, x: Any, theta: Theta) -> Any:
        return self._log_tail(self.law.sf, self.law.logsf, x, theta)

    def _log_tail(self, tail: Any, log_tail: Any, x: Any, theta: Theta) -> Any:
        # SciPy's default log tails solve for the median on every call.
        result = np.array(np.log(tail(x, *theta)))
        if (lost := result == -np.inf).any():
            result[lost] = log_tail(*(np.broadcast_to(v, lost.shape)[lost] for v in (x, *theta)))
        return result

    def inverse(self, logp: Any, theta: Theta, upper: bool) -> Any:
        from scipy import stats

        generic = stats.rv_discrete if self.discrete else stats.rv_continuous
        if type(self.law)._ppf is generic._ppf and type(self.law)._cdf is not generic._cdf:
            # That one solves for one value at a time, and bisection does all at once.
            return super().inverse(logp, theta, upper)
        x = (self.law.isf if upper else self.law.ppf)(np.exp(logp), *theta)
        return np.where(np.isfinite(x), x, np.nan)

    def ends(self, theta: Theta) -> tuple[Any, Any]:
        return self.law.support(*theta)

    def usually_fixed(self, sample: Sample) -> Params:
        return {"loc": 0.0} if self.from_zero or self.discrete else {}

    def starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        """A grid of shapes, each placed by its quartiles and again by its support."""
        if loose := [name for name in self.whole if name not in fixed]:
            raise SetAside(
                self.name, f"its parameter {loose[0]!r} is a whole number", "Give it in `fixed=`."
            )
        choices = [
            [fixed[name]] if name in fixed else _spread_over(*ends, values, self.discrete)
            for name, ends in self.shapes.items()
        ]
        grid = np.array(list(product(*choices)))
        grid = grid[np.random.default_rng(0).permutation(len(grid))[:60]]
        if self.discrete:
            return [(*shape, fixed["loc"]) for shape in grid]
        standard, zeros = (*grid.T, 0.0, 1.0), np.zeros(len(grid))
        first, middle, third = (
            self.quantile(zeros + np.log(p), standard, False) for p in (0.25, 0.5, 0.75)
        )
        low, high = (zeros + end for end in self.ends(standard))
        least, most = values.x[0] - 0.05 * values.sd, values.x[-1] + 0.05 * values.sd
        if "loc" in fixed and self.from_zero:
            scale = (values.median - fixed["loc"] or values.sd) / middle
            placed = [(fixed["loc"] + zeros, scale), (fixed["loc"] + zeros, values.x[0] / low)]
        else:
            scale = values.spread / (third - first)
            loc = values.median - scale * middle
            wide = np.where(np.isfinite(high - low), (most - least) / (high - low), 2 * scale)
            anchored = np.where(np.isfinite(low), least - wide * low, most - wide * high)
            placed = [(loc, scale), (np.where(np.isfinite(anchored), anchored, loc), wide)]
        return [tuple(row) for pair in placed for row in np.column_stack([grid, *pair])]


def _spread_over(low: float, high: float, values: Values, discrete: bool) -> list[float]:
    if np.isfinite(high - low):
        return [low + (high - low) * share for share in (0.05, 0.3, 0.5, 0.7, 0.95)]
    steps = [0.2, 0.6, 1.1, 2.0, 5.0, 20.0] + [abs(values.mean) + 0.5] * discrete
    if low > -np.inf:
        return [low + step for step in steps]
    if high < np.inf:
        return [high - step for step in steps]
    return [-3.0, -0.5, 0.1, 0.5, 1.1, 2.0, 5.0]


class OwnFamily(Family):
    """A family from your own formulas.

    Parameters
    ----------
    name : str
        What results call it.
    logpdf : callable
        `logpdf(x, **params)`, the log density or log probability. It must broadcast as NumPy
        does, since it is called with many parameter values at once.
    start : mapping
        Each parameter's name and a plausible value.
    bounds : mapping, optional
        `(low, high)` for each parameter that is restricted. Either end may be None.
    cdf : callable, optional
        `cdf(x, **params)`. Needed for truncation, censoring, bias, quantiles and random draws.
    support : (float, float), optional
        The least and greatest possible values.
    discrete : bool
        Whether the values are whole numbers.
    """

    known = False
    closed = True

    def __init__(
        self,
        name: str,
        logpdf: Callable[..., Any],
        start: Mapping[str, float],
        *,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        cdf: Callable[..., Any] | None = None,
        support: tuple[float, float] = REAL,
        discrete: bool = False,
    ) -> None:
        self.name, self.support, self.discrete = name, support, discrete
        self._logpdf, self._cdf, self.start = logpdf, cdf, dict(start)
        ranges = dict.fromkeys(start, REAL)
        for parameter, (low, high) in (bounds or {}).items():
            ends = (-np.inf if low is None else low, np.inf if high is None else high)
            if not ends[0] < start.get(parameter, np.nan) < ends[1]:
                raise InputError(f"Give {parameter!r} a value in `start=` inside its `bounds=`.")
            ranges[parameter] = ends
        self.parameters = ranges

    def logpdf(self, x: Any, theta: Theta) -> Any:
        return self._logpdf(x, **self.to_params(theta))

    def logcdf(self, x: Any, theta: Theta) -> Any:
        if self._cdf is None:
            raise SetAside(self.name, "this needs its distribution function", "Give it a `cdf=`.")
        low, high = self.support
        inside = np.clip(np.floor(x) if self.discrete else x, max(low, -1e300), min(high, 1e300))
        log_cdf = np.log(np.clip(self._cdf(inside, **self.to_params(theta)), 0, 1))
        before = x < low if self.discrete else x <= low
        return np.where(before, -np.inf, np.where(x >= high, 0.0, log_cdf))

    def logsf(self, x: Any, theta: Theta) -> Any:
        return log1mexp(self.logcdf(x, theta))

    def starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        return [self.to_theta({name: np.float64(value) for name, value in self.start.items()})]
