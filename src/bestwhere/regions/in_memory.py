"""The main job on rows that are all in memory."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bestwhere.arrays import Floats, Ints, rows_by_code
from bestwhere.confidence.design import Design
from bestwhere.confidence.sums import LossSums, sum_losses
from bestwhere.regions.analysis import Job, RegionSums, blended_losses
from bestwhere.regions.blend.blender import Blender
from bestwhere.regions.folds import Split, deal, hold_out
from bestwhere.regions.groups import find_groups
from bestwhere.regions.maps import ROUNDING, RegionMap
from bestwhere.regions.order import apparent_design, comes_in_runs, follows_row_order, riffle
from bestwhere.regions.outcomes import Outcomes, Savings, take_rows
from bestwhere.regions.switching import Contest, RowContest, group_splits


class RowJob(Job):
    can_riffle = True

    def sum_all(self) -> LossSums:
        return sum_losses(self.outcomes.losses, self.outcomes.design)

    def judge_single(self) -> Savings:
        return self.outcomes.savings(self.outcomes.losses[:, self.best], self.best)

    def split(self) -> Split:
        design = apparent_design(self.features, self.outcomes.design)
        return hold_out(self.features.n_rows, design, self.rng)

    def judge_map(self, region_map: RegionMap, unseen: Ints) -> tuple[RegionSums, Savings]:
        region, count = region_map.apply(self.features), len(region_map.models)
        sizes, own = np.bincount(region, minlength=count), region[unseen]
        held_out = self.outcomes.take(unseen)
        whole = self._sum_if_sorted(region_map.used_features, region)
        if whole is not None:
            # Whole blocks were held out, so the regions' shares among them need setting right.
            weights = sizes[own] / np.bincount(own)[own]
            if held_out.design.weights is not None:
                weights *= held_out.design.weights
            held_out = self._riffled(replace(held_out, design=Design(weights)), own)
        sums = RegionSums(sizes, _sum(held_out, own, count), whole)
        return sums, held_out.savings(held_out.losses_of(region_map.models[own]), self.best)

    def judge_blend(self, blender: Blender, unseen: Ints) -> Savings:
        """If that shows no gain, the other rows are held out too, by halves, and all are judged."""
        achieved = np.empty(self.features.n_rows)
        achieved[unseen] = self._achieved(blender, unseen)
        savings = self.outcomes.take(unseen).savings(achieved[unseen], self.best)
        if self._gain(savings).estimate > ROUNDING or self.outcomes.design.period is not None:
            return savings
        every = np.arange(len(achieved))
        rest = np.delete(every, unseen)
        design = apparent_design(self.features, self.outcomes.design).take(rest)
        for half in rows_by_code(deal(len(rest), design, 2, self.rng), 2):
            learn = np.delete(every, rest[half])
            other = self._blender(self.features.take(learn), self.outcomes.take(learn), blender)
            achieved[rest[half]] = self._achieved(other, rest[half])
        return self.outcomes.savings(achieved, self.best)

    def judge_groups(self, used: list[int]) -> tuple[Floats, RegionSums, Contest]:
        keys, group = find_groups(self.features, used)
        outcomes, count = self.outcomes, len(keys)
        splits = group_splits(group, count, outcomes.design, self.rng)
        if follows_row_order(outcomes.design) and comes_in_runs(group):
            outcomes = self._riffled(outcomes, group)
        whole = self._sum_if_sorted(used, group)
        contest = RowContest(group, count, outcomes, self.best, splits)
        sums = RegionSums(contest.whole.counts, _sum(self.outcomes, group, count), whole)
        return keys, sums, contest

    def _achieved(self, blender: Blender, rows: Ints) -> Floats:
        features, outcomes = self.features.take(rows), self.outcomes.take(rows)
        return blended_losses(blender, self.settings.strategy, features, outcomes)

    def _sum_if_sorted(self, used: list[int], region: Ints) -> LossSums | None:
        if not self.is_sorted_by(used):
            return None
        return sum_losses(self.outcomes.losses, self._riffled(self.outcomes, region).design)

    def _riffled(self, outcomes: Outcomes, region: Ints) -> Outcomes:
        """In sorted order, the steps from region to region would pass for slow waves in time."""
        return replace(outcomes, design=replace(outcomes.design, period=riffle(region, self.rng)))


def _sum(outcomes: Outcomes, region: Ints, count: int) -> Iterable[LossSums]:
    for rows in rows_by_code(region, count):
        yield sum_losses(take_rows(outcomes.losses, rows), outcomes.design.take(rows))
