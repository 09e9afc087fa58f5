"""`compare` on a table that is too large to read whole."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bestwhere.comparison.engine import assemble, plan_regions
from bestwhere.comparison.request import Options, Request
from bestwhere.comparison.result import Comparison
from bestwhere.comparison.streaming.groups import Grouping
from bestwhere.comparison.streaming.job import StreamJob
from bestwhere.comparison.streaming.layout import Ruler, SplitGrid, block_starts
from bestwhere.comparison.streaming.passes import Passes, changed_rows
from bestwhere.comparison.streaming.rows import LabelCodes, Scorer
from bestwhere.comparison.streaming.survey import Sampler, take_survey
from bestwhere.confidence.design import Design
from bestwhere.errors import InputError, check_whole
from bestwhere.regions.analysis import Settings
from bestwhere.regions.features import Features
from bestwhere.tables.features import match_features, read_features
from bestwhere.tables.frames import Table
from bestwhere.tables.streams import CELLS_READ_WHOLE, Stream, renumbered

_SAMPLE_ROWS = 600_000
_FEWEST_ROWS_IN_MEMORY = 1000


def rows_to_hold(rows_in_memory: int | None, n_columns: int) -> tuple[int, int]:
    """The most rows that are read whole, and the size of the sample when there are more."""
    if rows_in_memory is None:
        # Each row also costs a few columns' worth of positions, folds and the like.
        most = max(CELLS_READ_WHOLE // max(n_columns, 5), _FEWEST_ROWS_IN_MEMORY)
        return most, min(most, _SAMPLE_ROWS)
    most = check_whole("rows_in_memory", rows_in_memory, _FEWEST_ROWS_IN_MEMORY)
    return most, most


def compare_stream(
    stream: Stream,
    options: Options,
    settings: Settings,
    request: Request,
    sample_size: int,
) -> Comparison:
    sampler = Sampler(-(-stream.n_rows // sample_size), settings.seed)
    survey = take_survey(stream, request, sampler)
    if survey.n_rows != stream.n_rows:
        raise changed_rows()
    frame = pl.concat(survey.sample, how="vertical_relaxed", rechunk=True)
    survey.sample.clear()
    positions = sampler.between(0, stream.n_rows)

    with renumbered(positions):
        # This time with rows, which can show a feature to be a copy of the actual.
        Request.resolve(Table(frame), **options)
        along = {"time": request.time, "cluster": request.cluster}
        time, cluster = (
            None if name is None else Ruler.from_sample(role, frame[str(name)])
            for role, name in along.items()
        )
        scorer = Scorer(request, time, cluster, LabelCodes.find(request, survey.labels))
        if scorer.labels is not None and request.positive is None:
            # Once labels are numbers, predictions that are not labels at all would only look wrong.
            request.score(Table(frame), Design())
        sample = scorer.score(frame, positions)
        features, plan, _ = plan_regions(
            Table(frame), request.features, request.partition, settings
        )
    weights = sample.outcomes.design.weights
    if len(sample.positions) < 2 or not (weights is None or weights.any()):
        raise InputError(
            f"A sample of {frame.height:,} rows had too few with a weight and every model's value. "
            "Filter out the others first, or raise `rows_in_memory=`."
        )

    keys = _keys_of(survey.groups, features, plan) if isinstance(plan, list) else None
    features = features if keys is None else match_features(Table(frame), keys.schema)
    features = features if sample.kept is None else features.take(sample.kept)

    rng = np.random.default_rng([settings.seed, 1])
    design = replace(sample.outcomes.design, serial=settings.resampling == "auto")
    starts = block_starts(features, sample.positions, design, stream.n_rows)
    grid = SplitGrid.from_sample(design, scorer.counts, starts, rng)
    grouping = Grouping.plan(survey.groups, keys, (time, cluster), grid, rng) if keys else None

    is_split = bool(features.schema) or settings.strategy != "map"
    passes = Passes(stream, scorer, sampler, sample, features.schema, is_split=is_split)
    job = StreamJob(passes, sample, features, grid, grouping, settings)
    found = assemble(job.run(plan), features, sample.outcomes, settings, request.loss_name)
    assert passes.dropped is not None
    cautions = request.left_out(passes.dropped)
    cautions += _sampling_cautions(job, sampler, stream.n_rows, request)
    are_numbers = scorer.labels is not None and scorer.labels.levels.dtype.is_numeric()
    return replace(
        found,
        cautions=(*cautions, *request.cautions, *found.cautions),
        columns_hold="numbers" if are_numbers else request.columns_hold(sample.outcomes),
    )


def _keys_of(groups: pl.DataFrame, sampled: Features, used: Sequence[int]) -> Features:
    """Every group's keys, under a schema that also knows those that the sample missed."""
    table = Table({sampled.schema[index].name: groups[f"key {k}"] for k, index in enumerate(used)})
    keys = read_features(table, table.names)
    known = dict(zip(used, keys.schema, strict=True))
    schema = tuple(known.get(index, feature) for index, feature in enumerate(sampled.schema))
    return Features(schema, {index: keys.column(k) for k, index in enumerate(used)}, keys.n_rows)


def _sampling_cautions(
    job: StreamJob, sampler: Sampler, n_rows: int, request: Request
) -> list[str]:
    if not job.n_learned:
        return []
    learned = ["the regions"] if request.features and not request.by else []
    learned += ["the weights"] if job.settings.strategy != "map" else []
    return [
        f"The table's {n_rows:,} rows were streamed, and {' and '.join(learned)} were learned on a "
        f"sample of {job.n_learned:,}: one in {sampler.stride:,} of those not held out. The sets "
        "and the gain are not sampled. A larger `rows_in_memory=` can find finer patterns."
    ]
