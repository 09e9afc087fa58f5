"""What a reader should know before acting on a confidence set."""

from collections.abc import Sequence

import numpy as np

from bestwhere.arrays import Name
from bestwhere.confidence.residuals import Residuals
from bestwhere.confidence.sums import MOST_UNITS, LossSums, UnitSums
from bestwhere.errors import listing

_FEW_DEGREES = 8
_FEW_EFFECTIVE_UNITS = 40
# Fewer than this often give few degrees of freedom even when they are independent.
_FEW_PERIODS = 120
_MOST_COPY_CAUTIONS = 3


def textbook(scheme: str) -> str:
    return (
        f"The {scheme} bootstrap is the textbook procedure, and rules out equally good models "
        'more often than its level says. For a decision, use `resampling="auto"`.'
    )


def copies(residuals: Residuals, names: Sequence[Name]) -> list[str]:
    """One sentence for each group of models with the same losses."""
    if len(residuals.gaps) == len(names):
        return []
    groups: dict[int, list[Name]] = {}
    for model in np.flatnonzero(~residuals.worse).tolist():
        groups.setdefault(residuals.source[model], []).append(names[model])
    return [
        f"Models {listing(group, 5)} do equally well throughout, so they share one p-value."
        for group in groups.values()
        if len(group) > 1
    ][:_MOST_COPY_CAUTIONS]


def thin_evidence(sums: LossSums, degrees: float | None) -> list[str]:
    """Say why the standard errors are rough, if they are."""
    if degrees is None or degrees >= _FEW_DEGREES:
        return []
    table = min(sums.tables, key=_effective_units)
    count = len(table.weights)
    clustered = table is sums.by_cluster
    unit = "clusters" if clustered else "rows" if count == sums.n else "periods"
    if _effective_units(table) < min(_FEW_EFFECTIVE_UNITS, count / 2):
        # This many units may be runs of rows.
        unit = "rows or periods" if unit == "periods" and count > MOST_UNITS / 2 else unit
        reason = f"a few {unit} hold most of the weight"
    elif count < (2 * _FEW_DEGREES if clustered else _FEW_PERIODS) or sums.in_time is None:
        reason = f"there are only {count} {unit}"
    else:
        reason = (
            "the gaps between models seem to drift, staying high or low for long stretches, "
            "which makes the data worth less than its length suggests"
        )
    return [f"Small gaps could go unnoticed, because {reason}. The intervals allow for this."]


def _effective_units(table: UnitSums) -> float:
    shares = table.weights / table.weights.sum()
    return 1 / (shares @ shares)
