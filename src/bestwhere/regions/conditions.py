"""Conditions on one feature: which rows meet them, and how a person would say them."""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeAlias

import numpy as np

from bestwhere.arrays import Bools, Floats, Ints
from bestwhere.regions.features import MISSING, Feature

_MOST_SPOKEN = 8


@dataclass(frozen=True)
class Between:
    """low < x ≤ high, where None is an open end. Equal ends leave only missing values."""

    feature: int
    low: float | None
    high: float | None
    missing: bool

    @property
    def is_empty(self) -> bool:
        return self.low is not None and self.low == self.high

    def holds(self, values: Floats) -> Bools:
        if self.low is None:
            inside = values <= (math.inf if self.high is None else self.high)
        elif self.high is None:
            inside = values > self.low
        else:
            inside = (values > self.low) & (values <= self.high)
        return inside | np.isnan(values) if self.missing else inside

    def bounds(self, feature: Feature) -> list[tuple[str, float]]:
        """Comparisons with x on the left. A date's edge is the microsecond before its cut."""
        signs, shift = ((">=", "<"), 1) if feature.kind == "date" else ((">", "<="), 0)
        ends = zip(signs, (self.low, self.high), strict=True)
        return [(sign, end + shift) for sign, end in ends if end is not None]

    def describe(self, feature: Feature) -> str:
        name = spoken_name(feature)
        if self.is_empty:
            return f"{name} is missing"
        parts = [(sign, spoken_value(feature, end)) for sign, end in self.bounds(feature)]
        if not parts:
            return f"{name} is not missing"
        if len(parts) == 2:
            text = _TWO_SIDED[feature.kind].format(name, parts[0][1], parts[1][1])
        else:
            text = _ONE_SIDED[parts[0][0]].format(name, parts[0][1])
        return f"{text} (or missing)" if self.missing else text


_ONE_SIDED = {">": "{} > {}", "<=": "{} ≤ {}", ">=": "{} is {} or later", "<": "{} is before {}"}
_TWO_SIDED = {"number": "{1} < {0} ≤ {2}", "date": "{1} ≤ {0} < {2}"}


@dataclass(frozen=True)
class Among:
    """The category is one of `codes` or, if `negated`, any other, new ones included."""

    feature: int
    codes: tuple[int, ...]
    negated: bool
    missing: bool

    def holds(self, values: Ints) -> Bools:
        lookup = np.full(max((values.max(initial=0), *self.codes)) + 2, self.negated)
        lookup[list(self.codes)] = not self.negated
        lookup[MISSING] = self.missing
        return lookup.take(values)

    def describe(self, feature: Feature) -> str:
        name = spoken_name(feature)
        labels = [spoken_value(feature, code) for code in self.codes]
        if not labels:
            return f"{name} is not missing" if self.negated else f"{name} is missing"
        if len(labels) > _MOST_SPOKEN:
            examples = ", ".join(labels[:3])
            text = f"{'none' if self.negated else 'one'} of {len(labels):,} values ({examples}, …)"
        else:
            text = " or ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
            text = f"not {text}" if self.negated else text
        return f"{name} is {text} (or missing)" if self.missing else f"{name} is {text}"


Condition: TypeAlias = Between | Among


def spoken_name(feature: Feature) -> str:
    return f"column {feature.name}" if isinstance(feature.name, int) else str(feature.name)


def spoken_value(feature: Feature, value: float) -> str:
    if feature.is_duration:
        return "-" * bool(value < 0) + str(timedelta(seconds=abs(value)))
    if feature.kind == "number":
        return repr(float(value)).removesuffix(".0")
    if feature.kind == "date":
        text = date_text(value)
        return f"{text} UTC" if feature.in_utc else text
    return feature.categories[int(value)] or '""'


def date_text(microseconds: float) -> str:
    """ISO date and time, without the trailing parts that are zero."""
    text = str(np.datetime64(int(microseconds), "us")).replace("T", " ")
    return text.removesuffix(".000000").removesuffix(" 00:00:00")
