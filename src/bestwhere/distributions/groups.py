"""One analysis for each group of rows, in batches that any joblib back end can run."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeAlias

import numpy as np

from bestwhere.arrays import Ints, Name
from bestwhere.distributions.selection_result import DistributionSet
from bestwhere.distributions.splice_result import Splice
from bestwhere.errors import InputError
from bestwhere.limits import check_limit
from bestwhere.parallel import run_each
from bestwhere.results import Result
from bestwhere.storage import PathLike, State, write_state

Analysed: TypeAlias = DistributionSet | Splice
Label: TypeAlias = tuple[Any, ...]

# A batch is long enough to repay sending it, and short enough to keep every worker busy.
_MOST_IN_A_BATCH = 50
_FEWEST_BATCHES = 64
_KINDS: dict[str, Any] = {each.kind: each for each in (DistributionSet, Splice)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Grouped(Result):
    """Separate analyses of groups. A confidence level holds for each, not for all at once.

    Attributes
    ----------
    by : tuple of str
        What the groups are formed by.
    results : mapping of label to DistributionSet or Splice
        A label is a tuple with one value for each of `by`.
    failures : mapping of label to str
        Why each of the other groups could not be analysed.
    """

    kind: ClassVar[str] = "groups"

    by: tuple[str, ...]
    results: Mapping[Label, Analysed]
    failures: Mapping[Label, str]

    @property
    def cautions(self) -> tuple[str, ...]:
        """The failures, and the cautions that most groups share."""
        total, cautions = len(self.results) + len(self.failures), []
        if self.failures:
            cautions.append(f"{len(self.failures):,} of {total:,} groups could not be analysed.")
        given = Counter(caution for result in self.results.values() for caution in result.cautions)
        first = {c: label for label, r in reversed(list(self.results.items())) for c in r.cautions}
        for caution, count in given.most_common(6):
            where = f"{count:,} groups" if count > 1 else f"group {label_text(first[caution])}"
            cautions.append(f"In {where}: {caution}")
        if len(given) > 6:
            cautions.append(f"{len(given) - 6:,} more cautions are with the groups' own results.")
        return tuple(cautions)

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON-ready data."""
        return self._written(lambda result: result.to_dict()) | {"cautions": list(self.cautions)}

    def to_state(self) -> State:
        """Everything but the rows, as JSON-ready data for `from_state`."""
        return self._written(lambda result: {"kind": result.kind, "state": result.to_state()})

    def _written(self, write: Callable[[Analysed], State]) -> State:
        return {
            "by": list(self.by),
            "groups": [{"group": _plain(k), **write(each)} for k, each in self.results.items()],
            "failures": [{"group": _plain(k), "error": why} for k, why in self.failures.items()],
        }

    @classmethod
    def from_state(cls, state: State) -> "Grouped":
        return cls(
            by=tuple(map(str, state["by"])),
            results={
                tuple(each["group"]): _KINDS[each["kind"]].from_state(each["state"])
                for each in state["groups"]
            },
            failures={tuple(each["group"]): str(each["error"]) for each in state["failures"]},
        )

    def save(self, path: PathLike) -> None:
        """Write the results, without their rows, as JSON that `bestwhere.load` reads."""
        write_state(path, self.kind, self.to_state())


def analyse_groups(
    analysis: Callable[..., Analysed],
    rows: Mapping[str, Any],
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
        Passed to every call.

    Raises
    ------
    InputError
        If no group can be analysed, as happens when an option is wrong.
    """
    check_limit("groups", len(labels), "Check that `by=` does not name an identifier.")
    columns = {role: np.asarray(column) for role, column in rows.items()}
    if not len(codes) or any(len(column) != len(codes) for column in columns.values()):
        raise InputError("The groups and the columns must have one entry per row. Check the table.")
    if isinstance(options.get("rng"), np.random.Generator):
        # A generator's state would depend on which groups had used it before.
        options["rng"] = int(options["rng"].integers(2**63))
    order = np.argsort(codes, kind="stable")
    positions = np.split(order, np.bincount(codes, minlength=len(labels)).cumsum()[:-1])
    groups = [{role: column[at] for role, column in columns.items()} for at in positions]
    size = int(np.clip(len(groups) // _FEWEST_BATCHES, 1, _MOST_IN_A_BATCH))
    batches = [groups[start : start + size] for start in range(0, len(groups), size)]
    work = partial(_analyse_batch, analysis, options)
    done = run_each(work, batches, "Fitting groups", n_jobs=n_jobs, prefer="processes")

    results, failures = {}, {}
    outcomes = (outcome for batch in done for outcome in batch)
    for label, at, outcome in zip(labels, positions, outcomes, strict=True):
        if isinstance(outcome, str):
            failures[label] = _with_table_rows(outcome, at)
        else:
            results[label] = outcome
    if not results:
        label, message = next(iter(failures.items()))
        if len(labels) > 1 and len(set(failures.values())) == 1:
            raise InputError(message)
        raise InputError(f"No group could be analysed. In group {label_text(label)}: {message}")
    return Grouped(by=tuple(map(str, by)), results=results, failures=failures)


def label_text(label: Label) -> str:
    return ", ".join("(missing)" if value is None else str(value) for value in label)


def _analyse_batch(
    analysis: Callable[..., Analysed], options: Mapping[str, Any], batch: list[dict[str, Any]]
) -> list[Analysed | str]:
    outcomes: list[Analysed | str] = []
    for rows in batch:
        try:
            outcomes.append(analysis(**rows, **options))
        except InputError as error:
            outcomes.append(str(error))
        except Exception as error:
            outcomes.append(f"{type(error).__name__}: {error}")
    return outcomes


def _with_table_rows(message: str, positions: Ints) -> str:
    """The message with the group's row numbers changed to the whole table's."""

    def renumbered(found: re.Match[str]) -> str:
        row = int(found[2])
        return f"{found[1]} {positions[row] if row < positions.size else row}"

    return re.sub(r"\b([Rr]ow) (\d+)", renumbered, message)


def _plain(label: Label) -> list[Any]:
    def is_plain(value: Any) -> bool:
        finite = isinstance(value, float) and np.isfinite(value)
        return finite or value is None or isinstance(value, str | int)

    return [value if is_plain(value) else str(value) for value in label]
