"""The analysis of a stream: learned on a sample, judged on sums over every row."""

import numpy as np

from bestwhere.arrays import Bools, Floats, Ints
from bestwhere.comparison.streaming.groups import Grouping, GroupSums, StreamContest
from bestwhere.comparison.streaming.layout import Cells
from bestwhere.comparison.streaming.passes import Passes
from bestwhere.comparison.streaming.rows import Rows
from bestwhere.comparison.streaming.tally import Tally
from bestwhere.confidence.sums import LossSums, UnitSums
from bestwhere.regions.analysis import Job, RegionSums, Settings, blended_losses
from bestwhere.regions.blend.blender import Blender
from bestwhere.regions.features import Features
from bestwhere.regions.folds import Split, hold_out
from bestwhere.regions.maps import RegionMap
from bestwhere.regions.outcomes import Savings
from bestwhere.regions.rules import RuleMap
from bestwhere.regions.switching import Contest


class StreamJob(Job):
    def __init__(
        self,
        passes: Passes,
        sample: Rows,
        features: Features,
        cells: Cells,
        grouping: Grouping | None,
        settings: Settings,
    ) -> None:
        super().__init__(features, sample.outcomes, settings)
        self._passes, self._sample, self._cells, self._grouping = passes, sample, cells, grouping
        self._held_out: Bools = np.zeros(cells.count, dtype=bool)
        # Whichever pass comes first also sums every row, in one or more parts.
        self._everything: Tally | None = None
        # How many rows anything was learned from.
        self.n_learned = 0

    def sum_all(self) -> LossSums:
        return self._whole().sums()

    def judge_single(self) -> Savings:
        tally = self._whole()
        sums = tally.sums().mapped(lambda table: _saved(table, self.best, self.best))
        return Savings(sums, int(tally.rows.sum()), tally.average_loss())

    def split(self) -> Split:
        cells, sides = self._cells, np.zeros((2, self._cells.count), dtype=bool)
        for side, own in zip(sides, hold_out(cells.count, cells.design, self.rng), strict=True):
            side[own] = True
        self._held_out = sides[1]
        learn, unseen = sides[:, cells.of(self.outcomes.design, self._sample.positions)]
        self.n_learned = int(learn.sum())
        return np.flatnonzero(learn), np.flatnonzero(unseen)

    def judge_map(self, region_map: RegionMap, unseen: Ints) -> tuple[RegionSums, Savings]:
        tally = self._everything = self._sum_by_region(region_map)
        # Part 2r holds region r's other rows, and part 2r + 1 its held-out ones.
        sums = [tally.sums(slice(part, part + 1)) for part in range(1, tally.n_parts, 2)]
        held_out = tally.sums(slice(1, None, 2))
        saved = held_out.mapped(lambda table: _saved(table, self.best, self.best))
        for own, model in zip(sums, region_map.models.tolist(), strict=True):
            for total, table in zip(saved.tables, own.tables, strict=True):
                total.totals[:, 0] += _saved(table, self.best, model).totals[:, 0]
        savings = Savings(saved, int(tally.rows[1::2].sum()), tally.average_loss(slice(1, None, 2)))
        return RegionSums(tally.rows.reshape(-1, 2).sum(axis=1), sums), savings

    def judge_blend(self, blender: Blender, unseen: Ints) -> Savings:
        cells, held_out, strategy = self._cells, self._held_out, self.settings.strategy
        schema, used = self.features.schema, blender.used_features

        def judge(rows: Rows) -> tuple[Ints, Floats]:
            judged = np.flatnonzero(held_out.take(cells.of(rows.outcomes.design, rows.positions)))
            features, outcomes = (
                rows.features(schema, used).take(judged),
                rows.outcomes.take(judged),
            )
            return judged, blended_losses(blender, strategy, features, outcomes)

        return self._passes.savings(judge, self.best, used)[0]

    def judge_groups(self, used: list[int]) -> tuple[Floats, RegionSums, Contest]:
        assert self._grouping is not None
        sums = GroupSums(self._passes, self._grouping)
        self._everything = sums.overall
        keys = self._grouping.finder.keys[sums.present]
        return (
            keys,
            RegionSums(sums.counts.sum(axis=1), sums.each()),
            StreamContest(sums, self.best),
        )

    def _whole(self) -> Tally:
        if self._everything is None:
            self._everything = self._sum_by_region(RuleMap.everywhere(0))
        return self._everything

    def _sum_by_region(self, region_map: RegionMap) -> Tally:
        cells, held_out, schema = self._cells, self._held_out, self.features.schema
        n_parts, n_models = 2 * len(region_map.models), len(self.outcomes.names)
        scale, used = self._passes.scale(n_parts), region_map.used_features

        def fill(tallies: list[Tally], rows: Rows) -> None:
            outcomes, design = rows.outcomes, rows.outcomes.design
            part: Ints = np.zeros(len(rows.positions), dtype=np.intp)
            if n_parts > 2:
                part = 2 * region_map.apply(rows.features(schema, used))
                part += held_out.take(cells.of(design, rows.positions))
            tallies[0].add(outcomes.losses, design.weights, part, scale.units(rows.ranks))
            tallies[0].add_average(outcomes, part)

        (tally,) = self._passes.run(
            lambda: [scale.tally(n_parts, n_models)], fill, used, "Summing losses"
        )
        return tally


def _saved(table: UnitSums, best: int, model: int) -> UnitSums:
    """The two columns of `Savings`, if `model` is used in place of `best`."""
    single = table.totals[:, best]
    return UnitSums(np.column_stack([single - table.totals[:, model], single]), table.weights)
