"""Pictures of one spliced model."""

from bestwhere.distributions.splice.result import Member
from bestwhere.report.plots import curves
from bestwhere.report.plots.style import Tour


def _subject(result: Member) -> curves.Subject:
    name, law = " + ".join(result.families), result.distribution
    return curves.Subject({name: law}, {name: law}, None, result.cuts)


VIEWS = curves.views_of(_subject)


def tour(result: Member) -> Tour:
    return curves.tour(None, result.distribution)
