"""Standard shapes, each shared by a location-scale family in x and another in log x."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from bestwhere.distributions.family import Theta, representable
from bestwhere.distributions.special import (
    LOG_HALF,
    LOG_ROOT_2PI,
    log1mexp,
    log_lower_beta,
    log_rising,
    log_tail,
    softplus,
)
from bestwhere.distributions.values import Values


class Standard:
    """The law of z = (y − location) / scale. Symmetric about 0 unless a subclass says otherwise."""

    def logpdf(self, z: Any, *shape: Any) -> Any:
        raise NotImplementedError

    def logcdf(self, z: Any, *shape: Any) -> Any:
        raise NotImplementedError

    def logsf(self, z: Any, *shape: Any) -> Any:
        return self.logcdf(-z, *shape)

    def below(self, logp: Any, *shape: Any) -> Any:
        """The inverse of `logcdf`."""
        raise NotImplementedError

    def above(self, logp: Any, *shape: Any) -> Any:
        """The inverse of `logsf`."""
        return -self.below(logp, *shape)

    def starts(self, y: Values) -> Sequence[Theta]:
        """Each is (*shape, location, scale)."""
        raise NotImplementedError

    def offset(self, u: Any) -> Any:
        """The location's step, in units of the scale."""
        return u


class Normal(Standard):
    def logpdf(self, z: Any, *shape: Any) -> Any:
        return -0.5 * z * z - LOG_ROOT_2PI

    def logcdf(self, z: Any, *shape: Any) -> Any:
        return special.log_ndtr(z)

    def below(self, logp: Any, *shape: Any) -> Any:
        # The plain inverse is twice as fast, and as good while the probability is a float.
        plain = np.min(logp) > -600 and np.max(logp) < -0.1
        return special.ndtri(np.exp(logp)) if plain else special.ndtri_exp(logp)

    def starts(self, y: Values) -> Sequence[Theta]:
        return [(y.mean, y.sd)]

    def offset(self, u: Any) -> Any:
        # A truncated normal nears the exponential along location ∝ scale².
        return np.sinh(u)


class Logistic(Standard):
    def logpdf(self, z: Any, *shape: Any) -> Any:
        inward = -np.abs(z)
        return inward - 2 * np.log1p(np.exp(inward))

    def logcdf(self, z: Any, *shape: Any) -> Any:
        return -softplus(-z)

    def below(self, logp: Any, *shape: Any) -> Any:
        return logp - log1mexp(logp)

    def starts(self, y: Values) -> Sequence[Theta]:
        # The mean absolute deviation of the standard logistic is 2 log 2.
        return [((y.median + y.mean) / 2, y.average(np.abs(y.x - y.median)) / 1.386 or y.sd)]


class Laplace(Standard):
    def logpdf(self, z: Any, *shape: Any) -> Any:
        return LOG_HALF - np.abs(z)

    def logcdf(self, z: Any, *shape: Any) -> Any:
        return np.where(z < 0, z + LOG_HALF, np.log1p(-np.exp(-z) / 2))

    def below(self, logp: Any, *shape: Any) -> Any:
        return np.where(logp < LOG_HALF, logp - LOG_HALF, LOG_HALF - log1mexp(logp))

    def starts(self, y: Values) -> Sequence[Theta]:
        scale = y.average(np.abs(y.x - y.median)) or y.sd
        # Under truncation the peak may be anywhere among the data, with a maximum near each kink.
        places = y.quantile(np.linspace(0.01, 0.99, 15))
        return [(y.median, scale)] + [(loc, k * scale) for loc in places for k in (1, 1.5, 2.5, 5)]


class Cauchy(Standard):
    def logpdf(self, z: Any, *shape: Any) -> Any:
        return -np.log(np.pi) - np.log1p(z * z)

    def logcdf(self, z: Any, *shape: Any) -> Any:
        tail = np.arctan2(1, np.abs(z)) / np.pi
        return np.where(z < 0, np.log(tail), np.log1p(-tail))

    def below(self, logp: Any, *shape: Any) -> Any:
        return np.where(
            logp < LOG_HALF, -1 / np.tan(np.pi * np.exp(logp)), -1 / np.tan(np.pi * np.expm1(logp))
        )

    def starts(self, y: Values) -> Sequence[Theta]:
        return [(y.median, y.spread / 2.2)]


class Student(Standard):
    def logpdf(self, z: Any, *shape: Any) -> Any:
        (df,) = shape
        return (log_rising(df / 2, 0.5) - LOG_ROOT_2PI) - (df + 1) / 2 * np.log1p(z * z / df)

    def logcdf(self, z: Any, *shape: Any) -> Any:
        def deep(df: Any, z: Any) -> Any:
            return LOG_HALF + log_lower_beta(df / 2, 0.5, df / (df + z * z))

        return log_tail(special.stdtr, lambda df, z: special.stdtr(df, -z), deep, *shape, z)

    def below(self, logp: Any, *shape: Any) -> Any:
        # `stdtrit` gives up at 1e100 or so.
        return np.where(logp > -50, special.stdtrit(*shape, np.exp(logp)), np.nan)

    def starts(self, y: Values) -> Sequence[Theta]:
        by_quartiles = ((1.0, 2.0), (2.5, 1.57), (6.0, 1.44))
        return [(30.0, y.mean, 0.97 * y.sd)] + [
            (df, y.median, y.spread / spread) for df, spread in by_quartiles
        ]


class LargestExtreme(Standard):
    """Gumbel's law: P(Z ≤ z) = exp(−e⁻ᶻ)."""

    def logpdf(self, z: Any, *shape: Any) -> Any:
        z = -z
        return z - np.exp(z)

    def logcdf(self, z: Any, *shape: Any) -> Any:
        return -np.exp(-z)

    def logsf(self, z: Any, *shape: Any) -> Any:
        return np.where(z > 40, -z, log1mexp(-np.exp(-z)))

    def below(self, logp: Any, *shape: Any) -> Any:
        return -np.log(-logp)

    def above(self, logp: Any, *shape: Any) -> Any:
        return np.where(logp < -40, -logp, -np.log(-log1mexp(logp)))

    def starts(self, y: Values) -> Sequence[Theta]:
        # Newton's method on the scale's own equation, s = mean(d) − Σ d e^(−d/s) / Σ e^(−d/s);
        # the location then has a formula.
        d, mean, s = (y.x - y.x[0]) / y.sd, (y.mean - y.x[0]) / y.sd, 0.78
        for _ in range(50 if y.x.size > 1 else 0):
            tilted = y.w * np.exp(d / -s)
            total, moment = tilted.sum(), tilted * d
            first = moment.sum() / total
            step = (mean - first - s) / (1 + (moment @ d / total - first**2) / s**2)
            s = max(s + step, s / 4)
            if abs(step) < 1e-6 * s:
                break
        return [(y.x[0] - s * y.sd * np.log(y.average(np.exp(d / -s))), s * y.sd)]


GUMBEL = LargestExtreme()


class SmallestExtreme(Standard):
    """The mirror image of Gumbel's law: the logarithm of a Weibull variable."""

    def logpdf(self, z: Any, *shape: Any) -> Any:
        return z - np.exp(z)

    def logcdf(self, z: Any, *shape: Any) -> Any:
        return GUMBEL.logsf(-z)

    def logsf(self, z: Any, *shape: Any) -> Any:
        return -np.exp(z)

    def below(self, logp: Any, *shape: Any) -> Any:
        return -GUMBEL.above(logp)

    def above(self, logp: Any, *shape: Any) -> Any:
        return np.log(-logp)

    def starts(self, y: Values) -> Sequence[Theta]:
        ((location, scale),) = GUMBEL.starts(Values(-y.x[::-1], y.w[::-1]))
        return [(-location, scale)]


def nonzero(c: Any) -> Any:
    """A shape that can be divided by: log1p(cz)/c is then exact in the limit too."""
    return c + 1e-100


class GeneralExtreme(Standard):
    """−log(1 − cz)/c follows Gumbel's law."""

    def _gumbel(self, z: Any, c: Any) -> Any:
        c = -nonzero(c)
        return np.log1p(np.maximum(c * z, -1)) / c

    def logpdf(self, z: Any, *shape: Any) -> Any:
        c = nonzero(shape[0])
        g = np.log1p(-c * z) / c
        return (1 - c) * g - np.exp(g)

    def logcdf(self, z: Any, *shape: Any) -> Any:
        return GUMBEL.logcdf(self._gumbel(z, *shape))

    def logsf(self, z: Any, *shape: Any) -> Any:
        return GUMBEL.logsf(self._gumbel(z, *shape))

    def below(self, logp: Any, *shape: Any) -> Any:
        c = -nonzero(shape[0])
        return np.expm1(c * GUMBEL.below(logp)) / c

    def above(self, logp: Any, *shape: Any) -> Any:
        c = -nonzero(shape[0])
        return np.expm1(c * GUMBEL.above(logp)) / c

    def starts(self, y: Values) -> Sequence[Theta]:
        # Each shape is matched to both extremes, which keeps every value inside its support.
        c = np.array([-6.0, -3.5, -2.0, -1.2, -0.8, -0.5, -0.3, -0.15, 0.0, 0.15, 0.3, 0.5, 0.75])
        # With few values, the steepest shapes lead only to a spike on the least of them.
        c = c[2:] if y.x.size < 30 else c
        outer = min(0.6 / y.x.size, 0.25)
        least, middle, most = self.below(np.log([[outer], [0.5], [1 - outer]]), c)
        scale = np.where(
            c <= 0, (y.median - y.x[0]) / (middle - least), (y.x[-1] - y.median) / (most - middle)
        )
        wide = (0.0, y.mean, max(y.sd, y.mean - y.x[0]))
        # `move` needs a location that stays inside the support, as any among the data does.
        loc = np.maximum(y.median - scale * middle, y.quantile(0.25))
        return [*zip(c, loc, scale, strict=True), wide]


class Burr(Standard):
    """P(Z > z) = (1 + k eᶻ)^(−1/k): logistic at k = 1, the smallest extreme as k → 0."""

    def logpdf(self, z: Any, *shape: Any) -> Any:
        (k,) = shape
        return z - (1 + 1 / k) * softplus(z + np.log(k))

    def logsf(self, z: Any, *shape: Any) -> Any:
        (k,) = shape
        return -softplus(z + np.log(k)) / k

    def logcdf(self, z: Any, *shape: Any) -> Any:
        return np.where(z < -600, z, log1mexp(self.logsf(z, *shape)))

    def above(self, logp: Any, *shape: Any) -> Any:
        (k,) = shape
        return log1mexp(k * logp) - k * logp - np.log(k)

    def below(self, logp: Any, *shape: Any) -> Any:
        return self.above(np.log1p(-representable(logp)), *shape)

    def starts(self, y: Values) -> Sequence[Theta]:
        # Matched on the mean and variance, ψ(1) − ψ(1/k) − log k and ψ′(1) + ψ′(1/k).
        scale = y.sd / _BURR_SD
        return list(zip(_BURR_K, y.mean - scale * _BURR_MEAN, scale, strict=True))


_BURR_K = np.array([0.03, 0.15, 0.35, 0.65, 1.0, 1.7, 3.0, 7.0])
_BURR_MEAN = special.digamma(1) - special.digamma(1 / _BURR_K) - np.log(_BURR_K)
_BURR_SD = np.sqrt(special.zeta(2, 1) + special.zeta(2, 1 / _BURR_K))
