"""`bestwhere fit` and `bestwhere splice`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from bestwhere.cli.messages import print_note, respell
from bestwhere.cli.options import (
    DEFAULT_OUTPUT,
    DEFAULT_READING,
    LISTED,
    METHOD,
    Column,
    Columns,
    Count,
    File,
    Number,
    Output,
    Reading,
    Scheduler,
    Seed,
    Word,
    given,
    split_list,
)
from bestwhere.errors import InputError
from bestwhere.row_names import naming_rows, renumber

if TYPE_CHECKING:
    from bestwhere.tables.cells import Kind


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Measurements:
    column: Column = None
    "The measurements."

    upper: Column = None
    "For values known only to an interval: its upper end, with --column as the lower."

    censored: Column = None
    "True or 1 where the value is only a lower bound."

    counts: Column = None
    "How many times each row was observed."

    weight: Annotated[Column, Parameter(alias="--weights")] = None
    "Sampling weights."

    by: Columns = None
    "Run one analysis for each group of these columns."

    above: Number = None
    "Use only values from this one up, as a truncated sample."

    below: Number = None
    "Use only values up to this one."

    rule: Word = None
    "How families are ruled out: stable (the default) or paper."

    alpha: Number = None
    "The chance that a set leaves out a best family. By default 0.05."

    n_jobs: Count = None
    "Workers for groups and refits; by default one for every 500 groups. The answer is the same."

    scheduler: Scheduler = None
    "The Dask cluster that works on groups and refits. By default none is contacted."

    rng: Seed = None
    "The seed of anything random. By default 0."


# Fewer would not repay starting a process.
_GROUPS_A_WORKER = 500
_UNNAMED = Measurements()
_Listed = Annotated[list[str] | None, LISTED, Parameter(group=METHOD)]


def fit(
    file: File,
    /,
    *,
    data: Measurements = _UNNAMED,
    families: _Listed = None,
    score: Word = None,
    bias: Word = None,
    fixed: Annotated[_Listed, Parameter(metavar="NAME=VALUE")] = None,
    goodness_of_fit: Annotated[bool | None, Parameter(group=METHOD)] = None,
    n_resamples: Count = None,
    output: Output = DEFAULT_OUTPUT,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Find which families of distributions cannot be ruled out for a column.

    Without --column, list the file's columns and suggest a call.

    Parameters
    ----------
    file
        CSV, TSV, Excel, Parquet, Arrow or JSON Lines, gzipped or not. - is standard input.
    families
        By SciPy's names or everyday ones. By default, those that suit the values.
    score
        What values outside --above and --below count as: conditional (the default) leaves them
        out, and censored counts how many there are.
    bias
        length, if a value's chance of being sampled grows with its size.
    fixed
        Parameters to hold at a value, such as loc=0.
    goodness_of_fit
        Also test each family by a parametric bootstrap, which is slow.
    n_resamples
        The number of resamples in that test.
    """
    options = given(
        families=families,
        score=score,
        bias=bias,
        fixed=fixed and dict(map(_parameter, fixed)),
        goodness_of_fit=goodness_of_fit,
        n_resamples=n_resamples,
    )
    if not data.by:
        options |= given(n_jobs=data.n_jobs)
    if _has_column("fit", file, data, output, reading):
        from bestwhere.distributions.selection.compare import compare_distributions

        _analyse(compare_distributions, options, file, data, output, reading)


def splice(
    file: File,
    /,
    *,
    data: Measurements = _UNNAMED,
    cuts: _Listed = None,
    families: Annotated[
        list[str] | None, Parameter(group=METHOD, metavar="A,B", json_list=False)
    ] = None,
    n_pieces: Count = None,
    criterion: Word = None,
    output: Output = DEFAULT_OUTPUT,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Join distributions for the body and the tail, and show what that does to high quantiles.

    Without --column, list the file's columns and suggest a call.

    Parameters
    ----------
    file
        CSV, TSV, Excel, Parquet, Arrow or JSON Lines, gzipped or not. - is standard input.
    cuts
        Where the pieces meet, or auto (the default).
    families
        The candidates for every piece. Give the option once for each piece to make them differ.
    n_pieces
        With automatic cuts: how many pieces to make.
    criterion
        How the pieces are weighted: kl (the default), hellinger or l2.
    """
    by_piece = [split_list(piece) for piece in families or []]
    options = given(
        cuts="auto" if cuts in (None, ["auto"]) else [_number("cuts", cut) for cut in cuts or []],
        families=by_piece[0] if len(by_piece) == 1 else by_piece or None,
        n_pieces=n_pieces,
        criterion=criterion,
    )
    if _has_column("splice", file, data, output, reading):
        from bestwhere.distributions.splice.splicing import splice

        _analyse(splice, options, file, data, output, reading)


def _has_column(
    command: str, file: str, data: Measurements, output: Output, reading: Reading
) -> bool:
    """If none is named, list the file's columns instead."""
    from bestwhere.cli.output import check_destinations

    check_destinations([file], report=output.report, save=output.save)
    if data.column is not None:
        return True

    from bestwhere.cli.overview import describe, propose_measurement

    describe(command, file, reading, propose_measurement, as_json=output.json)
    if data != _UNNAMED or output.report or output.save:
        raise InputError("Nothing was fitted. Name the measurements with `column=`.")
    return False


def _analyse(
    analysis: Callable[..., Any],
    options: dict[str, Any],
    file: str,
    data: Measurements,
    output: Output,
    reading: Reading,
) -> None:
    import numpy as np

    from bestwhere.cli.output import deliver
    from bestwhere.tables.columns import group_rows, read_numbers
    from bestwhere.tables.files import open_table
    from bestwhere.tables.frames import Table
    from bestwhere.tables.workers import joblib_on

    by = data.by or []
    columns = given(
        x=data.column,
        upper=data.upper,
        censored=data.censored,
        counts=data.counts,
        weights=data.weight,
    )
    kinds: dict[str, Kind] = dict.fromkeys(by, "label")
    kinds.update(dict.fromkeys(columns.values(), "number"))
    source = open_table(file, list(kinds), as_text=by, **asdict(reading))
    table = source.read(list(kinds), kinds)
    options |= given(rule=data.rule, alpha=data.alpha, rng=data.rng)
    if data.above is not None or data.below is not None:
        options["region"] = (data.above, data.below)

    with naming_rows(lambda row, _: source.name_row(row)), joblib_on(data.scheduler):
        rows = {
            role: read_numbers(Table(table).column(name), f"Column {name!r}")
            for role, name in columns.items()
        }
        if "upper" in rows:
            rows["x"] = np.column_stack([rows["x"], rows.pop("upper")])
        if by:
            from joblib import cpu_count

            from bestwhere.distributions.groups import analyse_groups

            codes, labels = group_rows(Table(table), by)
            n_jobs = data.n_jobs
            if n_jobs is None and data.scheduler is None:
                n_jobs = max(min(len(labels) // _GROUPS_A_WORKER, cpu_count()), 1)
            result = analyse_groups(
                analysis, rows, codes, labels, by=tuple(by), n_jobs=n_jobs, **options
            )
            failures = {
                group: respell(renumber(reason, source.name_row))
                for group, reason in result.failures.items()
            }
            result = replace(result, failures=failures)
        else:
            result = analysis(**rows, **options)
    deliver(result, output)
    for caution in source.cautions:
        print_note(f"Caution: {caution}")


def _parameter(typed: str) -> tuple[str, float]:
    name, equals, value = typed.partition("=")
    if not equals:
        raise InputError(f"`fixed=` takes a name and a value, such as loc=0, not {typed!r}.")
    return name.strip(), _number("fixed", value)


def _number(option: str, typed: str) -> float:
    try:
        return float(typed)
    except ValueError:
        raise InputError(f"`{option}=` takes numbers, such as 2.5, not {typed!r}.") from None
