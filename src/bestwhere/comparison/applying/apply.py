"""`apply`: a table's rows written out again, with what a saved result says of each."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from bestwhere.comparison.applying.plans import Added, Caution, MapPlan, Plan, plan_for
from bestwhere.comparison.saved import load
from bestwhere.errors import InputError, suggests_options
from bestwhere.parallel import thread_count
from bestwhere.row_names import naming_rows
from bestwhere.storage import PathLike, replacing
from bestwhere.tables.files import open_table
from bestwhere.tables.frames import Table
from bestwhere.tables.raw import RawTable
from bestwhere.tables.streams import Chunk, Stream, is_path, is_streamable, open_stream, renumbered
from bestwhere.tables.writing import format_of, write_batches, write_extended


@dataclass(frozen=True)
class Applied:
    """What `apply` wrote.

    Attributes
    ----------
    rows : int
    models : dict of str to int
        How many rows each model got, most first.
    cautions : tuple of str
    """

    rows: int
    models: dict[str, int]
    cautions: tuple[str, ...]


@suggests_options
def apply(
    saved: Any,
    table: Any,
    out: PathLike,
    *,
    column: str | None = None,
    prefix: str = "",
    no_prediction: bool = False,
    verbatim: bool = False,
    n_jobs: int | None = None,
    scheduler: Any = None,
) -> Applied:
    """Write every row of a table, with the model that a map chooses and that model's prediction.

    The new columns are `chosen_model` and `chosen_prediction`. A fitted distribution adds `cdf`,
    `survival` and `density` instead. The output appears whole or not at all.

    Parameters
    ----------
    saved : Comparison, fitted distribution, or the path of a saved one
    table : path or dataframe
        Anything that `compare` takes. A Parquet file, folder or glob, a Polars LazyFrame or a Dask
        DataFrame is streamed, and may be larger than memory.
    out : path
        A .parquet, .csv, .tsv, .arrow or .jsonl file. For a streamed table, text that ends in a
        slash names a new folder, in which the workers write Parquet files side by side.
    column : str, optional
        For a distribution: the values.
    prefix : str, default ""
        Put before the names of the new columns.
    no_prediction : bool, default False
        Add only the model's name.
    verbatim : bool, default False
        In CSV, put no apostrophe before text that a spreadsheet would run as a formula.
    n_jobs : int, optional
        Threads to use; by default all cores, up to 8.
    scheduler : str or distributed.Client, optional
        The Dask cluster that does the work, as in `compare`.

    Returns
    -------
    Applied
        With `rows`, `models` and `cautions`.

    Raises
    ------
    InputError
        Naming the file and row, if one cannot be used. Whatever was at `out` is untouched.
    """
    plan = plan_for(load(saved) if is_path(saved) else saved, column, predict=not no_prediction)
    job = Extension(plan, prefix, shield=not verbatim)
    if is_path(saved):
        _check_apart(saved, out, [])
    if is_path(table) and not is_streamable(table):
        _check_apart(table, out, [])
        return job.of_file(table, out, scheduler)[0]
    if not is_streamable(table):
        held = Table(table)
        table = pl.DataFrame([held.column(name) for name in held.names]).lazy()
    with open_stream(table, scheduler, thread_count(n_jobs)) as stream:
        if is_path(table):
            _check_apart(table, out, stream.paths)
        with naming_rows(lambda row, _: stream.name_row(row)):
            return job.of_stream(stream, out)


def names_a_folder(out: PathLike) -> bool:
    return str(out).endswith(("/", "\\"))


@dataclass(eq=False)
class _Totals:
    rows: int = 0
    models: Counter[str] = field(default_factory=Counter)
    cautions: list[Caution] = field(default_factory=list)

    @classmethod
    def of(cls, added: Added) -> "_Totals":
        return cls(added.columns.height, Counter(added.counts), added.cautions)

    def __iadd__(self, other: "_Totals") -> "_Totals":
        self.rows += other.rows
        self.models += other.models
        self.cautions = Caution.merged([*self.cautions, *other.cautions])
        return self

    def finish(self, n_shielded: int, others: Iterable[str] = ()) -> Applied:
        cautions = [*(caution.text(self.rows) for caution in self.cautions), *others]
        if n_shielded:
            cautions.append(
                "Cells that a spreadsheet would run as formulas got a leading apostrophe: "
                f"{n_shielded:,}. For a program to read them unchanged, give `verbatim=`."
            )
        return Applied(self.rows, dict(self.models.most_common()), tuple(cautions))


@dataclass(frozen=True)
class Extension:
    """Adds a plan's columns to a table, and writes it."""

    plan: Plan
    prefix: str
    shield: bool

    def of_file(
        self, path: PathLike, out: PathLike | None, scheduler: Any, **reading: Any
    ) -> tuple[Applied, pl.DataFrame]:
        """Also returns the new columns. Nothing is written if `out` is None."""
        if scheduler is not None:
            raise InputError("`scheduler=` is for Parquet files and Dask tables. Leave it out.")
        raw = open_table(path, self.plan.wanted, whole=True, **reading)
        raw.refuse_totals()
        with naming_rows(lambda row, _: raw.name_row(row)):
            added = self._run(raw)
        n_shielded = 0
        if out is not None:
            n_shielded = write_extended(raw, added.columns, out, shield=self.shield)
        return _Totals.of(added).finish(n_shielded, raw.cautions), added.columns

    def of_stream(self, stream: Stream, out: PathLike) -> Applied:
        job = self
        if isinstance(self.plan, MapPlan):
            job = replace(self, plan=replace(self.plan, in_parts=True))
        if names_a_folder(out):
            with replacing(out, as_folder=True) as folder:
                write, pieces = partial(job._write_part, folder), stream.pieces(stream.names)
                return stream.workers.reduce(write, pieces, "Writing rows").finish(0)
        format_of(out)
        totals = _Totals()
        with closing(stream.map_chunks(job._extend, stream.names)) as results:
            return totals.finish(write_batches(_counted(results, totals), out, shield=self.shield))

    def _write_part(self, folder: Path, piece: Any) -> _Totals:
        if not folder.is_dir():
            raise InputError(
                "A worker cannot see the output's folder. Share it, or write one file."
            )
        totals = _Totals()
        # Named by its first row, so that a task that is run again replaces its own file.
        path = folder / f"part-{piece.start:015}.parquet"
        results = map(self._extend, piece)
        write_batches(_counted(results, totals), path)
        if not totals.rows and piece.start:
            path.unlink()
        return totals

    def _extend(self, chunk: Chunk) -> tuple[pl.DataFrame, _Totals]:
        start, frame = chunk
        raw = _Part.of(frame, declared=True)
        with renumbered(range(start, start + frame.height)):
            added = self._run(raw)
        return frame.hstack(added.columns), _Totals.of(added)

    def _run(self, raw: RawTable) -> Added:
        added = self.plan.run(raw)
        columns = added.columns.rename(lambda name: self.prefix + name)
        for name in filter(raw.names.named, columns.columns):
            raise InputError(
                f"The file already has a column {name!r}. Set the new ones apart with `prefix=`."
            )
        return added._replace(columns=columns)


class _Part(RawTable):
    def name_row(self, position: int) -> str:
        return f"row {position}"


def _counted(
    results: Iterable[tuple[pl.DataFrame, _Totals]], totals: _Totals
) -> Iterator[pl.DataFrame]:
    for frame, own in results:
        totals += own
        yield frame


def _check_apart(location: PathLike, out: PathLike, files: list[str]) -> None:
    source, target = Path(location).expanduser().resolve(), Path(out).resolve()
    if out != "-" and (target.is_relative_to(source) or str(target) in files):
        raise InputError(f"{str(out)!r} is among the input. Give `out=` a place of its own.")
