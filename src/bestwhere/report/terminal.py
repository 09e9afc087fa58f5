"""A summary as terminal text."""

import io

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bestwhere.report.summary import Grid, Summary
from bestwhere.report.text import visible


def plain(text: str, style: str = "") -> Text:
    """Text that can neither be read as markup nor steer the terminal."""
    return Text(visible(text), style=style)


def print_summary(summary: Summary, console: Console) -> None:
    console.print(plain(summary.answer, "bold"))
    for grid in summary.grids:
        console.print()
        console.print(plain(grid.title, "bold"))
        console.print(_table(grid))
        if grid.note:
            console.print(plain(grid.note, "dim"))
    if summary.cautions:
        console.print()
    for caution in summary.cautions:
        console.print(plain("Caution: ", "yellow") + plain(caution))


def render_text(summary: Summary) -> str:
    buffer = io.StringIO()
    print_summary(summary, Console(file=buffer, width=100, color_system=None, force_jupyter=False))
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def _table(grid: Grid) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading, align in zip(grid.header, grid.align, strict=True):
        table.add_column(
            plain(heading), justify="right" if align == "r" else "left", overflow="fold"
        )
    for row in grid.rows:
        table.add_row(*map(plain, row))
    return table
