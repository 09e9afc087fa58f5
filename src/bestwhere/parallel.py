"""Independent work, through joblib so that `n_jobs` and its Dask back end both apply."""

import os
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Literal, TypeVar

from bestwhere.errors import InputError
from bestwhere.progress import track

T = TypeVar("T")
R = TypeVar("R")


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


def run_threads(work: Callable[[T], R], items: Sequence[T], n_jobs: int) -> list[R]:
    """`run_each` for work that writes to shared memory, so no back end may send it elsewhere."""
    if n_jobs == 1 or len(items) < 2:
        return list(map(work, items))

    from concurrent.futures import ThreadPoolExecutor

    from joblib import effective_n_jobs

    with ThreadPoolExecutor(min(effective_n_jobs(n_jobs), len(items))) as pool:
        return list(pool.map(work, items))


def thread_count(n_jobs: int | None) -> int:
    """`n_jobs` for compiled work: by default every core, or as many as Numba is told to use."""
    if n_jobs is None:
        return int(os.environ.get("NUMBA_NUM_THREADS", -1))
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"`n_jobs=` must be a number of workers, or -1 for all, not {n_jobs!r}.")
    return n_jobs
