"""The gamma, Pareto and beta kinds of family, and the inverse Gaussian."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from bestwhere.distributions.families.location_scale import Positive
from bestwhere.distributions.families.standard import nonzero
from bestwhere.distributions.family import (
    EDGE,
    POSITIVE,
    REAL,
    Family,
    Limit,
    Params,
    Theta,
    folded,
    representable,
)
from bestwhere.distributions.sample import Sample
from bestwhere.distributions.special import (
    LOG_HALF,
    LOG_ROOT_2PI,
    log1mexp,
    log_gamma_kernel,
    log_lower_beta,
    log_lower_gamma,
    log_upper_beta,
    log_upper_gamma,
)
from bestwhere.distributions.values import Values


def _with_scale(**shapes: tuple[float, float]) -> dict[str, tuple[float, float]]:
    return {**shapes, "loc": REAL, "scale": POSITIVE}


def _standardised(x: Any, theta: Theta) -> Any:
    return np.maximum(x - theta[-1], 0) / theta[-2]


def _gamma_shape(values: Values) -> Any:
    """The root of log a − ψ(a) = log(mean) − mean(log), by Newton's method in 1/a."""
    ratio = values.x / values.mean
    gap = values.average(ratio - 1 - np.log(ratio)) or 1.0
    a = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    # Past this the first guess is already better than the subtraction below.
    for _ in range(4 if a < 1e4 else 0):
        a = 1 / (1 / a + (np.log(a) - special.digamma(a) - gap) / (a - a * a * special.zeta(2, a)))
    return a


class Gamma(Positive):
    name = "gamma"
    parameters = _with_scale(a=POSITIVE)
    closed_form = True

    def logpdf(self, x: Any, theta: Theta) -> Any:
        a, scale, loc = theta
        x = x - loc
        return log_gamma_kernel(a, x / scale) - np.log(x)

    def logcdf(self, x: Any, theta: Theta) -> Any:
        return log_lower_gamma(theta[0], _standardised(x, theta))

    def logsf(self, x: Any, theta: Theta) -> Any:
        return log_upper_gamma(theta[0], _standardised(x, theta))

    def inverse(self, logp: Any, theta: Theta, upper: bool) -> Any:
        a, scale, loc = theta
        solve = special.gammainccinv if upper else special.gammaincinv
        return loc + scale * solve(a, representable(logp))

    def guesses(self, excess: Values) -> Sequence[Theta]:
        a = _gamma_shape(excess)
        return [(a, excess.mean / a)]

    def move(self, theta: Theta, u: Any) -> Theta | None:
        # (1 + a)·scale is the mean when a is large, and stays finite as a → 0.
        start, scale, loc = theta
        a = folded(start, u[0])
        return a, scale * (1 + start) / (1 + a) * np.exp(u[1] / np.sqrt(1 + start)), loc

    def edge(self, theta: Theta, origin: Theta) -> str:
        return "a shape of 0" if theta[0] < EDGE else ""


class InverseGamma(Gamma):
    name = "invgamma"

    def logpdf(self, x: Any, theta: Theta) -> Any:
        a, scale, loc = theta
        x = x - loc
        return log_gamma_kernel(a, scale / x) - np.log(x)

    def logcdf(self, x: Any, theta: Theta) -> Any:
        return log_upper_gamma(theta[0], 1 / _standardised(x, theta))

    def logsf(self, x: Any, theta: Theta) -> Any:
        return log_lower_gamma(theta[0], 1 / _standardised(x, theta))

    def inverse(self, logp: Any, theta: Theta, upper: bool) -> Any:
        a, scale, loc = theta
        return loc + scale / super().inverse(logp, (a, 1.0, 0.0), not upper)

    def guesses(self, excess: Values) -> Sequence[Theta]:
        ((a, scale),) = super().guesses(Values(1 / excess.x[::-1], excess.w[::-1]))
        return [(a, 1 / scale)]

    def move(self, theta: Theta, u: Any) -> Theta | None:
        start, scale, loc = theta
        a = folded(start, u[0])
        return a, scale * (1 + a) / (1 + start) * np.exp(u[1] / np.sqrt(1 + start)), loc


class InverseGaussian(Positive):
    name = "invgauss"
    parameters = _with_scale(mu=POSITIVE)
    closed_form = True

    def logpdf(self, x: Any, theta: Theta) -> Any:
        mu, scale, loc = theta
        z = (x - loc) / scale
        return -((z / mu - 1) ** 2) / (2 * z) - 1.5 * np.log(z) - (LOG_ROOT_2PI + np.log(scale))

    def _tails(self, x: Any, theta: Theta) -> tuple[Any, Any]:
        """The log of the tail beyond x as seen from the mean, and whether it is the upper one."""
        # F = Φ(a) + exp(2/μ) Φ(−b). As b² − a² = 4/μ, both terms share the factor exp(−a²/2).
        root = np.sqrt(_standardised(x, theta))
        a, b = root / theta[0] - 1 / root, root / theta[0] + 1 / root
        first, second = special.erfcx(np.abs(a) / np.sqrt(2)), special.erfcx(b / np.sqrt(2))
        both = np.where(a > 0, np.maximum(first - second, 0), first + second)
        return np.minimum(LOG_HALF - a * a / 2 + np.log(both), 0), a > 0

    def logcdf(self, x: Any, theta: Theta) -> Any:
        tail, upper = self._tails(x, theta)
        return np.where(upper, log1mexp(tail), tail)

    def logsf(self, x: Any, theta: Theta) -> Any:
        tail, upper = self._tails(x, theta)
        return np.where(upper, tail, log1mexp(tail))

    def guesses(self, excess: Values) -> Sequence[Theta]:
        ratio = excess.x / excess.mean
        mu = excess.average((ratio - 1) ** 2 / ratio) or 1.0
        return [(mu, excess.mean / mu)]

    def move(self, theta: Theta, u: Any) -> Theta | None:
        # The natural parameters: the scale, and the tail's decay rate 1/(mu²·scale).
        mu, scale, loc = theta
        rate = folded(1 / mu, u[1] + u[0] / np.sqrt(1 + 1 / mu))
        return np.sqrt(mu / rate / np.exp(u[1])), scale * np.exp(u[1]), loc

    def edge(self, theta: Theta, origin: Theta) -> str:
        slower = (theta[0] / origin[0]) ** 2 * theta[1] / origin[1]
        return "the Lévy distribution as mu grows" if slower * min(origin[0], 1) > 1 / EDGE else ""


class ByHazard(Positive):
    """A family given by its cumulative hazard H(z) = −log P(Z > z), for z = (x − loc)/scale."""

    closed = True

    def hazard(self, z: Any, *shape: Any) -> Any:
        raise NotImplementedError

    def from_hazard(self, hazard: Any, *shape: Any) -> Any:
        raise NotImplementedError

    def log_density(self, z: Any, *shape: Any) -> Any:
        raise NotImplementedError

    def logpdf(self, x: Any, theta: Theta) -> Any:
        *shape, scale, loc = theta
        z = np.where(x < loc, np.nan, x - loc) / scale
        return self.log_density(z, *shape) - np.log(scale)

    def logsf(self, x: Any, theta: Theta) -> Any:
        return -self.hazard(_standardised(x, theta), *theta[:-2])

    def inverse(self, logp: Any, theta: Theta, upper: bool) -> Any:
        *shape, scale, loc = theta
        return loc + scale * self.from_hazard(-(logp if upper else log1mexp(logp)), *shape)


class Exponential(ByHazard):
    name = "expon"
    parameters = _with_scale()
    closed_form = True

    def hazard(self, z: Any, *shape: Any) -> Any:
        return z

    def from_hazard(self, hazard: Any, *shape: Any) -> Any:
        return hazard

    def log_density(self, z: Any, *shape: Any) -> Any:
        return -z

    def pinned(self, sample: Sample, fixed: Params) -> Params:
        return _at_least_value("loc", sample, fixed)

    def guesses(self, excess: Values) -> Sequence[Theta]:
        return [(excess.mean,), *((k * excess.sd,) for k in (1, 5, 30))]


class Lomax(ByHazard):
    name = "lomax"
    parameters = _with_scale(c=POSITIVE)

    def hazard(self, z: Any, *shape: Any) -> Any:
        return shape[0] * np.log1p(z)

    def from_hazard(self, hazard: Any, *shape: Any) -> Any:
        return np.expm1(hazard / shape[0])

    def log_density(self, z: Any, *shape: Any) -> Any:
        return np.log(shape[0]) - (shape[0] + 1) * np.log1p(z)

    def guesses(self, excess: Values) -> Sequence[Theta]:
        truncated = [(1 + k * excess.x[0] / excess.sd, excess.x[0]) for k in (2, 0.2)]
        return [(1 / c, scale / c) for c, scale in _tail_guesses(excess) if c > 0] + truncated

    def move(self, theta: Theta, u: Any) -> Theta | None:
        start, scale, loc = theta
        c = 1 / folded(1 / start, u[0])
        return c, scale * c / start * np.exp(u[1]), loc

    def edge(self, theta: Theta, origin: Theta) -> str:
        return "the exponential distribution as c grows" if theta[0] > 1 / EDGE else ""

    def limits(self, sample: Sample, fixed: Params) -> Sequence[Limit]:
        return [Limit("pareto", (), "a Pareto distribution")] if sample.truncation[0] > 0 else ()


class GeneralPareto(ByHazard):
    """Below c = −1 the likelihood is unbounded for any data, so the search stops there."""

    name = "genpareto"
    parameters = _with_scale(c=(-1.0, np.inf))
    bartlett = 8.0

    def hazard(self, z: Any, *shape: Any) -> Any:
        c = nonzero(shape[0])
        return np.log1p(np.maximum(c * z, -1)) / c

    def from_hazard(self, hazard: Any, *shape: Any) -> Any:
        c = nonzero(shape[0])
        return np.expm1(c * hazard) / c

    def log_density(self, z: Any, *shape: Any) -> Any:
        c = nonzero(shape[0])
        return -(1 + 1 / c) * np.log1p(c * z)

    def ends(self, theta: Theta) -> tuple[Any, Any]:
        c, scale, loc = theta
        return loc, np.where(c < 0, loc - scale / nonzero(c), np.inf)

    def usually_fixed(self, sample: Sample) -> Params:
        low = sample.truncation[0]
        return {"loc": low if low > -np.inf else 0.0}

    def pinned(self, sample: Sample, fixed: Params) -> Params:
        return _at_least_value("loc", sample, fixed)

    def guesses(self, excess: Values) -> Sequence[Theta]:
        return _tail_guesses(excess)

    def other_starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        # A very heavy tail, on the scale of the lowest cluster.
        excess = values.x - fixed["loc"]
        b = 1 / (values.quantile(np.array([0.02, 0.15, 0.3, 0.45])) - fixed["loc"])
        c = values.average(np.log1p(b[:, None] * excess))
        return [
            (shape, shape / rate, fixed["loc"])
            for shape, rate in zip(c, b, strict=True)
            if shape > 1
        ]

    def leaving(self, theta: Theta) -> bool:
        return theta[0] < -0.99

    def limits(self, sample: Sample, fixed: Params) -> Sequence[Limit]:
        scale = (sample.values.x[-1] - fixed["loc"]) * (1 + 1e-12)
        return [Limit(self.name, (("c", -1.0), ("scale", scale)), "c = −1, a uniform distribution")]


_BOUNDED = -1 / (1 + np.array([1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0]))
_HEAVY = np.array([0.02, 0.15, 0.4, 1.0, 3.0, 15.0, 1000.0])


def _tail_guesses(excess: Values) -> list[Theta]:
    """Generalised Pareto (c, scale) pairs. Given b = c/scale, the best c is mean log(1 + b x)."""
    b = np.concatenate([_BOUNDED / excess.x[-1], _HEAVY / excess.median])
    c = np.maximum(excess.average(np.log1p(b[:, None] * excess.x)), -0.95)
    return list(zip(c, c / b, strict=True))


def _at_least_value(name: str, sample: Sample, fixed: Params) -> Params:
    """The start of the support, which the likelihood pushes up to the smallest exact value."""
    if name in fixed or (sample.score == "censored" and sample.row_focus is not None):
        return {}
    if sample.lower is None or sample.upper is None:
        return {name: sample.values.x[0]}
    ended = sample.scored & np.isfinite(sample.upper)
    least = sample.upper[ended].min()
    return {name: least} if sample.lower[ended].min() == least else {}


class Pareto(Positive):
    name = "pareto"
    parameters = _with_scale(b=POSITIVE)
    closed_form = True

    def logpdf(self, x: Any, theta: Theta) -> Any:
        b, scale, loc = theta
        x = x - loc
        return np.log(b / scale) - (b + 1) * np.log(np.where(x < scale, np.nan, x) / scale)

    def logsf(self, x: Any, theta: Theta) -> Any:
        return -theta[0] * np.log(np.maximum(_standardised(x, theta), 1))

    def inverse(self, logp: Any, theta: Theta, upper: bool) -> Any:
        b, scale, loc = theta
        return loc + scale * np.exp(-(logp if upper else log1mexp(logp)) / b)

    def ends(self, theta: Theta) -> tuple[Any, Any]:
        return theta[1] + theta[2], np.inf

    def usually_fixed(self, sample: Sample) -> Params:
        low = sample.truncation[0]
        return {"loc": 0.0, "scale": low} if low > 0 else {"loc": 0.0}

    def pinned(self, sample: Sample, fixed: Params) -> Params:
        return _at_least_value("scale", sample, fixed) if fixed.get("loc") == 0 else {}

    def starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        if fixed.get("loc") == 0 and fixed.get("scale", np.inf) <= values.x[0]:
            scale = fixed["scale"]
            return [(1 / (values.average(np.log(values.x / scale)) or 1.0), scale, 0.0)]
        return super().starts(values, fixed)

    def guesses(self, excess: Values) -> Sequence[Theta]:
        logs = excess.logs
        return [
            (1 / (logs.mean - logs.x[0] + gap * logs.sd), np.exp(logs.x[0] - gap * logs.sd))
            for gap in (0.01, 0.5, 3.0)
        ]


class Beta(Family):
    name = "beta"
    parameters = _with_scale(a=POSITIVE, b=POSITIVE)
    support = (0.0, 1.0)

    def logpdf(self, x: Any, theta: Theta) -> Any:
        a, b, loc, scale = theta
        z = (x - loc) / scale
        constant = special.betaln(a, b) + np.log(scale)
        return (a - 1) * np.log(z) + (b - 1) * np.log1p(-z) - constant

    def logcdf(self, x: Any, theta: Theta) -> Any:
        a, b, loc, scale = theta
        return log_lower_beta(a, b, np.clip((x - loc) / scale, 0, 1))

    def logsf(self, x: Any, theta: Theta) -> Any:
        a, b, loc, scale = theta
        return log_upper_beta(a, b, np.clip((x - loc) / scale, 0, 1))

    def inverse(self, logp: Any, theta: Theta, upper: bool) -> Any:
        a, b, loc, scale = theta
        solve = special.betainccinv if upper else special.betaincinv
        return loc + scale * solve(a, b, representable(logp))

    def ends(self, theta: Theta) -> tuple[Any, Any]:
        return theta[2], theta[2] + theta[3]

    def usually_fixed(self, sample: Sample) -> Params:
        return {"loc": 0.0, "scale": 1.0}

    def starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        loc = fixed.get("loc", values.x[0] - values.sd / 4)
        scale = fixed.get("scale", values.x[-1] + values.sd / 4 - loc)
        mean = np.clip((values.mean - loc) / scale, 1e-12, 1 - 1e-12)
        size = max(mean * (1 - mean) * (scale / values.sd) ** 2 - 1, 0.1)
        return [(mean * size, (1 - mean) * size, loc, scale)]


FAMILIES = (
    Gamma(),
    InverseGamma(),
    InverseGaussian(),
    Exponential(),
    Lomax(),
    GeneralPareto(),
    Pareto(),
    Beta(),
)
