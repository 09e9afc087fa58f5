"""A confidence set from per-row log-likelihoods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bestwhere.arrays import Floats, Name
from bestwhere.confidence.result import ConfidenceSet
from bestwhere.confidence.vuong import vuong_test
from bestwhere.storage import json_ready

# Below this many rows the set says little, and its level rests on a rough approximation.
_FEW_ROWS = 15


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VuongSet(ConfidenceSet):
    """The models that Vuong's test cannot rule out as closest to the truth.

    `means` holds each model's log-likelihood less its number of parameters, per row, so `best`
    has the lowest AIC. `statistics` holds min_j T_ij.

    Attributes
    ----------
    rule : {"stable", "paper"}
        The rule that made the statistics and p-values.
    pairwise : array of shape (n_models, n_models)
        T_ij, in the order of `names`. It is positive when model i leads model j.
    n_params : tuple of float
        The number of estimated parameters, in the order of `names`.
    n_effective : float
        `n`, or Kish's smaller sample size if there were sampling weights.
    """

    kind = "vuong_set"

    rule: str
    pairwise: Floats
    n_params: tuple[float, ...]
    n_effective: float

    @property
    def aic_gaps(self) -> dict[Name, float]:
        """How far each model's AIC lies above that of `best`."""
        return {name: 2 * self.n_effective * gap for name, gap in self.gaps.items()}

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON-ready data. A number that is not finite becomes None."""
        arrays = json_ready({"pairwise": self.pairwise.tolist(), "n_params": self.n_params})
        return {**super().to_dict(), **arrays}

    def to_state(self, names: Sequence[Name]) -> dict[str, Any]:
        """JSON-ready data for `from_state`, with each model given by its position in `names`."""
        return super().to_state(names) | {"pairwise": self.pairwise.astype(str).tolist()}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], names: Sequence[Name]) -> Self:
        """Rebuild exactly the set that `to_state(names)` described."""
        pairwise = np.array(state["pairwise"], dtype=float)
        rebuilt = {"pairwise": pairwise, "n_params": tuple(state["n_params"])}
        return super().from_state({**state, **rebuilt}, names)


def set_from_logliks(
    loglik: Floats,
    names: Sequence[Name],
    n_params: Floats,
    *,
    rule: str,
    alpha: float,
    counts: Floats | None = None,
    weights: Floats | None = None,
) -> VuongSet:
    """The set of a finite (rows, models) matrix. Counts and weights are positive or None."""
    test = vuong_test(loglik, n_params, rule, counts=counts, weights=weights)
    means = (test.loglik - n_params) / test.n_effective
    order = np.argsort(-means, kind="stable")
    ranked = [names[model] for model in order.tolist()]

    def by_name(values: Floats) -> dict[Name, float]:
        return dict(zip(ranked, values[order].tolist(), strict=True))

    cautions = []
    if test.n_effective < _FEW_ROWS and len(names) > 1:
        cautions.append(
            f"The comparison rests on the equivalent of {test.n_effective:.3g} rows. So few can "
            "rule out little, and the confidence level is only rough."
        )
    return VuongSet(
        means=by_name(means),
        pvalues=by_name(test.pvalues),
        statistics=by_name(test.statistics),
        alpha=float(alpha),
        n=len(loglik) if counts is None else round(counts.sum()),
        higher_is_better=True,
        statistic="vuong",
        resampling="none",
        rule=rule,
        pairwise=test.pairwise[order[:, None], order],
        n_params=tuple(n_params[order].tolist()),
        n_effective=test.n_effective,
        cautions=tuple(cautions),
    )
