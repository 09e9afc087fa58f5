"""Pictures of a set of families."""

from matplotlib.axes import Axes

from bestwhere.distributions.selection.result import DistributionSet
from bestwhere.report.plots import curves
from bestwhere.report.plots.gaps import MOST_ROWS, aic_gaps
from bestwhere.report.plots.style import Drawing, Tour


def _subject(result: DistributionSet) -> curves.Subject:
    included = result.included
    fits = {name: result.fits[name] for name in included[: curves.MOST_CURVES]}
    note = "Only families that could be best are drawn." if result.excluded else ""
    if len(fits) < len(included):
        note = f"These are the leading {len(fits)} of the {len(included)} families not ruled out."
    return curves.Subject(
        {name: fit.distribution for name, fit in fits.items()},
        {name: fit.sample_distribution for name, fit in fits.items()},
        result.sample,
        band=result.quantile if len(included) > 1 else fits[result.best].quantile,
        band_name="Range of all not ruled out" if len(included) > 1 else "Confidence interval",
        note=note,
    )


def gaps(result: DistributionSet, ax: Axes, *, most: int = MOST_ROWS) -> Drawing:
    return aic_gaps(result.confidence_set, ax, most, "How far behind the best family")


VIEWS = curves.views_of(_subject) | {"gaps": gaps}


def tour(result: DistributionSet) -> Tour:
    stops = curves.tour(result.sample, result.fits[result.best].distribution)
    return [*stops[:1], ("gaps", {}), *stops[1:]]
