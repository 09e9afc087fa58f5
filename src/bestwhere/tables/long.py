"""Long tables, with one row for each item and model, and patterns for the names of models."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bestwhere.arrays import Ints, Name
from bestwhere.errors import InputError, listing, suggestion
from bestwhere.limits import check_limit
from bestwhere.tables.columns import as_labels, codes_among
from bestwhere.tables.frames import Table
from bestwhere.tables.header import Names, is_pattern

if TYPE_CHECKING:
    import polars as pl

# Past this share of empty cells, the columns that identify an item are surely the wrong ones.
_MOST_CELLS_PER_ROW = 20


class LongTableError(InputError):
    """The rows it speaks of are the long table's. Those of later errors are the wide one's."""


def match_models(
    asked: Sequence[Name], available: Sequence[Name], exclude: Collection[Name] = ()
) -> list[Name]:
    """`asked` with each pattern, such as "pred_*", replaced by the names it matches.

    An exact name wins over a pattern. Patterns pass over `exclude` and over names already listed.
    What is neither known nor a pattern is kept, for the caller to refuse.
    """
    known = set(available)
    patterns = {name for name in asked if name not in known and is_pattern(name)}
    if not patterns:
        return list(asked)
    candidates = [name for name in available if isinstance(name, str) and name not in exclude]
    names, taken = Names(candidates), set(asked)
    models: list[Name] = []
    for name in asked:
        if name not in patterns:
            models.append(name)
            continue
        found = [candidates[place] for place in names.matching(str(name))]
        if not found:
            raise InputError(f"Nothing matches {name!r}. Choose from {listing(candidates)}.")
        models += [model for model in found if model not in taken]
        taken.update(found)
    return models


def widen(
    table: Table,
    *,
    model_column: Name,
    value: Name,
    item: Sequence[Name] | None,
    models: Sequence[Name] | None = None,
    carry: Sequence[Name] = (),
    allow_gaps: bool = False,
) -> tuple["pl.DataFrame", list[Name]]:
    """One row for each item, in the order first seen, with a column for each model; and the models.

    The columns in `carry` are kept, and must agree within an item. Without `item`, they are what
    identifies one. With `allow_gaps`, a model that has no row for an item is null there.
    """
    import polars as pl

    keys = list(dict.fromkeys(item or carry))
    kept = list(dict.fromkeys([*keys, *carry]))
    table.require([model_column, value, *kept])
    if not keys:
        raise LongTableError(
            "Name the columns that identify an item, such as its id, with `item=`."
        )
    for name in (model_column, value):
        if name in kept or model_column == value:
            raise LongTableError(f"Column {name!r} is given two roles. Give each its own column.")

    labels = as_labels(table.column(model_column)).cast(pl.String)
    chosen = _choose_models(labels, models, kept)
    codes = codes_among(labels, pl.Series(chosen, dtype=pl.String), missing=0)
    rows = np.flatnonzero(codes < len(chosen))
    frame = pl.DataFrame([as_labels(table.column(name)) for name in kept])
    key_names = [str(name) for name in keys]
    items, firsts = _number_items(frame.select(key_names)[rows])
    firsts = rows[firsts]

    def describe(row: int) -> str:
        return ", ".join(f"{name} = {frame[name][int(row)]}" for name in key_names[:6])

    if len(firsts) * len(chosen) > _MOST_CELLS_PER_ROW * len(rows):
        raise LongTableError(
            f"Hardly any item, such as {describe(firsts[0])}, has a row for every model. "
            "Give `item=` only columns that the models' rows share."
        )
    # The row of the long table behind each cell of the wide one.
    places = np.full((len(chosen), len(firsts)), -1)
    places[codes[rows], items] = rows
    for row in rows[places[codes[rows], items] != rows][:1]:
        raise LongTableError(
            f"Model {chosen[codes[row]]!r} has more than one row for {describe(row)}, the first "
            f"being row {row}. Add the column that tells them apart to `item=`, or keep one."
        )
    if not allow_gaps and (places < 0).any():
        model = int((places < 0).any(axis=1).argmax())
        gaps = firsts[places[model] < 0]
        raise LongTableError(
            f"Model {chosen[model]!r} has no row for {len(gaps):,} of {len(firsts):,} items, such "
            f"as {describe(gaps[0])}. Add them, leave the model out of `models=`, or drop those "
            'items for every model with `missing="drop"`.'
        )
    for column in frame.drop(key_names):
        differs = column.gather(rows).ne_missing(column.gather(firsts[items]))
        for row in rows[differs.to_numpy()][:1]:
            raise LongTableError(
                f"Column {column.name!r} differs between the rows for {describe(row)}, as in row "
                f"{row}. It must describe the item, not the model: correct it or leave it out."
            )

    values = table.column(value)
    wide = frame[firsts].with_columns(
        values.gather(pl.Series(model_rows).replace(-1, None)).alias(name)
        for name, model_rows in zip(chosen, places, strict=True)
    )
    return wide, list(chosen)


def _choose_models(
    labels: "pl.Series", models: Sequence[Name] | None, kept: Sequence[Name]
) -> list[str]:
    if labels.has_nulls():
        row = labels.is_null().arg_true()[0]
        raise LongTableError(f"Column {labels.name!r} names no model in row {row}. Fill it in.")
    if labels.is_empty():
        raise LongTableError("The table has no rows. Give one for each item and model.")
    present = labels.unique(maintain_order=True).to_list()
    asked = present if models is None else match_models([str(name) for name in models], present)
    chosen = [str(name) for name in dict.fromkeys(asked)]
    check_limit("models", len(chosen), "Check that `model_column=` holds the models' names.")
    known = set(present)
    for name in chosen:
        if name not in known:
            raise LongTableError(f"No row is for model {name!r}. {suggestion(name, present)}")
        if name in kept:
            raise LongTableError(f"{name!r} names both a model and a column. Rename one of them.")
    return chosen


def _number_items(keys: "pl.DataFrame") -> tuple[Ints, Ints]:
    """Each row's item, numbered in the order first seen, and each item's first row."""
    import polars as pl

    keys = keys.rename({name: str(place) for place, name in enumerate(keys.columns)})
    first = (
        keys.with_row_index().select(pl.col("index").min().over(keys.columns))["index"].to_numpy()
    )
    is_first = first == np.arange(len(first))
    return (np.cumsum(is_first) - 1)[first], np.flatnonzero(is_first)
