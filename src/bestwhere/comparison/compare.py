"""`compare`: which model to use where."""

from dataclasses import replace
from typing import Any

from bestwhere.arrays import Name, Seed
from bestwhere.comparison.engine import build_comparison, read_settings
from bestwhere.comparison.request import Request, call_text
from bestwhere.comparison.result import Comparison
from bestwhere.errors import suggests_options
from bestwhere.losses import LossFunction
from bestwhere.tables.frames import Table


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
) -> Comparison:
    """Find which models are tied for best, which to use where, and what switching gains.

    Regions are learned on two thirds of the rows. Their confidence sets and the gain come from
    the other third. If the data support no regions, there is one, and the gain is 0.

    Parameters
    ----------
    table : pandas, Polars or Arrow table, dictionary of columns, or array
        One row per observation. The predictions should be of rows the models were not fitted on.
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

    Returns
    -------
    Comparison
        With `overall`, `regions`, `gain` and `cautions`; `choose` and `predict` for new rows.

    Raises
    ------
    InputError
        If the table or options cannot be used. The message gives the remedy.
    """
    call = call_text(compare, locals())
    settings = read_settings(strategy, alpha, rng, n_jobs, statistic, resampling)
    request, wide = Request.resolve(
        Table(table),
        actual=actual,
        models=models,
        features=features,
        loss=loss,
        quantile=quantile,
        positive=positive,
        higher_is_better=higher_is_better,
        time=time,
        cluster=cluster,
        weight=weight,
        by=by,
        partition=partition,
        strategy=strategy,
        model_column=model_column,
        value=value,
        item=item,
        missing=missing,
    )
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
        call=call,
    )
