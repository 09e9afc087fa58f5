"""A chunk's rows, scored as they would be within the whole table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bestwhere.arrays import Floats, Ints
from bestwhere.checks import Dropped
from bestwhere.comparison.inputs import read_forecasts
from bestwhere.comparison.request import Request
from bestwhere.comparison.streaming.layout import Ruler
from bestwhere.confidence.design import Design
from bestwhere.regions.features import Feature, Features
from bestwhere.regions.outcomes import Outcomes
from bestwhere.tables.columns import as_labels, codes_among, is_text, read_numbers, read_weights
from bestwhere.tables.features import match_features
from bestwhere.tables.frames import Table


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """The rows of a chunk that were not dropped. Their design holds the rulers' ranks."""

    positions: Ints
    outcomes: Outcomes
    dropped: Dropped
    table: Table
    kept: Ints | None

    @property
    def ranks(self) -> tuple[Ints | None, Ints | None]:
        """In time, or in the table if there is neither time nor cluster; and among the clusters."""
        design = self.outcomes.design
        unmarked = design.period is None and design.cluster is None
        return self.positions if unmarked else design.period, design.cluster

    def features(self, schema: tuple[Feature, ...], used: Sequence[int]) -> Features:
        features = match_features(self.table, schema, used)
        return features if self.kept is None else features.take(self.kept)


@dataclass(frozen=True, eq=False)
class LabelCodes:
    """Labels turned into numbers, since one chunk may lack some and so be misread."""

    levels: pl.Series
    # The number for each level, then for any other label, then for a missing one.
    numbers: Floats
    columns: Sequence[str]

    @classmethod
    def find(cls, request: Request, seen: pl.DataFrame | None) -> "LabelCodes | None":
        if seen is None or request.loss is None:
            return None
        levels, actual = seen.to_series().drop_nulls().sort(), str(request.actual)
        if request.positive is not None:
            table = Table(levels.to_frame())
            numbers = read_forecasts(table, actual, [], request.loss, request.positive)[0]
            return cls(levels, np.append(numbers, [0.0, np.nan]), [actual])
        if not is_text(levels):
            levels = levels.cast(pl.Float64)
            if levels.is_in([0.0, 1.0]).all():
                return None
        numbers = np.append(np.arange(len(levels) + 1), np.nan)
        return cls(levels, numbers, [actual, *map(str, request.models)])

    def encode(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(self._encode(frame[name]) for name in self.columns)

    def _encode(self, labels: pl.Series) -> pl.Series:
        if self.levels.dtype == pl.Float64:
            numbers = read_numbers(labels, f"Column {labels.name!r}")
            labels = pl.Series(labels.name, np.where(np.isfinite(numbers), numbers, np.nan))
        codes = codes_among(as_labels(labels).cast(self.levels.dtype), self.levels, missing=-1)
        return pl.Series(labels.name, self.numbers.take(codes))


@dataclass(frozen=True, eq=False)
class Scorer:
    request: Request
    time: Ruler | None
    cluster: Ruler | None
    labels: LabelCodes | None

    @property
    def counts(self) -> tuple[int, int]:
        """How many ranks there are in time, and among the clusters."""
        time, cluster = self.time, self.cluster
        return len(time.marks) if time else 0, len(cluster.marks) if cluster else 0

    def score(self, frame: pl.DataFrame, positions: Ints) -> ScoredRows:
        request = self.request
        design = Design(
            None
            if request.weight is None
            else read_weights(frame[str(request.weight)], partial=True),
            None if self.time is None else self.time.ranks(frame[str(request.time)]),
            None if self.cluster is None else self.cluster.ranks(frame[str(request.cluster)]),
        )
        if self.labels is not None:
            frame, request = self.labels.encode(frame), replace(request, positive=None)
        table = Table(frame)
        outcomes, kept, dropped = request.score(table, design)
        if self.labels is not None and self.request.positive is None:
            # The numbers only stand for labels, so there is nothing to average.
            outcomes = replace(outcomes, loss=None, actual=None, predictions=None)
        return ScoredRows(
            positions if kept is None else positions[kept], outcomes, dropped, table, kept
        )
