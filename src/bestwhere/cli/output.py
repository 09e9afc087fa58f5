"""Printing a result, and writing the files asked for."""

import json
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console

from bestwhere.cli.messages import print_note, respell, typed_call
from bestwhere.cli.options import Output
from bestwhere.errors import InputError
from bestwhere.report.summary import Summary, summarise
from bestwhere.report.terminal import print_summary, render_text
from bestwhere.storage import replacing


class _RehearsalError(Exception):
    """Abandons a write that was begun only to see whether it could be."""


def check_destinations(inputs: list[str], **destinations: str | None) -> None:
    """Refuse, before any long work, a path that cannot be written or would replace an input."""
    taken = {Path(path).resolve(): "an input" for path in inputs if path != "-"}
    for option, path in destinations.items():
        if path is None:
            continue
        if path.startswith("-"):
            raise InputError(f"`{option}=` needs the name of a file, not {path!r}.")
        try:
            with suppress(_RehearsalError), replacing(path):
                raise _RehearsalError
        except OSError as error:
            raise InputError(
                f"{path!r} cannot be written: {error.strerror}. Choose another place."
            ) from error
        target = Path(path).resolve()
        for other, role in taken.items():
            if other == target or (target.exists() and other.exists() and other.samefile(target)):
                raise InputError(f"{path!r} is also {role}. Give `{option}=` a file of its own.")
        taken[target] = f"`{option}=`"


def deliver(result: Any, output: Output) -> None:
    """Write the files first, so that a reader who closes the pipe early still gets them."""
    if output.save is not None:
        result.save(output.save)
    if output.report is not None:
        from bestwhere.report import page

        page.write(result, _respelt(summarise(result), quote="`"), output.report)
    if output.json:
        print_json(result.to_dict())
        return
    show(summarise(result))
    for what, path in (("Saved the result", output.save), ("Wrote the report", output.report)):
        if path is not None:
            print_note(f"{what} to {path}")


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, allow_nan=False, indent=2 if sys.stdout.isatty() else None))


def _respelt(summary: Summary, quote: str = "") -> Summary:
    flagged = partial(respell, quote=quote)
    return replace(
        summary,
        answer=flagged(summary.answer),
        grids=tuple(replace(grid, note=flagged(grid.note)) for grid in summary.grids),
        cautions=tuple(map(flagged, summary.cautions)),
        method=tuple(map(flagged, summary.method)),
        call=typed_call.get(),
    )


def show(summary: Summary) -> None:
    summary = _respelt(summary)
    if sys.stdout.isatty():
        print_summary(summary, Console())
    else:
        print(render_text(summary), flush=True)
