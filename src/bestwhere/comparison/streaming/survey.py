"""The first pass: a sample of the rows, and the groups and labels that a sample could miss."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from bestwhere.arrays import Ints
from bestwhere.comparison.request import Request
from bestwhere.limits import check_limit
from bestwhere.tables.columns import as_labels
from bestwhere.tables.streams import Chunk, Stream

_MOST_UNGROUPED_ROWS = 1 << 20


@dataclass(frozen=True)
class Sampler:
    """One row from each run of `stride` rows, chosen by its position alone."""

    stride: int
    seed: int

    def between(self, start: int, stop: int) -> Ints:
        """The sampled positions from `start` up to `stop`."""
        first, last = start // self.stride, -(-stop // self.stride)
        # At random within the run, so that the sample cannot lock on to a cycle in the rows.
        bits = np.random.PCG64([self.seed, 2]).advance(first).random_raw(last - first)
        positions = np.arange(first, last) * self.stride + (bits % self.stride).astype(np.int64)
        return positions[(positions >= start) & (positions < stop)]


@dataclass(eq=False)
class Survey:
    n_rows: int
    sample: list[pl.DataFrame]
    # For `by`: a row for each group, with its keys as "key 0", ... and, as "first time",
    # "last time", "first cluster" and "last cluster", what it spans. Position stands in for time.
    groups: pl.DataFrame
    # The distinct actuals, where the loss treats them as labels.
    labels: pl.DataFrame | None

    def __iadd__(self, other: "Survey") -> "Survey":
        self.n_rows += other.n_rows
        self.sample += other.sample
        if other.groups.width:
            self.groups = _one_row_a_group([self.groups, other.groups])
        if self.labels is not None and other.labels is not None:
            self.labels = _distinct([self.labels, other.labels])
        return self


def take_survey(stream: Stream, request: Request, sampler: Sampler) -> Survey:
    columns: list[Any] = request.columns([*request.features, *request.by])
    return stream.reduce(partial(_survey, request, sampler), columns, "Sampling rows")


def _survey(request: Request, sampler: Sampler, chunks: Iterable[Chunk]) -> Survey:
    has_labels = request.loss is not None and (
        request.positive is not None or request.loss.name == "zero_one"
    )
    n_rows, sample, groups, labels = 0, [], [], []
    for start, frame in chunks:
        n_rows += frame.height
        rows = sampler.between(start, start + frame.height) - start
        sample.append(frame[pl.Series(rows.astype(np.uint32))])
        if pl.String in frame.dtypes:
            sample[-1] = _copied(sample[-1])
        if request.by:
            groups.append(_spans(request, start, frame))
            if sum(map(len, groups[1:])) > _MOST_UNGROUPED_ROWS:
                groups = [_one_row_a_group(groups)]
        if has_labels:
            labels.append(as_labels(frame[str(request.actual)]).unique().to_frame())
    return Survey(
        n_rows,
        [_copied(pl.concat(sample, how="vertical_relaxed", rechunk=True))],
        _one_row_a_group(groups) if groups else pl.DataFrame(),
        _distinct(labels) if labels else None,
    )


def _copied(frame: pl.DataFrame) -> pl.DataFrame:
    """Gathered text still points into the whole chunk's, and would keep all of that in memory."""
    return frame.with_columns(pl.selectors.string(include_categorical=True).cast(pl.String) + "")


def _spans(request: Request, start: int, frame: pl.DataFrame) -> pl.DataFrame:
    columns = {f"key {k}": _as_key(frame[str(name)]) for k, name in enumerate(request.by)}
    along = {"time": request.time, "cluster": request.cluster}
    values = {what: as_labels(frame[str(name)]) for what, name in along.items() if name is not None}
    values = values or {"time": pl.Series(np.arange(start, start + frame.height))}
    ends = {f"{end} {what}": own for what, own in values.items() for end in ("first", "last")}
    return pl.DataFrame(columns | ends)


def _as_key(column: pl.Series) -> pl.Series:
    return column if isinstance(column.dtype, pl.Categorical) else as_labels(column)


def _one_row_a_group(frames: list[pl.DataFrame]) -> pl.DataFrame:
    named = pl.selectors.starts_with
    groups = (
        pl.concat(frames, how="vertical_relaxed")
        .group_by(named("key"))
        .agg(named("first").min(), named("last").max())
    )
    check_limit("groups", groups.height, "Group by coarser columns, or make them features.")
    return _copied(groups)


def _distinct(frames: list[pl.DataFrame]) -> pl.DataFrame:
    labels = pl.concat(frames, how="vertical_relaxed").unique()
    check_limit("categories", labels.height, "Check that `actual=` holds labels.")
    return _copied(labels)
