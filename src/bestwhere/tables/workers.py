"""Where the pieces of a large table are worked on: local threads, or a Dask cluster.

Dask is imported, and a scheduler contacted, only when the caller names one or passes a Dask frame.
"""

import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from operator import call, iadd
from typing import Any, TypeVar

from bestwhere.errors import InputError
from bestwhere.parallel import run_threads
from bestwhere.progress import track

R = TypeVar("R")

_PIECES_AT_ONCE = 8
_FAN_IN = 4
_SECONDS_TO_CONNECT = 10


@dataclass(frozen=True)
class Threads:
    n_jobs: int

    def each(self, work: Callable[[Any], R], pieces: Iterable[Any]) -> Iterator[R]:
        """Every piece's result, in order, holding only a few at a time."""
        return run_threads(work, pieces, self.n_jobs)

    def reduce(self, work: Callable[[Any], R], pieces: Iterable[Any], doing: str) -> R:
        """The results, added with `+=` in order."""
        total = len(pieces) if isinstance(pieces, list) else None
        return functools.reduce(iadd, track(self.each(work, pieces), doing, total))


@dataclass(frozen=True)
class Dask:
    # None leaves the choice of scheduler to Dask, as `compute()` on the user's frame would.
    client: Any = None

    def each(self, work: Callable[[Any], R], pieces: Iterable[Any]) -> Iterator[R]:
        remaining = iter(pieces)
        while batch := list(itertools.islice(remaining, _PIECES_AT_ONCE)):
            yield from self.compute(*self._tasks(work, batch))

    def reduce(self, work: Callable[[Any], R], pieces: Iterable[Any], doing: str) -> R:
        tasks, add = self._tasks(work, pieces), _dask("dask").delayed(_add)
        while len(tasks) > 1:
            tasks = [add(*tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)]
        return next(iter(track((self.compute(task)[0] for task in tasks), doing, 1)))

    def compute(self, *collections: Any) -> tuple[Any, ...]:
        return _dask("dask").compute(*collections, scheduler=self.client)

    def _tasks(self, work: Callable[[Any], Any], pieces: Iterable[Any]) -> list[Any]:
        delayed = _dask("dask").delayed
        # Sent to each worker once, not with each piece.
        shared = delayed(work, traverse=False)
        return [delayed(call)(shared, delayed(piece, traverse=False)) for piece in pieces]


Workers = Threads | Dask


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A Dask client for an address or a cluster, or None for None. One passed in is left open."""
    if scheduler is None:
        yield None
        return
    distributed = _dask("distributed")
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    address = getattr(scheduler, "scheduler_address", scheduler)
    remedy = "Give `scheduler=` the address that `dask scheduler` prints."
    if not isinstance(address, str) or not address.strip():
        raise InputError(f"{scheduler!r} is not an address. {remedy}")
    try:
        client = distributed.Client(scheduler, set_as_default=False, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}. {remedy}") from error
    with client:
        yield client


@contextmanager
def joblib_on(scheduler: Any) -> Iterator[None]:
    """Send the block's independent work to a Dask cluster, if one is named."""
    with connected(scheduler) as client:
        if client is None:
            yield
        else:
            from joblib import parallel_config

            with parallel_config(backend="dask", client=client, n_jobs=-1):
                yield


def _dask(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            "Working on a cluster needs Dask. Install it with: pip install 'bestwhere[dask]'"
        ) from error


def _add(first: R, *others: R) -> R:
    # Dask may use a result again if a worker is lost, so it must not be changed.
    return functools.reduce(iadd, others, copy.deepcopy(first))
