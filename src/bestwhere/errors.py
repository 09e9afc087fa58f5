"""The error for bad input, and the checks of options that every public call shares.

A message is one line: the cause, then the remedy. It writes an option as `name="value"` or
`name=`, in backticks, which the command line respells as its own flag.
"""

import difflib
import functools
import inspect
import unicodedata
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class InputError(ValueError):
    """Something the user passed cannot be used. The message names the remedy."""


class TooFewRowsError(InputError):
    """The rows are sound, but too few to learn from and still hold some out."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """The names, quoted and cut short, for a message."""
    shown = [repr(name) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or lists them all."""
    known = list(known)
    folded = {str(candidate).casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    return f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"Choose from {listing(known)}."


def lookalike_groups(labels: Iterable[str]) -> list[str]:
    """A caution if two groups' labels differ only as slips of typing do."""
    seen: dict[str, str] = {}
    for label in labels:
        first = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip(". "), label)
        if first != label:
            return [
                f"{first!r} and {label!r} are separate groups. If they are one, spell them alike."
            ]
    return []


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{value!r} is not a value of `{option}=`. {suggestion(value, choices)}")


def check_alpha(alpha: float) -> None:
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise InputError(
            f"`alpha=` must lie between 0 and 1, not {alpha!r}. For 95% confidence use 0.05."
        )


def check_whole(option: str, value: object, least: int = 1, most: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if least <= number and (most is None or number <= most):
            return number
    span = f"of {least:,} or more" if most is None else f"from {least:,} to {most:,}"
    raise InputError(f"`{option}=` must be a whole number {span}, not {value!r}.")


def check_flag(option: str, value: object) -> None:
    """Text such as "False" would count as true."""
    if value not in (True, False, None):
        raise InputError(f"`{option}=` must be True or False, not {value!r}.")


def check_seed(rng: object, option: str = "rng") -> None:
    is_seed = isinstance(rng, Integral) and int(rng) >= 0
    if not (is_seed or rng is None or hasattr(rng, "spawn")):
        raise InputError(
            f"`{option}=` cannot be {rng!r}. Give a seed such as 0, or a NumPy Generator."
        )


def suggests_options(function: Callable[P, R]) -> Callable[P, R]:
    """Answer a misspelt keyword with the nearest real one."""
    known = [name for name in inspect.signature(function).parameters if name != "self"]
    title = function.__qualname__.removesuffix(".__init__")

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        for name in kwargs:
            if name not in known:
                raise TypeError(f"{title}() has no option {name!r}. {suggestion(name, known)}")
        return function(*args, **kwargs)

    return checked
