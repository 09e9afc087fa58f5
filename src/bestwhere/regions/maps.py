"""What every partition provides: a map from rows to regions, and a way to learn one."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.design import Design
from bestwhere.regions.features import Feature, Features
from bestwhere.regions.rules import RuleMap
from bestwhere.storage import State

# A share of the loss this small is no gain.
ROUNDING = 1e-9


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


class Proposal(NamedTuple):
    region_map: RegionMap
    # The z that the map's gain must still pass on held-out rows. Negative if validation sufficed.
    doubt: float = -math.inf


class Learner(ABC):
    """Chooses regions by looking at the losses, so other rows must judge them."""

    @abstractmethod
    def propose(
        self,
        features: Features,
        losses: Floats,
        design: Design,
        rng: np.random.Generator,
        n_jobs: int,
    ) -> Proposal: ...

    def learn(
        self,
        features: Features,
        losses: Floats,
        design: Design,
        rng: np.random.Generator,
        n_jobs: int,
    ) -> RegionMap:
        """For when no rows are held out: a map that is in doubt gives way to one region."""
        region_map, doubt = self.propose(features, losses, design, rng, n_jobs)
        return region_map if doubt < 0 else best_everywhere(losses, design)


def best_everywhere(losses: Floats, design: Design) -> RuleMap:
    return RuleMap.everywhere(best_column(losses, design))


def best_column(losses: Floats, design: Design) -> int:
    totals = losses.sum(axis=0) if design.weights is None else design.weights @ losses
    return int(totals.argmin())
