"""Reading a file for `compare`: each column's role says what it must hold."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import polars as pl

from bestwhere.comparison.inputs import as_names
from bestwhere.errors import InputError
from bestwhere.losses import PROBABILITY_LOSSES
from bestwhere.row_names import naming_rows
from bestwhere.storage import PathLike
from bestwhere.tables.cells import Kind
from bestwhere.tables.frames import Table
from bestwhere.tables.long import LongTableError, match_models
from bestwhere.tables.raw import RawTable

_ROLES = ("actual", "models", "features", "time", "cluster", "weight", "by")
_LONG_ROLES = ("model_column", "value", "item")


def is_long(options: Mapping[str, Any]) -> bool:
    return options.get("model_column") is not None or options.get("value") is not None


def columns_by_role(options: Mapping[str, Any]) -> dict[str, list[str]]:
    """The columns that `compare`'s options name. In a long table, the models are not columns."""
    named = {role: options.get(role) for role in (*_ROLES, *_LONG_ROLES)}
    if is_long(options):
        del named["models"]
    if isinstance(options.get("partition"), list | tuple):
        named["partition"] = options["partition"]
    unknown = Table({"": ()})
    return {
        role: list(map(str, names)) for role in named if (names := as_names(named[role], unknown))
    }


def read_file(
    path: PathLike,
    options: Mapping[str, Any],
    *,
    text: Sequence[str] = (),
    everything: bool = False,
    **reading: Any,
) -> tuple[pl.DataFrame, dict[str, list[str]], RawTable]:
    """The columns named, or `everything`; the roles whose patterns were expanded; and the file."""
    from bestwhere.tables.files import open_table

    columns = columns_by_role(options)
    labels = [name for name, kind in _kinds(columns, options).items() if kind != "number"]
    raw = open_table(path, _every(columns), as_text=[*labels, *text], whole=everything, **reading)
    expanded = expand_patterns(raw, columns)
    columns |= expanded
    kinds = _kinds(columns, options)
    kinds.update(dict.fromkeys(text, "text"))
    return raw.read(None if everything else _every(columns) or None, kinds), expanded, raw


def expand_patterns(raw: RawTable, columns: dict[str, list[str]]) -> dict[str, list[str]]:
    """The models and features, with patterns replaced by the columns that no other role names."""
    header = [name.strip() for name in raw.header]
    expanded: dict[str, list[str]] = {}
    # A bare * takes what is left.
    for role in sorted(("models", "features"), key=lambda role: "*" in columns.get(role, ())):
        if role in columns:
            others = _every(columns | expanded | {role: []})
            taken = {header[place] for name in others for place in raw.names.named(name)} | {""}
            expanded[role] = [str(name) for name in match_models(columns[role], header, taken)]
    return expanded


def naming_file_rows(
    options: Mapping[str, Any], name_row: Callable[[int], str]
) -> AbstractContextManager[None]:
    """Make errors name rows as the file has them. Once a long table is widened, rows are items."""

    def reword(row: int, error: InputError) -> str:
        if is_long(options) and not isinstance(error, LongTableError):
            return f"item {row + 1:,}, counted in the order they first appear"
        return name_row(row)

    return naming_rows(reword)


def _every(columns: Mapping[str, list[str]]) -> list[str]:
    return [name for names in columns.values() for name in names]


def _kinds(columns: dict[str, list[str]], options: Mapping[str, Any]) -> dict[str, Kind]:
    predictions: Kind = "label" if options.get("loss") == "zero_one" else "number"
    has_labels = options.get("positive") is not None or options.get("loss") in PROBABILITY_LOSSES
    by_role: dict[str, Kind] = {
        "item": "label",
        "cluster": "label",
        "by": "label",
        "model_column": "text",
        "weight": "number",
        "models": predictions,
        "value": predictions,
        "actual": "label" if has_labels else predictions,
    }
    kinds = {name: kind for role, kind in by_role.items() for name in columns.get(role, ())}
    # A time that also identifies the item must still be read as a time, or refused.
    return {name: kind for name, kind in kinds.items() if name not in columns.get("time", ())}
