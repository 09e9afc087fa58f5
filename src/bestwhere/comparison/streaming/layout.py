"""Where a row lies in time and among the clusters, and so on which side of each split.

Everything here follows from a row's values or its position in the whole table, never from the
piece that it arrived in.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from bestwhere.arrays import Ints
from bestwhere.confidence.design import Design
from bestwhere.regions.features import Features
from bestwhere.regions.folds import deal, stages
from bestwhere.regions.order import apparent_design
from bestwhere.tables.columns import as_labels, codes_among, is_text, read_design

_MOST_MARKS = 16_384
# Multiples of the numbers of parts that `regions.folds` cuts time and the clusters into.
_N_STAGES = 210
_N_PILES = 30


@dataclass(frozen=True, eq=False)
class Ruler:
    """Ranks times or clusters among those of the sample. Any other joins the one before it."""

    # "time" or "cluster".
    role: str
    marks: pl.Series

    @classmethod
    def from_sample(cls, role: str, values: pl.Series) -> "Ruler":
        read_design(len(values), **{role: values})
        levels = as_labels(values).unique().sort()
        return cls(role, levels.gather_every(-(-len(levels) // _MOST_MARKS)))

    def ranks(self, values: pl.Series) -> Ints:
        values = values if isinstance(values.dtype, pl.Categorical) else as_labels(values)
        if values.has_nulls():
            read_design(len(values), **{self.role: values})
        if values.is_empty():
            return np.zeros(0, dtype=np.intp)
        if is_text(values):
            levels = as_labels(values.unique())
            if self.role == "time":
                # Text times must all be laid out as the sample's are.
                read_design(len(levels) + 1, time=pl.concat([self.marks.head(1), levels]))
            places = self.marks.search_sorted(levels, side="right").to_numpy().astype(np.intp)
            return np.maximum(places - 1, 0).take(codes_among(values, levels, missing=0))
        if not values.dtype.is_numeric() or values.dtype.is_decimal():
            values = values.cast(self.marks.dtype)
        edges, numbers = _numbers(self.marks)[1:], _numbers(values)
        if numbers.dtype.kind == "i":
            low, high = int(numbers.min()), int(numbers.max())
            if high - low < len(numbers):
                # Searching once for each possible value is much faster than once for each row.
                table = np.searchsorted(edges, low + np.arange(high - low + 1), "right")
                return table.take(numbers.astype(np.int64, copy=False) - low)
        return np.searchsorted(edges, numbers, "right")


def _numbers(values: pl.Series) -> Ints:
    plain = values.to_physical()
    # NumPy has no integers of 128 bits. Rounding keeps the order, which is all that matters.
    return (plain.cast(pl.Float64) if plain.dtype == pl.Int128 else plain).to_numpy()


@dataclass(frozen=True, eq=False)
class SplitGrid:
    """A grid of stages in time and piles of clusters, which `regions.folds` splits like rows.

    With neither time nor cluster, the piles are of blocks of consecutive rows.
    """

    # By the rank of a time, and by the rank of a cluster or the number of a block.
    stage: Ints | None
    pile: Ints | None
    n_piles: int
    # The first row of each block.
    starts: Ints

    @classmethod
    def from_sample(
        cls, sample: Design, counts: tuple[int, int], starts: Ints, rng: np.random.Generator
    ) -> "SplitGrid":
        """`sample` holds ranks, and `counts` says how many times and clusters there can be."""
        stage = pile = None
        n_times, n_clusters = counts
        cluster, n_piles = sample.cluster, 1
        if sample.period is not None:
            stage = np.zeros(n_times, dtype=np.intp)
            stage[sample.period] = stages(sample.period, _N_STAGES)
            stage = np.maximum.accumulate(stage)
        elif cluster is None:
            n_clusters = len(starts)
            cluster = np.arange(n_clusters)
        if cluster is not None:
            n_piles = min(_N_PILES, n_clusters)
            # Clusters whose sampled rows were all dropped need a pile too.
            every = np.append(np.arange(n_clusters), cluster)
            pile = deal(len(every), Design(cluster=every), n_piles, rng)[:n_clusters]
            pile = pile.astype(np.intp)
        return cls(stage, pile, n_piles, starts)

    @property
    def count(self) -> int:
        return self.n_piles * (1 if self.stage is None else _N_STAGES)

    @property
    def design(self) -> Design:
        """With one row for each cell."""
        stage, pile = np.divmod(np.arange(self.count), self.n_piles)
        return Design(
            None, None if self.stage is None else stage, None if self.pile is None else pile
        )

    def of(self, design: Design, positions: Ints) -> Ints:
        """Each row's cell."""
        if self.pile is None:
            assert self.stage is not None and design.period is not None
            return self.stage.take(design.period)
        if design.cluster is None:
            first, last = np.searchsorted(self.starts, positions[[0, -1]], "right")
            ends = np.searchsorted(positions, self.starts[first:last])
            return self.pile[first - 1 : last].repeat(
                np.diff(ends, prepend=0, append=len(positions))
            )
        if self.stage is None or design.period is None:
            return self.pile.take(design.cluster)
        return self.stage.take(design.period) * self.n_piles + self.pile.take(design.cluster)


def block_starts(sample: Features, positions: Ints, design: Design, n_rows: int) -> Ints:
    """Where each of the clusters starts that the order of the sample shows, or else √n blocks."""
    cluster = apparent_design(sample, design).cluster
    if cluster is None or design.cluster is not None:
        return np.arange(0, n_rows, max(1, math.isqrt(n_rows)))
    return np.append(0, positions[1:][np.diff(cluster) > 0])
