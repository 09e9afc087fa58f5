"""What a family of distributions declares. Everything else is derived from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from bestwhere.distributions.sample import Sample
from bestwhere.distributions.special import TINY, first_true, log1mexp
from bestwhere.distributions.values import Values
from bestwhere.errors import InputError

# The arguments of a family's formulas: numbers, or columns that try many values at once.
Theta: TypeAlias = tuple[Any, ...]
Params: TypeAlias = dict[str, Any]
REAL = (-np.inf, np.inf)
POSITIVE = (0.0, np.inf)
# How near a folded coordinate comes to its edge, and how near counts as being there.
FLOOR = 1e-12
EDGE = 1e-6


class SetAside(InputError):
    """A family cannot be fitted to these data. Other families may be."""

    def __init__(self, family: str, reason: str, remedy: str = "Choose another family.") -> None:
        super().__init__(family, reason, remedy)
        self.family, self.reason, self.remedy = family, reason, remedy

    def __str__(self) -> str:
        return f"{self.family} cannot be fitted: {self.reason}. {self.remedy}"


@dataclass(frozen=True)
class Limit:
    """A distribution that a family comes as close to as one likes, but never reaches."""

    family: str
    fixed: tuple[tuple[str, float | None], ...]
    description: str
    # Whether it can beat an interior maximum, and so must be tried even when there is one.
    rival: bool = False


class Family:
    """A parametric family.

    Formulas take `theta`, which is the SciPy parameters in order unless those would underflow
    or cancel; `to_theta` and `to_params` translate. They are called with NumPy's warnings off,
    and `logpdf` may give NaN outside the support.
    """

    name: str
    # SciPy's parameter names, each with its range.
    parameters: Mapping[str, tuple[float, float]]
    # The values that the family can take when its location is left alone.
    support: tuple[float, float] = REAL
    # Whether a value may lie exactly on an end of the support.
    closed = False
    discrete = False
    smooth = True
    # Whether its tails are heavy enough to let it narrow onto a value that many rows share.
    collapses = False
    # Whether, on a plain sample, other starts only follow a search that is `leaving`.
    leaves_for_good = False
    # Whether the first of `starts` maximises a plain likelihood.
    closed_form = False
    # By simulation, its deviance on n rows is about 1 + bartlett/n times the normal family's.
    bartlett = 0.0
    # Whether its name alone identifies it, so that a fit can be saved.
    known = True

    def logpdf(self, x: Any, theta: Theta) -> Any:
        raise NotImplementedError

    def logsf(self, x: Any, theta: Theta) -> Any:
        """log P(X > x), accurate in both tails."""
        raise NotImplementedError

    def logcdf(self, x: Any, theta: Theta) -> Any:
        return log1mexp(self.logsf(x, theta))

    def inverse(self, logp: Any, theta: Theta, upper: bool) -> Any:
        """The x whose upper or lower tail has log probability `logp`; NaN without a formula."""
        return np.full(np.broadcast(logp, *theta).shape, np.nan)

    def ends(self, theta: Theta) -> tuple[Any, Any]:
        """The support of one member."""
        return self.support

    def to_theta(self, params: Params) -> Theta:
        return tuple(params[name] for name in self.parameters)

    def to_params(self, theta: Theta) -> Params:
        return dict(zip(self.parameters, theta, strict=True))

    def usually_fixed(self, sample: Sample) -> Params:
        """Parameters that are not estimated unless the user asks."""
        return {}

    def pinned(self, sample: Sample, fixed: Params) -> Params:
        """Estimates that lie on an end of the data, and so need no search."""
        return {}

    def starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        """Places to search from. The likeliest is tried first."""
        raise NotImplementedError

    def other_starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        """Places near a second peak of the likelihood, which clustered data can give it."""
        return ()

    def move(self, theta: Theta, u: Any) -> Theta | None:
        """`theta` after a step `u` in coordinates that straighten this family's ridges.

        Used when only the `usually_fixed` parameters are. None moves each parameter on its own.
        """
        return None

    def edge(self, theta: Theta, origin: Theta) -> str:
        """What the family has turned into, if moving from `origin` has reached an edge."""
        return ""

    def leaving(self, theta: Theta) -> bool:
        """Whether a search has gone so far towards one of `limits` that it may stop."""
        return False

    def limits(self, sample: Sample, fixed: Params) -> Sequence[Limit]:
        return ()

    def near(self, theta: Theta, limit: Params) -> Theta:
        """A member close to the fitted limit, given where the search stopped."""
        return theta

    def log_between(self, low: Any, high: Any, theta: Theta) -> Any:
        """log P(low < X ≤ high), from the nearer tail."""
        if np.ndim(high) == 0 and high == np.inf:
            return 0.0 if np.ndim(low) == 0 and low == -np.inf else self.logsf(low, theta)
        if np.ndim(low) == 0 and low == -np.inf:
            return self.logcdf(high, theta)
        above_low, above_high = self.logsf(low, theta), self.logsf(high, theta)
        result = log_difference(above_low, above_high)
        if np.any(far_left := above_high > -TINY):
            from_left = log_difference(self.logcdf(high, theta), self.logcdf(low, theta))
            result = np.where(far_left, from_left, result)
        return result

    def quantile(self, logp: Any, theta: Theta, upper: bool) -> Any:
        """`inverse`, by bisection wherever its formula is missing or underflows."""
        x = np.array(self.inverse(logp, theta, upper), dtype=float)
        unsolved = np.isnan(x) & ~np.isnan(logp)
        if not unsolved.any():
            return x
        target = np.broadcast_to(logp, x.shape)[unsolved]
        theta = tuple(np.broadcast_to(t, x.shape)[unsolved] if np.ndim(t) else t for t in theta)
        many = target.size > 1000 and not any(np.ndim(t) for t in theta)
        search = self._solve_many if many else self._bisect
        x[unsolved] = search(target, theta, upper, *self.ends(theta))
        return x

    def _bisect(self, logp: Any, theta: Theta, upper: bool, low: Any, high: Any) -> Any:
        # The slack lets ppf(cdf(k)) be k in spite of rounding.
        slack = 1e-12 * self.discrete

        def reached(x: Any) -> Any:
            tail = (self.logsf if upper else self.logcdf)(x, theta)
            past = tail <= logp * (1 - slack) if upper else tail >= logp * (1 + slack)
            # Other people's formulas may overflow at the huge values that bisection tries.
            return past | (np.isnan(tail) & (x > 0))

        return first_true(reached, low, high, self.discrete)

    def _solve_many(self, logp: Any, theta: Theta, upper: bool, low: Any, high: Any) -> Any:
        """Bisect a few, which brackets the others closely enough for Newton's method."""
        sign = -1 if upper else 1
        knots = np.sort(sign * logp)[np.linspace(0, logp.size - 1, 256).astype(int)]
        solved = self._bisect(sign * knots, theta, upper, low, high)
        place = knots.searchsorted(sign * logp)
        low, high = solved[np.maximum(place - 1, 0)], solved[place]
        x, miss = np.interp(sign * logp, knots, solved), np.full(logp.size, np.inf)
        for _ in range(0 if self.discrete else 3):
            tail = (self.logsf if upper else self.logcdf)(x, theta)
            miss = tail - logp
            x = np.clip(x - sign * miss * np.exp(tail - self.logpdf(x, theta)), low, high)
        if (rest := ~(np.abs(miss) < 1e-7) | np.isnan(x)).any():
            x[rest] = self._bisect(logp[rest], theta, upper, low[rest], high[rest])
        return x

    def __repr__(self) -> str:
        return f"<family {self.name}({', '.join(self.parameters)})>"


def log_difference(larger: Any, smaller: Any) -> Any:
    """log(eᵃ − eᵇ), and −∞ where there is no difference."""
    return np.where(larger > smaller, larger + log1mexp(smaller - larger), -np.inf)


def excluded_end(low: float, open_low: bool, discrete: bool) -> float:
    """The a for which (a, high] holds the same probability as a region that starts at `low`."""
    if not discrete:
        return low
    return float(np.floor(low) if open_low else np.ceil(low) - 1)


def folded(start: Any, u: Any, floor: float = FLOOR) -> Any:
    """A positive number moved by `u`: like a logarithm when large, like a square near 0.

    The likelihood is then even about the edge at 0, so a supremum there is an ordinary maximum
    that Newton's method reaches in a few steps.
    """
    return np.sinh(np.arcsinh(np.sqrt(start)) + u / 2) ** 2 + floor


def representable(logp: Any) -> Any:
    """exp(logp), or NaN where that would underflow."""
    p = np.exp(logp)
    return np.where(p > TINY, p, np.nan)
