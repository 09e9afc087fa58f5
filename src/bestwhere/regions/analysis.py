"""The main job on arrays: a map, a confidence set in each region, and the gain.

Whatever is reported about something learned comes from rows that had no part in learning it.
`Job` holds the reasoning, which needs only sums. Its subclasses get those from rows in memory or
from a stream.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bestwhere.arrays import Floats, Ints, rows_by_code
from bestwhere.confidence.result import ConfidenceSet
from bestwhere.confidence.sets import set_from_sums
from bestwhere.confidence.sums import LossSums, sum_losses
from bestwhere.errors import TooFewRowsError, listing, lookalike_groups
from bestwhere.progress import track
from bestwhere.regions.binning import FEWEST_ROWS_IN_CATEGORY
from bestwhere.regions.blend.blender import Blender, fit_blender
from bestwhere.regions.features import Features
from bestwhere.regions.findings import Gain, Region
from bestwhere.regions.folds import Split, hold_out
from bestwhere.regions.groups import GroupMap, find_groups
from bestwhere.regions.maps import Learner, RegionMap
from bestwhere.regions.outcomes import Outcomes, Savings, take_rows
from bestwhere.regions.rules import RuleMap
from bestwhere.regions.switching import FEWEST_ROWS_TO_LEAD, Contest, RowContest, choose_for_groups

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


@dataclass(frozen=True, eq=False)
class RegionSums:
    # All the rows of each region.
    sizes: Ints
    # Of the rows that judge each region. They may be summed only as they are asked for.
    sums: Iterable[LossSums]


def analyse(
    features: Features, outcomes: Outcomes, partition: Learner | list[int], settings: Settings
) -> Analysis:
    """`partition` learns the regions, or lists the features whose values give them."""
    return _RowJob(features, outcomes, settings).run(partition)


def blended_losses(
    blender: Blender, strategy: str, features: Features, outcomes: Outcomes
) -> Floats:
    """Each row's loss under the "pick" or "blend" strategy."""
    assert outcomes.loss and outcomes.actual is not None and outcomes.predictions is not None
    if strategy == "pick":
        return outcomes.losses_of(blender.pick(features, outcomes.predictions))
    return outcomes.loss(outcomes.actual, blender.predict(features, outcomes.predictions))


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
            "Another leads, but not steadily enough across the rows to switch to."
        )
    return cautions


class Job(ABC):
    """`features` and `outcomes` are the rows to learn from: all of them, or a sample."""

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

    def run(self, partition: Learner | list[int]) -> Analysis:
        found = self._given(partition) if isinstance(partition, list) else self._learned(partition)
        if self.settings.strategy != "map":
            found = self._blended(found)
        cautions = (*self.overall.cautions, *found.cautions, *region_cautions(found))
        design, gain = self.outcomes.design, found.gain
        is_ordered = design.serial and design.period is None and design.cluster is None
        if is_ordered and gain.low <= 0 < gain.estimate:
            cautions += (
                "The gain's interval takes row order to be time. If the table is only sorted and "
                'its rows are independent, say so with `resampling="iid"`.',
            )
        return replace(found, cautions=cautions)

    def _learned(self, learner: Learner) -> Analysis:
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

        sums, savings = self.judge_map(region_map, unseen)
        gain = self._gain(savings)
        if not gain.estimate > 0:
            return self._one_region(
                "Regions found on part of the rows did not pay on the rest, and were set aside."
            )
        sums = replace(sums, sums=list(sums.sums))
        cautions = self._overtaken(sums.sums, gain)
        return Analysis(self.overall, region_map, self._regions(region_map, sums), gain, cautions)

    def _overtaken(self, regions: Iterable[LossSums], gain: Gain) -> tuple[str, ...]:
        """A caution if some other model, used alone, beat the map on the held-out rows."""
        tables = [sums.tables[0] for sums in regions]
        totals = sum(table.totals.sum(axis=0) for table in tables)
        means = np.asarray(totals) / sum(table.weights.sum() for table in tables)
        if means.min() >= (-gain.loss if self.outcomes.higher_is_better else gain.loss):
            return ()
        return (
            f"On the held-out rows, {self.outcomes.names[means.argmin()]!r} alone did better than "
            "these regions. If the ranking has changed over time, compare recent rows only.",
        )

    def _given(self, used: list[int]) -> Analysis:
        keys, sums, contest = self.judge_groups(used)
        # Without `time`, a table sorted by group would have its savings mistaken for a slow wave.
        design = self.outcomes.design
        chosen = choose_for_groups(contest, self.best, design.serial and design.period is not None)
        models, savings = chosen or (np.full(len(keys), self.best), self.judge_single())
        gain = self._gain(savings)
        # The map's last region is for groups yet to be seen, and has nothing to report.
        region_map = GroupMap(used, keys, np.append(models, self.best))
        regions = self._regions(region_map, sums)
        small = [r for r in regions if r.n < FEWEST_ROWS_TO_LEAD and r.model == self.overall.best]
        caution = (
            f"Groups of under {FEWEST_ROWS_TO_LEAD} rows use the best model overall unless another "
            f"clearly leads: {listing((region.rule for region in small), 3)}."
        )
        cautions = (*lookalike_groups(region.rule for region in regions), *[caution] * bool(small))
        return Analysis(self.overall, region_map, regions, gain, cautions)

    def _blended(self, analysis: Analysis) -> Analysis:
        """Measure a blend fitted without the held-out rows and, if it pays, fit it to them all."""
        learn, unseen = self._hold_out('Use `strategy="map"`.')
        trial = self._blender(self.features.take(learn), self.outcomes.take(learn))
        strategy = self.settings.strategy
        if trial.leaves_best(strategy):
            gain = self._gain(self.judge_blend(trial, unseen))
            if gain.estimate > 0:
                blender = self._blender(self.features, self.outcomes)
                if blender.leaves_best(strategy):
                    return replace(analysis, gain=gain, blender=blender)
        caution = (
            f"The {strategy} strategy showed no gain over {self.overall.best!r} on held-out rows, "
            "and was set aside."
        )
        return replace(analysis, cautions=(*analysis.cautions, caution))

    def _blender(self, features: Features, outcomes: Outcomes) -> Blender:
        assert outcomes.loss and outcomes.actual is not None and outcomes.predictions is not None
        return fit_blender(
            features,
            outcomes.predictions,
            outcomes.actual,
            outcomes.loss,
            outcomes.design,
            best=self.best,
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

    def _weak_search(self) -> list[str]:
        design = self.outcomes.design
        counts = {"rows": (self.features.n_rows, _ROWS_FOR_A_FAIR_SEARCH)}
        for what, codes in (("periods", design.period), ("clusters", design.cluster)):
            if codes is not None:
                counts[what] = (int(codes.max()) + 1, 20)
        cautions = [
            f"With only {count} {what}, regions could exist and go unfound."
            for what, (count, enough) in counts.items()
            if count < enough
        ]
        if design.period is not None and design.cluster is not None:
            cautions.append(
                "Checking on later rows of other clusters leaves few rows, so regions could go "
                "unfound. If the same clusters will recur, leave out `cluster=`."
            )
        most = self.features.n_rows / FEWEST_ROWS_IN_CATEGORY
        if thin := [f.name for f in self.features.schema if len(f.categories) > most]:
            cautions.append(
                f"Most values of {listing(thin, 3)} have too few rows to give a region. "
                "If they are numbers or dates held as text, convert them."
            )
        return cautions

    def _one_region(self, *cautions: str) -> Analysis:
        region_map = RuleMap.everywhere(self.best)
        (rule,) = region_map.describe(())
        gain = self._gain(self.judge_single())
        region = Region(rule, gain.n, self.overall.best, self.overall)
        return Analysis(self.overall, region_map, (region,), gain, cautions)

    def _regions(self, region_map: RegionMap, found: RegionSums) -> tuple[Region, ...]:
        rules, sizes = region_map.describe(self.features.schema), found.sizes.tolist()
        names = [self.outcomes.names[model] for model in region_map.models.tolist()]
        return tuple(
            Region(rules[index], sizes[index], names[index], self._set(sums))
            for index, sums in enumerate(track(found.sums, "Comparing in each region", len(sizes)))
        )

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


class _RowJob(Job):
    """Every row is in memory."""

    def sum_all(self) -> LossSums:
        return sum_losses(self.outcomes.losses, self.outcomes.design)

    def judge_single(self) -> Savings:
        return self.outcomes.savings(self.outcomes.losses[:, self.best], self.best)

    def split(self) -> Split:
        return hold_out(self.features.n_rows, self.outcomes.design, self.rng)

    def judge_map(self, region_map: RegionMap, unseen: Ints) -> tuple[RegionSums, Savings]:
        region, judged = region_map.apply(self.features), self.outcomes.take(unseen)
        count = len(region_map.models)
        sums = RegionSums(np.bincount(region, minlength=count), _sum(judged, region[unseen], count))
        return sums, judged.savings(judged.losses_of(region_map.models[region[unseen]]), self.best)

    def judge_blend(self, blender: Blender, unseen: Ints) -> Savings:
        features, judged = self.features.take(unseen), self.outcomes.take(unseen)
        achieved = blended_losses(blender, self.settings.strategy, features, judged)
        return judged.savings(achieved, self.best)

    def judge_groups(self, used: list[int]) -> tuple[Floats, RegionSums, Contest]:
        keys, group = find_groups(self.features, used)
        contest = RowContest(group, len(keys), self.outcomes, self.best, self.rng)
        return (
            keys,
            RegionSums(contest.whole.counts, _sum(self.outcomes, group, len(keys))),
            contest,
        )


def _sum(outcomes: Outcomes, region: Ints, count: int) -> Iterable[LossSums]:
    for rows in rows_by_code(region, count):
        yield sum_losses(take_rows(outcomes.losses, rows), outcomes.design.take(rows))
