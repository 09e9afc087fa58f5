"""The textbook block bootstraps: stationary (Politis and Romano), circular and moving."""

import math

import numpy as np
from numba import njit

from bestwhere.arrays import Floats, Ints, Seed
from bestwhere.confidence.sums import UnitSums

_BLOCKS_A_BATCH = 1 << 16


def draw_blocks(
    scheme: str, n_units: int, block_size: int, count: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """The first units and lengths of `count` blocks. A block past the end wraps around."""
    starts = rng.integers(n_units - block_size + 1 if scheme == "moving" else n_units, size=count)
    if scheme != "stationary" or block_size == 1:
        return starts, np.full(count, block_size)
    # Geometric lengths with mean `block_size`, by inversion.
    lengths = rng.standard_exponential(count) / -math.log1p(-1 / block_size)
    return starts, lengths.astype(np.int64) + 1


def resampled_errors(
    residuals: UnitSums,
    scheme: str,
    block_size: int,
    n_resamples: int,
    rng: Seed,
) -> Floats:
    """Σ residuals / Σ weights over each resample of the units; (resamples, models).

    Blocks are laid end to end, and the one that completes a resample is cut short. A block's sum is
    a difference of two prefix sums, so the cost does not grow with its length.
    """
    n_units, generator = len(residuals.weights), np.random.default_rng(rng)
    prefix = _prefix_sums(np.ascontiguousarray(residuals.totals), residuals.weights)
    sums = np.zeros((n_resamples, prefix.shape[1]))
    done = filled = 0
    while done < n_resamples:
        count = min(_BLOCKS_A_BATCH, (n_resamples - done) * (n_units // block_size + 2))
        starts, lengths = draw_blocks(scheme, n_units, block_size, count, generator)
        done, filled = _add_blocks(prefix, starts, lengths, sums, done, filled)
    return sums[:, :-1] / sums[:, -1:]


@njit(cache=True, nogil=True)
def _prefix_sums(residuals: Floats, weights: Floats) -> Floats:
    n_units, n_models = residuals.shape
    prefix = np.zeros((n_units + 1, n_models + 1))
    for unit in range(n_units):
        for model in range(n_models):
            prefix[unit + 1, model] = prefix[unit, model] + residuals[unit, model]
        prefix[unit + 1, n_models] = prefix[unit, n_models] + weights[unit]
    return prefix


@njit(cache=True, nogil=True)
def _add_blocks(
    prefix: Floats, starts: Ints, lengths: Ints, sums: Floats, done: int, filled: int
) -> tuple[int, int]:
    n_units, width = len(prefix) - 1, prefix.shape[1]
    for block in range(len(starts)):
        length = min(lengths[block], n_units - filled)
        start = starts[block]
        stop = start + length
        if stop > n_units:
            stop -= n_units
            for column in range(width):
                sums[done, column] += prefix[n_units, column]
        for column in range(width):
            sums[done, column] += prefix[stop, column] - prefix[start, column]
        filled += length
        if filled == n_units:
            done, filled = done + 1, 0
            if done == len(sums):
                break
    return done, filled
