"""Independent work, through joblib so that `n_jobs` and its Dask back end both apply."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from typing import Literal, TypeVar

from bestwhere.errors import InputError
from bestwhere.progress import track

T = TypeVar("T")
R = TypeVar("R")

# Each thread holds rows of its own, and more would mostly wait for the interpreter.
_MOST_THREADS = 8


def run_each(
    work: Callable[[T], R],
    items: Sequence[T],
    description: str,
    *,
    n_jobs: int | None,
    prefer: Literal["threads", "processes"],
) -> list[R]:
    """`[work(item) for item in items]`. `n_jobs=None` follows `joblib.parallel_config`."""
    if n_jobs == 1 or len(items) < 2:
        return list(track(map(work, items), description, len(items)))

    from joblib import Parallel, delayed

    pool = Parallel(n_jobs=n_jobs, prefer=prefer, return_as="generator")
    return list(track(pool(delayed(work)(item) for item in items), description, len(items)))


def run_threads(work: Callable[[T], R], items: Iterable[T], n_jobs: int) -> Iterator[R]:
    """`map` for work on shared memory, which no back end may send elsewhere.

    Only a few results wait to be taken: joblib would run ahead of a slow reader, and hold them all.
    """
    if n_jobs == 1:
        yield from map(work, items)
        return

    from concurrent.futures import Future, ThreadPoolExecutor

    from joblib import cpu_count

    count = n_jobs if n_jobs > 0 else max(1, min(cpu_count() + 1 + n_jobs, _MOST_THREADS))
    pool, waiting = ThreadPoolExecutor(count), deque[Future[R]]()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def thread_count(n_jobs: int | None) -> int:
    """`n_jobs` for compiled work: by default every core, or as many as Numba is told to use."""
    if n_jobs is None:
        return int(os.environ.get("NUMBA_NUM_THREADS", -1))
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"`n_jobs=` must be a number of workers, or -1 for all, not {n_jobs!r}.")
    return n_jobs
