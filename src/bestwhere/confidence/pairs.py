"""Standard errors and t statistics for every pair of models.

The variance of mean i − mean j is (left[i] − left[j]) · (right[i] − right[j]); often the two arrays
are one. Gaps and errors within `tie[i] + tie[j]` are rounding, and count as zero.
"""

from dataclasses import dataclass

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.compiled import njit

_GRAM_ROWS = 96


@dataclass(frozen=True, eq=False)
class Pairs:
    # That of models i > j is at index i(i − 1)/2 + j.
    variances: Floats
    # Each model's own: left[i] · right[i].
    own: Floats
    # Each model's max_j t_ij, and the j that gives it.
    worst: Floats
    rivals: Ints

    def errors_against_first(self) -> Floats:
        later = np.arange(1, len(self.own))
        return np.sqrt(np.append(0.0, self.variances[later * (later - 1) // 2]))


def pairs_of(left: Floats, right: Floats, means: Floats, tie: Floats) -> Pairs:
    """For models whose means rise. The cost is half a Gram matrix."""
    count = len(means)
    own, variances = np.vecdot(left, right), np.empty(count * (count - 1) // 2)
    worst, rivals = np.zeros(count), np.zeros(count, np.int64)
    for start in range(0, count, _GRAM_ROWS):
        stop = min(start + _GRAM_ROWS, count)
        gram = left[start:stop] @ right[:stop].T
        _fill(left, right, own, gram, start, means, tie, variances, worst, rivals)
    return Pairs(variances, own, worst, rivals)


@njit(cache=True, nogil=True, fastmath={"reassoc"}, error_model="numpy")
def _fill(
    left: Floats,
    right: Floats,
    own: Floats,
    gram: Floats,
    start: int,
    means: Floats,
    tie: Floats,
    variances: Floats,
    worst: Floats,
    rivals: Ints,
) -> None:
    for i in range(start, start + len(gram)):
        products, row = gram[i - start], variances[i * (i - 1) // 2 :]
        own_i, mean_i, tie_i, delicate = own[i], means[i], tie[i], 0
        for j in range(i):
            size, rounding = own_i + own[j], tie_i + tie[j]
            row[j] = variance = size - 2 * products[j]
            delicate += variance <= 1e-4 * size + rounding * rounding
        # Near-duplicates lose their digits in that subtraction.
        for j in range(i if delicate else 0):
            if row[j] < 1e-4 * (own_i + own[j]):
                variance = 0.0
                for k in range(left.shape[1]):
                    variance += (left[i, k] - left[j, k]) * (right[i, k] - right[j, k])
                row[j] = variance
            if row[j] <= (tie_i + tie[j]) * (tie_i + tie[j]):
                row[j] = 0.0
        largest = 0.0
        for j in range(i):
            gap = mean_i - means[j]
            if gap * gap > largest * row[j] and gap > tie_i + tie[j]:
                largest, rivals[i] = gap * gap / row[j], j
        worst[i] = np.sqrt(largest)
