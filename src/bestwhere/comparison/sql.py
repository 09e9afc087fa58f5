"""A readable map as one SQL `CASE` expression."""

import math
from collections import defaultdict

from bestwhere.comparison.router import Router
from bestwhere.errors import InputError
from bestwhere.regions.conditions import Among, Between, Condition, date_text
from bestwhere.regions.features import Feature
from bestwhere.regions.groups import GroupMap
from bestwhere.regions.rules import RuleMap


def case_expression(router: Router) -> str:
    region_map, schema = router.region_map, router.schema
    if router.blender or router.labeller or not isinstance(region_map, RuleMap | GroupMap):
        raise InputError(
            'Only a readable map can become SQL. Use `strategy="map"` with the tree or `by=`.'
        )
    if isinstance(region_map, GroupMap):
        branches = _group_branches(region_map, schema)
    else:
        branches = [
            (" AND ".join(_condition(c, schema[c.feature]) for c in part), model)
            for rule, model in zip(region_map.rules[:-1], region_map.models.tolist(), strict=False)
            for part in rule
        ]
    default = int(region_map.models[-1])
    whens = [
        f"  WHEN {test} THEN {_text(router.models[model])}"
        for test, model in branches or [("1 = 1", default)]
    ]
    return "\n".join(["CASE", *whens, f"  ELSE {_text(router.models[default])}", "END"])


def _group_branches(groups: GroupMap, schema: tuple[Feature, ...]) -> list[tuple[str, int]]:
    """Groups that share a model and all but their last value share a branch."""
    *leading, last = (schema[index] for index in groups.used_features)
    values: dict[tuple[int, tuple[str, ...]], list[float]] = defaultdict(list)
    for key, model in zip(groups.keys.tolist(), groups.models.tolist(), strict=False):
        if model != groups.models[-1]:
            tests = (
                _one_of(feature, [value]) for feature, value in zip(leading, key, strict=False)
            )
            values[model, tuple(tests)].append(key[-1])
    return [
        (" AND ".join([*tests, _one_of(last, ends)]), model)
        for (model, tests), ends in values.items()
    ]


def _condition(condition: Condition, feature: Feature) -> str:
    if isinstance(condition, Among):
        if not condition.negated:
            return _one_of(feature, [*condition.codes, *[math.nan] * condition.missing])
        listed = ", ".join(_literal(feature, code) for code in condition.codes)
        tests = [f"{_column(feature)} NOT IN ({listed})"] if listed else []
    else:
        if condition.is_empty:
            return f"{_column(feature)} IS NULL"
        tests = _bounds(condition, feature)
    test = " AND ".join(tests) or f"{_column(feature)} IS NOT NULL"
    return f"({test} OR {_column(feature)} IS NULL)" if condition.missing else test


def _bounds(condition: Between, feature: Feature) -> list[str]:
    column = _column(feature)
    return [f"{column} {sign} {_literal(feature, end)}" for sign, end in condition.bounds(feature)]


def _one_of(feature: Feature, values: list[float]) -> str:
    """The feature has one of `values`, among which NaN stands for missing."""
    literals = [_literal(feature, value) for value in values if not math.isnan(value)]
    if feature.kind == "date":
        # SQLite holds dates as text, so equality has to allow for each usual spelling.
        full = [_text(_instant(feature, value)) for value in values if not math.isnan(value)]
        literals = list(dict.fromkeys([*literals, *full, *(t.replace(" ", "T") for t in full)]))
    tests = [f"{_column(feature)} IN ({', '.join(literals)})"] if literals else []
    if any(map(math.isnan, values)):
        tests.append(f"{_column(feature)} IS NULL")
    return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"


def _column(feature: Feature) -> str:
    name = _quoted(feature.name, '"')
    if feature.is_duration:
        return f"EXTRACT(EPOCH FROM {name})"
    if feature.kind == "number" and not feature.is_whole:
        # Some databases rank NaN above every number, and compare single precision as it stands.
        return f"NULLIF(CAST({name} AS DOUBLE PRECISION), 'NaN')"
    return name


def _literal(feature: Feature, value: float) -> str:
    if feature.kind == "category":
        return _text(feature.categories[int(value)])
    if feature.kind == "boolean":
        return "TRUE" if value else "FALSE"
    if feature.kind == "date":
        return _text(_instant(feature, value) if feature.in_utc else date_text(value))
    text = repr(value).removesuffix(".0").replace("inf", "9e999")
    # A long decimal would be read as an exact one, and might round to another float.
    return f"{text}e0" if len(text) > 15 and "e" not in text and value % 1 else text


def _instant(feature: Feature, microseconds: float) -> str:
    text = date_text(microseconds)
    return (text if " " in text else f"{text} 00:00:00") + ("+00:00" if feature.in_utc else "")


def _text(value: object) -> str:
    return _quoted(value, "'")


def _quoted(value: object, mark: str) -> str:
    if "\0" in str(value):
        raise InputError(f"SQL cannot hold the NUL character in {value!r}. Rename it.")
    return mark + str(value).replace(mark, mark * 2) + mark
