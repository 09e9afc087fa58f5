"""`bestwhere apply`."""

from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

from bestwhere.cli.messages import naming_rows, print_note
from bestwhere.cli.options import DEFAULT_READING, OUTPUT, Column, Destination, File, Reading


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
    prefix
        Put this before the names of the new columns.
    no_prediction
        Add only the model's name.
    verbatim
        In CSV, put no apostrophe before text that a spreadsheet would run as a formula.
    json
        Print a summary as JSON and nothing else; without --out, the new columns too.
    """
    from bestwhere.cli.output import check_destinations, print_json
    from bestwhere.cli.routing import plan_for
    from bestwhere.comparison.saved import load
    from bestwhere.tables.files import open_table
    from bestwhere.tables.writing import format_of, write_extended

    out = None if out == "-" else out
    check_destinations([saved, file], out=out)
    format_of(out or "-")
    plan = plan_for(load(saved), column, predict=not no_prediction)
    source = open_table(file, plan.wanted, whole=True, **asdict(reading))
    with naming_rows(lambda row, _: source.name_row(row)):
        added, counts, cautions = plan.run(source)
    cautions += source.cautions
    added = added.rename(lambda name: prefix + name)

    if out or not json:
        n_shielded = write_extended(source, added, out or "-", shield=not verbatim)
        if n_shielded:
            cautions.append(
                f"Cells that a spreadsheet would run as formulas got a leading apostrophe: "
                f"{n_shielded:,}. For a program to read them unchanged, give `verbatim=`."
            )
    if json:
        summary = {"rows": added.height, "out": out, "models": counts, "cautions": cautions}
        columns = {} if out else {"columns": added.fill_nan(None).to_dict(as_series=False)}
        print_json(summary | columns)
        return
    if out:
        shares = ", ".join(f"{name} for {count:,}" for name, count in list(counts.items())[:12])
        print_note(f"Wrote {added.height:,} rows to {out}" + (f": {shares}" if shares else ""))
    for caution in cautions:
        print_note(f"Caution: {caution}")
