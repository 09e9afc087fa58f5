"""From the columns that `compare` is told about to per-row losses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from bestwhere.arrays import Floats, Name
from bestwhere.errors import InputError, listing, suggestion
from bestwhere.losses import PROBABILITY_LOSSES, Loss
from bestwhere.tables.columns import as_labels, codes_among, is_text, read_matrix, read_numbers
from bestwhere.tables.frames import Table

_ROWS_TO_TELL_A_COPY = 10


def name_array(names: Sequence[Name]) -> np.ndarray[Any, Any]:
    """Names as an array that keeps each as it is, tuples included."""
    if all(type(name) is int for name in names):
        return np.array(names)
    return np.fromiter(names, dtype=object, count=len(names))


def as_names(names: Any, table: Table) -> list[Name]:
    """One column name, or several, as a list."""
    if names is None:
        return []
    if isinstance(names, str) or not hasattr(names, "__iter__"):
        return [names]
    if isinstance(names, tuple) and names in table:
        return [names]
    return [name.item() if isinstance(name, np.generic) else name for name in names]


def read_forecasts(
    table: Table, actual: Name, models: Sequence[Name], loss: Loss, positive: Any
) -> tuple[Floats, Floats, bool]:
    """The actuals and predictions as numbers, NaN where missing, and whether they are labels."""
    outcome = table.column(actual)
    if loss.name == "zero_one" and positive is None and is_text(outcome):
        return (*_label_codes(outcome, table, models), True)
    if positive is not None:
        chances = read_matrix(table, models)
        for row, model in np.argwhere((chances < 0) | (chances > 1))[:1].tolist():
            raise InputError(
                f"With `positive=`, model {models[model]!r} must give probabilities, but row {row} "
                f"holds {chances[row, model]:g}. If the models give labels, leave out `positive=`."
            )
        return _is_positive(outcome, positive), chances, False
    if loss.name in PROBABILITY_LOSSES and is_text(outcome):
        labels = as_labels(outcome).drop_nulls().unique().sort().to_list()
        raise InputError(
            f"Column {actual!r} holds the labels {listing(labels, 4)}. "
            "Name the one that the models give the probability of with `positive=`."
        )
    return read_numbers(outcome, f"Column {actual!r}"), read_matrix(table, models), False


def check_no_leak(table: Table, sources: Sequence[Name], roles: dict[str, list[Name]]) -> None:
    """Refuse a column that gives the outcome away: one of `sources`, or a copy of a lone one."""
    for role, names in roles.items():
        for name in names:
            if name in sources:
                raise InputError(
                    f"Column {name!r} is known only after the outcome, so using it in `{role}=` "
                    "would make the comparison meaningless. Remove it from there."
                )
    if len(sources) != 1 or table.n_rows < _ROWS_TO_TELL_A_COPY:
        return
    outcome = table.column(sources[0])
    for role in ("features", "by", "weight"):
        for name in roles.get(role, ()):
            column = table.column(name)
            if column.head(50).equals(outcome.head(50)) and column.equals(outcome):
                raise InputError(
                    f"Column {name!r} is a copy of {sources[0]!r}, so using it in `{role}=` would "
                    "make the comparison meaningless. Remove it from there."
                )


def _is_positive(outcome: pl.Series, positive: Any) -> Floats:
    labels = as_labels(outcome)
    levels = labels.drop_nulls().unique().sort()
    # The command line can give the label only as text.
    matches = [level == positive or str(level) == str(positive) for level in levels.to_list()]
    if not any(matches):
        raise InputError(
            f"Column {outcome.name!r} never holds {positive!r}. {suggestion(positive, levels)}"
        )
    return np.array([*matches, np.nan])[codes_among(labels, levels, missing=len(levels))]


def _label_codes(outcome: pl.Series, table: Table, models: Sequence[Name]) -> tuple[Floats, Floats]:
    levels = as_labels(outcome).drop_nulls().unique().sort()

    def encode(labels: pl.Series) -> Floats:
        codes = codes_among(as_labels(labels).cast(pl.String), levels, missing=-1)
        if (codes == len(levels)).sum() == (codes >= 0).sum() > 0:
            raise InputError(
                f"Column {labels.name!r} holds none of the labels {listing(levels, 4)}. Give "
                "predicted labels, or probabilities together with `positive=`."
            )
        return np.where(codes < 0, np.nan, codes)

    return encode(outcome), np.column_stack([encode(table.column(name)) for name in models])
