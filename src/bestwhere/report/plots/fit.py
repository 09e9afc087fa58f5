"""Pictures of one fitted family."""

from bestwhere.distributions.result import Fit
from bestwhere.report.plots import curves
from bestwhere.report.plots.style import Tour
from bestwhere.report.summary import level


def _subject(result: Fit) -> curves.Subject:
    return curves.Subject(
        {result.family: result.distribution},
        {result.family: result.sample_distribution},
        result.sample,
        band=result.quantile,
        band_name=f"{level(result.alpha)} interval",
    )


VIEWS = curves.views_of(_subject)


def tour(result: Fit) -> Tour:
    return curves.tour(result.sample, result.distribution)
