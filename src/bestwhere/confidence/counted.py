"""Resampled means from how often each resample holds each unit.

A block bootstrap's counts c change only where a block starts or ends. So with P the prefix sums of
a model's shares r, summation by parts leaves two terms a block, not one a unit:

    Σ_u c_u r_u = Σ_u (c_u − c_{u+1}) P_u.
"""

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.compiled import njit

# Models whose prefix sums are held at once. A power of two would make them collide in the cache.
_TILE = 96


def resample(counts: Floats, rows: Floats, order: Ints, draws: Floats) -> None:
    """Fill `draws` with `counts @ rows[order].T`."""
    n_resamples, n_units = counts.shape
    changes = np.ones(counts.shape, np.bool_)
    np.not_equal(counts[:, :-1], counts[:, 1:], out=changes[:, :-1])
    resamples, units = np.divmod(np.flatnonzero(changes), n_units)
    following = np.where(units + 1 < n_units, counts[resamples, (units + 1) % n_units], 0.0)
    ends = np.searchsorted(resamples, np.arange(n_resamples + 1))
    steps = counts[resamples, units] - following
    _by_parts(rows, order, ends, units, steps, np.empty((n_units, _TILE)), draws)


@njit(cache=True, nogil=True, fastmath={"contract"})
def _by_parts(
    rows: Floats, order: Ints, ends: Ints, units: Ints, steps: Floats, prefix: Floats, draws: Floats
) -> None:
    for start in range(0, len(order), _TILE):
        width = min(_TILE, len(order) - start)
        for slot in range(width):
            row, total = rows[order[start + slot]], 0.0
            for unit in range(len(row)):
                total += row[unit]
                prefix[unit, slot] = total
        for b in range(len(draws)):
            out, last = draws[b, start : start + width], ends[b + 1] - 1
            for slot in range(width):
                out[slot] = 0.0
            # Four terms at a time, the last repeated with no weight as needed.
            for p in range(ends[b], last + 1, 4):
                q, r, s = min(p + 1, last), min(p + 2, last), min(p + 3, last)
                wp, wq, wr, ws = (
                    steps[p],
                    steps[q] * (q > p),
                    steps[r] * (r > q),
                    steps[s] * (s > r),
                )
                zp, zq = prefix[units[p]], prefix[units[q]]
                zr, zs = prefix[units[r]], prefix[units[s]]
                for slot in range(width):
                    out[slot] += wp * zp[slot] + wq * zq[slot] + wr * zr[slot] + ws * zs[slot]
