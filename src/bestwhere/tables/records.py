"""JSON Lines, or one JSON array of records."""

import json
from typing import Any

import polars as pl

from bestwhere.errors import InputError
from bestwhere.tables.raw import RawTable


def read_records(data: bytes) -> RawTable:
    """Nested objects become columns named like `metrics.accuracy`."""
    is_array = data[:1000].lstrip().startswith(b"[")
    try:
        cells = (pl.read_json if is_array else pl.read_ndjson)(data, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        # Python writes NaN, which Polars refuses, as it does a field that changes type.
        cells = _as_table(_parse(data, 1) if is_array else _parse_lines(data))
    while nested := [column for column in cells if column.dtype == pl.Struct]:
        try:
            cells = cells.unnest([column.name for column in nested], separator=".")
        except pl.exceptions.DuplicateError as error:
            raise InputError(
                "A nested field has the name of another field. Rename one of them."
            ) from error
    return RawTable.of(cells, declared=False)


def _parse_lines(data: bytes) -> list[Any]:
    return [_parse(line, n) for n, line in enumerate(data.splitlines(), 1) if line.strip()]


def _parse(text: bytes, first_line: int) -> Any:
    try:
        return json.loads(text)
    except RecursionError as error:
        raise InputError(
            f"Line {first_line:,} is nested too deeply. Write flat objects."
        ) from error
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {first_line + error.lineno - 1:,} is not valid JSON: {error.msg.lower()} at "
            f"character {error.colno:,}. Write one whole object on each line."
        ) from error


def _as_table(records: list[Any]) -> pl.DataFrame:
    if not all(isinstance(record, dict) for record in records):
        raise InputError('The JSON is not a table. Write one object a line, as {"name": value}.')
    names = dict.fromkeys(name for record in records for name in record)
    return pl.DataFrame(
        [_as_column(name, [record.get(name) for record in records]) for name in names]
    )


def _as_column(name: str, values: list[Any]) -> pl.Series:
    types = {type(value) for value in values if value is not None}
    if types == {dict}:
        return _as_table([value or {} for value in values]).to_struct(name)
    if types <= {int, float} or types == {bool}:
        return pl.Series(name, values, dtype=pl.Float64 if float in types else None, strict=False)
    text = [value if isinstance(value, str | None) else json.dumps(value) for value in values]
    return pl.Series(name, text, dtype=pl.String)
