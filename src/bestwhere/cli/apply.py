"""`bestwhere apply`."""

from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

from bestwhere.cli.messages import print_note
from bestwhere.cli.options import (
    DEFAULT_READING,
    OUTPUT,
    Column,
    Count,
    Destination,
    File,
    Reading,
    Scheduler,
    is_streamed,
)
from bestwhere.errors import InputError


def apply(
    saved: str,
    file: File,
    /,
    *,
    column: Column = None,
    out: Destination = None,
    prefix: Annotated[str, Parameter(group=OUTPUT)] = "",
    no_prediction: Annotated[bool, Parameter(group=OUTPUT)] = False,
    verbatim: Annotated[bool, Parameter(group=OUTPUT)] = False,
    json: Annotated[bool, Parameter(group=OUTPUT)] = False,
    n_jobs: Count = None,
    scheduler: Scheduler = None,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Add to each row of a file the model that a saved map chooses, and its prediction.

    A saved distribution adds each value's cdf, survival and density instead.

    Parameters
    ----------
    saved
        What --save wrote.
    file
        The rows, in any format that compare reads. - is standard input.
    column
        For a saved distribution: the values.
    out
        A .csv, .tsv, .parquet, .arrow or .jsonl file. By default, CSV on standard output.
        For Parquet input, a name that ends in / is a new folder of Parquet files.
    prefix
        Put this before the names of the new columns.
    no_prediction
        Add only the model's name.
    verbatim
        In CSV, put no apostrophe before text that a spreadsheet would run as a formula.
    json
        Print a summary as JSON and nothing else; without --out, the new columns too.
    n_jobs
        Threads to use for streamed Parquet files; by default all cores.
    scheduler
        The Dask cluster that reads Parquet files. By default none is contacted.
    """
    from bestwhere.cli.output import check_destinations, print_json
    from bestwhere.comparison.applying import apply as applying
    from bestwhere.comparison.applying.plans import plan_for
    from bestwhere.comparison.saved import load
    from bestwhere.tables.writing import format_of

    out = None if out == "-" else out
    folder = out if out and applying.names_a_folder(out) else None
    if not folder:
        check_destinations([saved, file], out=out)
        format_of(out or "-")
    columns = {}
    if is_streamed(file, reading, scheduler, folder):
        if json and not out:
            raise InputError("A streamed table's rows do not fit in `json=`. Also give `out=`.")
        done = applying.apply(
            saved,
            file,
            out or "-",
            column=column,
            prefix=prefix,
            no_prediction=no_prediction,
            verbatim=verbatim,
            n_jobs=n_jobs,
            scheduler=scheduler,
        )
    else:
        plan = plan_for(load(saved), column, predict=not no_prediction)
        job, shown = applying.Extension(plan, prefix, shield=not verbatim), None if json else "-"
        done, added = job.of_file(file, out or shown, scheduler, **asdict(reading))
        if json and not out:
            columns = {"columns": added.fill_nan(None).to_dict(as_series=False)}

    counts, cautions = done.models, list(done.cautions)
    if json:
        print_json(
            {"rows": done.rows, "out": out, "models": counts, "cautions": cautions} | columns
        )
        return
    if out:
        shares = ", ".join(f"{name} for {count:,}" for name, count in list(counts.items())[:12])
        print_note(f"Wrote {done.rows:,} rows to {out}" + (f": {shares}" if shares else ""))
    for caution in cautions:
        print_note(f"Caution: {caution}")
