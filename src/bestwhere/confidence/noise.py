"""The sampling error of the mean losses, in the form that elimination needs."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bestwhere.arrays import Floats, Ints

# A resample this close to the observed statistic, relatively, counts as reaching it.
TIE_TOLERANCE = 1e-9
_GRAM_ROWS = 128


@dataclass(frozen=True, eq=False)
class Noise:
    """Arrays with one row per model. Rows only ever matter through their differences."""

    # The standard error of mean i − mean j is ‖factor[i] − factor[j]‖.
    factor: Floats
    # Each unit's share in the error of each mean, for its skewness. No columns: no allowance.
    shares: Floats

    def take(self, models: Ints) -> "Noise":
        return Noise(self.factor[models], self.shares[models])


def pair_errors(factor: Floats, tie: Floats) -> Floats:
    """The standard error of every pair i > j, at index i(i − 1)/2 + j. Costs one Gram matrix.

    An error within `tie[i] + tie[j]` is rounding, and becomes zero.
    """
    count = len(factor)
    norms = np.einsum("ij,ij->i", factor, factor)
    errors = np.empty(count * (count - 1) // 2)
    for start in range(0, count, _GRAM_ROWS):
        stop = min(start + _GRAM_ROWS, count)
        gram = factor[start:stop] @ factor[:stop].T
        _fill_errors(factor, norms, gram, start, tie, errors)
    return errors


@njit(cache=True, nogil=True, fastmath={"reassoc"}, error_model="numpy")
def _fill_errors(
    factor: Floats, norms: Floats, gram: Floats, start: int, tie: Floats, errors: Floats
) -> None:
    for i in range(start, start + len(gram)):
        for j in range(i):
            size = norms[i] + norms[j]
            variance = size - 2 * gram[i - start, j]
            # Near-duplicates lose their digits in that subtraction.
            if variance < 1e-4 * size:
                variance = 0.0
                for k in range(factor.shape[1]):
                    variance += (factor[i, k] - factor[j, k]) ** 2
            error = np.sqrt(variance)
            errors[i * (i - 1) // 2 + j] = error if error > tie[i] + tie[j] else 0.0
