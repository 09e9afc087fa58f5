"""Families of whole numbers. `logpdf` is the log of a probability, and `loc` a fixed shift."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from bestwhere.distributions.family import POSITIVE, REAL, Family, Params, Theta, folded
from bestwhere.distributions.sample import Sample
from bestwhere.distributions.special import (
    log1mexp,
    log_gamma_kernel,
    log_lower_beta,
    log_lower_gamma,
    log_rising,
    log_upper_beta,
    log_upper_gamma,
)
from bestwhere.distributions.values import Values


class Counts(Family):
    """Subclasses give their formulas for whole k = x − loc inside the support."""

    discrete = True
    closed = True
    support = POSITIVE

    def log_mass(self, k: Any, *shape: Any) -> Any:
        raise NotImplementedError

    def log_above(self, k: Any, *shape: Any) -> Any:
        raise NotImplementedError

    def log_up_to(self, k: Any, *shape: Any) -> Any:
        return log1mexp(self.log_above(k, *shape))

    def logpdf(self, x: Any, theta: Theta) -> Any:
        k = x - theta[-1]
        return self.log_mass(np.where(k < self.support[0], np.nan, k), *theta[:-1])

    def _tail(self, formula: Any, x: Any, theta: Theta, before: float, after: float) -> Any:
        k, first = np.floor(x - theta[-1]), self.support[0]
        inside = formula(np.clip(k, first, 1e300), *theta[:-1])
        return np.where(k < first, before, np.where(k == np.inf, after, inside))

    def logsf(self, x: Any, theta: Theta) -> Any:
        return self._tail(self.log_above, x, theta, 0.0, -np.inf)

    def logcdf(self, x: Any, theta: Theta) -> Any:
        return self._tail(self.log_up_to, x, theta, -np.inf, 0.0)

    def ends(self, theta: Theta) -> tuple[Any, Any]:
        return self.support[0] + theta[-1], np.inf

    def usually_fixed(self, sample: Sample) -> Params:
        return {"loc": 0.0}


class Poisson(Counts):
    name = "poisson"
    parameters = {"mu": POSITIVE, "loc": REAL}  # noqa: RUF012
    closed_form = True

    def log_mass(self, k: Any, *shape: Any) -> Any:
        return log_gamma_kernel(k + 1, shape[0]) - np.log(shape[0])

    def log_above(self, k: Any, *shape: Any) -> Any:
        return log_lower_gamma(k + 1, shape[0])

    def log_up_to(self, k: Any, *shape: Any) -> Any:
        return log_upper_gamma(k + 1, shape[0])

    def starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        return [(max(values.mean - fixed["loc"], 1e-12), fixed["loc"])]


class NegativeBinomial(Counts):
    """theta = (n, mean, loc). Near the Poisson limit 1 − p has too few digits to work with."""

    name = "nbinom"
    parameters = {"n": POSITIVE, "p": (0.0, 1.0), "loc": REAL}  # noqa: RUF012

    def log_mass(self, k: Any, *shape: Any) -> Any:
        n, mean = shape
        poisson = log_gamma_kernel(k + 1, mean) - np.log(mean)
        near_poisson = poisson + mean + log_rising(n, k) - (n + k) * np.log1p(mean / n)
        # With a huge mean and a small size those terms cancel, and the textbook form does not.
        textbook = (
            log_rising(k + 1, n - 1)
            + (n - 1) * np.log(k + 1)
            - special.gammaln(n)
            - n * np.log1p(mean / n)
            - k * np.log1p(n / mean)
        )
        return np.where(n > mean, near_poisson, textbook)

    def log_above(self, k: Any, *shape: Any) -> Any:
        n, mean = shape
        return log_lower_beta(k + 1, n, mean / (n + mean))

    def log_up_to(self, k: Any, *shape: Any) -> Any:
        n, mean = shape
        return log_upper_beta(k + 1, n, mean / (n + mean))

    def to_theta(self, params: Params) -> Theta:
        n, p = params["n"], params["p"]
        return n, n * (1 - p) / p, params["loc"]

    def to_params(self, theta: Theta) -> Params:
        n, mean, loc = theta
        return {"n": n, "p": n / (n + mean), "loc": loc}

    def starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        mean = max(values.mean - fixed["loc"], 1e-3)
        return [(mean / max(values.sd**2 / mean - 1, 0.1), mean, fixed["loc"])]

    def move(self, theta: Theta, u: Any) -> Theta | None:
        n, start, loc = theta
        mean = start * np.exp(u[1])
        return mean / folded(start / n, u[0], floor=1e-9), mean, loc

    def edge(self, theta: Theta, origin: Theta) -> str:
        return "the Poisson distribution as n grows" if theta[0] > 1e6 * theta[1] else ""


class Geometric(Counts):
    name = "geom"
    parameters = {"p": (0.0, 1.0), "loc": REAL}  # noqa: RUF012
    support = (1.0, np.inf)
    closed_form = True

    def log_mass(self, k: Any, *shape: Any) -> Any:
        return np.log(shape[0]) + (k - 1) * np.log1p(-shape[0])

    def log_above(self, k: Any, *shape: Any) -> Any:
        return k * np.log1p(-shape[0])

    def usually_fixed(self, sample: Sample) -> Params:
        # SciPy counts trials, from 1. Data with a 0 can only be counting failures.
        return {"loc": -1.0 if sample.x.min() < 1 else 0.0}

    def starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        mean = max(values.mean - fixed["loc"], 1 + 1e-12)
        return [(1 / mean, fixed["loc"]), (1 / (mean + 0.5), fixed["loc"])]


def _log_zeta(a: Any, first: Any) -> Any:
    """log Σ k⁻ᵃ over k ≥ first, by Euler–Maclaurin summation where the sum underflows."""
    total = special.zeta(a, first)
    ratio = a / first
    rest = np.log(1 / -np.expm1(-ratio) + first / (a * (a - 1)))
    return np.where(total < 1e-290, rest - a * np.log(first), np.log(total))


class PowerLaw(Counts):
    name = "zipf"
    parameters = {"a": (1.0, np.inf), "loc": REAL}  # noqa: RUF012
    support = (1.0, np.inf)

    def log_mass(self, k: Any, *shape: Any) -> Any:
        return -shape[0] * np.log(k) - _log_zeta(shape[0], 1.0)

    def log_above(self, k: Any, *shape: Any) -> Any:
        return _log_zeta(shape[0], k + 1) - _log_zeta(shape[0], 1.0)

    def starts(self, values: Values, fixed: Params) -> Sequence[Theta]:
        k = np.maximum(values.x - fixed["loc"], 1)
        return [(1 + 1 / values.average(np.log(k / (k[0] - 0.5))), fixed["loc"])]


FAMILIES = (Poisson(), NegativeBinomial(), Geometric(), PowerLaw())
