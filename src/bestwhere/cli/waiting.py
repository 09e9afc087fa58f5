"""What standard error shows while a command works."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from bestwhere.progress import tracking

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_SECONDS = 1.0


@contextmanager
def showing_progress() -> Iterator[None]:
    """Bars for work that lasts, on a terminal only; and anywhere, a line when Numba compiles."""
    with ExitStack() as stack:
        stack.enter_context(_CompileNotice())
        if sys.stderr.isatty():
            bars = _Bars()
            stack.callback(bars.clear)
            stack.enter_context(tracking(bars.track))
        yield


class _Bars:
    """A bar for the outermost piece of work, which shows only once that has lasted."""

    def __init__(self) -> None:
        self._showing: tuple[Progress, threading.Timer] | None = None

    def track(self, steps: Iterable[Any], description: str, total: int | None) -> Iterator[Any]:
        if self._showing:
            yield from steps
            return
        progress = _new_progress()
        task = progress.add_task(description, total=total)
        timer = threading.Timer(QUIET_SECONDS, progress.start)
        self._showing = progress, timer
        try:
            timer.start()
            for step in steps:
                yield step
                progress.advance(task)
        finally:
            self.clear()

    def clear(self) -> None:
        """Take the bar down and give the cursor back, also after an error or Ctrl-C."""
        if self._showing:
            (progress, timer), self._showing = self._showing, None
            timer.cancel()
            timer.join()
            progress.stop()


def _new_progress() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )


class _CompileNotice:
    """Listens to Numba if it is ever imported. Importing it to ask would slow every command."""

    def __init__(self) -> None:
        self._listener: Any = None
        self._said = False

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)
        self._listen()

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)
        if self._listener is not None:
            sys.modules["numba.core.event"].unregister("numba:compile", self._listener)

    def find_spec(self, *_: object) -> None:
        """Called before every import; finds nothing itself."""
        self._listen()

    def _listen(self) -> None:
        event: Any = sys.modules.get("numba.core.event")
        if self._listener is not None or not hasattr(event, "Listener"):
            return
        say = self._say

        class Listener(event.Listener):
            def on_start(self, _: object) -> None:
                say()

            def on_end(self, _: object) -> None:
                pass

        self._listener = Listener()
        event.register("numba:compile", self._listener)

    def _say(self) -> None:
        if not self._said:
            self._said = True
            print("Compiling for this computer, usually just this once.", file=sys.stderr)
