"""What every result can do: print itself, show in a notebook, plot and write a report."""

from typing import Any, ClassVar

from bestwhere.storage import PathLike, State, write_state


class Result:
    """Base of the result classes. Subclasses are dataclasses declared with `repr=False`."""

    # Names the modules under report/summaries and report/plots that present this result.
    kind: ClassVar[str]

    def plot(self, view: str | None = None, *, ax: Any = None, **options: Any) -> Any:
        """Draw one view of the result and return the Matplotlib axes."""
        from bestwhere import report

        return report.plot(self, view, ax=ax, **options)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        from bestwhere import report

        report.write_page(self, path)

    def __repr__(self) -> str:
        from bestwhere import report

        return report.as_text(self)

    def _repr_html_(self) -> str:
        from bestwhere import report

        return report.as_html(self)


class SavedResult(Result):
    """A result that `bestwhere.load` can rebuild, by its class's `from_state`."""

    def to_state(self) -> State:
        """Everything but the rows, as JSON-ready data."""
        raise NotImplementedError

    def save(self, path: PathLike) -> None:
        """Write the result, without its rows, as JSON that `bestwhere.load` reads."""
        write_state(path, self.kind, self.to_state())
