"""Independent work, through joblib so that `n_jobs` and its Dask back end both apply."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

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
