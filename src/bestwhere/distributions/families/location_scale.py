"""Families that are location-scale in x, or in log x."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bestwhere.distributions.families import standard
from bestwhere.distributions.family import (
    EDGE,
    POSITIVE,
    REAL,
    Family,
    Limit,
    Params,
    Theta,
    folded,
)
from bestwhere.distributions.sample import Sample
from bestwhere.distributions.values import Values

PARETO_LIMIT = "a Pareto distribution"
_STEEPEST = -10


class LocationScale(Family):
    """theta = (*shape, loc, scale)."""

    def __init__(
        self,
        name: str,
        law: standard.Standard,
        *,
        closed_form: bool = False,
        smooth: bool = True,
        **shapes: tuple[float, float],
    ) -> None:
        self.name, self.law, self.closed_form, self.smooth = name, law, closed_form, smooth
        self.parameters = {**shapes, "loc": REAL, "scale": POSITIVE}

    def logpdf(self, x: Any, theta: Theta) -> Any:
        *shape, loc, scale = theta
        return self.law.logpdf((x - loc) / scale, *shape) - np.log(scale)

    def logcdf(self, x: Any, theta: Theta) -> Any:
        *shape, loc, scale = theta
        return self.law.logcdf((x - loc) / scale, *shape)

    def logsf(self, x: Any, theta: Theta) -> Any:
        *shape, loc, scale = theta
        return self.law.logsf((x - loc) / scale, *shape)

    def inverse(self, logp: Any, theta: Theta, upper: bool) -> Any:
        *shape, loc, scale = theta
        return loc + scale * (self.law.above if upper else self.law.below)(logp, *shape)

    def starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        return self.law.starts(values)

    def move(self, theta: Theta, u: Any) -> Theta | None:
        return theta[0] + theta[1] * u[0], theta[1] * np.exp(u[1])


class HeavyTailed(LocationScale):
    collapses = True


class LightTailed(LocationScale):
    """Far enough out, the upper tail is as good as exponential."""

    def move(self, theta: Theta, u: Any) -> Theta | None:
        scale = theta[1] * np.exp(u[1])
        return theta[0] + scale * self.law.offset(u[0]), scale

    def limits(self, sample: Sample, fixed: Params) -> Sequence[Limit]:
        low = sample.truncation[0]
        if low == -np.inf:
            return ()
        return [Limit("expon", (("loc", low),), "an exponential distribution", rival=True)]


class StudentT(HeavyTailed):
    def other_starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        # With few degrees of freedom it can sit on the densest cluster and call the rest a tail.
        edges = values.quantile(np.linspace(0, 1, 21))
        starts = []
        for twentieths in (3, 6):
            widths = edges[twentieths:] - edges[:-twentieths]
            first = widths.argmin()
            middle, width = edges[first] + widths[first] / 2, widths[first]
            starts += [(df, middle, k * width) for df in (0.15, 0.3) for k in (0.4, 1)]
        return starts

    def move(self, theta: Theta, u: Any) -> Theta | None:
        df, loc, scale = theta
        return 1 / folded(1 / df, u[0]), loc + scale * u[1], scale * np.exp(u[2])

    def edge(self, theta: Theta, origin: Theta) -> str:
        return "the normal distribution as df grows" if theta[0] > 1 / EDGE else ""

    def limits(self, sample: Sample, fixed: Params) -> Sequence[Limit]:
        low = sample.truncation[0]
        if low == -np.inf:
            return ()
        return [Limit("lomax", (("loc", low),), "a Lomax distribution", rival=True)]


class GeneralExtreme(HeavyTailed):
    """The search keeps c between −10 and 1. Beyond either, any likelihood is unbounded or lost to
    rounding, as the end of the support closes on the most extreme value.
    """

    bartlett = 4.0

    def ends(self, theta: Theta) -> tuple[Any, Any]:
        c, loc, scale = theta
        end = loc + scale / standard.nonzero(c)
        return np.where(c < 0, end, -np.inf), np.where(c > 0, end, np.inf)

    def other_starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        # A very heavy tail, starting just below the lowest cluster.
        least = values.x[0]
        return [
            (c, loc, -c * (loc - least) * room)
            for c in (-1.0, -1.6, -2.5)
            for loc in values.quantile(np.array([0.2, 0.37]))
            for room in (1.02, 1.15)
        ]

    def move(self, theta: Theta, u: Any) -> Theta | None:
        # The Gumbel variate g and the local scale at one point. In these a truncated fit nears its
        # generalised Pareto limit in a straight line. The point is the old location, unless the
        # tail is so heavy that the start of the support is pressed against the lowest values.
        start, loc, scale = theta
        g = -1.5 if start < -3 else 0.0
        anchor = loc - scale * np.expm1(-start * g) / standard.nonzero(start)
        local, g = scale * np.exp(u[2] - start * g), g + u[1]
        # The sine folds the range of c at both ends, as `folded` does at one.
        half = (1 - _STEEPEST) / 2
        c = standard.nonzero(
            half * np.sin(np.arcsin((start - 1) / half + 1) + u[0] / 3.3) + 1 - half
        )
        return c, anchor - local * np.expm1(c * g) / c, local * np.exp(c * g)

    def edge(self, theta: Theta, origin: Theta) -> str:
        at_end = min(theta[0] - _STEEPEST, 1 - theta[0]) < EDGE
        return f"c = {theta[0]:.0f}, the end of its range" if at_end else ""

    def leaving(self, theta: Theta) -> bool:
        return theta[0] > 0.99

    def limits(self, sample: Sample, fixed: Params) -> Sequence[Limit]:
        top, low = sample.values.x[-1], sample.truncation[0]
        scale = _exponential_scale(top - sample.values.mean, top - low)
        loc = top - scale * (1 - 1e-9) + 4 * np.spacing(abs(top))
        corner = (("c", 1.0), ("loc", loc), ("scale", scale))
        limits = [Limit(self.name, corner, "c = 1, where it ends at the largest value")]
        if sample.truncation[0] > -np.inf:
            limits.append(Limit("genpareto", (), "a generalised Pareto distribution", rival=True))
        return limits


def _exponential_scale(mean: float, width: float) -> float:
    """The scale of an exponential distribution that has this mean when cut off at `width`."""
    if not 0 < width < 40 * mean:
        return mean
    # Newton's method on 1/t − 1/(eᵗ − 1) = mean/width, from Cohen's inverse Langevin function.
    y = max(1 - 2 * mean / width, 1e-3)
    t = 2 * y * (3 - y * y) / (1 - y * y)
    for _ in range(3):
        t += (1 / t - 1 / np.expm1(t) - (1 - y) / 2) / (t**-2 - 0.25 / np.sinh(t / 2) ** 2)
    return width / t


class Positive(Family):
    """A family on (loc, ∞), with loc = 0 unless the user asks. `loc` comes last in theta."""

    support = POSITIVE

    def usually_fixed(self, sample: Sample) -> Params:
        return {"loc": 0.0}

    def ends(self, theta: Theta) -> tuple[Any, Any]:
        return theta[-1], np.inf

    def to_theta(self, params: Params) -> Theta:
        return (*(params[name] for name in self.parameters if name != "loc"), params["loc"])

    def to_params(self, theta: Theta) -> Params:
        named = dict(zip((name for name in self.parameters if name != "loc"), theta, strict=False))
        return {name: named.get(name, theta[-1]) for name in self.parameters}

    def starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        if "loc" in fixed:
            locations = [fixed["loc"]]
        else:
            locations = [values.x[0] - values.spread * gap for gap in (0.02, 0.3, 2.0)]
        return [(*theta, loc) for loc in locations for theta in self.guesses(_excess(values, loc))]

    def guesses(self, excess: Values) -> Sequence[Theta]:
        """Starting values, without `loc`, for values measured from it."""
        raise NotImplementedError


def _excess(values: Values, loc: float) -> Values:
    if loc == 0 and values.x[0] > 0:
        return values
    x = values.x - loc
    # The stand-in for a censored row may lie outside the support.
    return Values(np.maximum(x, 1e-16 * x[x > 0].min() if x[-1] > 0 else 1.0), values.w)


class LogLocationScale(Positive):
    """theta = (*shape, μ, σ, loc), where μ = log(scale) and σ = 1/c.

    A truncated fit can put the scale far below the smallest float; its logarithm is safe.
    """

    def __init__(self, name: str, law: standard.Standard, *, closed_form: bool = False) -> None:
        self.name, self.law, self.closed_form = name, law, closed_form
        self.parameters = {"c": POSITIVE, "loc": REAL, "scale": POSITIVE}

    def logpdf(self, x: Any, theta: Theta) -> Any:
        *shape, mu, sigma, loc = theta
        y = np.log(x - loc)
        return self.law.logpdf((y - mu) / sigma, *shape) - y - np.log(sigma)

    def logcdf(self, x: Any, theta: Theta) -> Any:
        *shape, mu, sigma, loc = theta
        return self.law.logcdf((np.log(np.maximum(x - loc, 0)) - mu) / sigma, *shape)

    def logsf(self, x: Any, theta: Theta) -> Any:
        *shape, mu, sigma, loc = theta
        return self.law.logsf((np.log(np.maximum(x - loc, 0)) - mu) / sigma, *shape)

    def inverse(self, logp: Any, theta: Theta, upper: bool) -> Any:
        *shape, mu, sigma, loc = theta
        z = (self.law.above if upper else self.law.below)(logp, *shape)
        return loc + np.exp(mu + sigma * z)

    def to_theta(self, params: Params) -> Theta:
        return np.log(params["scale"]), 1 / params["c"], params["loc"]

    def to_params(self, theta: Theta) -> Params:
        return {"c": 1 / theta[1], "loc": theta[2], "scale": np.exp(theta[0])}

    def guesses(self, excess: Values) -> Sequence[Theta]:
        return self.law.starts(excess.logs)

    def move(self, theta: Theta, u: Any) -> Theta | None:
        sigma = theta[1] * np.exp(u[1])
        return theta[0] + sigma * self.law.offset(u[0]), sigma, theta[2]

    def limits(self, sample: Sample, fixed: Params) -> Sequence[Limit]:
        return [Limit("pareto", (), PARETO_LIMIT, rival=True)] if sample.truncation[0] > 0 else ()


class Lognormal(LogLocationScale):
    def __init__(self) -> None:
        super().__init__("lognorm", standard.Normal(), closed_form=True)
        self.parameters = {"s": POSITIVE, "loc": REAL, "scale": POSITIVE}

    def to_theta(self, params: Params) -> Theta:
        return np.log(params["scale"]), params["s"], params["loc"]

    def to_params(self, theta: Theta) -> Params:
        return {"s": theta[1], "loc": theta[2], "scale": np.exp(theta[0])}


class Burr12(LogLocationScale):
    """theta = (k, μ, σ, loc) with k = 1/d, and μ the Weibull limit's, which stays finite."""

    leaves_for_good = True

    def __init__(self) -> None:
        super().__init__("burr12", standard.Burr())
        self.parameters = {"c": POSITIVE, "d": POSITIVE, "loc": REAL, "scale": POSITIVE}

    def to_theta(self, params: Params) -> Theta:
        c, d = params["c"], params["d"]
        return 1 / d, np.log(params["scale"]) - np.log(d) / c, 1 / c, params["loc"]

    def to_params(self, theta: Theta) -> Params:
        k, mu, sigma, loc = theta
        return {"c": 1 / sigma, "d": 1 / k, "loc": loc, "scale": np.exp(mu - sigma * np.log(k))}

    def move(self, theta: Theta, u: Any) -> Theta | None:
        k, mu, sigma, loc = theta
        return folded(k, u[0]), mu + sigma * (1 + k) * u[1], sigma * np.exp(u[2]), loc

    def other_starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        # Nearly a Pareto distribution, with its corner rounded off among the lowest values.
        y = _excess(values, 0.0).logs
        starts = []
        for corner in y.quantile(np.array([0.02, 0.06, 0.15])):
            sigma = (corner - y.x[0]) / 4
            k = (y.mean - corner) / sigma
            starts.append((k, corner + sigma * np.log(k), sigma, 0.0))
        return starts

    def edge(self, theta: Theta, origin: Theta) -> str:
        return "the Weibull distribution as d grows" if theta[0] < EDGE else ""

    def leaving(self, theta: Theta) -> bool:
        return theta[0] > 1e5

    def limits(self, sample: Sample, fixed: Params) -> Sequence[Limit]:
        return [Limit("pareto", (("scale", None),), PARETO_LIMIT, rival=True)]

    def near(self, theta: Theta, limit: Params) -> Theta:
        c, scale = 1e12, limit["scale"] * (1 - 3e-11)
        return self.to_theta({"c": c, "d": limit["b"] / c, "loc": 0.0, "scale": scale})


FAMILIES = (
    LightTailed("norm", standard.Normal(), closed_form=True),
    LightTailed("logistic", standard.Logistic()),
    LightTailed("laplace", standard.Laplace(), closed_form=True, smooth=False),
    LightTailed("gumbel_r", standard.GUMBEL, closed_form=True),
    HeavyTailed("cauchy", standard.Cauchy()),
    StudentT("t", standard.Student(), df=POSITIVE),
    GeneralExtreme("genextreme", standard.GeneralExtreme(), c=(-np.inf, 1.0)),
    Lognormal(),
    LogLocationScale("weibull_min", standard.SmallestExtreme(), closed_form=True),
    LogLocationScale("invweibull", standard.GUMBEL, closed_form=True),
    LogLocationScale("fisk", standard.Logistic()),
    Burr12(),
)
