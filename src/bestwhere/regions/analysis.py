"""The main job on arrays: a map, a confidence set in each region, and the gain.

Whatever is reported about something learned comes from rows that had no part in learning it.
`Job` holds the reasoning, which needs only sums. Its subclasses get those from rows in memory or
from a stream.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bestwhere.arrays import Floats, Ints, Name
from bestwhere.confidence.interval import mean_z_from_sums
from bestwhere.confidence.result import ConfidenceSet
from bestwhere.confidence.sets import set_from_sums
from bestwhere.confidence.sums import LossSums
from bestwhere.errors import TooFewRowsError, lookalike_groups
from bestwhere.progress import track
from bestwhere.regions.blend.blender import Blender, fit_blender
from bestwhere.regions.cautions import from_sets, weak_search
from bestwhere.regions.features import Features
from bestwhere.regions.findings import Gain, Region
from bestwhere.regions.folds import Split
from bestwhere.regions.groups import GroupMap
from bestwhere.regions.maps import ROUNDING, Learner, RegionMap
from bestwhere.regions.order import follows_row_order, is_sorted_by
from bestwhere.regions.outcomes import Outcomes, Savings, take_rows, with_floor
from bestwhere.regions.rules import RuleMap
from bestwhere.regions.switching import Contest, choose_for_groups

STRATEGIES = ("map", "pick", "blend")
FEWEST_ROWS_TO_LEARN = 20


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


@dataclass(frozen=True, eq=False)
class RegionSums:
    # All the rows of each region.
    sizes: Ints
    # Of the rows that judge each region. They may be summed only as they are asked for.
    sums: Iterable[LossSums]
    # Of every row, if the rows are sorted by these regions and so `Job.sum_all` misreads them.
    whole: LossSums | None = None


def blended_losses(
    blender: Blender, strategy: str, features: Features, outcomes: Outcomes
) -> Floats:
    """Each row's loss under the "pick" or "blend" strategy."""
    assert outcomes.loss and outcomes.actual is not None and outcomes.predictions is not None
    if strategy == "pick":
        return outcomes.losses_of(blender.pick(features, outcomes.predictions))
    return outcomes.loss(outcomes.actual, blender.predict(features, outcomes.predictions))


class Job(ABC):
    """`features` and `outcomes` are the rows to learn from: all of them, or a sample."""

    # Whether the rows of a sorted table can be put in another order to be summed.
    can_riffle = False

    def __init__(self, features: Features, outcomes: Outcomes, settings: Settings) -> None:
        design = replace(outcomes.design, serial=settings.resampling == "auto")
        self.features, self.outcomes = features, replace(outcomes, design=design)
        self.settings = settings
        self.rng = np.random.default_rng(settings.seed)

    @abstractmethod
    def sum_all(self) -> LossSums:
        """The losses of every row."""

    @abstractmethod
    def judge_single(self) -> Savings:
        """The best model against itself, on every row."""

    @abstractmethod
    def split(self) -> Split:
        """The rows in memory to learn from, and those held out."""

    @abstractmethod
    def judge_map(self, region_map: RegionMap, unseen: Ints) -> tuple[RegionSums, Savings]:
        """On every held-out row, of which `unseen` are the ones in memory."""

    @abstractmethod
    def judge_blend(self, blender: Blender, unseen: Ints) -> Savings:
        """On every held-out row, of which `unseen` are the ones in memory."""

    @abstractmethod
    def judge_groups(self, used: list[int]) -> tuple[Floats, RegionSums, Contest]:
        """The keys of the groups that some features give, and their sums over every row."""

    @cached_property
    def overall(self) -> ConfidenceSet:
        return self._set(self.sum_all())

    @cached_property
    def best(self) -> int:
        return self.outcomes.names.index(self.overall.best)

    def is_sorted_by(self, used: list[int]) -> bool:
        return follows_row_order(self.outcomes.design) and is_sorted_by(self.features, used)

    def shares_luck(self, used: list[int]) -> bool:
        """Whether held-out rows lie in runs with learned ones, and so cannot settle a doubt."""
        return self.is_sorted_by(used)

    def run(self, partition: Learner | list[int]) -> Analysis:
        """`partition` learns the regions, or lists the features whose values give them."""
        found = self._given(partition) if isinstance(partition, list) else self._learned(partition)
        if self.settings.strategy != "map":
            found = self._blended(found)
        of_regions = from_sets(found.regions, found.overall)
        return replace(found, cautions=(*found.overall.cautions, *found.cautions, *of_regions))

    def _learned(self, learner: Learner) -> Analysis:
        features, outcomes, design = self.features, self.outcomes, self.outcomes.design
        if not features.schema or len(outcomes.names) == 1:
            return self._one_region()
        learn, unseen = self._hold_out("Leave out `features=` to compare the models overall.")
        region_map, doubt = learner.propose(
            features.take(learn),
            take_rows(outcomes.losses, learn),
            design.take(learn),
            self.rng,
            self.settings.n_jobs,
        )
        is_validated = doubt < 0
        if len(set(region_map.models.tolist())) == 1 or (
            not is_validated and self.shares_luck(region_map.used_features)
        ):
            return self._one_region(*weak_search(features, design))

        found, savings = self.judge_map(region_map, unseen)
        found, gain = replace(found, sums=list(found.sums)), self._gain(savings)
        rival = self._better_alone(found.sums, gain) if gain.estimate > 0 else None
        if not is_validated and (
            rival is not None or mean_z_from_sums(savings.sums, serial=design.serial) <= doubt
        ):
            return self._one_region(*weak_search(features, design))
        # If time has changed the ranking, the best model overall does even worse than the map.
        if not gain.estimate > 0 or (rival is not None and design.period is None):
            return self._one_region(
                "Regions found on part of the rows did not pay on the rest, and were set aside."
            )
        alpha = self.settings.alpha
        gain = with_floor(gain, found.sums, region_map.models, self.best, alpha, design.serial)
        caution = (
            f"On the latest rows, {rival!r} alone did better than these regions or the best model "
            "overall. If the ranking has changed for good, compare recent rows only."
        )
        used = (features.schema[index] for index in region_map.used_features)
        alike = [text for feature in used for text in lookalike_groups(feature.categories)]
        return self._mapped(region_map, found, gain, *[caution] * (rival is not None), *alike)

    def _better_alone(self, regions: Iterable[LossSums], gain: Gain) -> Name | None:
        """The model that, used everywhere, beat the map on the held-out rows, if any did."""
        tables = [sums.tables[0] for sums in regions]
        totals = sum(table.totals.sum(axis=0) for table in tables)
        means = np.asarray(totals) / sum(table.weights.sum() for table in tables)
        achieved = -gain.loss if self.outcomes.higher_is_better else gain.loss
        return self.outcomes.names[means.argmin()] if means.min() < achieved else None

    def _given(self, used: list[int]) -> Analysis:
        keys, found, contest = self.judge_groups(used)
        # Unless it is riffled, a table sorted by group has its savings mistaken for a slow wave.
        design = self.outcomes.design
        serial = design.serial and (self.can_riffle or design.period is not None)
        chosen = choose_for_groups(contest, self.best, serial)
        models, savings = chosen or (np.full(len(keys), self.best), self.judge_single())
        # The map's last region is for groups yet to be seen, and has nothing to report.
        region_map = GroupMap(used, keys, np.append(models, self.best))
        found = found if chosen else replace(found, whole=None)
        analysis = self._mapped(region_map, found, self._gain(savings))
        alike = lookalike_groups(region.rule for region in analysis.regions)
        return replace(analysis, cautions=tuple(alike))

    def _blended(self, analysis: Analysis) -> Analysis:
        """Fit a blend to all the rows, and keep it if it pays when fitted without some.

        The trial takes the same steps. Left to choose its own on fewer rows it would be more
        timid, and its interval would lie below the gain of the blend that is delivered.
        """
        learn, unseen = self._hold_out('Use `strategy="map"`.')
        blender, strategy = self._blender(self.features, self.outcomes), self.settings.strategy
        if blender.leaves_best(strategy):
            trial = self._blender(self.features.take(learn), self.outcomes.take(learn), blender)
            gain = self._gain(self.judge_blend(trial, unseen))
            if gain.estimate > ROUNDING:
                return replace(analysis, gain=gain, blender=blender)
        caution = (
            f"The {strategy} strategy showed no gain over {self.overall.best!r} on held-out rows, "
            "and was set aside."
        )
        return replace(analysis, cautions=(*analysis.cautions, caution))

    def _blender(
        self, features: Features, outcomes: Outcomes, like: Blender | None = None
    ) -> Blender:
        assert outcomes.loss and outcomes.actual is not None and outcomes.predictions is not None
        return fit_blender(
            features,
            outcomes.predictions,
            outcomes.actual,
            outcomes.loss,
            outcomes.design,
            best=self.best,
            steps=like.steps if like else None,
            rng=self.rng,
            n_jobs=self.settings.n_jobs,
        )

    def _hold_out(self, remedy: str) -> Split:
        n_rows, design = self.features.n_rows, self.outcomes.design
        if n_rows < FEWEST_ROWS_TO_LEARN:
            raise TooFewRowsError(
                f"{n_rows} rows are too few to learn where each model is best: that needs at "
                f"least {FEWEST_ROWS_TO_LEARN}, and usually hundreds. {remedy}"
            )
        split = self.split()
        if not all(len(r) and (design.weights is None or design.weights[r].any()) for r in split):
            raise TooFewRowsError(
                "There are too few periods, clusters or weighted rows to hold some out for "
                f"checking. Use finer ones in `time=` and `cluster=`. Or: {remedy}"
            )
        return split

    def _one_region(self, *cautions: str) -> Analysis:
        region_map = RuleMap.everywhere(self.best)
        (rule,) = region_map.describe(())
        gain = self._gain(self.judge_single())
        region = Region(rule, gain.n, self.overall.best, self.overall)
        return Analysis(self.overall, region_map, (region,), gain, cautions)

    def _mapped(
        self, region_map: RegionMap, found: RegionSums, gain: Gain, *cautions: str
    ) -> Analysis:
        rules, sizes = region_map.describe(self.features.schema), found.sizes.tolist()
        names = [self.outcomes.names[model] for model in region_map.models.tolist()]
        regions = tuple(
            Region(rules[index], sizes[index], names[index], self._set(sums))
            for index, sums in enumerate(track(found.sums, "Comparing in each region", len(sizes)))
        )
        overall = self.overall if found.whole is None else self._set(found.whole)
        return Analysis(overall, region_map, regions, gain, cautions)

    def _gain(self, savings: Savings) -> Gain:
        outcomes, alpha = self.outcomes, self.settings.alpha
        return savings.gain(
            self.overall.best, outcomes.higher_is_better, alpha, outcomes.design.serial
        )

    def _set(self, sums: LossSums) -> ConfidenceSet:
        return set_from_sums(
            sums,
            self.outcomes.names,
            alpha=self.settings.alpha,
            statistic=self.settings.statistic,
            resampling=self.settings.resampling,
            rng=self.settings.seed,
            higher_is_better=self.outcomes.higher_is_better,
        )
