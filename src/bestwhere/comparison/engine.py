"""From a table of features and the models' outcomes to a comparison.

`compare` and the scikit-learn estimators differ only in how they get the outcomes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bestwhere.arrays import Ints, Name, Seed
from bestwhere.comparison.partitions import Partition, RegionTree
from bestwhere.comparison.result import Comparison, Excerpt
from bestwhere.comparison.router import Labeller, Router
from bestwhere.confidence.sets import STATISTICS
from bestwhere.errors import InputError, check_alpha, check_choice, check_seed
from bestwhere.parallel import thread_count
from bestwhere.regions.analysis import STRATEGIES, Analysis, Settings
from bestwhere.regions.features import Features
from bestwhere.regions.in_memory import RowJob
from bestwhere.regions.maps import Learner, RegionMap
from bestwhere.regions.outcomes import Outcomes, take_rows
from bestwhere.tables.features import read_features
from bestwhere.tables.frames import Table, as_series

_EXCERPT_ROWS = 20_000
_EXCERPT_CELLS = 2_000_000


def read_settings(
    strategy: str,
    alpha: float,
    rng: Seed,
    n_jobs: int | None,
    statistic: str = "range",
    resampling: str = "auto",
) -> Settings:
    check_choice("strategy", strategy, STRATEGIES)
    check_choice("statistic", statistic, STATISTICS)
    check_choice("resampling", resampling, ("auto", "iid"))
    check_alpha(alpha)
    check_seed(rng)
    # One seed for every step, so that none depends on how many numbers another drew.
    seed = rng if isinstance(rng, int | np.integer) else np.random.default_rng(rng).integers(2**63)
    return Settings(strategy, float(alpha), int(seed), thread_count(n_jobs), statistic, resampling)


def build_comparison(
    table: Table,
    outcomes: Outcomes,
    settings: Settings,
    *,
    features: Sequence[Name],
    partition: Any,
    loss_name: str,
    rows: Ints | None = None,
) -> Comparison:
    """`partition` is a name, a `Partition`, a list of columns, a clusterer or a function.

    `rows` are the rows of the table that the outcomes are for, if not all.
    """
    encoded, plan, labeller = plan_regions(table, features, partition, settings)
    encoded = encoded if rows is None else encoded.take(rows)
    found = RowJob(encoded, outcomes, settings).run(plan)
    return assemble(found, encoded, outcomes, settings, loss_name, labeller)


def assemble(
    found: Analysis,
    encoded: Features,
    outcomes: Outcomes,
    settings: Settings,
    loss_name: str,
    labeller: Labeller | None = None,
) -> Comparison:
    strategy = settings.strategy if found.blender else "map"
    router = Router(
        outcomes.names, encoded.schema, found.region_map, strategy, found.blender, labeller
    )
    return Comparison(
        overall=found.overall,
        regions=found.regions,
        gain=found.gain,
        cautions=found.cautions,
        loss=loss_name,
        router=router,
        excerpt=take_excerpt(encoded, outcomes, found.region_map, settings.seed),
    )


def plan_regions(
    table: Table, features: Sequence[Name], partition: Any, settings: Settings
) -> tuple[Features, Learner | list[int], Labeller | None]:
    """The features, then a learner of regions or the features that give them, and any labeller."""
    given = list(partition) if isinstance(partition, list | tuple) else []
    columns = list(dict.fromkeys([*features, *given]))
    encoded = read_features(table, columns)
    if given:
        return encoded, [columns.index(name) for name in given], None
    if isinstance(partition, str | Partition):
        return encoded, named_partition(partition).learner(), None
    labeller, labels = _label(partition, table, encoded, settings)
    return encoded.joined(read_features(labels, labels.names)), [len(columns)], labeller


def named_partition(partition: str | Partition) -> Partition:
    if isinstance(partition, Partition):
        return partition
    check_choice("partition", partition, ("tree", "moma"))
    if partition == "tree":
        return RegionTree()
    from bestwhere.comparison.moma import MoMa

    return MoMa()


def take_excerpt(
    features: Features, outcomes: Outcomes, region_map: RegionMap, seed: int
) -> Excerpt:
    most = min(_EXCERPT_ROWS, _EXCERPT_CELLS // (len(features.schema) + len(outcomes.names)))
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.choice(features.n_rows, min(most, features.n_rows), replace=False))
    some = features.take(rows)
    some = Features(some.schema, {index: some.column(index) for index in some.columns}, len(rows))
    weights = outcomes.design.take(rows).weights
    return Excerpt(some, take_rows(outcomes.losses, rows), weights, region_map.apply(some))


def _label(
    partition: Any, table: Table, features: Features, settings: Settings
) -> tuple[Labeller, Table]:
    labeller: Labeller
    if hasattr(partition, "fit"):
        from bestwhere.comparison.clusters import fit_clusters

        labeller, labels = fit_clusters(partition, table, features, settings.seed)
    elif callable(partition):
        labeller = _FunctionLabeller(partition)
        labels = labeller(table)
    else:
        raise InputError(
            f'{partition!r} is not a partition. Give "tree", "moma", a RegionTree, a MoMa, '
            "a list of columns, a clusterer, or a function that labels the rows."
        )
    series = as_series(labels)
    return labeller, Table({"region": series.cast(str) if series.dtype.is_integer() else series})


class _FunctionLabeller:
    def __init__(self, function: Any) -> None:
        self.function = function

    def __call__(self, table: Table) -> Any:
        labels = as_series(self.function(table.source))
        if len(labels) != table.n_rows:
            raise InputError(
                f"The partition returned {len(labels):,} labels for {table.n_rows:,} rows. "
                "Return one for each row."
            )
        return labels
