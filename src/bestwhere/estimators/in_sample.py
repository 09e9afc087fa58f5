"""The paper's procedure: the rows that fitted the members also choose the regions' models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bestwhere.arrays import Ints, Name
from bestwhere.comparison.engine import plan_regions
from bestwhere.comparison.router import Router
from bestwhere.regions.analysis import Settings
from bestwhere.regions.balls import BallMap
from bestwhere.regions.groups import GroupMap, find_groups
from bestwhere.regions.maps import RegionMap, best_column
from bestwhere.regions.outcomes import Outcomes
from bestwhere.regions.switching import sum_gaps
from bestwhere.tables.frames import Table


@dataclass(frozen=True)
class TrainingRegion:
    """A region with no confidence set, because no rows were kept back to make one."""

    rule: str
    n: int
    model: Name
    confidence_set: None = None


def route_in_sample(
    table: Table,
    outcomes: Outcomes,
    settings: Settings,
    features: Sequence[Name],
    partition: Any,
    rows: Ints,
) -> tuple[Router, tuple[TrainingRegion, ...], float]:
    """The router, its regions, and the share of the best model's training loss that it saves."""
    encoded, plan, labeller = plan_regions(table, features, partition, settings)
    encoded, losses, design = encoded.take(rows), outcomes.losses, outcomes.design
    best = best_column(losses, design)
    region_map: RegionMap
    if isinstance(plan, list):
        keys, group = find_groups(encoded, plan)
        # Definition 2.5: α(U) = argmin_j of the loss summed over U.
        models = sum_gaps(group, len(keys), losses, design, best).argmin(axis=1)
        region_map = GroupMap(plan, keys, np.append(models, best))
    else:
        rng = np.random.default_rng(settings.seed)
        region_map = plan.learn(encoded, losses, design, rng, settings.n_jobs)
        if isinstance(region_map, BallMap):
            region_map = replace(region_map, by_model=False)

    region, rules = region_map.apply(encoded), region_map.describe(encoded.schema)
    regions = tuple(
        TrainingRegion(rules[index], size, outcomes.names[region_map.models[index]])
        for index, size in enumerate(np.bincount(region).tolist())
    )
    gain = outcomes.gain(outcomes.losses_of(region_map.models[region]), best, settings.alpha)
    router = Router(outcomes.names, encoded.schema, region_map, labeller=labeller)
    return router, regions, gain.estimate
