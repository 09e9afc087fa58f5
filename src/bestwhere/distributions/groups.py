"""One analysis for each group of rows, in batches that any joblib back end can run."""

import pickle
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeAlias, cast

import numpy as np

from bestwhere.arrays import Floats, Ints, Name, rows_by_code
from bestwhere.distributions.selection.result import DistributionSet
from bestwhere.distributions.splice.result import Splice
from bestwhere.errors import InputError, lookalike_groups
from bestwhere.limits import check_limit
from bestwhere.parallel import run_each
from bestwhere.results import SavedResult
from bestwhere.row_names import renumber
from bestwhere.storage import State

Analysed: TypeAlias = DistributionSet | Splice
Label: TypeAlias = tuple[Any, ...]

# A batch is long enough to repay sending it, and short enough to keep every worker busy.
_MOST_IN_A_BATCH = 50
_FEWEST_BATCHES = 64
_CAUTIONS = 6
# Cautions that differ only in such numbers are given once. The 12 of burr12 is not one.
_FIGURE = re.compile(r"-?\b\d+([.,]\d+)*(e[-+]\d+)?")
_KINDS: dict[str, Any] = {each.kind: each for each in (DistributionSet, Splice)}


class Entry:
    """One group's result, and the little of it that a summary of all the groups needs.

    The result is kept as bytes, which take far less memory and cost nothing to send between
    processes.
    """

    def __init__(self, result: Analysed) -> None:
        pieces = [result] if isinstance(result, DistributionSet) else result.pieces
        self.best = " + ".join(piece.best for piece in pieces)
        self.included = result.included if isinstance(result, DistributionSet) else []
        self.poor = any(piece.all_poor for piece in pieces)
        self.cautions = result.cautions
        self._pickled = pickle.dumps(result)

    @property
    def result(self) -> Analysed:
        return cast(Analysed, pickle.loads(self._pickled))


class _Results(Mapping[Label, Analysed]):
    def __init__(self, entries: Mapping[Label, Entry]) -> None:
        self._entries = entries

    def __getitem__(self, label: Label) -> Analysed:
        return self._entries[label].result

    def __iter__(self) -> Iterator[Label]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Grouped(SavedResult):
    """Separate analyses of groups. A confidence level holds for each, not for all at once.

    A group's label is a tuple with one value for each of `by`.

    Attributes
    ----------
    by : tuple of str
        What the groups are formed by.
    failures : mapping of label to str
        Why each group that is not in `results` could not be analysed.
    n_jobs : int or None
        The workers that `to_dict` and `save` use, since they work out standard errors.
    """

    kind: ClassVar[str] = "groups"

    by: tuple[str, ...]
    entries: Mapping[Label, Entry]
    failures: Mapping[Label, str]
    n_jobs: int | None = None

    @property
    def results(self) -> Mapping[Label, Analysed]:
        """Each group's `DistributionSet` or `Splice`."""
        return _Results(self.entries)

    @property
    def cautions(self) -> tuple[str, ...]:
        """The failures, and the cautions that most groups share."""
        total = len(self.entries) + len(self.failures)
        cautions = lookalike_groups(map(label_text, [*self.entries, *self.failures]))
        if self.failures:
            cautions.append(f"{len(self.failures):,} of {total:,} groups could not be analysed.")
        given: dict[str, dict[Label, str]] = {}
        for label, entry in self.entries.items():
            for caution in entry.cautions:
                wording = _FIGURE.sub("", caution)
                # Two pieces of one splice can differ only in their ends, and both are kept.
                key = caution if label in given.get(wording, ()) else wording
                given.setdefault(key, {})[label] = caution
        for alike in sorted(given.values(), key=len, reverse=True)[:_CAUTIONS]:
            label, caution = next(iter(alike.items()))
            where = f"group {label_text(label)}"
            if len(set(alike.values())) > 1:
                where += f", and with other figures in {len(alike) - 1:,} more"
            elif len(alike) > 1:
                where = f"{len(alike):,} groups"
            cautions.append(f"In {where}: {caution}")
        if (more := len(given) - _CAUTIONS) > 0:
            cautions.append(f"Further cautions are with the groups' own results: {more:,}.")
        return tuple(cautions)

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON-ready data."""
        return self._written(lambda entry: entry.result.to_dict()) | {
            "cautions": list(self.cautions)
        }

    def to_state(self) -> State:
        """Everything but the rows, as JSON-ready data for `from_state`."""
        return self._written(_as_state)

    def _written(self, write: Callable[[Entry], State]) -> State:
        written = _in_batches(write, list(self.entries.values()), "Writing groups", self.n_jobs)
        groups = zip(self.entries, written, strict=True)
        return {
            "by": list(self.by),
            "groups": [{"group": _plain_label(label), **each} for label, each in groups],
            "failures": [
                {"group": _plain_label(k), "error": why} for k, why in self.failures.items()
            ],
        }

    @classmethod
    def from_state(cls, state: State) -> "Grouped":
        return cls(
            by=tuple(map(str, state["by"])),
            entries={
                tuple(each["group"]): Entry(_KINDS[each["kind"]].from_state(each["state"]))
                for each in state["groups"]
            },
            failures={tuple(each["group"]): str(each["error"]) for each in state["failures"]},
        )


def analyse_groups(
    analysis: Callable[..., Analysed],
    rows: Mapping[str, Floats],
    codes: Ints,
    labels: Sequence[Label],
    *,
    by: Sequence[Name] = ("group",),
    n_jobs: int | None = None,
    **options: Any,
) -> Grouped:
    """Call `analysis` on each group's rows. One group's failure does not stop the others.

    Parameters
    ----------
    analysis : callable
        `compare_distributions` or `splice`.
    rows : mapping of str to array
        Its arguments that have one entry per row: "x", and any of "censored", "counts", "weights".
    codes : array of int
        Each row's position in `labels`.
    labels : sequence of tuple
        Each group's values of the columns `by`.
    n_jobs : int, optional
        Workers, as in joblib. Each group's result is that of a call on its rows alone.
    **options
        Passed to every call. `rng` must be a seed, so that no group depends on another.

    Raises
    ------
    InputError
        If no group can be analysed, as happens when an option is wrong.
    """
    check_limit("groups", len(labels), "Check that `by=` does not name an identifier.")
    if not len(codes):
        raise InputError("The table has no rows. Give at least two values for each group.")
    positions = rows_by_code(codes, len(labels))
    groups = [{role: column[at] for role, column in rows.items()} for at in positions]
    outcomes = _in_batches(partial(_analyse, analysis, options), groups, "Fitting groups", n_jobs)

    entries, failures = {}, {}
    for label, at, outcome in zip(labels, positions, outcomes, strict=True):
        if isinstance(outcome, str):
            failures[label] = _with_table_rows(outcome, at)
        else:
            entries[label] = outcome
    if not entries:
        label, message = next(iter(failures.items()))
        if len(labels) > 1 and len(set(failures.values())) == 1:
            raise InputError(message)
        raise InputError(f"No group could be analysed. In group {label_text(label)}: {message}")
    return Grouped(by=tuple(map(str, by)), entries=entries, failures=failures, n_jobs=n_jobs)


def label_text(label: Label) -> str:
    return ", ".join("(missing)" if value is None else str(value) for value in label)


def _in_batches(
    work: Callable[[Any], Any], items: list[Any], description: str, n_jobs: int | None
) -> list[Any]:
    size = int(np.clip(len(items) // _FEWEST_BATCHES, 1, _MOST_IN_A_BATCH))
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    done = run_each(partial(_each, work), batches, description, n_jobs=n_jobs, prefer="processes")
    return [outcome for batch in done for outcome in batch]


def _each(work: Callable[[Any], Any], batch: list[Any]) -> list[Any]:
    return [work(item) for item in batch]


def _analyse(
    analysis: Callable[..., Analysed], options: Mapping[str, Any], rows: Mapping[str, Any]
) -> Entry | str:
    try:
        return Entry(analysis(**rows, **options))
    except InputError as error:
        return str(error)


def _as_state(entry: Entry) -> State:
    result = entry.result
    return {"kind": result.kind, "state": result.to_state()}


def _with_table_rows(message: str, positions: Ints) -> str:
    """The message with the group's row numbers changed to the whole table's."""
    return renumber(message, lambda row: f"row {positions[row] if row < positions.size else row}")


def _plain_label(label: Label) -> list[Any]:
    def is_plain(value: Any) -> bool:
        finite = isinstance(value, float) and np.isfinite(value)
        return finite or value is None or isinstance(value, str | int)

    return [value if is_plain(value) else str(value) for value in label]
