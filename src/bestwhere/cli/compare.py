"""`bestwhere compare`."""

from dataclasses import asdict
from typing import Annotated, Any

from cyclopts import Parameter

from bestwhere.cli.options import (
    DEFAULT_OUTPUT,
    DEFAULT_READING,
    LISTED,
    METHOD,
    READING,
    Column,
    Columns,
    Count,
    Destination,
    File,
    Number,
    Output,
    Reading,
    Scheduler,
    Seed,
    Word,
    given,
    is_streamed,
)
from bestwhere.errors import InputError


def compare(
    file: File,
    /,
    *,
    actual: Column = None,
    models: Columns = None,
    features: Columns = None,
    time: Column = None,
    cluster: Column = None,
    weight: Column = None,
    by: Columns = None,
    model_column: Column = None,
    value: Column = None,
    item: Columns = None,
    loss: Word = None,
    quantile: Number = None,
    positive: Word = None,
    higher_is_better: Annotated[
        bool | None, Parameter(group=METHOD, negative="--lower-is-better")
    ] = None,
    partition: Word = None,
    strategy: Word = None,
    missing: Word = None,
    alpha: Number = None,
    statistic: Word = None,
    resampling: Word = None,
    n_jobs: Count = None,
    rng: Seed = None,
    rows_in_memory: Count = None,
    scheduler: Scheduler = None,
    output: Output = DEFAULT_OUTPUT,
    sql: Destination = None,
    reading: Reading = DEFAULT_READING,
    text: Annotated[list[str] | None, LISTED, Parameter(group=READING)] = None,
) -> None:
    """Find which models are tied for best, which to use where, and what switching gains.

    Without column options, list the file's columns and suggest a call.

    Parameters
    ----------
    file
        CSV, TSV, Excel, Parquet, Arrow or JSON Lines, gzipped or not. - is standard input.
        A folder or quoted glob of Parquet files is one table, and may be larger than memory.
    actual
        What happened. Without it, the models' columns are already losses or scores.
    models
        One column for each model. Patterns such as 'pred_*' work.
    features
        What is known beforehand and may decide which model is best. Patterns work.
    time
        Each row's date or period. Regions are then checked on later rows.
    cluster
        Rows with the same value, such as one series, depend on each other.
    weight
        How much each row counts.
    by
        Use these columns' groups as the regions, instead of learning any.
    model_column
        In a long table, with a row for each item and model: the model's name.
    value
        In a long table: the prediction or score.
    item
        In a long table: what identifies the item.
    loss
        squared (the default), absolute, percentage, smape, pinball, qlike, poisson, log, brier
        or zero_one.
    quantile
        The quantile that the models forecast, for the pinball loss.
    positive
        The outcome whose probability the models give, if the actual holds labels.
    higher_is_better
        Without --actual: whether the models' columns are scores or losses.
    partition
        How regions are found: tree (the default) or moma.
    strategy
        map (the default) uses each region's model; pick chooses and blend weighs row by row.
    missing
        error (the default), or drop for rows that lack an actual or a prediction.
    alpha
        The chance that a set leaves out a best model. By default 0.05.
    statistic
        range (the default) or max.
    resampling
        auto (the default), or iid for rows known to be independent.
    n_jobs
        Threads to use; by default all cores. The answer does not depend on it.
    rng
        The seed of the folds and resamples. By default 0.
    rows_in_memory
        For Parquet: read this many rows whole; of more, sample this many and stream them all.
    scheduler
        The Dask cluster that reads Parquet files. By default none is contacted.
    sql
        Also write the map as one SQL CASE expression.
    text
        Features to read as categories, though they look like numbers or dates.
    """
    from bestwhere.cli.output import check_destinations, deliver
    from bestwhere.storage import replacing

    check_destinations([file], report=output.report, save=output.save, sql=sql)
    if sql is not None and (strategy in ("pick", "blend") or partition == "moma"):
        raise InputError("Only a map of rules can become SQL. Leave out `sql=`.")
    roles = given(
        actual=actual,
        models=models,
        features=features,
        time=time,
        cluster=cluster,
        weight=weight,
        by=by,
        model_column=model_column,
        value=value,
        item=item,
    )
    options = given(
        loss=loss,
        quantile=quantile,
        positive=positive,
        higher_is_better=higher_is_better,
        partition=partition,
        strategy=strategy,
        missing=missing,
        alpha=alpha,
        statistic=statistic,
        resampling=resampling,
        n_jobs=n_jobs,
        rng=rng,
        rows_in_memory=rows_in_memory,
        scheduler=scheduler,
    )
    if not (models or model_column or value):
        from bestwhere.cli.overview import describe, propose_comparison

        describe("compare", file, reading, propose_comparison, as_json=output.json)
        if roles or output.report or output.save or sql:
            raise InputError("Nothing was compared. Name the models' columns with `models=`.")
        return

    if is_streamed(file, reading, rows_in_memory, scheduler):
        result = _compare_parquet(file, text or [], roles | options)
    else:
        result = _compare_file(file, reading, text or [], roles | options)
    if sql is not None:
        expression = result.to_sql()
        with replacing(sql) as scratch:
            scratch.write_text(expression + "\n", encoding="utf-8")
    deliver(result, output)


def _compare_file(file: str, reading: Reading, text: list[str], options: dict[str, Any]) -> Any:
    from bestwhere.comparison.files import naming_file_rows, read_file

    table, expanded, source = read_file(file, options, text=text, **asdict(reading))
    # After the reading, so that a bad file is refused without waiting for Numba.
    from bestwhere.comparison.compare import compare

    with naming_file_rows(options, source.name_row):
        options.update(expanded)
        return compare(table, **options)


def _compare_parquet(location: str, text: list[str], options: dict[str, Any]) -> Any:
    import polars as pl

    from bestwhere.comparison.compare import compare
    from bestwhere.comparison.files import columns_by_role, expand_patterns
    from bestwhere.parallel import thread_count
    from bestwhere.tables.raw import RawTable
    from bestwhere.tables.streams import open_stream

    scheduler, n_jobs = options.pop("scheduler", None), thread_count(options.get("n_jobs"))
    with open_stream(location, scheduler, n_jobs) as files:
        header = RawTable.of(pl.DataFrame(schema=files.names), declared=True)
        columns = columns_by_role(options)
        for role, names in (columns | expand_patterns(header, columns)).items():
            stored = [header.written(name).name for name in names]
            options[role] = stored[0] if isinstance(options[role], str) else stored
        as_text = expand_patterns(header, {"features": text})["features"]
        files.as_text = [header.written(name).name for name in as_text]
        return compare(files, **options)
