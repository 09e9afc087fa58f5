"""A map whose regions are readable rules."""

from dataclasses import asdict, dataclass
from functools import reduce
from typing import ClassVar, TypeAlias

import numpy as np

from bestwhere.arrays import Ints
from bestwhere.regions.conditions import Among, Between, Condition
from bestwhere.regions.features import Feature, Features
from bestwhere.storage import State

# A row meets a rule if it meets every condition of any one of its parts.
Rule: TypeAlias = tuple[tuple[Condition, ...], ...]

OR = "; or "
_MOST_CONDITIONS_IN_LAST_RULE = 3
_ROWS_IN_THE_CACHE = 1 << 16


@dataclass(frozen=True, eq=False)
class RuleMap:
    """A row's region is the first whose rule it meets. The last region takes all other rows."""

    kind: ClassVar[str] = "rules"
    rules: tuple[Rule, ...]
    models: Ints

    @classmethod
    def everywhere(cls, model: int) -> "RuleMap":
        return cls(((),), np.array([model]))

    @property
    def used_features(self) -> list[int]:
        return sorted({c.feature for rule in self.rules[:-1] for part in rule for c in part})

    def apply(self, features: Features) -> Ints:
        columns = {index: features.column(index) for index in self.used_features}
        # Counting the rules that a row has passed by avoids a slow masked assignment.
        region = np.zeros(features.n_rows, dtype=np.min_scalar_type(len(self.rules)))
        for start in range(0, features.n_rows, _ROWS_IN_THE_CACHE):
            rows = slice(start, start + _ROWS_IN_THE_CACHE)
            unplaced = np.ones(len(region[rows]), dtype=bool)
            for rule in self.rules[:-1]:
                for part in rule:
                    met = (condition.holds(columns[condition.feature][rows]) for condition in part)
                    unplaced &= ~reduce(np.logical_and, met)
                region[rows] += unplaced
        return region.astype(np.intp)

    def describe(self, schema: tuple[Feature, ...]) -> list[str]:
        if len(self.rules) == 1:
            return ["everywhere"]
        texts = [_describe(rule, schema) for rule in self.rules]
        if sum(map(len, self.rules[-1])) > _MOST_CONDITIONS_IN_LAST_RULE:
            texts[-1] = "everywhere else"
        return texts

    def to_state(self) -> State:
        rules = [[[asdict(c) for c in part] for part in rule] for rule in self.rules]
        return {"rules": rules, "models": self.models.tolist()}

    @classmethod
    def from_state(cls, state: State, schema: tuple[Feature, ...]) -> "RuleMap":
        rules = tuple(
            tuple(tuple(_read_condition(c, schema) for c in part) for part in rule)
            for rule in state["rules"]
        )
        if len(rules) != len(state["models"]) or not all(all(rule) for rule in rules):
            raise ValueError("rules and models do not pair up")
        return cls(rules, np.array(state["models"], dtype=np.intp))


def _describe(rule: Rule, schema: tuple[Feature, ...]) -> str:
    parts = [" and ".join(c.describe(schema[c.feature]) for c in part) for part in rule]
    return OR.join(parts)


def _read_condition(state: State, schema: tuple[Feature, ...]) -> Condition:
    index, missing = range(len(schema)).index(state["feature"]), bool(state["missing"])
    if schema[index].is_ordered:
        low, high = (None if end is None else float(end) for end in (state["low"], state["high"]))
        return Between(index, low, high, missing)
    codes = tuple(map(range(len(schema[index].categories)).index, state["codes"]))
    return Among(index, codes, bool(state["negated"]), missing)
