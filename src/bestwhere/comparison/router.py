"""Sending new rows to their model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from bestwhere.arrays import Floats, Ints, Name
from bestwhere.regions.features import Feature, Features
from bestwhere.regions.maps import RegionMap
from bestwhere.tables.features import match_features
from bestwhere.tables.frames import Table

if TYPE_CHECKING:
    from bestwhere.regions.blend.blender import Blender

# Gives each row of a table a label: a user's function, or a fitted clusterer.
Labeller: TypeAlias = Callable[[Table], Any]


@dataclass(frozen=True, eq=False)
class Router:
    models: tuple[Name, ...]
    schema: tuple[Feature, ...]
    region_map: RegionMap
    strategy: str = "map"
    blender: "Blender | None" = None
    # If present, its labels are the last feature of the schema.
    labeller: Labeller | None = None

    @property
    def used_features(self) -> list[Feature]:
        """The columns that new rows need, apart from predictions and what a labeller reads."""
        used = (self.blender or self.region_map).used_features
        return [self.schema[index] for index in used if index < self._n_columns]

    def regions(self, table: Table) -> Ints:
        return self.region_map.apply(self._features(table, self.region_map.used_features))

    def choose(self, table: Table, predictions: Floats | None = None) -> Ints:
        """The position of each row's model. Only "pick" and "blend" need the predictions."""
        if self.blender is None:
            return self.region_map.models.take(self.regions(table))
        assert predictions is not None
        return self.blender.pick(self._features(table, self.blender.used_features), predictions)

    def weights(self, table: Table, predictions: Floats | None = None) -> Floats:
        """Each model's share in each row's prediction."""
        if self.blender is None or self.strategy == "pick":
            return np.equal.outer(self.choose(table, predictions), range(len(self.models))) * 1.0
        assert predictions is not None
        return self.blender.weights(self._features(table, self.blender.used_features), predictions)

    def combine(self, table: Table, predictions: Floats) -> Floats:
        """Each row's prediction, given every model's."""
        if self.blender is None or self.strategy == "pick":
            return predictions[np.arange(table.n_rows), self.choose(table, predictions)]
        return self.blender.predict(self._features(table, self.blender.used_features), predictions)

    @property
    def _n_columns(self) -> int:
        return len(self.schema) - (self.labeller is not None)

    def _features(self, table: Table, used: list[int]) -> Features:
        own = self._n_columns
        features = match_features(
            table, self.schema[:own], [index for index in used if index < own]
        )
        if self.labeller is None or own not in used:
            return replace(features, schema=self.schema)
        labels = Table({self.schema[own].name: self.labeller(table)})
        return features.joined(match_features(labels, self.schema[own:]))
