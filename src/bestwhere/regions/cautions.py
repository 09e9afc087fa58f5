"""What a user should know before acting on regions, or on finding none."""

from collections import defaultdict
from collections.abc import Sequence

from bestwhere.confidence.design import Design
from bestwhere.confidence.result import ConfidenceSet
from bestwhere.errors import listing
from bestwhere.regions.binning import FEWEST_ROWS_IN_CATEGORY
from bestwhere.regions.features import Feature, Features
from bestwhere.regions.findings import Region

# Under these a search rarely finds even strong regions, so finding none says little.
_ROWS_FOR_A_FAIR_SEARCH, _UNITS_FOR_A_FAIR_SEARCH = 300, 20
_MOST_FROM_SETS = 3


def weak_search(features: Features, design: Design) -> list[str]:
    counts = {"rows": (features.n_rows, _ROWS_FOR_A_FAIR_SEARCH)}
    for what, codes in (("periods", design.period), ("clusters", design.cluster)):
        if codes is not None:
            counts[what] = (int(codes.max()) + 1, _UNITS_FOR_A_FAIR_SEARCH)
    cautions = [
        f"With only {count} {what}, regions could exist and go unfound."
        for what, (count, enough) in counts.items()
        if count < enough
    ]
    most = features.n_rows / FEWEST_ROWS_IN_CATEGORY
    if thin := [f.name for f in features.schema if len(f.categories) > most and _has_digits(f)]:
        cautions.append(
            f"Most values of {listing(thin, 3)} have too few rows to give a region. "
            "If they are numbers or dates held as text, convert them."
        )
    return cautions


def _has_digits(feature: Feature) -> bool:
    """Whether most values do. Names and free text cannot be converted to anything."""
    some = feature.categories[:: len(feature.categories) // 100 + 1]
    return 2 * sum(any(map(str.isdigit, str(value))) for value in some) > len(some)


def from_sets(regions: Sequence[Region], overall: ConfidenceSet) -> list[str]:
    """The cautions of the regions' own sets, each said once."""
    places = defaultdict(list)
    for region in regions:
        for caution in set(region.confidence_set.cautions) - set(overall.cautions):
            places[caution].append(region.rule)
    ranked = sorted(places.items(), key=lambda item: (-len(item[1]), item[0]))
    cautions = [f"For {listing(rules, 2)}: {text}" for text, rules in ranked[:_MOST_FROM_SETS]]
    if len(ranked) > _MOST_FROM_SETS:
        cautions.append("More regions have such cautions: see each one's confidence set.")
    return cautions
