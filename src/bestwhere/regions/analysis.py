"""The main job on arrays: a map, a confidence set in each region, and the gain.

Whatever is reported about something learned comes from rows that had no part in learning it.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.design import Design
from bestwhere.confidence.result import ConfidenceSet
from bestwhere.confidence.sets import set_from_losses
from bestwhere.errors import InputError, listing
from bestwhere.progress import track
from bestwhere.regions.blending import Blender, fit_blender
from bestwhere.regions.features import Features
from bestwhere.regions.findings import Gain, Region
from bestwhere.regions.folds import Split, hold_out
from bestwhere.regions.groups import GroupMap, find_groups
from bestwhere.regions.maps import Learner, RegionMap, rows_by_region
from bestwhere.regions.outcomes import Outcomes, take_rows
from bestwhere.regions.rules import RuleMap
from bestwhere.regions.switching import FEWEST_ROWS_TO_LEAD, choose_for_groups

STRATEGIES = ("map", "pick", "blend")
FEWEST_ROWS_TO_LEARN = 20
# Under this a search rarely finds even strong regions, so finding none says little.
_ROWS_FOR_A_FAIR_SEARCH = 300
_MOST_REGION_CAUTIONS = 3


@dataclass(frozen=True)
class Settings:
    strategy: str
    alpha: float
    seed: int
    n_jobs: int
    statistic: str = "range"
    resampling: str = "auto"


@dataclass(frozen=True, eq=False)
class Analysis:
    overall: ConfidenceSet
    region_map: RegionMap
    regions: tuple[Region, ...]
    gain: Gain
    cautions: tuple[str, ...]
    blender: Blender | None = None


def analyse(
    features: Features, outcomes: Outcomes, partition: Learner | list[int], settings: Settings
) -> Analysis:
    """`partition` learns the regions, or lists the features whose values give them."""
    job = _Job(features, outcomes, settings)
    analysis = job.given(partition) if isinstance(partition, list) else job.learned(partition)
    if settings.strategy != "map":
        analysis = job.blended(analysis)
    cautions = (*job.overall.cautions, *analysis.cautions, *region_cautions(analysis))
    return replace(analysis, cautions=cautions)


def region_cautions(analysis: Analysis) -> list[str]:
    """The regions' own cautions, each said once."""
    places = defaultdict(list)
    for region in analysis.regions:
        for caution in set(region.confidence_set.cautions) - set(analysis.overall.cautions):
            places[caution].append(region.rule)
    ranked = sorted(places.items(), key=lambda item: (-len(item[1]), item[0]))
    cautions = [
        f"For {listing(rules, 2)}: {text}" for text, rules in ranked[:_MOST_REGION_CAUTIONS]
    ]
    if len(ranked) > _MOST_REGION_CAUTIONS:
        cautions.append("More regions have such cautions: see each one's confidence set.")
    doubted = [r.rule for r in analysis.regions if r.model not in r.confidence_set.included]
    if doubted and analysis.blender is None:
        cautions.append(
            f"For {listing(doubted, 2)}: the model to use is not among those tied for best there. "
            "The rows that chose it point elsewhere, or too weakly to switch; more would settle it."
        )
    return cautions


class _Job:
    def __init__(self, features: Features, outcomes: Outcomes, settings: Settings) -> None:
        self.features, self.outcomes, self.settings = features, outcomes, settings
        self.rng = np.random.default_rng(settings.seed)
        self.overall = self._set(outcomes.losses, outcomes.design)
        self.best = outcomes.names.index(self.overall.best)

    def learned(self, learner: Learner) -> Analysis:
        features, outcomes = self.features, self.outcomes
        if not features.schema or len(outcomes.names) == 1:
            return self._one_region()
        learn, unseen = self._hold_out("Leave out `features=` to compare the models overall.")
        region_map = learner.learn(
            features.take(learn),
            take_rows(outcomes.losses, learn),
            outcomes.design.take(learn),
            self.rng,
            self.settings.n_jobs,
        )
        if len(set(region_map.models.tolist())) == 1:
            return self._one_region(*self._weak_search())

        region = region_map.apply(features)
        judged = outcomes.take(unseen)
        achieved = judged.losses_of(region_map.models[region[unseen]])
        gain = judged.gain(achieved, self.best, self.settings.alpha)
        if not gain.estimate > 0:
            return self._one_region(
                "Regions found on part of the rows did not pay on the rest, and were set aside."
            )
        regions = self._regions(region_map, region, judged, region[unseen])
        return Analysis(self.overall, region_map, regions, gain, ())

    def given(self, used: list[int]) -> Analysis:
        keys, group = find_groups(self.features, used)
        models, gain = choose_for_groups(
            group, len(keys), self.outcomes, self.best, self.settings.alpha, self.rng
        )
        region_map = GroupMap(used, keys, np.append(models, self.best))
        # The map's last region is for groups yet to be seen, and has nothing to report.
        regions = self._regions(region_map, group, self.outcomes, group, len(keys))
        small = [r for r in regions if r.n < FEWEST_ROWS_TO_LEAD and r.model == self.overall.best]
        caution = (
            f"Groups of under {FEWEST_ROWS_TO_LEAD} rows use the best model overall unless another "
            f"clearly leads: {listing((region.rule for region in small), 3)}."
        )
        return Analysis(self.overall, region_map, regions, gain, (caution,) if small else ())

    def blended(self, analysis: Analysis) -> Analysis:
        """Measure a blend fitted without the held-out rows, then fit it to all of them."""
        learn, unseen = self._hold_out('Use `strategy="map"`.')
        trial = self._blender(self.features.take(learn), self.outcomes.take(learn))
        features, judged = self.features.take(unseen), self.outcomes.take(unseen)
        assert judged.loss and judged.actual is not None and judged.predictions is not None
        if self.settings.strategy == "pick":
            achieved = judged.losses_of(trial.pick(features, judged.predictions))
        else:
            achieved = judged.loss(judged.actual, trial.predict(features, judged.predictions))
        return replace(
            analysis,
            gain=judged.gain(achieved, self.best, self.settings.alpha),
            blender=self._blender(self.features, self.outcomes),
        )

    def _blender(self, features: Features, outcomes: Outcomes) -> Blender:
        assert outcomes.loss and outcomes.actual is not None and outcomes.predictions is not None
        return fit_blender(
            features,
            outcomes.predictions,
            outcomes.actual,
            outcomes.loss,
            outcomes.design,
            rng=self.rng,
            n_jobs=self.settings.n_jobs,
        )

    def _hold_out(self, remedy: str) -> Split:
        n_rows, design = self.features.n_rows, self.outcomes.design
        if n_rows < FEWEST_ROWS_TO_LEARN:
            raise InputError(
                f"{n_rows} rows are too few to learn where each model is best: that needs at "
                f"least {FEWEST_ROWS_TO_LEARN}, and usually hundreds. {remedy}"
            )
        split = hold_out(n_rows, design, self.rng)
        if not all(len(r) and (design.weights is None or design.weights[r].any()) for r in split):
            raise InputError(
                "There are too few periods, clusters or weighted rows to hold some out for "
                f"checking. Use finer ones in `time=` and `cluster=`. Or: {remedy}"
            )
        return split

    def _weak_search(self) -> list[str]:
        design = self.outcomes.design
        counts = {"rows": (self.features.n_rows, _ROWS_FOR_A_FAIR_SEARCH)}
        for what, codes in (("periods", design.period), ("clusters", design.cluster)):
            if codes is not None:
                counts[what] = (int(codes.max()) + 1, 20)
        return [
            f"With only {count} {what}, regions could exist and go unfound."
            for what, (count, enough) in counts.items()
            if count < enough
        ]

    def _one_region(self, *cautions: str) -> Analysis:
        region_map = RuleMap.everywhere(self.best)
        (rule,) = region_map.describe(())
        region = Region(rule, self.features.n_rows, self.overall.best, self.overall)
        gain = self.outcomes.gain(
            self.outcomes.losses[:, self.best], self.best, self.settings.alpha
        )
        return Analysis(self.overall, region_map, (region,), gain, cautions)

    def _regions(
        self,
        region_map: RegionMap,
        region: Ints,
        judged: Outcomes,
        judged_region: Ints,
        count: int | None = None,
    ) -> tuple[Region, ...]:
        count = count or len(region_map.models)
        rules = region_map.describe(self.features.schema)
        sizes = np.bincount(region, minlength=count).tolist()
        members = track(rows_by_region(judged_region, count), "Comparing in each region", count)
        return tuple(
            Region(
                rules[index],
                sizes[index],
                judged.names[region_map.models[index]],
                self._set(take_rows(judged.losses, rows), judged.design.take(rows)),
            )
            for index, rows in enumerate(members)
        )

    def _set(self, losses: Floats, design: Design) -> ConfidenceSet:
        return set_from_losses(
            losses,
            self.outcomes.names,
            design,
            alpha=self.settings.alpha,
            statistic=self.settings.statistic,
            resampling=self.settings.resampling,
            rng=self.settings.seed,
            higher_is_better=self.outcomes.higher_is_better,
        )
