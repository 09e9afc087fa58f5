"""`compare`: which model to use where."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bestwhere.arrays import Name, Seed
from bestwhere.calls import call_text
from bestwhere.comparison.engine import build_comparison, read_settings
from bestwhere.comparison.files import columns_by_role, is_long, naming_file_rows, read_file
from bestwhere.comparison.partitions import Partition
from bestwhere.comparison.request import Options, Request
from bestwhere.comparison.result import Comparison
from bestwhere.errors import InputError, suggests_options
from bestwhere.losses import LossFunction
from bestwhere.regions.analysis import Settings
from bestwhere.row_names import naming_rows
from bestwhere.storage import PathLike
from bestwhere.tables.content import absent
from bestwhere.tables.frames import Table
from bestwhere.tables.streams import is_path, is_streamable, open_stream

if TYPE_CHECKING:
    from bestwhere.tables.streams import Stream


@suggests_options
def compare(
    table: Any,
    *,
    actual: Name | None = None,
    models: Any = None,
    features: Any = None,
    loss: str | LossFunction = "squared",
    quantile: float | None = None,
    positive: Any = None,
    higher_is_better: bool | None = None,
    time: Name | None = None,
    cluster: Name | None = None,
    weight: Name | None = None,
    by: Any = None,
    partition: Any = "tree",
    strategy: str = "map",
    model_column: Name | None = None,
    value: Name | None = None,
    item: Any = None,
    missing: str = "error",
    alpha: float = 0.05,
    statistic: str = "range",
    resampling: str = "auto",
    n_jobs: int | None = None,
    rng: Seed = 0,
    rows_in_memory: int | None = None,
    scheduler: Any = None,
) -> Comparison:
    """Find which models are tied for best, which to use where, and what switching gains.

    Regions are learned on two thirds of the rows. Their confidence sets and the gain come from
    the other third. If the data support no regions, there is one, and the gain is 0.

    Parameters
    ----------
    table : dataframe, dictionary of columns, array or path
        One row per observation. The predictions should be of rows the models were not fitted on.
        A pandas, Polars or Arrow table, or any file that `read_table` reads. A Parquet file,
        folder or glob, a Polars LazyFrame or a Dask DataFrame may be larger than memory.
    actual : column name, optional
        What happened. Without it, the models' columns are already losses or scores.
    models : list of column names
        One column per model. Patterns such as "pred_*" are expanded.
    features : list of column names, optional
        What is known before the outcome and may decide which model is best: numbers, text,
        booleans and dates, with or without missing values.
    loss : str or callable, default "squared"
        "squared", "absolute", "percentage", "smape", "pinball", "qlike", "poisson", "log",
        "brier", "zero_one", or a function of arrays (actual, predicted) giving a loss per row.
    quantile : float, optional
        The quantile that the models forecast, for the pinball loss.
    positive : label, optional
        The outcome whose probability the models give, if `actual` holds labels.
    higher_is_better : bool, optional
        True for scores such as accuracy, False for losses. Required without `actual`.
    time : column name, optional
        Each row's date or period. Regions are then checked on later rows, and the errors allow for
        dependence in time. Without `time` or `cluster`, row order is taken to be time.
    cluster : column name, optional
        Rows with the same value, such as one series, depend on each other and are kept together.
    weight : column name, optional
        How much each row counts in the mean loss.
    by : column name or list of them, optional
        Use these groups as the regions instead of learning any.
    partition : "tree", "moma", RegionTree, MoMa, clusterer or callable, default "tree"
        How regions are found. A callable takes the table and returns a label for each row.
    strategy : {"map", "pick", "blend"}, default "map"
        Use each region's model; pick a model row by row; or weigh all of them row by row.
    model_column, value, item : column names, optional
        For a long table with a row per item and model: the columns that hold the model's name, its
        prediction or score, and what identifies the item.
    missing : {"error", "drop"}, default "error"
        What to do about a missing actual or prediction. "drop" removes its row for every model,
        and says so.
    alpha : float, default 0.05
        The chance that a set leaves out a best model, and that the gain's interval misses.
    statistic : {"range", "max"}, default "range"
    resampling : {"auto", "iid"}, default "auto"
        As in `confidence_set`.
    n_jobs : int, optional
        Threads to use; by default all cores. The answer does not depend on it.
    rng : int, numpy.random.Generator or None, default 0
        The source of the folds and resamples.
    rows_in_memory : int, optional
        For Parquet and lazy tables: up to this many rows are read whole. Of more, a sample of this
        size teaches the map, and all are streamed for the sets and the gain. By default, up to 20
        million cells are read whole, and the sample has at most 600,000 rows.
    scheduler : str or distributed.Client, optional
        The Dask cluster that reads Parquet files or a Dask DataFrame. By default none is
        contacted, except one that Dask itself would use for that DataFrame.

    Returns
    -------
    Comparison
        With `overall`, `regions`, `gain` and `cautions`; `choose` and `predict` for new rows.

    Raises
    ------
    InputError
        If the table or options cannot be used. The message gives the remedy.
    """
    options = {name: given for name, given in locals().items() if name != "table"}
    settings = read_settings(strategy, alpha, rng, n_jobs, statistic, resampling)
    if is_streamable(table):
        with open_stream(table, scheduler, settings.n_jobs) as stream:
            found = _read_or_stream(stream, options, settings, rows_in_memory)
    elif is_path(table) and not Path(table).expanduser().exists() and table != "-":
        raise absent(table)
    elif scheduler is not None or rows_in_memory is not None:
        raise InputError(
            f"`{'rows_in_memory' if scheduler is None else 'scheduler'}=` is for Parquet files "
            "and lazy tables, and this table is read whole. Leave it out."
        )
    elif is_path(table):
        found = _compare_file(table, options, settings)
    else:
        found = _compare_table(Table(table), options, settings)
    return replace(found, call=call_text(compare, options))


def _read_or_stream(
    stream: "Stream", options: Options, settings: Settings, rows_in_memory: int | None
) -> Comparison:
    """Read the table whole if it is small, and stream it if not."""
    from bestwhere.comparison.streaming.compare import compare_stream, rows_to_hold

    # Whatever can be refused by name or number is, before any row is read.
    header = Table(dict.fromkeys(stream.names, ()))
    columns: list[Any] = list(dict.fromkeys(chain(*columns_by_role(options).values())))
    request = None
    if is_long(options):
        header.require(columns)
    else:
        request, _ = Request.resolve(header, **options)
        columns = request.columns([*request.features, *request.by])
    if _reads_any_column(options["partition"]):
        columns = stream.names

    most_rows, sample_size = rows_to_hold(rows_in_memory, len(columns))
    if stream.n_rows <= most_rows:
        return _compare_table(Table(stream.collect(columns)), options, settings, stream.name_row)
    way_out = f"To read all {stream.n_rows:,} rows at once, give `rows_in_memory={stream.n_rows}`."
    if request is None:
        raise InputError(
            f"A long table cannot be streamed. Write it with one column for each model. {way_out}"
        )
    if _reads_any_column(options["partition"]):
        raise InputError(
            "A function or clusterer cannot part a streamed table. Add its labels as a column, "
            f"and use `by=`. {way_out}"
        )
    with naming_rows(lambda row, _: stream.name_row(row)):
        return compare_stream(stream, options, settings, request, sample_size)


def _compare_file(path: PathLike, options: Options, settings: Settings) -> Comparison:
    everything = _reads_any_column(options["partition"])
    table, expanded, source = read_file(path, options, everything=everything)
    return _compare_table(
        Table(table),
        options | expanded,
        settings,
        lambda row: f"row {source.rows[row]:,} of {str(path)!r}",
    )


def _compare_table(
    table: Table, options: Options, settings: Settings, name_row: Callable[[int], str] | None = None
) -> Comparison:
    with nullcontext() if name_row is None else naming_file_rows(options, name_row):
        request, wide = Request.resolve(table, **options)
        outcomes, rows, cautions = request.outcomes(wide)
        found = build_comparison(
            wide,
            outcomes,
            settings,
            features=request.features,
            partition=request.partition,
            loss_name=request.loss_name,
            rows=rows,
        )
    return replace(
        found,
        cautions=(*cautions, *request.cautions, *found.cautions),
        columns_hold=request.columns_hold(outcomes),
    )


def _reads_any_column(partition: Any) -> bool:
    return not isinstance(partition, str | list | tuple | Partition)
