"""Pictures of a set from log-likelihoods."""

from matplotlib.axes import Axes

from bestwhere.confidence.vuong_result import VuongSet
from bestwhere.report.plots.gaps import MOST_ROWS, aic_gaps
from bestwhere.report.plots.style import Drawing, Tour


def gaps(result: VuongSet, ax: Axes, *, most: int = MOST_ROWS) -> Drawing:
    return aic_gaps(result, ax, most, "How far behind the best")


VIEWS = {"gaps": gaps}


def tour(result: VuongSet) -> Tour:
    return [("gaps", {})]
