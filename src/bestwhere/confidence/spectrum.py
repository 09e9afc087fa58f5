"""The variance of a mean under serial dependence, from the series' slowest cosine waves.

The cosine transforms Y_1, Y_2, … of a series are nearly independent and normal, with variances
S(1), S(2), … that lead up to S(0), the variance of its mean. Given the shape of S, the average of
Y_j² · S(0) / S(j) over ν waves estimates S(0) on ν degrees of freedom. The shape is not known, so
the estimates are averaged over a grid of shapes, by how well each fits:

    S(j) / S(0) = floor + (1 − floor) · P(j),

    P(j) = 1 / (1 + (j / knee)²)             for an autoregression,
    P(j) = Γ(2 + 2d) cos(πd) (πj)^(−2d)      for long memory of order d,

where the floor is white noise. Where the shapes disagree, the variance rises and its degrees of
freedom fall. The constants were settled on the designs in benchmarks/calibration.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import gamma

from bestwhere.arrays import Floats

MOST_WAVES = 128
_FLAT_PRIOR = 0.45
_KNEES, _FLOORS = 16, 6
# Knees below this share of the units (autocorrelations above 0.91) are up to four times rarer.
_RARE_KNEE = 0.03
# The slow shapes, which outlast the sample, and their priors: by knee, and by the order of long
# memory with the coefficient of an autoregression that it passes through.
_SLOW_KNEES = {0.6: 0.009, 1.2: 0.003, 2.0: 0.002}
_ORDERS = {
    (0.15, 0): 0.045,
    (0.3, 0): 0.075,
    (0.4, 0): 0.012,
    (0.25, 0.3): 0.005,
    (0.25, 0.6): 0.005,
}
# Under enough noise a slow shape fits any data, so floors above this are taken to be rare for them.
_RARE_FLOOR = 0.005
# The least weight that one series leaves on a shape it does not fit, against an average of 1.
_DISSENT = 0.2
# How many of the series are expected not to share the shape of the others.
_ODD_SERIES = 2.0
# The variance of log S(0) left by the grid's being only a model.
_MODEL_DOUBT = 0.015
# Large doubt is a choice between a few far-apart shapes, which a bounded allowance covers.
_MOST_DOUBT_IN_SCALE, _MOST_DOUBT_IN_TAILS = 1.1, 0.1
# A squared transform this many times the usual one is a seasonal peak, not chance.
_PEAK = 25


@dataclass(frozen=True, eq=False)
class Shapes:
    """The grid of shapes for one length of series, and how likely each is."""

    # S(0) / S(j), of shape (waves fitted, shapes).
    corrections: Floats
    # Its logarithm, for the waves that estimate S(0).
    log_corrections: Floats
    # ½ Σ_j log(S(0) / S(j)), the part of the log-likelihood that does not depend on the data.
    log_norms: Floats
    # The variance of log S(0) as estimated under each shape: 2 / degrees of freedom.
    noise: Floats
    prior: Floats

    @property
    def n_waves(self) -> int:
        return len(self.corrections)

    def informed_by(self, transforms: Floats) -> "Shapes":
        """The same grid with a prior drawn from these series, which need not all be alike."""
        likelihood = self._likelihood(np.square(transforms))
        likelihood /= (likelihood @ self.prior)[:, None]
        evidence = np.log(likelihood + _DISSENT).sum(axis=0)
        # Series that move together are not separate witnesses. Each counts once among those it
        # resembles: the mean row sum of the squared correlations.
        gram = transforms @ transforms.T
        ratios = gram / (gram.diagonal() + 1e-300)
        repeats = max(1.0, (ratios * ratios.T).sum() / len(gram))
        pooled = self.prior * np.exp((evidence - evidence.max()) / repeats)
        odd = min(1.0, _ODD_SERIES / len(gram))
        return replace(self, prior=(1 - odd) / pooled.sum() * pooled + odd * self.prior)

    def typical_correction(self) -> Floats:
        """S(0) / S(j) for the waves that estimate S(0): its geometric mean under the prior."""
        return np.exp(self.log_corrections @ self.prior)

    def variances(self, transforms: Floats) -> tuple[Floats, Floats]:
        """S(0) and its degrees of freedom, for each row of transforms."""
        count, squares = len(self.log_corrections), np.square(transforms)
        posterior = self._likelihood(squares) * self.prior
        posterior /= posterior.sum(axis=1)[:, None]
        logs = np.log(squares[:, :count] @ self.corrections[:count] + 1e-300)
        centre = np.vecdot(posterior, logs)
        # Only the shapes that put it higher threaten the level, so only they count as doubt.
        logs -= centre[:, None]
        np.maximum(logs, 0, out=logs)
        doubt = np.vecdot(posterior, logs * logs)
        degrees = 2 / (posterior @ self.noise + np.minimum(doubt, _MOST_DOUBT_IN_TAILS))
        return np.exp(centre + np.minimum(1.5 * doubt, _MOST_DOUBT_IN_SCALE)) / count, degrees

    def _likelihood(self, squares: Floats) -> Floats:
        """Whittle's likelihood with the scale integrated out, up to a factor for each row."""
        count = len(self.log_corrections)
        usual = squares[:, :count].sum(axis=1, keepdims=True) / count
        seasonal = squares[:, count:].max(axis=1, initial=0) > _PEAK * usual[:, 0]
        if seasonal.any():
            # A peak among the waves that only fit the shape would make a falling one look flat.
            squares = squares.copy()
            squares[seasonal, count:] = np.minimum(squares[seasonal, count:], usual[seasonal])
        log = self.log_norms - self.n_waves / 2 * np.log(squares @ self.corrections + 1e-300)
        log -= log.max(axis=1)[:, None]
        # Values that underflow make `exp` and every later product slow.
        return np.exp(np.maximum(log, -200, out=log), out=log)


@lru_cache(maxsize=256)
def shapes_for(n_units: int, slow: bool) -> Shapes:
    """The flat shape, then each persistent one over each floor. `slow` includes the slow ones."""
    waves = np.arange(1, min(n_units - 1, MOST_WAVES) + 1)[:, None]
    count = min(len(waves), round(1.2 * n_units ** (2 / 3)))
    slow_knees, orders = (_SLOW_KNEES, _ORDERS) if slow else ({}, {})
    knees = np.geomspace(min(max(n_units / 80, 1), 3), max(n_units, 8), _KNEES)
    odds = np.clip(knees / n_units, _RARE_KNEE / 4, _RARE_KNEE)
    slow_priors = [*slow_knees.values(), *orders.values()]
    priors = np.append((1 - _FLAT_PRIOR - sum(slow_priors)) * odds / odds.sum(), slow_priors)
    knees = np.append(knees, list(slow_knees))
    d, rho = np.reshape(list(orders), (-1, 2)).T

    # The sine makes the shape exact for an autoregression observed at `n_units` steps.
    frequencies = 2 * n_units / np.pi * np.sin(np.pi / 2 * waves / n_units)
    long_memory = gamma(2 + 2 * d) * np.cos(np.pi * d) / (np.pi * frequencies) ** (2 * d)
    long_memory /= 1 + rho * (np.pi * frequencies / (n_units * (1 - rho))) ** 2
    persistent = np.hstack([1 / (1 + (frequencies / knees) ** 2), long_memory])
    # Floors reach down to where the last wave can still show them. Arrays are (floors, knees).
    floors = np.geomspace(np.minimum(2 * persistent[-1], 0.012), 0.4, _FLOORS)
    floors = np.vstack([np.zeros(len(priors)), floors])
    odds = np.ones_like(floors)
    odds[:, _KNEES:] /= 1 + (floors[:, _KNEES:] / _RARE_FLOOR) ** 2
    shapes = floors + (1 - floors) * persistent[:, None]

    # The persistent part may be a few jumps in level, as when series follow one another. Then it
    # holds about 2.5 × knee independent values, however many waves it reaches.
    pieces = np.append(np.minimum(np.maximum(2.5 * knees, 10), count), [count] * len(d))
    white = (floors / shapes[:count]).mean(axis=0)
    noise = np.append(2 / count, 2 * (white / count + (1 - white) / pieces)) + _MODEL_DOUBT
    corrections = np.hstack([np.ones(waves.shape), 1 / shapes.reshape(len(waves), -1)])
    logs = np.log(corrections)
    prior = np.append(_FLAT_PRIOR, priors * odds / odds.sum(axis=0))
    return Shapes(corrections, logs[:count], logs.sum(axis=0) / 2, noise, prior)


@lru_cache(maxsize=64)
def cosines(n_units: int) -> Floats:
    """The slowest waves, as columns with the norm of a column of ones."""
    waves = np.arange(1, min(n_units - 1, MOST_WAVES) + 1)
    # Every angle is a whole multiple of π / (2 n_units).
    table = np.sqrt(2) * np.cos(np.arange(4 * n_units) * (np.pi / (2 * n_units)))
    return table[np.outer(np.arange(1, 2 * n_units, 2), waves) % len(table)]
