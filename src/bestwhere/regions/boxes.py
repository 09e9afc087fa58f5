"""From a tree's leaves to one short rule for each model.

A leaf is a box: a set of bins for each feature on its path. Each box is widened as far as it can
go without touching another model's leaf, which merges neighbours and drops idle conditions.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from bestwhere.arrays import Bools
from bestwhere.regions.binning import Bins
from bestwhere.regions.conditions import Among, Between, Condition
from bestwhere.regions.growth import Grower, Node
from bestwhere.regions.rules import RuleMap

Box: TypeAlias = dict[int, Bools]


def rules_from_tree(tree: Node, grower: Grower) -> RuleMap:
    possible = {index: _possible_bins(grower, index) for index in _cut_features(tree)}
    leaves = [(leaf, box) for leaf, box in _leaves(tree, possible) if leaf.totals[-1] > 0]
    leaves.sort(key=lambda pair: -pair[0].totals[-1])
    # The model that is best overall comes last, and so takes rows that no rule foresaw.
    models = sorted({leaf.model for leaf, _ in leaves}, key=lambda model: -tree.totals[model])
    if len(models) == 1:
        return RuleMap.everywhere(models[0])

    rules = []
    for model in models:
        others = [box for leaf, box in leaves if leaf.model != model]
        boxes: list[Box] = []
        for leaf, box in leaves:
            if leaf.model == model and not any(_within(box, kept) for kept in boxes):
                wide = _widen(box, others, possible, grower.ordered)
                boxes = [*(kept for kept in boxes if not _within(kept, wide)), wide]
        rules.append(
            tuple(
                tuple(
                    _condition(index, box[index], possible[index], grower.bins[index])
                    for index in possible
                    if (box[index] != possible[index]).any()
                )
                for box in boxes
            )
        )
    return RuleMap(tuple(rules), np.array(models))


def _cut_features(node: Node) -> list[int]:
    if node.cut is None:
        return []
    return [node.cut.feature, *(index for child in node.children for index in _cut_features(child))]


def _possible_bins(grower: Grower, index: int) -> Bools:
    """Every bin but those for missing and rare values, if there were none."""
    possible = np.bincount(grower.codes[index], minlength=len(grower.bins[index])) > 0
    if grower.ordered[index]:
        possible[:-1] = True
    return possible


def _leaves(node: Node, box: Box) -> Iterator[tuple[Node, Box]]:
    if node.cut is None:
        yield node, box
        return
    index = node.cut.feature
    for child, side in zip(node.children, (node.cut.left, ~node.cut.left), strict=True):
        yield from _leaves(child, box | {index: box[index] & side})


def _within(inner: Box, outer: Box) -> bool:
    return not any((bins & ~outer[index]).any() for index, bins in inner.items())


def _widen(box: Box, others: list[Box], possible: Box, ordered: Bools) -> Box:
    box = dict(box)
    # For each other box, the features on which this one keeps clear of it.
    apart = [{index for index in box if not (box[index] & other[index]).any()} for other in others]
    # Dropping a condition shortens the rule more than loosening one, so that is tried first.
    for drop_only in (True, False):
        for index in reversed(box):
            blockers = [
                other[index] for other, on in zip(others, apart, strict=True) if on == {index}
            ]
            if blockers and drop_only:
                continue
            free = possible[index] & ~np.any(blockers, axis=0) if blockers else possible[index]
            if blockers and ordered[index]:
                # Only the run of free bins that holds the box keeps it an interval.
                run = np.cumsum(~free[:-1])
                free[:-1] &= np.isin(run, run[box[index][:-1]])
            box[index] = free
            for other, on in zip(others, apart, strict=True):
                if index in on and (free & other[index]).any():
                    on.remove(index)
    return box


def _condition(index: int, inside: Bools, possible: Bools, bins: Bins) -> Condition:
    missing = bool(inside[-1])
    if bins.edges is not None:
        taken = np.flatnonzero(inside[:-1])
        if not len(taken):
            return Between(index, 0.0, 0.0, missing)
        edges = [None, *bins.edges.tolist(), None]
        return Between(index, edges[taken[0]], edges[taken[-1] + 1], missing)
    assert bins.levels is not None
    members, rest = bins.levels[inside[:-2]].tolist(), bins.levels[~inside[:-2]].tolist()
    negated = bool(inside[-2]) if possible[-2] else len(members) > max(3, 2 * len(rest))
    return Among(index, tuple(rest if negated else members), negated, missing)
