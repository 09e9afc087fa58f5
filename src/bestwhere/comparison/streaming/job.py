"""The analysis of a stream: learned on a sample, judged on sums over every row."""

from dataclasses import replace

import numpy as np

from bestwhere.arrays import Bools, Floats, Ints
from bestwhere.comparison.streaming.groups import Grouping, GroupSums, StreamContest
from bestwhere.comparison.streaming.layout import SplitGrid
from bestwhere.comparison.streaming.passes import Passes
from bestwhere.comparison.streaming.rows import ScoredRows
from bestwhere.comparison.streaming.tally import Tally, Units
from bestwhere.confidence.sums import LossSums
from bestwhere.regions.analysis import Job, RegionSums, Settings, blended_losses
from bestwhere.regions.blend.blender import Blender
from bestwhere.regions.features import Features
from bestwhere.regions.folds import Split, hold_out
from bestwhere.regions.maps import RegionMap
from bestwhere.regions.order import apparent_design, comes_in_runs, follows_row_order
from bestwhere.regions.outcomes import Savings
from bestwhere.regions.rules import RuleMap
from bestwhere.regions.switching import Contest


class StreamJob(Job):
    def __init__(
        self,
        passes: Passes,
        sample: ScoredRows,
        features: Features,
        grid: SplitGrid,
        grouping: Grouping | None,
        settings: Settings,
    ) -> None:
        super().__init__(features, sample.outcomes, settings)
        self._passes, self._sample, self._grid, self._grouping = passes, sample, grid, grouping
        self._held_out: Bools = np.zeros(grid.count, dtype=bool)
        # Whichever pass comes first also sums every row, in one or more parts.
        self._everything: Tally | None = None
        # How many rows anything was learned from.
        self.n_learned = 0

    def sum_all(self) -> LossSums:
        return self._whole().sums()

    def judge_single(self) -> Savings:
        tally = self._whole()
        return tally.savings(self.best, np.full(tally.n_parts, self.best))

    def split(self) -> Split:
        grid, sides = self._grid, np.zeros((2, self._grid.count), dtype=bool)
        for side, own in zip(sides, hold_out(grid.count, grid.design, self.rng), strict=True):
            side[own] = True
        self._held_out = sides[1]
        learn, unseen = sides[:, grid.of(self.outcomes.design, self._sample.positions)]
        self.n_learned = int(learn.sum())
        return np.flatnonzero(learn), np.flatnonzero(unseen)

    def shares_luck(self, used: list[int]) -> bool:
        # Only rows in memory have their apparent clusters held out whole.
        design = self.outcomes.design
        return super().shares_luck(used) or apparent_design(self.features, design) is not design

    def judge_map(self, region_map: RegionMap, unseen: Ints) -> tuple[RegionSums, Savings]:
        tally = self._everything = self._sum_by_region(region_map)
        # Part 2r holds region r's other rows, and part 2r + 1 its held-out ones.
        sizes, whole = tally.rows.reshape(-1, 2).sum(axis=1), None
        sums = [tally.sums(slice(part, part + 1)) for part in range(1, tally.n_parts, 2)]
        if self.is_sorted_by(region_map.used_features):
            whole = tally.riffled(np.ones(tally.n_parts)).sums()
            # Whole blocks were held out, so the regions' shares among them need setting right.
            tally = tally.riffled(sizes.repeat(2) / np.maximum(tally.rows, 1))
        models = np.full(tally.n_parts, -1)
        models[1::2] = region_map.models
        return RegionSums(sizes, sums, whole), tally.savings(self.best, models)

    def judge_blend(self, blender: Blender, unseen: Ints) -> Savings:
        grid, held_out, strategy = self._grid, self._held_out, self.settings.strategy
        schema, used = self.features.schema, blender.used_features

        def judge(rows: ScoredRows) -> tuple[Ints, Floats, Units]:
            judged = np.flatnonzero(held_out.take(grid.of(rows.outcomes.design, rows.positions)))
            features, outcomes = (
                rows.features(schema, used).take(judged),
                rows.outcomes.take(judged),
            )
            return judged, blended_losses(blender, strategy, features, outcomes), rows.ranks

        return self._passes.savings(judge, self.best, used)

    def judge_groups(self, used: list[int]) -> tuple[Floats, RegionSums, Contest]:
        assert self._grouping is not None
        losses, weights = self.outcomes.losses, self.outcomes.design.weights
        likely_best = int(np.average(losses, axis=0, weights=weights).argmin())
        grouping, is_sorted = self._grouping, self.is_sorted_by(used)
        if follows_row_order(self.outcomes.design) and (is_sorted or grouping.has_one_run_each):
            grouping = replace(grouping, is_riffled=True)
        self.can_riffle = grouping.is_riffled or not comes_in_runs(
            grouping.finder.apply(self.features)
        )
        sums = GroupSums(self._passes, grouping, likely_best)
        self._everything = sums.overall
        whole = sums.by_part.sums() if is_sorted and sums.is_detailed else None
        found = RegionSums(sums.counts.sum(axis=1), sums.each(), whole)
        return grouping.finder.keys[sums.present], found, StreamContest(sums, self.best)

    def _whole(self) -> Tally:
        if self._everything is None:
            self._everything = self._sum_by_region(RuleMap.everywhere(0))
        return self._everything

    def _sum_by_region(self, region_map: RegionMap) -> Tally:
        grid, held_out, schema = self._grid, self._held_out, self.features.schema
        n_parts, n_models = 2 * len(region_map.models), len(self.outcomes.names)
        runs, used = self._passes.runs(n_parts), region_map.used_features

        def fill(tallies: list[Tally], rows: ScoredRows) -> None:
            outcomes, design = rows.outcomes, rows.outcomes.design
            part: Ints = np.zeros(len(rows.positions), dtype=np.intp)
            if n_parts > 2:
                part = 2 * region_map.apply(rows.features(schema, used))
                part += held_out.take(grid.of(design, rows.positions))
            tallies[0].add(outcomes.losses, design.weights, part, runs.units(rows.ranks))
            tallies[0].add_average(outcomes, part)

        (tally,) = self._passes.run(
            lambda: [runs.tally(n_parts, n_models)], fill, used, "Summing losses"
        )
        return tally
