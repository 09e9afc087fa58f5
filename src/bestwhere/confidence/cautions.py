"""What a reader should know before acting on a confidence set."""

from collections.abc import Sequence

import numpy as np

from bestwhere.arrays import Name, effective_size
from bestwhere.confidence.elimination import Elimination
from bestwhere.confidence.residuals import Residuals
from bestwhere.confidence.sums import MOST_UNITS, LossSums
from bestwhere.errors import listing

_FEW_DEGREES = 8
_FEW_EFFECTIVE_UNITS = 50
# Drift is named when it multiplies the variance by this much and leaves few effective units.
_MARKED_INFLATION = 8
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


def thin_evidence(sums: LossSums, found: Elimination) -> list[str]:
    """Say why the data tell little, if they do."""
    if reason := _drift(sums, found.inflation) or _few_units(sums, found.degrees_of_freedom):
        return [f"Small gaps could go unnoticed, because {reason}. The intervals allow for this."]
    return []


def _drift(sums: LossSums, inflation: float) -> str:
    if sums.in_time is None or inflation < _MARKED_INFLATION:
        return ""
    if effective_size(sums.in_time.weights) / inflation >= _FEW_EFFECTIVE_UNITS:
        return ""
    return (
        "the gaps between models seem to drift, staying high or low for long stretches, "
        "which makes the data worth less than its length suggests"
    )


def _few_units(sums: LossSums, degrees: float | None) -> str:
    if degrees is None or degrees >= _FEW_DEGREES:
        return ""
    table = min(sums.tables, key=lambda table: effective_size(table.weights))
    count = len(table.weights)
    unit = "clusters" if table is sums.by_cluster else "rows" if count == sums.n else "periods"
    if effective_size(table.weights) < min(_FEW_EFFECTIVE_UNITS, count / 2):
        # This many units may be runs of rows.
        unit = "rows or periods" if unit == "periods" and count > MOST_UNITS / 2 else unit
        return f"a few {unit} hold most of the weight"
    return f"there are only {count} {unit}" if count < _FEW_EFFECTIVE_UNITS else ""
