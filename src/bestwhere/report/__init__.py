"""Terminal text, plots and HTML. Each is imported on use: Matplotlib alone takes a while."""

from typing import Any

from bestwhere.report.summary import summarise
from bestwhere.results import Result
from bestwhere.storage import PathLike


def as_text(result: Result) -> str:
    from bestwhere.report.terminal import render_text

    return render_text(summarise(result))


def as_html(result: Result) -> str:
    """The answer, tables and cautions, for a notebook."""
    from bestwhere.report.page import render_fragment

    return render_fragment(summarise(result))


def plot(result: Result, view: str | None = None, *, ax: Any = None, **options: Any) -> Any:
    """Draw one view of a result on `ax`, or on a new pyplot figure, and return the axes."""
    from bestwhere.report.figures import draw

    return draw(result, view, ax, options)


def write_page(result: Result, path: PathLike) -> None:
    """Write one self-contained HTML page, whole or not at all."""
    from bestwhere.report.page import write

    write(result, summarise(result), path)
