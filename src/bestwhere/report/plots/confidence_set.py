"""Pictures of a confidence set."""

from matplotlib.axes import Axes

from bestwhere.confidence.result import ConfidenceSet
from bestwhere.report.plots.gaps import MOST_ROWS, loss_gaps
from bestwhere.report.plots.style import Drawing, Tour


def gaps(result: ConfidenceSet, ax: Axes, *, most: int = MOST_ROWS) -> Drawing:
    measure = "score" if result.higher_is_better else "loss"
    return loss_gaps(result, ax, measure, most, "How far behind the best")


VIEWS = {"gaps": gaps}


def tour(result: ConfidenceSet) -> Tour:
    return [("gaps", {})]
