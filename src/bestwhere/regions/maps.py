"""What every partition provides: a map from rows to regions, and a way to learn one."""

from typing import ClassVar, Protocol

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.design import Design
from bestwhere.regions.features import Feature, Features
from bestwhere.storage import State


class RegionMap(Protocol):
    # Names the class in a saved file, whose `from_state(state, schema)` rebuilds it.
    kind: ClassVar[str]

    @property
    def models(self) -> Ints:
        """The position of each region's model."""

    @property
    def used_features(self) -> list[int]:
        """Positions in the schema of the features that `apply` reads."""

    def apply(self, features: Features) -> Ints:
        """Each row's region."""

    def describe(self, schema: tuple[Feature, ...]) -> list[str]:
        """Each region's rule, in words."""

    def to_state(self) -> State: ...


class Learner(Protocol):
    """Chooses regions by looking at the losses, so other rows must judge them."""

    def learn(
        self,
        features: Features,
        losses: Floats,
        design: Design,
        rng: np.random.Generator,
        n_jobs: int,
    ) -> RegionMap: ...


def total_losses(losses: Floats, design: Design) -> Floats:
    return losses.sum(axis=0) if design.weights is None else design.weights @ losses
