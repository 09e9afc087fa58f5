"""The variance of a mean under serial dependence, from the series' slowest cosine waves.

The cosine transforms Y_1, Y_2, … of a series are nearly independent and normal, with variances
S(1), S(2), … that lead up to S(0), the variance of its mean. Were S flat, the average of ν squares
would estimate S(0) on ν degrees of freedom. Persistence makes S fall away from zero, so each square
is first raised by an estimate of S(0) / S(j), and ν stops where that estimate is no longer sure.

The estimate is a posterior mean over a grid of shapes, each an autoregression plus white noise:

    S(j) / S(0) = floor + (1 − floor) / (1 + (j / knee)²).
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bestwhere.arrays import Floats, Ints

MOST_WAVES = 128
_FEWEST_DEGREES = 3
_DEGREES_FACTOR = 0.75
_KNEES = np.geomspace(0.7, 400, 24)
_FLOORS = np.array([0, 0.01, 0.025, 0.05, 0.1, 0.2, 0.4])
_FLAT_PRIOR = 0.55
_POWER=1.1
# A wave is used while its correction is below this, and known to within this on the log scale.
_LARGEST_CORRECTION = 12.0
_LARGEST_DOUBT = 0.5
# The prior chance that one series does not share the shape of the others.
_OUTLIER_CHANCE = 0.2
_OWN = 0.6


@dataclass(frozen=True, eq=False)
class Shapes:
    """The grid of shapes for one length of series, and how likely each is."""

    # S(0) / S(j), of shape (shapes, waves fitted).
    corrections: Floats
    # The corrections of the waves that may be used, their logs, and the squares of those.
    moments: Floats
    # ½ Σ_j log(S(0) / S(j)), the part of the log-likelihood that does not depend on the data.
    log_norms: Floats
    prior: Floats

    @property
    def n_waves(self) -> int:
        return self.corrections.shape[1]

    @property
    def most_degrees(self) -> int:
        return self.moments.shape[1] // 3

    def informed_by(self, transforms: Floats) -> "Shapes":
        """The same grid with a prior drawn from these series, which need not all be alike."""
        likelihood = self._likelihood(transforms)
        likelihood /= (likelihood @ self.prior)[:, None]
        evidence = np.log(likelihood + _OUTLIER_CHANCE).sum(axis=0)
        # Series that move together are not separate witnesses: count them by the participation
        # ratio of their correlation matrix.
        gram = transforms @ transforms.T
        variances = gram.diagonal() + 1e-300
        repeats = max(1.0, (gram / variances * (gram / variances[:, None])).sum() / len(gram))
        pooled = self.prior * np.exp((evidence - evidence.max()) / repeats)
        own = _OWN / len(gram)
        prior = (1 - own) * pooled / pooled.sum() + own * self.prior
        return Shapes(self.corrections, self.moments, self.log_norms, prior)

    def typical_correction(self) -> Floats:
        """S(0) / S(j) for the waves that may be used, as the geometric mean under the prior."""
        count = self.most_degrees
        return np.exp(self.prior @ self.moments[:, count : 2 * count])

    def variances(self, transforms: Floats) -> tuple[Floats, Ints]:
        """S(0) and its degrees of freedom, for each row of transforms."""
        count = self.most_degrees
        posterior = self._likelihood(transforms) * self.prior
        moments = posterior @ self.moments / posterior.sum(axis=1)[:, None]
        correction, log, log_squared = moments.reshape(-1, 3, count).transpose(1, 0, 2)
        sure = (correction < _LARGEST_CORRECTION) & (log_squared - log * log < _LARGEST_DOUBT**2)
        sure[:, :_FEWEST_DEGREES] = True
        used = np.logical_and.accumulate(sure, axis=1)
        degrees = used.sum(axis=1)
        return (correction * transforms[:, :count] ** 2 * used).sum(axis=1) / degrees, degrees

    def _likelihood(self, transforms: Floats) -> Floats:
        """Whittle's likelihood with the scale integrated out, up to a factor for each row."""
        scales = np.square(transforms) @ self.corrections.T
        log = self.log_norms - self.n_waves / 2 * np.log(scales + 1e-300)
        return np.exp(log - log.max(axis=1)[:, None])


@lru_cache(maxsize=256)
def shapes_for(n_units: int) -> Shapes:
    degrees = min(n_units - 1, max(_FEWEST_DEGREES, round(_DEGREES_FACTOR * n_units ** (2 / 3))))
    waves = np.arange(1, min(n_units - 1, 4 * degrees, MOST_WAVES) + 1)
    # The sine makes the shape exact for an autoregression observed at `n_units` steps.
    frequencies = 2 * n_units / np.pi * np.sin(np.pi / 2 * waves / n_units)
    decay = 1 / (1 + (frequencies / _KNEES[:, None, None]) ** 2)
    sloping = (_FLOORS[:, None] + (1 - _FLOORS[:, None]) * decay).reshape(-1, len(waves))
    corrections = np.vstack([np.ones(len(waves)), 1 / sloping])
    logs = np.log(corrections)
    moments = np.hstack([corrections[:, :degrees] ** _POWER, logs[:, :degrees], logs[:, :degrees] ** 2])
    prior = np.append(_FLAT_PRIOR, np.full(len(sloping), (1 - _FLAT_PRIOR) / len(sloping)))
    return Shapes(corrections, moments, logs.sum(axis=1) / 2, prior)


@lru_cache(maxsize=128)
def cosines(n_units: int, count: int) -> Floats:
    """Waves 1 to `count`, as columns with the norm of a column of ones."""
    # Every angle is a whole multiple of π / (2 n_units).
    table = np.sqrt(2) * np.cos(np.arange(4 * n_units) * (np.pi / (2 * n_units)))
    return table[np.outer(np.arange(1, 2 * n_units, 2), np.arange(1, count + 1)) % len(table)]
