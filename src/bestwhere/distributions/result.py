"""One family fitted to one sample."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import special

from bestwhere.distributions.distribution import Parametric, bias_state
from bestwhere.distributions.sample import EVERYWHERE, Power, Sample, Weighting, read_region
from bestwhere.distributions.search import Optimum
from bestwhere.distributions.uncertainty import Uncertainty, delta_error
from bestwhere.errors import InputError, check_alpha
from bestwhere.results import SavedResult
from bestwhere.storage import State, json_ready

# The quantiles that summaries and `to_dict` show.
USUAL_LEVELS = (0.5, 0.9, 0.99, 0.999)


def read_levels(q: Any) -> Any:
    levels = np.asarray(q, dtype=float)
    if not np.all((levels > 0) & (levels < 1)):
        raise InputError("A quantile's probability lies between 0 and 1. For 99% use 0.99.")
    return levels


@dataclass(frozen=True, eq=False)
class Quantile:
    """A quantile, or an array of them, with a likelihood-ratio confidence interval."""

    q: Any
    estimate: Any
    low: Any
    high: Any
    # By the delta method. NaN without an interior maximum, and for a discrete family.
    stderr: Any

    def __float__(self) -> float:
        return float(self.estimate)

    def to_dict(self) -> dict[str, Any]:
        return {each.name: json_ready(getattr(self, each.name)) for each in fields(self)}


@dataclass(frozen=True, eq=False, repr=False)
class Fit(SavedResult):
    """A maximum-likelihood fit.

    Attributes
    ----------
    family : str
        SciPy's name for the family.
    params : mapping
        The population's parameters, such that `scipy.stats.<family>(**params)` is `untruncated`.
    fixed : tuple of str
        The parameters that were not estimated.
    loglik : float
        The maximum, or the supremum when there is no interior maximum.
    n, n_outside : int
        The rows scored, and those outside the region, with counts included.
    status : {"converged", "no interior maximum", "not converged"}
    tends_to : str
        Without an interior maximum, what the family turns into, where that has a name.
    untruncated : Distribution
        The population's distribution over the family's whole range.
    sample : Sample or None
        The rows fitted. A saved fit does not keep them.
    """

    kind: ClassVar[str] = "fit"

    family: str
    params: Mapping[str, float]
    fixed: tuple[str, ...]
    loglik: float
    n: int
    n_outside: int
    n_params: int
    status: str
    tends_to: str
    alpha: float
    region: tuple[float, float]
    open_low: bool
    score: str
    bias: Weighting | None
    # Which of "censored", "counts", "weights" and "focus" the data had.
    given: tuple[str, ...]
    # Those that a comparison of families repeats.
    own_cautions: tuple[str, ...]
    cautions: tuple[str, ...]
    untruncated: Parametric
    sample: Sample | None = None
    optimum: Optimum | None = field(default=None, repr=False)

    @property
    def discrete(self) -> bool:
        return self.untruncated.discrete

    @property
    def aic(self) -> float:
        return 2 * self.n_params - 2 * self.loglik

    @property
    def bic(self) -> float:
        return float(np.log(self.n) * self.n_params - 2 * self.loglik)

    @cached_property
    def distribution(self) -> Parametric:
        """The population's distribution, given that a value lies in the region.

        Under `score="censored"` the whole distribution was fitted, and this is `untruncated`.
        """
        if self.score == "censored" or self.region == EVERYWHERE:
            return self.untruncated
        return self.untruncated.truncated(*self.region, self.open_low)

    @cached_property
    def sample_distribution(self) -> Parametric:
        """The distribution that the recorded values follow: `distribution` with the bias."""
        return self.distribution if self.bias is None else self.distribution.biased(self.bias)

    @cached_property
    def stderr(self) -> Mapping[str, float]:
        """Standard errors by name: 0 for a fixed parameter, NaN where theory gives none."""
        errors = {name: 0.0 if name in self.fixed else np.nan for name in self.params}
        if self._nudged is not None and self.optimum is not None:
            with np.errstate(all="ignore"):
                params = self._nudged.family.to_params(self._nudged.theta)
                for name in errors.keys() - self.optimum.chart.fixed.keys():
                    errors[name] = float(delta_error(params[name]))
        return errors

    def quantile(self, q: Any, *, alpha: float | None = None) -> Quantile:
        """Quantiles of `distribution`, with confidence intervals that assume the family is right.

        Parameters
        ----------
        q : float or array
            Probabilities strictly between 0 and 1.
        alpha : float, optional
            One minus the confidence level, if it is to differ from the fit's.
        """
        q, alpha = read_levels(q), self.alpha if alpha is None else alpha
        check_alpha(alpha)
        contours = self._contours if alpha == self.alpha else self._trace(alpha)
        estimate = self.distribution.ppf(q)
        candidates = [np.asarray(estimate)[..., None]]
        candidates += [contour.ppf(q[..., None]) for contour in contours]
        with np.errstate(all="ignore"):
            error = np.full(q.shape, np.nan)
            if self._nudged is not None and not self.discrete:
                error = delta_error(self._nudged.ppf(q[..., None]))
            if self.n_params > 3:
                # In many dimensions the contour's points are sparse, and may fall a little short.
                margin = special.ndtri(alpha / 2) * error[..., None] * [-1, 1]
                candidates.append((candidates[0] + margin).clip(*self.distribution.support()))
        points = np.concatenate(candidates, axis=-1)
        parts = (q, estimate, np.fmin.reduce(points, -1), np.fmax.reduce(points, -1), error)
        return Quantile(*(part if q.ndim else float(part) for part in parts))

    @cached_property
    def _uncertainties(self) -> list[Uncertainty]:
        if self.optimum is None or self.sample is None:
            raise InputError(
                f"A saved fit keeps intervals for alpha={self.alpha:g} only. Fit again for others."
            )
        with np.errstate(all="ignore"):
            optima = filter(None, (self.optimum, self.optimum.limit))
            return [Uncertainty(optimum, self.sample) for optimum in optima]

    @cached_property
    def _nudged(self) -> Parametric | None:
        with np.errstate(all="ignore"):
            theta = self._uncertainties[0].nudged()
        return None if theta is None else replace(self.distribution, theta=theta)

    @cached_property
    def _contours(self) -> list[Parametric]:
        return self._trace(self.alpha)

    def _trace(self, alpha: float) -> list[Parametric]:
        with np.errstate(all="ignore"):
            return [
                replace(self.distribution, family=each.chart.family, theta=theta)
                for each in self._uncertainties
                for theta in each.contours(alpha)
            ]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_uncertainties"}

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON-ready data. Open ends and missing standard errors are None."""
        names = ["family", "status", "tends_to", "params", "stderr", "fixed", "loglik", "aic"]
        names += ["bic", "n", "n_outside", "n_params", "region", "score", "cautions"]
        bias = self.bias.k if isinstance(self.bias, Power) else self.bias and "function"
        return {name: json_ready(getattr(self, name)) for name in names} | {"bias": bias}

    def to_state(self) -> State:
        """Everything but the rows, as JSON-ready data for `from_state`."""
        state = {name: json_ready(getattr(self, name)) for name in (*_SAVED, "region", "stderr")}
        return state | {
            "features": list(self.given),
            "bias": None if self.bias is None else bias_state(self.bias),
            "untruncated": self.untruncated.to_state(),
            "nudged": None if self._nudged is None else self._nudged.to_state(),
            "contours": [contour.to_state() for contour in self._contours],
        }

    @classmethod
    def from_state(cls, state: State) -> "Fit":
        bias, nudged = state["bias"], state["nudged"]
        fit = cls(
            **{name: read(state[name]) for name, read in _SAVED.items()},
            region=read_region(state["region"]),
            given=_texts(state["features"]),
            bias=None if bias is None else Power(float(bias)),
            untruncated=Parametric.from_state(state["untruncated"]),
        )
        # These are cached properties, which cannot be worked out again without the rows.
        vars(fit).update(
            stderr=_numbers(state["stderr"]),
            _nudged=None if nudged is None else Parametric.from_state(nudged),
            _contours=[Parametric.from_state(each) for each in state["contours"]],
        )
        return fit


def _numbers(saved: Mapping[str, float | None]) -> dict[str, float]:
    return {name: np.nan if value is None else float(value) for name, value in dict(saved).items()}


def _texts(saved: list[str]) -> tuple[str, ...]:
    return tuple(map(str, saved))


_SAVED: dict[str, Any] = {
    **dict.fromkeys(("family", "status", "tends_to", "score"), str),
    **dict.fromkeys(("fixed", "own_cautions", "cautions"), _texts),
    **dict.fromkeys(("n", "n_outside", "n_params"), int),
    **dict.fromkeys(("loglik", "alpha"), float),
    "params": _numbers,
    "open_low": bool,
}
