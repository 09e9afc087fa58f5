"""A map whose regions are balls around some of the training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.regions.conditions import spoken_name, spoken_value
from bestwhere.regions.distances import Space, first_balls
from bestwhere.regions.features import MISSING, Feature, Features
from bestwhere.storage import State

_MOST_SPOKEN_FEATURES = 3
_NUMBERS_AT_A_TIME = 1 << 18


@dataclass(frozen=True, eq=False)
class BallMap:
    """A row belongs to the first ball that holds it, and otherwise to the remainder.

    If the balls left no training row over, there is no remainder and the nearest ball takes it.
    """

    kind: ClassVar[str] = "balls"
    space: Space
    # One column for each used feature, in its encoding.
    centres: Floats
    squared_radii: Floats
    # The model of each ball, then of the remainder if there is one.
    part_models: Ints
    # Whether the parts that share a model form one region, or each is its own.
    by_model: bool = True

    @classmethod
    def everywhere(cls, model: int) -> "BallMap":
        return cls(Space(), np.empty((0, 0)), np.empty(0), np.array([model]))

    @property
    def used_features(self) -> list[int]:
        return self.space.used_features

    @cached_property
    def models(self) -> Ints:
        if not self.by_model:
            return self.part_models
        # The last part's model comes last, as the one for "everywhere else".
        return np.array(list(dict.fromkeys(self.part_models[::-1].tolist()))[::-1])

    @cached_property
    def region_of_part(self) -> Ints:
        if not self.by_model:
            return np.arange(len(self.part_models))
        return np.equal.outer(self.part_models, self.models).argmax(axis=1)

    def apply(self, features: Features) -> Ints:
        columns = dict(zip(self.used_features, self.centres.T, strict=True))
        centres = self.space.points(Features(features.schema, columns, len(self.centres)))
        has_remainder = len(self.part_models) > len(centres)
        parts = np.empty(features.n_rows, dtype=np.intp)
        step = max(_NUMBERS_AT_A_TIME // (len(self.space.axes) + 1), 4096)
        for start in range(0, features.n_rows, step):
            rows = np.arange(start, min(start + step, features.n_rows))
            points = self.space.points(features.take(rows))
            parts[rows] = first_balls(
                points, centres, self.squared_radii, self.space.caps, has_remainder
            )
        return self.region_of_part.take(parts)

    def describe(self, schema: tuple[Feature, ...]) -> list[str]:
        if len(self.models) == 1:
            return ["everywhere"]
        if not self.by_model:
            balls = [
                f"within {np.sqrt(radius):.3g} of {self._centre(ball, schema)}"
                + (" and in no earlier ball" if ball else "")
                for ball, radius in enumerate(self.squared_radii)
            ]
            return [*balls, "everywhere else"][: len(self.models)]
        rules = []
        for model in self.models[:-1]:
            first, *others = np.flatnonzero(self.part_models == model).tolist()
            more = f" or {len(others):,} more centre{'s' * (len(others) > 1)}" if others else ""
            rules.append(f"rows lie near {self._centre(first, schema)}{more}")
        return [*rules, "everywhere else"]

    def to_state(self) -> State:
        return {
            "axes": self.space.to_state(),
            # As text, because JSON has no NaN or infinity.
            "centres": [[repr(value) for value in centre] for centre in self.centres.tolist()],
            "squared_radii": self.squared_radii.tolist(),
            "models": self.part_models.tolist(),
            "by_model": self.by_model,
        }

    @classmethod
    def from_state(cls, state: State, schema: tuple[Feature, ...]) -> "BallMap":
        space = Space.from_state(state["axes"], schema)
        radii = np.array(state["squared_radii"], dtype=np.float64)
        models = np.array(state["models"], dtype=np.intp)
        centres = np.array(state["centres"], dtype=np.float64)
        centres = centres.reshape(len(radii), len(space.used_features))
        if not (
            radii.ndim == models.ndim == 1 and max(len(radii), 1) <= len(models) <= len(radii) + 1
        ):
            raise ValueError("balls and models do not pair up")
        if not (np.isfinite(radii) & (radii >= 0)).all():
            raise ValueError("a radius is not a length")
        for index, values in zip(space.used_features, centres.T, strict=True):
            codes = np.arange(MISSING, len(schema[index].categories))
            if not (schema[index].is_ordered or np.isin(values, codes).all()):
                raise ValueError("a centre has an unknown category")
        return cls(space, centres, radii, models, bool(state["by_model"]))

    def _centre(self, ball: int, schema: tuple[Feature, ...]) -> str:
        pairs = zip(self.used_features, self.centres[ball].tolist(), strict=True)
        words = [_spoken(schema[index], value) for index, value in pairs]
        cut = ["…"] if len(words) > _MOST_SPOKEN_FEATURES else []
        return f"({', '.join(words[:_MOST_SPOKEN_FEATURES] + cut)})"


def _spoken(feature: Feature, value: float) -> str:
    if not np.isfinite(value) or (not feature.is_ordered and value == MISSING):
        return f"{spoken_name(feature)} missing"
    if feature.kind == "number" and not feature.is_whole:
        value = float(f"{value:.4g}")
    return f"{spoken_name(feature)} = {spoken_value(feature, value)}"
