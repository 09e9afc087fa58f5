"""How much serial dependence to allow for."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=64)
def cosines(n_units, count):
    times = (np.arange(n_units) + 0.5) * (np.pi / n_units)
    return np.sqrt(2) * np.cos(np.outer(times, np.arange(1, count + 1)))


def whitened(transforms, n_units):
    return transforms[:, : max(3, int(0.2 * n_units ** (2 / 3)))]
