"""Pictures of a splice."""

from dataclasses import replace
from itertools import pairwise

from matplotlib.axes import Axes

from bestwhere.distributions.splice.result import Splice
from bestwhere.report.plots import curves, grid
from bestwhere.report.plots.style import Drawing, Tour
from bestwhere.report.summary import level, number


def _subject(result: Splice) -> curves.Subject:
    # The last piece's family changes fastest, so these show the choices for the tail.
    members = result.members[: curves.MOST_CURVES]
    laws = {" + ".join(member.families): member.distribution for member in members}
    subject = curves.Subject({**laws}, {**laws}, result.sample, result.cuts)
    if result.n_members == 1:
        return subject
    note = f"These are {len(laws)} of the {result.n_members:,} splices not ruled out, best first."
    return replace(
        subject,
        band=result.quantile,
        band_name="Range of all not ruled out",
        note=note if len(laws) < result.n_members else "",
    )


def pieces(result: Splice, ax: Axes) -> Drawing:
    cuts = [number(cut) for cut in result.cuts]
    middle = [f"{low} to {high}" for low, high in pairwise(cuts)]
    names = [f"up to {cuts[0]}", *middle, f"above {cuts[-1]}"] if cuts else ["all values"]
    rows = [
        grid.Row(name, piece.n, piece.best, piece.included, piece.excluded)
        for name, piece in zip(names, result.pieces, strict=True)
    ]
    note = f"The {level(result.alpha)} level holds for all pieces at once."
    return grid.draw_families(ax, rows, "Which families fit each piece", note)


VIEWS = curves.views_of(_subject) | {"pieces": pieces}


def tour(result: Splice) -> Tour:
    stops = curves.tour(result.sample, result.best.distribution)
    # A splice is made for its tail.
    return [*sorted(stops, key=lambda stop: stop[0] != "survival"), ("pieces", {})]
