"""The command line. Commands import NumPy, Polars and the rest only once they run."""

import atexit
import gc
import io
import os
import shlex
import sys
import warnings
from collections.abc import Sequence

from bestwhere.errors import InputError

# 128 plus the number of the signal, as shells report them.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if arguments is None:
        # Importing makes many objects and little garbage. Searching them, as it goes and again at
        # exit, takes a quarter of a small run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return _run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED


def _run(arguments: Sequence[str]) -> int:
    from cyclopts import CycloptsError

    from bestwhere.cli.app import app
    from bestwhere.cli.messages import print_error, show_warning, typed_call
    from bestwhere.cli.waiting import showing_progress

    typed_call.set(shlex.join(["bestwhere", *arguments]))
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
        with showing_progress(), warnings.catch_warnings():
            warnings.showwarning = show_warning
            command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except CycloptsError as error:
        print_error(f"{' '.join(str(error).split())} See --help.")
        return 2
    except BrokenPipeError:
        raise
    except InputError as error:
        print_error(str(error))
    except OSError as error:
        place = f": {str(error.filename)!r}" if error.filename else ""
        print_error(f"{error.strerror or error}{place}.")
    except MemoryError:
        print_error("There is not enough memory. Use fewer rows, models or features.")
    else:
        return 0
    return 1
