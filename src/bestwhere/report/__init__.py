"""Terminal text, plots and HTML. Each is imported on use: Matplotlib alone takes a while."""

from bestwhere.report.summary import summarise
from bestwhere.results import Result


def as_text(result: Result) -> str:
    from bestwhere.report.terminal import render_text

    return render_text(summarise(result))
