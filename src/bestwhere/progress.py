"""How long work says where it is. Silent unless a front end installs a tracker."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Tracker: TypeAlias = Callable[[Iterable[Any], str, int | None], Iterable[Any]]

_tracker: ContextVar[Tracker | None] = ContextVar("tracker", default=None)


def track(steps: Iterable[T], description: str, total: int | None) -> Iterable[T]:
    tracker = _tracker.get()
    return steps if tracker is None else tracker(steps, description, total)


@contextmanager
def tracking(tracker: Tracker) -> Iterator[None]:
    token = _tracker.set(tracker)
    try:
        yield
    finally:
        _tracker.reset(token)
