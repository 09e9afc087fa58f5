"""Standard errors and t statistics for every pair of models.

A `factor` has one row per model, and the standard error of mean i − mean j is the distance between
rows i and j. Gaps and errors within `tie[i] + tie[j]` are rounding, and count as zero.
"""

import numpy as np
from numba import njit

from bestwhere.arrays import Floats, Ints

_GRAM_ROWS = 128


def pair_errors(factor: Floats, means: Floats, tie: Floats) -> tuple[Floats, Floats, Ints]:
    """For models whose means rise: the errors, each model's max_j t_ij, and the j that gives it.

    The error of pair i > j is at index i(i − 1)/2 + j. The cost is half a Gram matrix.
    """
    count = len(factor)
    norms = np.einsum("ij,ij->i", factor, factor)
    errors = np.empty(count * (count - 1) // 2)
    worst, rivals = np.zeros(count), np.zeros(count, np.int64)
    for start in range(0, count, _GRAM_ROWS):
        stop = min(start + _GRAM_ROWS, count)
        gram = factor[start:stop] @ factor[:stop].T
        _fill(factor, norms, gram, start, means, tie, errors, worst, rivals)
    return errors, worst, rivals


@njit(cache=True, nogil=True, fastmath={"reassoc"}, error_model="numpy")
def _fill(
    factor: Floats,
    norms: Floats,
    gram: Floats,
    start: int,
    means: Floats,
    tie: Floats,
    errors: Floats,
    worst: Floats,
    rivals: Ints,
) -> None:
    for i in range(start, start + len(gram)):
        for j in range(i):
            size = norms[i] + norms[j]
            variance = size - 2 * gram[i - start, j]
            # Near-duplicates lose their digits in that subtraction.
            if variance < 1e-4 * size:
                variance = 0.0
                for k in range(factor.shape[1]):
                    difference = factor[i, k] - factor[j, k]
                    variance += difference * difference
            error, gap, rounding = np.sqrt(variance), means[i] - means[j], tie[i] + tie[j]
            error = error if error > rounding else 0.0
            errors[i * (i - 1) // 2 + j] = error
            if gap > rounding and (gap > worst[i] * error):
                worst[i], rivals[i] = gap / error, j
