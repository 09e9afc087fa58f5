"""The result of comparing families of distributions."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bestwhere.confidence.vuong_result import VuongSet
from bestwhere.distributions.distribution import Distribution
from bestwhere.distributions.family import SetAside
from bestwhere.distributions.result import USUAL_LEVELS, Fit, read_levels
from bestwhere.distributions.sample import Sample
from bestwhere.distributions.selection.goodness import Goodness
from bestwhere.errors import suggestion
from bestwhere.results import SavedResult
from bestwhere.storage import State, json_ready


@dataclass(frozen=True, eq=False)
class Range:
    """The best model's value, and the least and greatest among the models not ruled out.

    This is how much the choice of model matters. It leaves out the error in each model's
    parameters, so it is not a confidence interval.
    """

    estimate: Any
    low: Any
    high: Any

    def __float__(self) -> float:
        return float(self.estimate)

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Range":
        """From each model's value or array of values, the best model's first."""
        table = np.array(list(values), dtype=float)
        parts = (table[0], table.min(axis=0), table.max(axis=0))
        return cls(*(part if table.ndim > 1 else float(part) for part in parts))


def quantile_records(found: Range | None) -> list[dict[str, Any]]:
    if found is None:
        return []
    rows = zip(USUAL_LEVELS, found.estimate, found.low, found.high, strict=True)
    return [
        dict(zip(("q", "estimate", "low", "high"), json_ready(row), strict=True)) for row in rows
    ]


class Fits(dict[str, Fit]):
    """Fits by name. Asking for one that is not there says why."""

    def __init__(self, fits: Mapping[str, Fit], set_aside: Mapping[str, str]) -> None:
        super().__init__(fits)
        self.set_aside = set_aside

    def __missing__(self, name: str) -> Fit:
        return self[self.key(name)]

    def key(self, name: str) -> str:
        """The name that a fit goes by here, given that name or SciPy's."""
        if name in self:
            return name
        for key, fit in self.items():
            if fit.family == name:
                return key
        if name in self.set_aside:
            raise KeyError(f"{name} was set aside: {self.set_aside[name]}.")
        raise KeyError(f"No family {name!r} was fitted. {suggestion(name, self)}")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DistributionSet(SavedResult):
    """The families that the data cannot rule out as best, and their fits.

    Families go by the names they were asked for by.

    Attributes
    ----------
    confidence_set : VuongSet
        The test behind `included`, with the pairwise statistics.
    fits : mapping of name to Fit
        Every family that could be fitted, best first.
    set_aside : mapping of name to str
        Every family that could not, with the reason.
    goodness : mapping of name to Goodness
        Each fit's distance from the data, and whether that is too large.
    bootstrap : {"", "parametric", "rows"}
        How the p-values in `goodness` were made, if they were asked for.
    n_resamples : int
        The size of that bootstrap, or 0.
    fixed : mapping
        The option of that name, as given.
    cautions : tuple of str
        What to know before acting on the result.
    """

    kind: ClassVar[str] = "selection"

    confidence_set: VuongSet
    fits: Fits
    goodness: Mapping[str, Goodness]
    bootstrap: str = ""
    n_resamples: int = 0
    fixed: Mapping[str, Any] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()

    @property
    def set_aside(self) -> Mapping[str, str]:
        return self.fits.set_aside

    @property
    def best(self) -> str:
        """The family with the lowest AIC. It is always in the set."""
        return next(iter(self.fits))

    @property
    def included(self) -> list[str]:
        """Families the data cannot rule out as best, best first."""
        return [str(name) for name in self.confidence_set.included]

    @property
    def excluded(self) -> list[str]:
        """Families shown to fit worse than another, best first."""
        return [str(name) for name in self.confidence_set.excluded]

    @property
    def pvalues(self) -> Mapping[Any, float]:
        """A family is in the set when its p-value exceeds `alpha`."""
        return self.confidence_set.pvalues

    @property
    def statistics(self) -> Mapping[Any, float]:
        """Each family's Vuong statistic against its strongest rival, min_j T_ij."""
        return self.confidence_set.statistics

    @property
    def alpha(self) -> float:
        return self.confidence_set.alpha

    @property
    def rule(self) -> str:
        return self.confidence_set.rule

    @property
    def n(self) -> int:
        """The rows fitted, with counts included."""
        return self.fits[self.best].n

    @property
    def region(self) -> tuple[float, float]:
        return self.fits[self.best].region

    @property
    def sample(self) -> Sample | None:
        """The rows fitted. A saved result does not keep them."""
        return self.fits[self.best].sample

    @property
    def all_poor(self) -> bool:
        """Whether every family in the set fits badly: the best of a list need not be good."""
        return all(self.goodness[name].poor for name in self.included)

    def quantile(self, q: Any) -> Range:
        """The best family's quantile, and its range over the families not ruled out.

        Parameters
        ----------
        q : float or array
            Probabilities strictly between 0 and 1. They refer to each fit's `distribution`: the
            population's, given that a value lies in the region unless `score="censored"`.

        Returns
        -------
        Range
            With `estimate`, `low` and `high`. For the error in one family's parameters, use
            `fits[name].quantile(q)`.
        """
        levels = read_levels(q)
        return self.across(lambda distribution: distribution.ppf(levels))

    @cached_property
    def usual_quantiles(self) -> Range | None:
        """At 50, 90, 99 and 99.9%; None if a user's own family has no distribution function."""
        try:
            return self.quantile(USUAL_LEVELS)
        except SetAside:
            return None

    def across(self, measure: Callable[[Distribution], Any]) -> Range:
        """`quantile` for any other figure, such as `lambda d: d.expected_shortfall(0.99)`."""
        return Range.of(measure(self.fits[name].distribution) for name in self.included)

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON-ready data. A number that is not finite becomes None."""
        test = self.confidence_set.to_dict()
        return {
            **{key: test[key] for key in ("best", "included", "pvalues", "statistics", "pairwise")},
            "fits": {name: fit.to_dict() for name, fit in self.fits.items()},
            "set_aside": dict(self.set_aside),
            "goodness": {name: json_ready(vars(each)) for name, each in self.goodness.items()},
            "all_poor": self.all_poor,
            "quantiles": quantile_records(self.usual_quantiles),
            "n": self.n,
            "n_outside": self.fits[self.best].n_outside,
            "region": json_ready(self.region),
            "rule": self.rule,
            "alpha": self.alpha,
            "cautions": list(self.cautions),
        }

    def to_state(self) -> State:
        """Everything but the rows, as JSON-ready data for `from_state`."""
        return {
            "confidence_set": self.confidence_set.to_state(list(self.fits)),
            "names": list(self.fits),
            "fits": [fit.to_state() for fit in self.fits.values()],
            "goodness": [json_ready(vars(self.goodness[name])) for name in self.fits],
            "set_aside": dict(self.set_aside),
            "bootstrap": self.bootstrap,
            "n_resamples": self.n_resamples,
            "fixed": json_ready(self.fixed),
            "cautions": list(self.cautions),
        }

    @classmethod
    def from_state(cls, state: State) -> "DistributionSet":
        names = [str(name) for name in state["names"]]
        fits = dict(zip(names, map(Fit.from_state, state["fits"]), strict=True))
        goodness = zip(names, state["goodness"], strict=True)
        return cls(
            confidence_set=VuongSet.from_state(state["confidence_set"], names),
            fits=Fits(fits, dict(state["set_aside"])),
            goodness={name: Goodness.from_state(each) for name, each in goodness},
            bootstrap=str(state["bootstrap"]),
            n_resamples=int(state["n_resamples"]),
            fixed=dict(state["fixed"]),
            cautions=tuple(map(str, state["cautions"])),
        )
