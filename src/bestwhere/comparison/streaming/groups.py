"""Given groups in a stream. Every row counts towards its group's model; nothing is sampled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from bestwhere.arrays import Bools, Floats, Ints
from bestwhere.comparison.streaming.layout import Ruler, SplitGrid
from bestwhere.comparison.streaming.passes import Fill, Passes, Start, changed_rows
from bestwhere.comparison.streaming.rows import ScoredRows
from bestwhere.comparison.streaming.tally import MOST_NUMBERS, Tally, UnitRuns, Units
from bestwhere.confidence.sums import MOST_UNITS, LossSums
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
    grid: SplitGrid | None
    kind_of_cell: Ints
    # By fold and kind.
    learning: Bools
    judged: Bools
    # Whether each group's rows are spread over the whole table's units, as if it were not sorted.
    is_riffled: bool = False

    @classmethod
    def plan(
        cls,
        found: pl.DataFrame,
        keys: Features,
        rulers: Sequence[Ruler | None],
        grid: SplitGrid,
        rng: np.random.Generator,
    ) -> "Grouping":
        """`found` is the survey's table of groups, and `keys` its keys as features."""
        used = list(keys.columns)
        distinct, group = find_groups(keys, used)
        spans = [
            _span(found, what, ruler, group) if f"first {what}" in found.columns else None
            for what, ruler in zip(("time", "cluster"), rulers, strict=True)
        ]
        finder = GroupMap(used, distinct, np.zeros(len(distinct) + 1, dtype=np.intp))
        if not any(rulers):
            judged = np.eye(N_FOLDS, dtype=bool)
            return cls(keys.schema, finder, spans, None, np.arange(N_FOLDS), ~judged, judged)
        splits = validation_splits(grid.count, grid.design, rng, N_FOLDS)
        sides = np.zeros((grid.count, len(splits)), dtype=np.int8)
        for fold, (learn, unseen) in enumerate(splits):
            sides[learn, fold], sides[unseen, fold] = 1, 2
        kinds, kind_of_cell = np.unique(sides, axis=0, return_inverse=True)
        return cls(keys.schema, finder, spans, grid, kind_of_cell, kinds.T == 1, kinds.T == 2)

    @property
    def n_groups(self) -> int:
        return len(self.finder.keys)

    @property
    def n_kinds(self) -> int:
        return self.judged.shape[1]

    @property
    def has_one_run_each(self) -> bool:
        assert self.spans[0] is not None
        first, count = self.spans[0]
        return bool(4 * self.n_groups <= count.sum() == (first + count).max())

    def ranks(self, rows: ScoredRows, group: Ints, n_rows: int) -> Units:
        if not self.is_riffled:
            return rows.ranks
        assert self.spans[0] is not None
        first, count = (own.take(group) for own in self.spans[0])
        shares = (rows.positions - first + 0.5) / count
        return [(shares * n_rows).astype(np.intp).clip(0, n_rows - 1), None]

    def groups(self, rows: ScoredRows) -> Ints:
        group = self.finder.apply(rows.features(self.schema, self.finder.used_features))
        if group.max() == self.n_groups:
            raise changed_rows()
        return group

    def parts(self, rows: ScoredRows, group: Ints) -> Ints:
        """group × `n_kinds` + kind."""
        if self.grid is not None:
            kind = self.kind_of_cell.take(self.grid.of(rows.outcomes.design, rows.positions))
        else:
            assert self.spans[0] is not None
            first, count = (own.take(group) for own in self.spans[0])
            kind = ((rows.positions - first) * N_FOLDS // count).clip(0, N_FOLDS - 1)
        return group * self.n_kinds + kind

    def units(self, ranks: Units, group: Ints, runs: UnitRuns) -> Units:
        """Runs of equal length within each group's own span, so that a short one has many."""

        def cut(own: Ints, span: _Span, most: int) -> Ints:
            first, count = span
            return ((own - first[group]) // (-(-count // runs.n_units))[group]).clip(0, most - 1)

        return [
            None if own is None or span is None else cut(own, span, min(count, runs.n_units))
            for own, span, count in zip(ranks, self.spans, runs.counts, strict=True)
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

    def __init__(self, passes: Passes, grouping: Grouping, likely_best: int) -> None:
        self.passes, self.grouping = passes, grouping
        n_groups, n_models = grouping.n_groups, passes.n_models
        n_parts, everywhere = n_groups * grouping.n_kinds, passes.runs(1)
        self._runs = runs = passes.runs(n_groups)
        self._batch = batch = min(n_groups, 2 * MOST_NUMBERS // (runs.n_units * (n_models + 1)) + 1)
        # With few groups, each part keeps all its units, and savings need no further pass.
        self.is_detailed = is_detailed = passes.runs(n_parts).n_units == MOST_UNITS

        def start() -> list[Tally]:
            squares, by_part = (Tally(n_parts, [1], n_models) for _ in range(2))
            by_part = everywhere.tally(n_parts, n_models) if is_detailed else by_part
            return [everywhere.tally(1, n_models), by_part, squares, runs.tally(batch, n_models)]

        def fill(tallies: list[Tally], rows: ScoredRows) -> None:
            overall, by_part, squares, first = tallies
            outcomes, group = rows.outcomes, grouping.groups(rows)
            losses, weights, one = outcomes.losses, outcomes.design.weights, np.zeros_like(group)
            part, ranks = grouping.parts(rows, group), grouping.ranks(rows, group, runs.counts[0])
            overall.add(losses, weights, one, everywhere.units(rows.ranks))
            by_part.add(losses, weights, part, everywhere.units(ranks) if is_detailed else [one])
            overall.add_average(outcomes, one)
            if is_detailed:
                by_part.add_average(outcomes, part)
            _add_squares(squares, rows, part, likely_best)
            _add_batch(first, rows, group, grouping, runs, 0)

        tallies = self._run(start, fill, "Summing losses")
        self.overall, self.by_part, squares, self._first = tallies
        counts = squares.rows.reshape(n_groups, -1)
        # A group whose rows were all dropped is not a region.
        self.present = np.flatnonzero(counts.any(axis=1))
        self.counts, self.totals = counts[self.present], self._by_kind(self.by_part)
        self._squares = {likely_best: self._by_kind(squares)}

    def squares(self, best: int) -> Floats:
        """Σ (weight × the gap to `best`)². It takes a pass only if the sample had another best."""
        grouping, n_models = self.grouping, self.passes.n_models

        def fill(tallies: list[Tally], rows: ScoredRows) -> None:
            _add_squares(tallies[0], rows, grouping.parts(rows, grouping.groups(rows)), best)

        if best not in self._squares:
            shape = (grouping.n_groups * grouping.n_kinds, [1], n_models)
            (tally,) = self._run(lambda: [Tally(*shape)], fill, "Weighing small leads")
            self._squares = {best: self._by_kind(tally)}
        return self._squares[best]

    def _by_kind(self, tally: Tally) -> Floats:
        """Totals of shape (groups, kinds, models)."""
        totals = next(table.totals for table in tally.tables if table is not None)
        shape = (self.grouping.n_groups, self.grouping.n_kinds, -1, self.passes.n_models)
        return totals.reshape(shape).sum(axis=2)[self.present]

    def each(self) -> Iterator[LossSums]:
        tally, first = self._first, 0
        for group in self.present.tolist():
            if group >= first + self._batch:
                tally, first = self._sum_batch(group), group
            yield tally.sums(slice(group - first, group - first + 1))

    def _sum_batch(self, first: int) -> Tally:
        grouping, runs = self.grouping, self._runs
        shape = (self._batch, self.passes.n_models)

        def fill(tallies: list[Tally], rows: ScoredRows) -> None:
            _add_batch(tallies[0], rows, grouping.groups(rows), grouping, runs, first)

        return self._run(lambda: [runs.tally(*shape)], fill, "Summing more groups")[0]

    def _run(self, start: Start, fill: Fill, doing: str) -> list[Tally]:
        used = self.grouping.finder.used_features
        return self.passes.run(start, fill, used, doing, self.grouping.n_groups)


def _add_squares(tally: Tally, rows: ScoredRows, part: Ints, best: int) -> None:
    losses, weights = rows.outcomes.losses, rows.outcomes.design.weights
    gaps = losses - losses[:, best, None]
    weights = None if weights is None else weights**2
    tally.add(np.square(gaps, out=gaps), weights, part, [np.zeros_like(part)])


def _add_batch(
    tally: Tally, rows: ScoredRows, group: Ints, grouping: Grouping, runs: UnitRuns, first: int
) -> None:
    losses, design, ranks = rows.outcomes.losses, rows.outcomes.design, list(rows.ranks)
    if tally.n_parts < grouping.n_groups:
        own = np.flatnonzero((group >= first) & (group < first + tally.n_parts))
        losses, design, group = take_rows(losses, own), design.take(own), group[own]
        ranks = [None if along is None else along[own] for along in ranks]
    tally.add(losses, design.weights, group - first, grouping.units(ranks, group, runs))


class StreamContest:
    def __init__(self, sums: GroupSums, best: int) -> None:
        self._sums, self._best = sums, best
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

        if self._sums.is_detailed:
            return self._sums.by_part.savings(self._best, chosen.ravel())

        n_rows = self._sums.passes.counts[0]

        def judge(rows: ScoredRows) -> tuple[Ints, Floats, Units]:
            group = grouping.groups(rows)
            model = chosen.take(grouping.parts(rows, group))
            judged = np.flatnonzero(model >= 0)
            return (
                judged,
                rows.outcomes.losses[judged, model[judged]],
                grouping.ranks(rows, group, n_rows),
            )

        used = grouping.finder.used_features
        return self._sums.passes.savings(judge, self._best, used, grouping.n_groups)

    def _standings(self, kinds: Bools) -> Standings:
        totals = self._sums.totals[:, kinds].sum(axis=1)
        counts = self._sums.counts[:, kinds].sum(axis=1)
        return Standings(counts, totals - totals[:, [self._best]], partial(self._squares_of, kinds))

    def _squares_of(self, kinds: Bools, models: Ints) -> Floats:
        squares = self._sums.squares(self._best)
        return squares[np.arange(len(models)), :, models][:, kinds].sum(axis=1)
