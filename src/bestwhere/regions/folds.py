"""Splits of the rows that respect how they depend on each other.

With periods, later rows are judged by earlier ones. With clusters, no cluster is on both sides.
With neither, contiguous blocks are dealt to the folds, since row order may be time.
"""

import math
from typing import TypeAlias

import numpy as np

from bestwhere.arrays import Bools, Ints
from bestwhere.confidence.design import Design

# The rows to learn from and the rows to judge on, each in their original order.
Split: TypeAlias = tuple[Ints, Ints]


def hold_out(n_rows: int, design: Design, rng: np.random.Generator) -> Split:
    """Two thirds of the rows to learn from and one third to judge on. Either may be empty."""
    if design.period is None:
        unseen = deal(n_rows, design, 3, rng) == 0
        return np.flatnonzero(~unseen), np.flatnonzero(unseen)
    if design.cluster is None:
        late = stages(design.period, 3) == 2
        return np.flatnonzero(~late), np.flatnonzero(late)
    # Separating in both ways wastes rows, so more are held out along each.
    late = stages(design.period, 5) >= 3
    return _apart(~late, late, design.cluster, deal(n_rows, design, 5, rng) < 2)


def validation_splits(
    n_rows: int, design: Design, rng: np.random.Generator, n_folds: int = 5
) -> list[Split]:
    """Cross-validation in which no row is judged twice. With periods, the first are never."""
    splits: list[Split]
    if design.period is None:
        fold = deal(n_rows, design, n_folds, rng)
        splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]
    elif design.cluster is None:
        # What is learned from very few early rows says little about the final fit.
        stage = stages(design.period, n_folds + 2)
        splits = [
            (np.flatnonzero(stage < k), np.flatnonzero(stage == k)) for k in range(2, n_folds + 2)
        ]
    else:
        stage, fold = stages(design.period, 4), deal(n_rows, design, n_folds, rng)
        splits = [
            _apart(stage < k, (stage == k) & (fold == own), design.cluster, fold == own)
            for k in (2, 3)
            for own in range(n_folds)
        ]
    return [(learn, unseen) for learn, unseen in splits if len(learn) and len(unseen)]


def deal(n_rows: int, design: Design, n_folds: int, rng: np.random.Generator) -> Ints:
    """A fold for each row. Whole clusters, or else blocks of √n rows, are dealt in rounds."""
    if design.cluster is None:
        unit: Ints = np.arange(n_rows) // max(1, math.isqrt(n_rows) * design.serial)
        order = np.arange(unit[-1] + 1 if n_rows else 0)
    else:
        unit = design.cluster
        sizes = np.bincount(unit)
        # Largest first, so that each round deals clusters of about one size.
        order = np.lexsort((rng.random(len(sizes)), -sizes))
    rounds = np.tile(np.arange(n_folds, dtype=np.int16), (-(-len(order) // n_folds), 1))
    fold_of_unit = np.empty(len(order), dtype=np.int16)
    fold_of_unit[order] = rng.permuted(rounds, axis=1).ravel()[: len(order)]
    return fold_of_unit[unit]


def stages(period: Ints, n_stages: int) -> Ints:
    """Each row's stage: runs of whole periods in time order, of about equally many rows."""
    counts = np.bincount(period)
    middles = np.cumsum(counts) - counts / 2
    return (middles * n_stages / max(len(period), 1)).astype(np.int16)[period]


def _apart(early: Bools, late: Bools, cluster: Ints, unseen: Bools) -> Split:
    """Early against late rows. A cluster in both keeps only the side that `unseen` names."""
    in_early, in_late = np.zeros((2, cluster.max(initial=0) + 1), dtype=bool)
    in_early[cluster[early]] = in_late[cluster[late]] = True
    in_both = (in_early & in_late)[cluster]
    return np.flatnonzero(early & ~(in_both & unseen)), np.flatnonzero(late & ~(in_both & ~unseen))
