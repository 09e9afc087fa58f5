"""Saving a comparison, and loading any saved result."""

from dataclasses import asdict, replace
from importlib import import_module
from typing import Any

from bestwhere.arrays import Name
from bestwhere.comparison.result import Comparison
from bestwhere.comparison.router import Router
from bestwhere.confidence.result import ConfidenceSet
from bestwhere.errors import InputError
from bestwhere.regions.features import Feature
from bestwhere.regions.findings import Gain, Region
from bestwhere.storage import PathLike, State, damaged, exact_float, read_state

# A file names only a key of these tables, so that loading cannot run anything else.
_RESULTS = {
    "fit": ("distributions.result", "Fit"),
    "selection": ("distributions.selection.result", "DistributionSet"),
    "splice": ("distributions.splice.result", "Splice"),
    "splice_member": ("distributions.splice.result", "Member"),
    "groups": ("distributions.groups", "Grouped"),
}
_MAPS = {
    "rules": ("regions.rules", "RuleMap"),
    "groups": ("regions.groups", "GroupMap"),
    "balls": ("regions.balls", "BallMap"),
}


def load(path: PathLike) -> Any:
    """Open a comparison, fit, set of distributions or splice that `save` wrote.

    Raises
    ------
    InputError
        If the file is damaged, or was written in a newer format.
    """
    kind, state = read_state(path)
    try:
        return (
            _comparison(state)
            if kind == Comparison.kind
            else _class(_RESULTS[kind]).from_state(state)
        )
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise damaged(path) from error


def comparison_state(comparison: Comparison) -> State:
    router, models = comparison.router, comparison.models
    if router.labeller is not None:
        raise InputError(
            "A map that uses a function or clusterer cannot be saved as JSON. "
            "Add its labels to the table as a column, and use `by=`."
        )
    used = {
        *router.region_map.used_features,
        *(router.blender.used_features if router.blender else ()),
    }
    return {
        "models": [_write_name(name) for name in models],
        "loss": comparison.loss,
        "columns_hold": comparison.columns_hold,
        "strategy": router.strategy,
        "map": {"kind": router.region_map.kind, **router.region_map.to_state()},
        # The values of an unused column, perhaps customers' names, have no business in the file.
        "features": [
            _write_feature(feature if index in used else replace(feature, categories=()))
            for index, feature in enumerate(router.schema)
        ],
        "blender": router.blender and router.blender.to_state(),
        "overall": comparison.overall.to_state(models),
        "regions": [
            {
                "rule": region.rule,
                "n": region.n,
                "model": models.index(region.model),
                "confidence_set": region.confidence_set.to_state(models),
            }
            for region in comparison.regions
        ],
        "gain": {key: exact_float(value) for key, value in asdict(comparison.gain).items()}
        | {"baseline": models.index(comparison.gain.baseline)},
        "cautions": list(comparison.cautions),
        "call": comparison.call,
    }


def _comparison(state: State) -> Comparison:
    models = tuple(map(_read_name, state["models"]))
    schema = tuple(map(_read_feature, state["features"]))
    region_map = _class(_MAPS[state["map"]["kind"]]).from_state(state["map"], schema)
    blender = None
    if state["strategy"] != "map":
        blender = _class(("regions.blend.blender", "Blender")).from_state(state["blender"], schema)
    if not 0 <= region_map.models.min() <= region_map.models.max() < len(models):
        raise ValueError("a region uses an unknown model")
    gain: State = {key: float(v) if isinstance(v, str) else v for key, v in state["gain"].items()}
    return Comparison(
        overall=ConfidenceSet.from_state(state["overall"], models),
        regions=tuple(
            Region(
                region["rule"],
                region["n"],
                models[region["model"]],
                ConfidenceSet.from_state(region["confidence_set"], models),
            )
            for region in state["regions"]
        ),
        gain=replace(Gain(**gain), baseline=models[gain["baseline"]]),
        cautions=tuple(state["cautions"]),
        loss=state["loss"],
        router=Router(models, schema, region_map, state["strategy"], blender),
        columns_hold=state["columns_hold"],
        call=state["call"],
    )


def _class(home: tuple[str, str]) -> Any:
    return getattr(import_module(f"bestwhere.{home[0]}"), home[1])


def _write_feature(feature: Feature) -> State:
    return vars(feature) | {"name": _write_name(feature.name)}


def _read_feature(state: State) -> Feature:
    categories = tuple(state["categories"])
    if len(set(categories)) < len(categories) or not all(isinstance(c, str) for c in categories):
        raise ValueError("categories must be distinct text")
    if state["kind"] not in ("number", "date", "category", "boolean"):
        raise ValueError("unknown kind of feature")
    return replace(Feature(**state), name=_read_name(state["name"]), categories=categories)


def _write_name(name: Name) -> Any:
    if isinstance(name, tuple):
        return [_write_name(part) for part in name]
    if not isinstance(name, str | int | float):
        raise InputError(f"The column name {name!r} cannot be saved. Rename the column as text.")
    return name


def _read_name(saved: Any) -> Name:
    return tuple(map(_read_name, saved)) if isinstance(saved, list) else saved
