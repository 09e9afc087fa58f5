"""Regions that the user gives: one for each combination of values in some features."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.limits import check_limit
from bestwhere.regions.conditions import spoken_name, spoken_value
from bestwhere.regions.features import MISSING, Column, Feature, Features
from bestwhere.storage import State


@dataclass(frozen=True, eq=False)
class GroupMap:
    """A region for each row of `keys`, and a last one for combinations never seen."""

    kind: ClassVar[str] = "groups"
    used_features: list[int]
    # One column for each used feature, in its encoding, with NaN for missing. Sorted.
    keys: Floats
    models: Ints

    @cached_property
    def _steps(self) -> list[tuple[Floats, Ints]]:
        """For each used feature, its sorted values and the codes of the keys' prefixes so far."""
        steps: list[tuple[Floats, Ints]] = []
        codes = np.zeros(len(self.keys), dtype=np.intp)
        for keys in self.keys.T:
            levels, places = np.unique(keys, return_inverse=True)
            prefixes, codes = np.unique(codes * len(levels) + places, return_inverse=True)
            steps.append((levels, prefixes))
        return steps

    def apply(self, features: Features) -> Ints:
        codes: Ints = np.zeros(features.n_rows, dtype=np.intp)
        # After each column the codes number the known prefixes, and −1 marks any other row.
        for index, (levels, prefixes) in zip(self.used_features, self._steps, strict=True):
            places = _places(features, index, levels)
            codes = _find(prefixes, np.where(places < 0, -1, codes * len(levels) + places).clip(-1))
        return np.where(codes < 0, len(self.keys), codes)

    def describe(self, schema: tuple[Feature, ...]) -> list[str]:
        used = [schema[index] for index in self.used_features]
        rules = [
            " and ".join(
                f"{spoken_name(feature)} is "
                + ("missing" if value != value else spoken_value(feature, value))
                for feature, value in zip(used, key, strict=True)
            )
            for key in self.keys.tolist()
        ]
        return [*rules, "any other group"]

    def to_state(self) -> State:
        # As text, because JSON has no NaN or infinity.
        keys = [[repr(value) for value in key] for key in self.keys.tolist()]
        return {"features": self.used_features, "keys": keys, "models": self.models.tolist()}

    @classmethod
    def from_state(cls, state: State, schema: tuple[Feature, ...]) -> "GroupMap":
        used = [range(len(schema)).index(index) for index in state["features"]]
        models = np.array(state["models"], dtype=np.intp)
        keys = np.array(state["keys"], dtype=np.float64).reshape(len(models) - 1, len(used))
        return cls(used, keys, models)


def find_groups(features: Features, used: list[int]) -> tuple[Floats, Ints]:
    """The distinct combinations of the used features, sorted, and each row's place among them."""
    group: Ints = np.zeros(features.n_rows, dtype=np.intp)
    keys = np.empty((1, 0))
    for index in used:
        levels = np.unique(_as_keys(features.schema[index], _distinct(features.column(index))))
        joined = group * len(levels) + _places(features, index, levels)
        prefixes = _distinct(joined)
        check_limit("groups", len(prefixes), "Group by coarser columns, or make them features.")
        group = _find(prefixes, joined)
        keys = np.column_stack([keys[prefixes // len(levels)], levels[prefixes % len(levels)]])
    return keys, group


def _as_keys(feature: Feature, values: Column) -> Floats:
    return values + 0.0 if feature.is_ordered else np.where(values == MISSING, np.nan, values)


def _places(features: Features, index: int, levels: Floats) -> Ints:
    """Each row's place among the sorted `levels` of one feature, or −1."""
    feature, values = features.schema[index], features.column(index)
    if feature.is_ordered:
        # Small whole numbers, such as those of stores, can be looked up instead of searched for.
        if feature.is_whole and 0 <= values.min(initial=0) <= values.max(initial=0) < len(values):
            whole = values.astype(np.intp)
            values = whole if (whole == values).all() else values
        return _find(levels, values)
    every_code = np.append(np.arange(len(feature.categories) + 1), MISSING)
    return _find(levels, _as_keys(feature, every_code)).take(values)


def _distinct(values: Column) -> Column:
    if values.dtype.kind == "i" and values.max(initial=0) < len(values):
        return np.flatnonzero(np.bincount(values + 1)) - 1
    return np.unique(values)


def _find(levels: Column, values: Column) -> Ints:
    """Each value's place in the sorted `levels`, or −1. NaN finds NaN; integers are −1 or more."""
    if values.dtype.kind == "i" and (top := values.max(initial=0)) < len(values) // 2:
        # Searching once for each possible value is much faster than once for each row.
        return _find(levels, np.append(np.arange(top + 1.0), -1)).take(values)
    places = np.searchsorted(levels, values).clip(max=len(levels) - 1)
    found = levels[places]
    return np.where((found == values) | ((found != found) & (values != values)), places, -1)
