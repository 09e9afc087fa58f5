"""Passes over every row, each of which fills some tallies."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.checks import Dropped
from bestwhere.comparison.streaming.rows import ScoredRows, Scorer
from bestwhere.comparison.streaming.survey import Sampler
from bestwhere.comparison.streaming.tally import Tally, UnitRuns, Units, units_for
from bestwhere.errors import InputError
from bestwhere.regions.features import Feature
from bestwhere.regions.outcomes import Savings
from bestwhere.tables.streams import Chunk, Stream, at_least, renumbered

# These go to every worker, so they must not refer to the sample or to whatever holds it.
Start: TypeAlias = Callable[[], list[Tally]]
Fill: TypeAlias = Callable[[list[Tally], ScoredRows], None]
# Which of the rows are judged, the loss that a strategy has on each, and every row's ranks.
Judge: TypeAlias = Callable[[ScoredRows], tuple[Ints, Floats, Units]]


def changed_rows() -> InputError:
    return InputError(
        "The table's rows, or their order, differ from one reading to the next. Write it to "
        "Parquet first, or wait until its files are complete."
    )


@dataclass(eq=False)
class _Filled:
    tallies: list[Tally]
    dropped: Dropped
    checksum: Floats

    def __iadd__(self, other: "_Filled") -> "_Filled":
        for own, more in zip(self.tallies, other.tallies, strict=True):
            own += more
        return _Filled(self.tallies, self.dropped + other.dropped, self.checksum + other.checksum)


class Passes:
    def __init__(
        self,
        stream: Stream,
        scorer: Scorer,
        sampler: Sampler,
        sample: ScoredRows,
        schema: tuple[Feature, ...],
        *,
        is_split: bool,
    ) -> None:
        self._stream, self._scorer, self.schema = stream, scorer, schema
        n_times, n_clusters = scorer.counts
        by_position = not (n_times or n_clusters)
        self._sampler, self._checksum = None, np.zeros(2)
        if by_position and is_split and not stream.is_stable:
            # Rows are held out by position, so one that moved could teach the map and judge it.
            self._sampler = sampler
            self._checksum = _checksum(sample.outcomes.losses, sample.positions)
        # How many ranks there are of each kind in `ScoredRows.ranks`.
        self.counts = (stream.n_rows if by_position else n_times, n_clusters)
        self.n_models = len(scorer.request.models)
        self.dropped: Dropped | None = None

    def runs(self, n_parts: int) -> UnitRuns:
        return UnitRuns(self.counts, units_for(n_parts, self.n_models))

    def run(
        self, start: Start, fill: Fill, used: Sequence[int], doing: str, n_groups: int = 0
    ) -> list[Tally]:
        """`used` are the features that `fill` reads."""
        features = [self.schema[index] for index in used]
        columns = self._scorer.request.columns([feature.name for feature in features])
        # Each chunk builds look-up tables of the groups and categories, which must not dominate.
        fewest = 4 * max([n_groups, *(len(feature.categories) for feature in features)])
        work = partial(_fill, self._scorer, self._sampler, start, fill, fewest)
        filled = self._stream.reduce(work, list(map(str, columns)), doing)
        moved = abs(filled.checksum[0] - self._checksum[0]) > 1e-9 * self._checksum[1]
        if filled.dropped.n_rows != self._stream.n_rows or moved:
            raise changed_rows()
        self.dropped = filled.dropped
        return filled.tallies

    def savings(self, judge: Judge, best: int, used: Sequence[int], n_groups: int = 0) -> Savings:
        runs = self.runs(1)

        def fill(tallies: list[Tally], rows: ScoredRows) -> None:
            judged, achieved, ranks = judge(rows)
            outcomes, part = rows.outcomes.take(judged), np.zeros(len(judged), dtype=np.intp)
            units = runs.units([None if own is None else own[judged] for own in ranks])
            values = np.stack([outcomes.losses[:, best], achieved]).T
            tallies[0].add(values, outcomes.design.weights, part, units)
            tallies[0].add_average(outcomes, part)

        (tally,) = self.run(lambda: [runs.tally(1, 2)], fill, used, "Measuring the gain", n_groups)
        return tally.savings(0, np.array([1]))


def _fill(
    scorer: Scorer,
    sampler: Sampler | None,
    start: Start,
    fill: Fill,
    fewest: int,
    chunks: Iterable[Chunk],
) -> _Filled:
    filled = _Filled(start(), Dropped(0, 0, np.array(False)), np.zeros(2))
    for first, frame in at_least(fewest, chunks):
        if frame.is_empty():
            continue
        positions = np.arange(first, first + frame.height)
        with renumbered(positions):
            rows = scorer.score(frame, positions)
            if len(rows.positions):
                fill(filled.tallies, rows)
        if sampler is not None and len(rows.positions):
            sampled = sampler.between(first, int(rows.positions[-1]) + 1)
            places = np.searchsorted(rows.positions, sampled)
            places = places[rows.positions[places] == sampled]
            filled.checksum += _checksum(rows.outcomes.losses[places], rows.positions[places])
        filled.dropped += rows.dropped
    return filled


def _checksum(losses: Floats, positions: Ints) -> Floats:
    """A sum that changes if other rows take these positions, and its scale."""
    factors = positions % 1009 - 504.5
    return np.array([np.einsum("ij,i", losses, factors).sum(), 504.5 * np.abs(losses).sum()])
