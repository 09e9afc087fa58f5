"""Numba's decorator, for installs that may have nowhere to keep compiled code."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import numba


def njit(*signature: Any, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """As `numba.njit`, which refuses `cache=True` if neither the install nor home is writable.

    A shared temporary folder is no substitute: Numba unpickles whatever it finds in its cache.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(*signature, **options)(function)
        except RuntimeError as error:
            if "cannot cache" not in str(error):
                raise
        _say_once()
        return numba.njit(*signature, **options | {"cache": False})(function)

    return decorate


@cache
def _say_once() -> None:
    logging.getLogger(__name__).warning(
        "No folder is writable for compiled code. Until you set NUMBA_CACHE_DIR to one, "
        "every run compiles again."
    )
