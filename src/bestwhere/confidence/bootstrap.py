"""The textbook block bootstraps: stationary (Politis and Romano), circular and moving."""

import math
from dataclasses import dataclass

import numpy as np

from bestwhere.arrays import Floats, Ints, Seed
from bestwhere.compiled import njit

_BLOCKS_A_BATCH = 1 << 14


@dataclass(frozen=True, eq=False)
class BlockBootstrap:
    """Blocks of units are laid end to end, and the one that completes a resample is cut short."""

    scheme: str
    block_size: int
    n_resamples: int
    rng: Seed

    def errors(self, totals: Floats, weights: Floats, means: Floats) -> Floats:
        """Each resample's Σ totals / Σ weights, less `means`: (resamples, models).

        A block's sum is a difference of two prefix sums, so its length costs nothing.
        """
        n_units, generator = len(totals), np.random.default_rng(self.rng)
        prefix = np.empty((n_units + 1, len(means) + 1))
        _accumulate(np.ascontiguousarray(totals), weights, means, prefix)
        # Not `zeros`, whose pages would each fault twice: once to be read and once to be written.
        sums = np.full((self.n_resamples, prefix.shape[1]), 0.0)
        done = filled = 0
        while done < self.n_resamples:
            wanted = (self.n_resamples - done) * (n_units // self.block_size + 2)
            starts, lengths = self.blocks(n_units, min(_BLOCKS_A_BATCH, wanted), generator)
            done, filled = _add_blocks(prefix, starts, lengths, sums, done, filled)
        sums /= sums[:, -1:].copy()
        return sums[:, :-1]

    def counts(self, weights: Floats) -> Floats:
        """How often each resample holds each unit, over its share of the total weight."""
        return self.errors(np.eye(len(weights)), weights / weights.sum(), np.zeros(len(weights)))

    def blocks(self, n_units: int, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """The first units and lengths of `count` blocks. A block past the end wraps around."""
        size = self.block_size
        starts = rng.integers(
            n_units - size + 1 if self.scheme == "moving" else n_units, size=count
        )
        if self.scheme != "stationary" or size == 1:
            return starts, np.full(count, size)
        # Geometric lengths with mean `size`, by inversion.
        lengths = rng.standard_exponential(count) * (-1 / math.log1p(-1 / size))
        return starts, lengths.astype(np.int64) + 1


@njit(cache=True, nogil=True)
def _accumulate(totals: Floats, weights: Floats, means: Floats, prefix: Floats) -> None:
    n_units, n_models = totals.shape
    prefix[0] = 0.0
    for unit in range(n_units):
        before, after, weight = prefix[unit], prefix[unit + 1], weights[unit]
        for model in range(n_models):
            after[model] = before[model] + (totals[unit, model] - weight * means[model])
        after[n_models] = before[n_models] + weight


@njit(cache=True, nogil=True)
def _add_blocks(
    prefix: Floats, starts: Ints, lengths: Ints, sums: Floats, done: int, filled: int
) -> tuple[int, int]:
    n_units, width = len(prefix) - 1, prefix.shape[1]
    for block in range(len(starts)):
        length = min(lengths[block], n_units - filled)
        start, total = starts[block], sums[done]
        stop = start + length
        if stop > n_units:
            stop -= n_units
            for column in range(width):
                total[column] += prefix[n_units, column]
        first, last = prefix[start], prefix[stop]
        for column in range(width):
            total[column] += last[column] - first[column]
        filled += length
        if filled == n_units:
            done, filled = done + 1, 0
            if done == len(sums):
                break
    return done, filled
