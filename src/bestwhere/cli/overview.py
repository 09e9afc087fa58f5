"""For a command given no columns: what the file holds, and a call to start from."""

import re
import shlex
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TypeAlias

import polars as pl

from bestwhere.cli.options import Reading, given, is_streamed, split_list
from bestwhere.cli.output import print_json, show
from bestwhere.report.summary import Grid, Summary
from bestwhere.report.terminal import plain
from bestwhere.tables.columns import is_text
from bestwhere.tables.files import open_table
from bestwhere.tables.raw import RawTable
from bestwhere.tables.streams import open_stream

# Flags with the columns proposed for each. A flag that takes none has None.
Proposal: TypeAlias = dict[str, list[str] | None]

_SAMPLED_ROWS = 5000
_MOST_LISTED = 60
_LISTS = ("--models", "--features", "--item")
_ACTUAL = "y|actuals?|obs|observed|observation|target|truth|true|y_true|label|outcome"
_MODEL = "model|model_name|method|forecaster|system|algorithm"
_VALUE = "value|prediction|pred|forecast|y_?hat|y_pred|score|loss|error|accuracy"
_MEASURE = "loss|claim|amount|value|size|x|time|duration"
_ID = r"(.*[_ ])?id|series|station|item|column_\d+"


def describe(
    command: str,
    file: str,
    reading: Reading,
    propose: Callable[[pl.DataFrame], Proposal],
    *,
    as_json: bool,
) -> None:
    if is_streamed(file, reading):
        with open_stream(file, None, 1) as files:
            n_rows, (_, cells) = files.n_rows, next(iter(next(iter(files.pieces(files.names)))))
        raw = RawTable.of(cells, declared=True)
    else:
        raw = open_table(file, **asdict(reading))
        n_rows = raw.cells.height
    sample = raw.cells.gather_every(raw.cells.height // _SAMPLED_ROWS | 1)
    table = replace(raw, cells=sample).labelled()
    words = ["bestwhere", command, file]
    for option, value in given(**asdict(reading)).items():
        words += [f"--{option}", str(value)]
    proposal = propose(table)
    for flag, names in proposal.items():
        if names is None:
            words.append(flag)
        elif names:
            words += [flag, _typed(names) if flag in _LISTS else names[0]]
    call = shlex.join(words)
    kinds = {column.name: _kind(column) for column in table}
    if as_json:
        print_json({"rows": n_rows, "columns": kinds, "suggestion": call})
        return
    rows = [(column.name, kinds[column.name], _examples(column)) for column in table]
    more = f"And {len(rows) - _MOST_LISTED:,} more." if len(rows) > _MOST_LISTED else ""
    grid = Grid("Columns", ("name", "holds", "examples"), tuple(rows[:_MOST_LISTED]), "lll", more)
    answer = f"The file has {n_rows:,} rows. Say which of its columns to use."
    show(Summary("Columns", answer, (grid,), ()))
    if "--lower-is-better" in proposal:
        print("\nThe guess below takes the columns for losses. For predictions, give --actual.")
    print(f"\nA guess to check and start from:\n  {plain(call).plain}")


def propose_comparison(table: pl.DataFrame) -> Proposal:
    numbers = [column.name for column in table if column.dtype.is_numeric()]
    actual = _named(table.columns, _ACTUAL)[:1]
    numbers = [name for name in numbers if name not in actual + _named(numbers, _ID)]
    time = [column.name for column in table if column.dtype in (pl.Date, pl.Datetime)][:1]
    model_column, value = _named(table.columns, _MODEL)[:1], _named(numbers, _VALUE)[:1]
    proposal: Proposal = {"--actual": actual}
    if model_column and value:
        taken = model_column + value
        item = [c.name for c in table if c.name not in taken + actual and not c.dtype.is_float()]
        proposal |= {"--model-column": model_column, "--value": value, "--item": item}
    else:
        floats = [name for name in numbers if table[name].dtype.is_float()]
        near = [name for name in numbers if actual and _tracks(table[name], table[actual[0]])]
        taken = near if len(near) > 1 else floats if len(floats) > 1 else numbers
        proposal["--models"] = taken or ["A", "B"]
    features = [
        column.name
        for column in table
        if column.name not in taken + actual + time + _named(table.columns, _ID)
        and (column.dtype.is_numeric() or 1 < column.n_unique() <= 50)
    ]
    repeated = [
        name for name in _named(table.columns, _ID) if 1 < table[name].n_unique() < 0.7 * len(table)
    ]
    cluster = [] if "--item" in proposal and len(proposal["--item"] or ()) < 2 else repeated[:1]
    proposal |= {"--features": features[:12], "--time": time, "--cluster": cluster}
    return proposal if actual else proposal | {"--lower-is-better": None}


def propose_measurement(table: pl.DataFrame) -> Proposal:
    numbers = [column for column in table if column.dtype.is_numeric()]
    names = [column.name for column in sorted(numbers, key=lambda c: not c.dtype.is_float())]
    return {"--column": _named(names, _MEASURE) or names or ["COLUMN"]}


def _typed(names: list[str]) -> str:
    return ",".join(name if split_list(name) == [name] else f'"{name}"' for name in names)


def _named(names: list[str], pattern: str) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]


def _tracks(column: pl.Series, actual: pl.Series) -> bool:
    """Whether a column could be a prediction: it rises with the actual, and lies near it."""
    if not actual.dtype.is_numeric():
        return False
    guess, truth = (pl.lit(values).cast(pl.Float64).fill_nan(None) for values in (column, actual))
    near = ((guess - truth) ** 2).mean() <= 1.5 * truth.var()
    return bool(pl.select(near & (pl.corr(guess, truth) > 0.2)).item())


def _kind(column: pl.Series) -> str:
    if column.dtype.is_numeric():
        return "numbers"
    if column.dtype in (pl.Date, pl.Datetime):
        return "dates"
    if is_text(column):
        return "text"
    return "true or false" if column.dtype == pl.Boolean else str(column.dtype)


def _examples(column: pl.Series) -> str:
    values = dict.fromkeys(str(value)[:24] for value in column.drop_nulls().head(50).to_list())
    return ", ".join(list(values)[:3])
