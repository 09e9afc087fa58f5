"""Reference distributions for elimination: bootstrap resamples, or random rotations."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bestwhere.arrays import Floats, Ints, Seed
from bestwhere.confidence import student


@dataclass(frozen=True, eq=False)
class Resamples:
    """Bootstrap errors of the means, (resamples, models), taken as they are."""

    errors: Floats

    def draws(self, order: Ints) -> Floats:
        return self.errors.take(order, axis=1)

    def from_t(self, t: Floats) -> Floats:
        return t

    def to_t(self, value: float) -> float:
        return value


@dataclass(frozen=True, eq=False)
class Rotations:
    """The joint law of t statistics that each have their own noisy standard error.

    If the ν columns of `factor` are independent normal vectors, any rotation of them is as likely
    as they are. Along a random direction u, the cosine r = u'(F_i − F_j) / ‖F_i − F_j‖ gives
    r √(ν − 1) / √(1 − r²), a t statistic on ν − 1 degrees of freedom for all pairs at once. The
    observed statistics have ν, and are matched to it by their normal deviates.
    """

    factor: Floats
    n_resamples: int
    rng: Seed

    def draws(self, order: Ints) -> Floats:
        df = self.factor.shape[1]
        # Sets for thousands of small groups would spend most of their time redrawing these.
        repeatable = isinstance(self.rng, int) and df * self.n_resamples <= 1 << 17
        draw = _remembered_directions if repeatable else _directions
        return draw(df, self.n_resamples, self.rng) @ self.factor[order].T

    def from_t(self, t: Floats) -> Floats:
        df = self.factor.shape[1]
        matched = student.from_normal(student.to_normal(np.minimum(t, 1e100), df), df - 1)
        return matched / np.sqrt(df - 1 + matched**2)

    def to_t(self, value: float) -> float:
        df = self.factor.shape[1]
        matched = value * math.sqrt((df - 1) / max(1 - value * value, 1e-16))
        return float(student.from_normal(student.to_normal(matched, df - 1), df))


def _directions(df: int, count: int, rng: Seed) -> Floats:
    normals = np.random.default_rng(rng).standard_normal((count, df))
    return normals / np.sqrt(np.einsum("ij,ij->i", normals, normals))[:, None]


_remembered_directions = lru_cache(maxsize=32)(_directions)
