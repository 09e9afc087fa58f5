"""The library's messages in the command line's terms: flags for options."""

import re
import shlex
import sys
import warnings
from contextvars import ContextVar
from typing import Any

# The command as it was typed, for a report to show.
typed_call: ContextVar[str] = ContextVar("typed_call", default="")

_OPTION = re.compile(r"`(\w+)=([^`]*)`")
_FLAGS = {
    "region": "--above and --below",
    "weights": "--weight",
    "higher_is_better=False": "--lower-is-better",
}


def respell(message: str, quote: str = "") -> str:
    """`missing="drop"` becomes --missing drop, with `quote` on either side."""
    message = message.replace("`to_dict()`", "`json=`")
    return _OPTION.sub(lambda option: quote + _as_flag(option) + quote, message)


def _as_flag(option: re.Match[str]) -> str:
    name, value = option.groups()
    if special := _FLAGS.get(f"{name}={value}") or _FLAGS.get(name):
        return special
    flag = "--" + name.replace("_", "-")
    if value in ("", "True"):
        return flag
    typed = re.sub(r"""[][{}"']|(?<=[,:]) """, "", value).replace(":", "=")
    return f"{flag} {shlex.quote(typed)}"


def print_error(message: str) -> None:
    print_note(f"Error: {message}")


def show_warning(
    message: Any, category: Any, filename: str, lineno: int, *_: Any, **__: Any
) -> None:
    """The reader's doubt about an encoding is for the user. Other warnings keep Python's form."""
    if category is UnicodeWarning:
        print_note(f"Caution: {message}")
    else:
        sys.stderr.write(warnings.formatwarning(message, category, filename, lineno))


def print_note(message: str) -> None:
    """One line on standard error, whatever the names in it hold."""
    from bestwhere.report.terminal import plain

    print(plain(respell(message)).plain, file=sys.stderr)
