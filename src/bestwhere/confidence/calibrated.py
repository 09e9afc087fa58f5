"""Standard errors that allow for serial dependence, clusters and unequal weights."""

import math
from functools import lru_cache

import numpy as np

from bestwhere.arrays import Floats
from bestwhere.confidence.noise import Noise
from bestwhere.confidence.spectrum import cosines, whitened
from bestwhere.confidence.sums import UnitSums

MOST_DEGREES = 128


def calibrated_noise(sums, serial=True) -> Noise:
    in_time, by_cluster = sums.in_time, sums.by_cluster
    parts = []
    if in_time is not None:
        parts.append(_one_way(in_time, serial))
    if by_cluster is not None:
        parts.append(_one_way(by_cluster, False))
    if len(parts) == 1:
        return parts[0]
    df = min(part.factor.shape[1] for part in parts)
    factor = sum(p.factor[:, :df] * math.sqrt(p.factor.shape[1] / df) for p in parts)
    return Noise(factor, np.hstack([part.shares for part in parts]))


def _one_way(residuals: UnitSums, serial: bool) -> Noise:
    groups = _balanced(residuals)
    count, total = len(groups.weights), groups.weights.sum()
    leverage = (1 - 1 / count) / np.maximum(total - groups.weights, 1e-12 * total)
    shares = np.ascontiguousarray(groups.totals.T * leverage)
    transforms = shares @ cosines(count, min(count - 1, MOST_DEGREES))
    if serial:
        transforms = whitened(transforms, count)
    return Noise(transforms / math.sqrt(transforms.shape[1]), shares)


def _balanced(units: UnitSums) -> UnitSums:
    share = units.weights / units.weights.sum()
    target = math.ceil(1.5 / (share @ share))
    if target >= len(share):
        return units
    slots = ((np.cumsum(share) - share / 2) * target).astype(np.int64)
    starts = np.flatnonzero(np.diff(slots, prepend=-1))
    return units.merged(starts if len(starts) > 1 else np.arange(2))
