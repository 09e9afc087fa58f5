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
_DEGREES_FACTOR = 1.2
_KNEE = 3.0
_SHORT=80
_TILT=.03
_FLOORS = np.array([0, 0.01, 0.025, 0.05, 0.1, 0.2, 0.4])
_FLAT_PRIOR = 0.3
_LIFT=1.0
_DF=0.8
_FIT=4
# A wave is used while its correction is below this, and known to within this on the log scale.
_LARGEST_CORRECTION = 12.0
_LARGEST_DOUBT = 0.5
# The prior chance that one series does not share the shape of the others.
_OUTLIER_CHANCE = 0.2
_OWN = 2.0


@dataclass(frozen=True, eq=False)
class Shapes:
    """The grid of shapes for one length of series, and how likely each is."""

    # S(0) / S(j), of shape (shapes, waves fitted).
    corrections: Floats
    # The corrections of the waves that may be used, their logs, and the squares of those.
    log_corrections: Floats
    # ½ Σ_j log(S(0) / S(j)), the part of the log-likelihood that does not depend on the data.
    log_norms: Floats
    prior: Floats

    @property
    def n_waves(self) -> int:
        return self.corrections.shape[1]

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
        own = min(1.0, _OWN / len(gram))
        prior = (1 - own) * pooled / pooled.sum() + own * self.prior
        return Shapes(self.corrections, self.log_corrections, self.log_norms, prior)

    def typical_correction(self) -> Floats:
        """S(0) / S(j) for the waves used, as the geometric mean under the prior."""
        return np.exp(self.prior @ self.log_corrections)

    def variances(self, transforms: Floats) -> tuple[Floats, Floats]:
        """S(0) and its degrees of freedom, for each row of transforms."""
        count = self.log_corrections.shape[1]
        posterior = self._likelihood(transforms) * self.prior
        posterior /= posterior.sum(axis=1)[:, None]
        logs = np.log(np.square(transforms[:, :count]) @ self.corrections[:, :count].T + 1e-300)
        centre = np.einsum("ij,ij->i", posterior, logs)
        logs -= centre[:, None]
        doubt = np.einsum("ij,ij,ij->i", posterior, logs, logs)
        # The log of a variance on ν degrees of freedom has a variance of about 2 / ν.
        return np.exp(centre + _LIFT * doubt) / count, 2 / (2 / count + _DF * doubt)

    def _likelihood(self, transforms: Floats) -> Floats:
        """Whittle's likelihood with the scale integrated out, up to a factor for each row."""
        scales = np.square(transforms) @ self.corrections.T
        log = self.log_norms - self.n_waves / 2 * np.log(scales + 1e-300)
        return np.exp(log - log.max(axis=1)[:, None])


@lru_cache(maxsize=256)
def shapes_for(n_units: int) -> Shapes:
    degrees = min(n_units - 1, max(_FEWEST_DEGREES, round(_DEGREES_FACTOR * n_units ** (2 / 3))))
    waves = np.arange(1, min(n_units - 1, _FIT * degrees, MOST_WAVES) + 1)
    # The sine makes the shape exact for an autoregression observed at `n_units` steps.
    frequencies = 2 * n_units / np.pi * np.sin(np.pi / 2 * waves / n_units)
    knees = np.geomspace(min(max(n_units / _SHORT, 1), _KNEE), max(n_units, 8), 20)
    decay = 1 / (1 + (frequencies / knees[:, None, None]) ** 2)
    sloping = (_FLOORS[:, None] + (1 - _FLOORS[:, None]) * decay).reshape(-1, len(waves))
    corrections = np.vstack([np.ones(len(waves)), 1 / sloping])
    logs = np.log(corrections)
    odds = np.repeat(np.minimum(knees / n_units, _TILT), len(_FLOORS))
    prior = np.append(_FLAT_PRIOR, (1 - _FLAT_PRIOR) * odds / odds.sum())
    return Shapes(corrections, logs[:, :degrees], logs.sum(axis=1) / 2, prior)


@lru_cache(maxsize=128)
def cosines(n_units: int, count: int) -> Floats:
    """Waves 1 to `count`, as columns with the norm of a column of ones."""
    # Every angle is a whole multiple of π / (2 n_units).
    table = np.sqrt(2) * np.cos(np.arange(4 * n_units) * (np.pi / (2 * n_units)))
    return table[np.outer(np.arange(1, 2 * n_units, 2), np.arange(1, count + 1)) % len(table)]
