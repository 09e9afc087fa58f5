"""Passes over every row, each of which fills some tallies."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.checks import Dropped
from bestwhere.comparison.streaming.rows import Rows, Scorer
from bestwhere.comparison.streaming.survey import Sampler
from bestwhere.comparison.streaming.tally import Scale, Tally, units_for
from bestwhere.errors import InputError
from bestwhere.regions.features import Feature
from bestwhere.regions.outcomes import Savings
from bestwhere.tables.streams import Chunk, Stream, at_least, renumbered

# These go to every worker, so they must not refer to the sample or to whatever holds it.
Start: TypeAlias = Callable[[], list[Tally]]
Fill: TypeAlias = Callable[[list[Tally], Rows], None]
# Which of the rows are judged, and the loss that a strategy has on each of those.
Judge: TypeAlias = Callable[[Rows], tuple[Ints, Floats]]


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
        source: Stream,
        scorer: Scorer,
        sampler: Sampler,
        sample: Rows,
        schema: tuple[Feature, ...],
        *,
        is_split: bool,
    ) -> None:
        self._source, self._scorer, self.schema = source, scorer, schema
        n_times, n_clusters = (len(r.marks) if r else 0 for r in (scorer.time, scorer.cluster))
        by_position = not (n_times or n_clusters)
        # If rows are held out by position, one that moved could teach the map and also judge it.
        self._sampler = sampler if by_position and is_split else None
        self._checksum = _checksum(sample, self._sampler)
        # How many ranks there are of each kind in `Rows.ranks`.
        self.counts = (source.n_rows if by_position else n_times, n_clusters)
        self.n_models = len(scorer.request.models)
        self.dropped: Dropped | None = None

    def scale(self, n_parts: int) -> Scale:
        return Scale(self.counts, units_for(n_parts, self.n_models))

    def run(
        self, start: Start, fill: Fill, used: Sequence[int], doing: str, n_groups: int = 0
    ) -> list[Tally]:
        """`used` are the features that `fill` reads."""
        features = [self.schema[index] for index in used]
        columns = self._scorer.request.columns([feature.name for feature in features])
        # Each chunk builds look-up tables of the groups and categories, which must not dominate.
        fewest = 16 * max([n_groups, *(len(feature.categories) for feature in features)])
        work = partial(_fill, self._scorer, self._sampler, start, fill, fewest)
        filled = self._source.reduce(work, list(map(str, columns)), doing)
        moved = abs(filled.checksum[0] - self._checksum[0]) > 1e-9 * self._checksum[1]
        if filled.dropped.n_rows != self._source.n_rows or moved:
            raise changed_rows()
        self.dropped = filled.dropped
        return filled.tallies

    def savings(
        self,
        judge: Judge,
        best: int,
        used: Sequence[int],
        n_groups: int = 0,
        besides: tuple[Start, Fill] | None = None,
    ) -> tuple[Savings, list[Tally]]:
        """The savings, and the tallies of any other work that shares the pass."""
        scale = self.scale(1)

        def judge_rows(tallies: list[Tally], rows: Rows) -> None:
            judged, achieved = judge(rows)
            outcomes, part = rows.outcomes.take(judged), np.zeros(len(judged), dtype=np.intp)
            single = outcomes.losses[:, best]
            units = scale.units([None if own is None else own[judged] for own in rows.ranks])
            values = np.stack([single - achieved, single]).T
            tallies[0].add(values, outcomes.design.weights, part, units)
            tallies[0].add_average(outcomes, part)
            if besides:
                besides[1](tallies[1:], rows)

        def start() -> list[Tally]:
            return [scale.tally(1, 2), *(besides[0]() if besides else ())]

        tally, *others = self.run(start, judge_rows, used, "Measuring the gain", n_groups)
        return Savings(tally.sums(), int(tally.rows[0]), tally.average_loss()), others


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
                filled.checksum += _checksum(rows, sampler)
        filled.dropped += rows.dropped
    return filled


def _checksum(rows: Rows, sampler: Sampler | None) -> Floats:
    """A sum over the sampled positions that changes if other rows take them, and its scale."""
    if sampler is None:
        return np.zeros(2)
    sampled = sampler.between(int(rows.positions[0]), int(rows.positions[-1]) + 1)
    places = np.searchsorted(rows.positions, sampled)
    places = places[rows.positions[places] == sampled]
    terms = rows.outcomes.losses[places] * np.cos(rows.positions[places])[:, None]
    return np.array([terms.sum(), np.abs(terms).sum()])
