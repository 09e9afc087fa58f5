"""Given groups in a stream. Every row counts towards its group's model; nothing is sampled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from bestwhere.arrays import Bools, Floats, Ints
from bestwhere.comparison.streaming.layout import Cells, Ruler
from bestwhere.comparison.streaming.passes import Fill, Passes, Start, changed_rows
from bestwhere.comparison.streaming.rows import Rows
from bestwhere.comparison.streaming.tally import MOST_NUMBERS, Scale, Tally, Units
from bestwhere.confidence.sums import LossSums
from bestwhere.regions.features import Feature, Features
from bestwhere.regions.folds import validation_splits
from bestwhere.regions.groups import GroupMap, find_groups
from bestwhere.regions.outcomes import Savings, take_rows
from bestwhere.regions.switching import N_FOLDS, Standings

# Each group's first rank, and how many ranks it spans.
_Span = tuple[Ints, Ints]


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each row's group, its place within the group, and its part in cross-validation."""

    schema: tuple[Feature, ...]
    finder: GroupMap
    spans: Sequence[_Span | None]
    # Rows of one kind are on the same side in every fold. None where each group is cut in five.
    cells: Cells | None
    kind_of_cell: Ints
    # By fold and kind.
    learning: Bools
    judged: Bools

    @classmethod
    def plan(
        cls,
        found: pl.DataFrame,
        keys: Features,
        used: list[int],
        rulers: Sequence[Ruler | None],
        cells: Cells,
        rng: np.random.Generator,
    ) -> "Grouping":
        """`found` is the survey's table of groups, and `keys` its keys as features."""
        distinct, group = find_groups(keys, used)
        spans = [
            _span(found, what, ruler, group) if f"first {what}" in found.columns else None
            for what, ruler in zip(("time", "cluster"), rulers, strict=True)
        ]
        finder = GroupMap(used, distinct, np.zeros(len(distinct) + 1, dtype=np.intp))
        if not any(rulers):
            judged = np.eye(N_FOLDS, dtype=bool)
            return cls(keys.schema, finder, spans, None, np.arange(N_FOLDS), ~judged, judged)
        splits = validation_splits(cells.count, cells.design, rng, N_FOLDS)
        sides = np.zeros((cells.count, len(splits)), dtype=np.int8)
        for fold, (learn, unseen) in enumerate(splits):
            sides[learn, fold], sides[unseen, fold] = 1, 2
        kinds, kind_of_cell = np.unique(sides, axis=0, return_inverse=True)
        return cls(keys.schema, finder, spans, cells, kind_of_cell, kinds.T == 1, kinds.T == 2)

    @property
    def n_groups(self) -> int:
        return len(self.finder.keys)

    @property
    def n_kinds(self) -> int:
        return self.judged.shape[1]

    def groups(self, rows: Rows) -> Ints:
        group = self.finder.apply(rows.features(self.schema, self.finder.used_features))
        if group.max() == self.n_groups:
            raise changed_rows()
        return group

    def kinds(self, rows: Rows, group: Ints) -> Ints:
        if self.cells is not None:
            return self.kind_of_cell.take(self.cells.of(rows.outcomes.design, rows.positions))
        assert self.spans[0] is not None
        first, count = self.spans[0]
        return ((rows.positions - first[group]) * N_FOLDS // count[group]).clip(0, N_FOLDS - 1)

    def units(self, ranks: Units, group: Ints, scale: Scale) -> Units:
        """Runs of equal length within each group's own span, so that a short one has many."""

        def cut(own: Ints, span: _Span, most: int) -> Ints:
            first, count = span
            return ((own - first[group]) // (-(-count // scale.n_units))[group]).clip(0, most - 1)

        return [
            None if own is None or span is None else cut(own, span, min(count, scale.n_units))
            for own, span, count in zip(ranks, self.spans, scale.counts, strict=True)
        ]


def _span(found: pl.DataFrame, what: str, ruler: Ruler | None, group: Ints) -> _Span:
    def ranks(values: pl.Series) -> Ints:
        # A missing value is refused later, where its row is known.
        return ruler.ranks(values.fill_null(ruler.marks[0])) if ruler else values.to_numpy()

    first = np.full(group.max() + 1, np.iinfo(np.int64).max)
    last = np.zeros_like(first)
    np.minimum.at(first, group, ranks(found[f"first {what}"]))
    np.maximum.at(last, group, ranks(found[f"last {what}"]))
    return first, last - first + 1


class GroupSums:
    """One pass for the overall sums and the standings, and one for each further batch of groups."""

    def __init__(self, passes: Passes, grouping: Grouping) -> None:
        self.passes, self.grouping = passes, grouping
        n_groups, n_models = grouping.n_groups, passes.n_models
        scale, everywhere = passes.scale(n_groups), passes.scale(1)
        self._scale = scale
        self._batch = batch = min(
            n_groups, 2 * MOST_NUMBERS // (scale.n_units * (n_models + 1)) + 1
        )

        def start() -> list[Tally]:
            by_kind = Tally(n_groups * grouping.n_kinds, [1, 0], n_models)
            return [everywhere.tally(1, n_models), by_kind, scale.tally(batch, n_models)]

        def fill(tallies: list[Tally], rows: Rows) -> None:
            outcomes, group = rows.outcomes, grouping.groups(rows)
            losses, weights, one = outcomes.losses, outcomes.design.weights, np.zeros_like(group)
            tallies[0].add(losses, weights, one, everywhere.units(rows.ranks))
            tallies[0].add_average(outcomes, one)
            part = group * grouping.n_kinds + grouping.kinds(rows, group)
            tallies[1].add(losses, weights, part, [one, None])
            _add_batch(tallies[2], rows, group, grouping, scale, 0)

        used = grouping.finder.used_features
        self.overall, by_kind, self._first = passes.run(
            start, fill, used, "Summing losses", n_groups
        )
        counts = by_kind.rows.reshape(n_groups, -1)
        # A group whose rows were all dropped is not a region.
        self.present = np.flatnonzero(counts.any(axis=1))
        self.counts, self.totals = counts[self.present], self.by_kind(by_kind)

    def by_kind(self, tally: Tally) -> Floats:
        """Totals of shape (groups, kinds, models)."""
        assert tally.tables[0] is not None
        shape = (self.grouping.n_groups, self.grouping.n_kinds, -1)
        return tally.tables[0].totals.reshape(shape)[self.present]

    def each(self) -> Iterator[LossSums]:
        tally, first = self._first, 0
        for group in self.present.tolist():
            if group >= first + self._batch:
                tally, first = self._sum_batch(group), group
            yield tally.sums(slice(group - first, group - first + 1))

    def _sum_batch(self, first: int) -> Tally:
        grouping, scale = self.grouping, self._scale
        shape = (self._batch, self.passes.n_models)

        def fill(tallies: list[Tally], rows: Rows) -> None:
            _add_batch(tallies[0], rows, grouping.groups(rows), grouping, scale, first)

        return self.passes.run(
            lambda: [scale.tally(*shape)],
            fill,
            grouping.finder.used_features,
            "Summing more groups",
            grouping.n_groups,
        )[0]


def _add_batch(
    tally: Tally, rows: Rows, group: Ints, grouping: Grouping, scale: Scale, first: int
) -> None:
    losses, design, ranks = rows.outcomes.losses, rows.outcomes.design, list(rows.ranks)
    if tally.n_parts < grouping.n_groups:
        own = np.flatnonzero((group >= first) & (group < first + tally.n_parts))
        losses, design, group = take_rows(losses, own), design.take(own), group[own]
        ranks = [None if along is None else along[own] for along in ranks]
    tally.add(losses, design.weights, group - first, grouping.units(ranks, group, scale))


class StreamContest:
    def __init__(self, sums: GroupSums, best: int) -> None:
        self._sums, self._best = sums, best
        # They need the best model, and so ride on the first pass after it is known.
        self._squares: Floats | None = None
        grouping, occupied = sums.grouping, sums.counts.sum(axis=0) > 0
        real = (grouping.learning & occupied).any(axis=1) & (grouping.judged & occupied).any(axis=1)
        self._judged = grouping.judged[real]
        self.whole = self._standings(occupied)
        self.folds = [self._standings(kinds) for kinds in grouping.learning[real]]

    def savings(self, models: Sequence[Ints]) -> Savings:
        grouping = self._sums.grouping
        chosen = np.full((grouping.n_groups, grouping.n_kinds), -1, dtype=np.int32)
        for own, kinds in zip(models, self._judged, strict=True):
            chosen[np.ix_(self._sums.present, kinds)] = own[:, None]

        def judge(rows: Rows) -> tuple[Ints, Floats]:
            group = grouping.groups(rows)
            model = chosen[group, grouping.kinds(rows, group)]
            judged = np.flatnonzero(model >= 0)
            return judged, rows.outcomes.losses[judged, model[judged]]

        used = grouping.finder.used_features
        besides = self._squaring() if self._squares is None else None
        savings, others = self._sums.passes.savings(
            judge, self._best, used, grouping.n_groups, besides
        )
        if others:
            self._squares = self._sums.by_kind(others[0])
        return savings

    def _standings(self, kinds: Bools) -> Standings:
        totals = self._sums.totals[:, kinds].sum(axis=1)
        counts = self._sums.counts[:, kinds].sum(axis=1)
        return Standings(counts, totals - totals[:, [self._best]], partial(self._squares_of, kinds))

    def _squares_of(self, kinds: Bools, models: Ints) -> Floats:
        if self._squares is None:
            grouping = self._sums.grouping
            used, doing = grouping.finder.used_features, "Weighing small leads"
            (tally,) = self._sums.passes.run(*self._squaring(), used, doing, grouping.n_groups)
            self._squares = self._sums.by_kind(tally)
        return self._squares[np.arange(len(models)), :, models][:, kinds].sum(axis=1)

    def _squaring(self) -> tuple[Start, Fill]:
        grouping, best, n_models = self._sums.grouping, self._best, self._sums.passes.n_models

        def fill(tallies: list[Tally], rows: Rows) -> None:
            group, losses = grouping.groups(rows), rows.outcomes.losses
            weights = rows.outcomes.design.weights
            tallies[0].add(
                (losses - losses[:, [best]]) ** 2,
                None if weights is None else weights**2,
                group * grouping.n_kinds + grouping.kinds(rows, group),
                [np.zeros_like(group), None],
            )

        return lambda: [Tally(grouping.n_groups * grouping.n_kinds, [1, 0], n_models)], fill
