"""The result of a confidence set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from importlib import import_module
from typing import Any, Self

from bestwhere.arrays import Name
from bestwhere.results import Result
from bestwhere.storage import exact_float, json_ready, plain_name

_PER_MODEL = ("pvalues", "means", "statistics", "gap_low", "gap_high")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConfidenceSet(Result):
    """The models that the data cannot rule out as best.

    Attributes
    ----------
    means : mapping of name to float
        Weighted mean loss, or mean score if `higher_is_better`. Best first.
    pvalues : mapping of name to float
        A model is in the set when its p-value exceeds `alpha`.
    alpha : float
        The chance that a truly best model is left out.
    n : int
        Rows of positive weight.
    statistics : mapping of name to float
        The t statistic on which each model was judged.
    gap_low, gap_high : mapping of name to float
        Limits for `gaps` that hold for all models at once. Infinite if the data set no limit.
    elimination_order : tuple of names
        Every model, from the first to be removed to the last left.
    higher_is_better : bool
        Whether the values were scores, not losses.
    statistic, resampling, n_resamples, block_size
        The settings used.
    degrees_of_freedom : float or None
        Those of the standard error of a typical gap; None for a block bootstrap.
    cautions : tuple of str
        What to know before acting on the result.
    call : str
        The Python that repeats this result; empty for a set that is part of another.
    """

    kind = "confidence_set"

    means: Mapping[Name, float]
    pvalues: Mapping[Name, float]
    alpha: float
    n: int
    statistics: Mapping[Name, float] = field(default_factory=dict)
    gap_low: Mapping[Name, float] = field(default_factory=dict)
    gap_high: Mapping[Name, float] = field(default_factory=dict)
    elimination_order: tuple[Name, ...] = ()
    higher_is_better: bool = False
    statistic: str = "range"
    resampling: str = "auto"
    n_resamples: int = 0
    block_size: int | None = None
    degrees_of_freedom: float | None = None
    cautions: tuple[str, ...] = ()
    call: str = ""

    @property
    def names(self) -> list[Name]:
        """Every model, best first."""
        return list(self.means)

    @property
    def best(self) -> Name:
        """The model with the best mean. It is always in the set."""
        return next(iter(self.means))

    @property
    def included(self) -> list[Name]:
        """Models the data cannot rule out as best, best first. Never empty."""
        return [self.best, *(name for name in self.names[1:] if self.pvalues[name] > self.alpha)]

    @property
    def excluded(self) -> list[Name]:
        """Models shown to be worse than another, best first."""
        return [name for name in self.names[1:] if self.pvalues[name] <= self.alpha]

    @property
    def gaps(self) -> dict[Name, float]:
        """How much worse each model's mean is than that of `best`. Never negative."""
        top = self.means[self.best]
        return {name: abs(mean - top) for name, mean in self.means.items()}

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON-ready data. A number that is not finite becomes None."""
        # Names that would collide as text, like 7 and "7", are quoted.
        distinct = len({str(name) for name in self.means}) == len(self.means)
        plain = {name: plain_name(name) if distinct else repr(name) for name in self.means}

        def by_name(values: Mapping[Name, float]) -> dict[Any, float | None]:
            return {plain[name]: json_ready(value) for name, value in values.items()}

        return {
            "best": plain[self.best],
            "included": [plain[name] for name in self.included],
            **{key: by_name(getattr(self, key)) for key in (*_PER_MODEL, "gaps")},
            "elimination_order": [plain[name] for name in self.elimination_order],
            **self._settings(),
        }

    def to_state(self, names: Sequence[Name]) -> dict[str, Any]:
        """JSON-ready data for `from_state`, with each model given by its position in `names`."""
        position = {name: index for index, name in enumerate(names)}

        def pairs(values: Mapping[Name, float]) -> list[list[Any]]:
            return [[position[name], exact_float(value)] for name, value in values.items()]

        return {
            **{key: pairs(getattr(self, key)) for key in _PER_MODEL},
            "elimination_order": [position[name] for name in self.elimination_order],
            **self._settings(),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], names: Sequence[Name]) -> Self:
        """Rebuild exactly the set that `to_state(names)` described."""
        rebuilt: dict[str, Any] = {
            key: {names[index]: float(value) for index, value in state[key]} for key in _PER_MODEL
        }
        rebuilt["elimination_order"] = tuple(names[index] for index in state["elimination_order"])
        rebuilt["cautions"] = tuple(state["cautions"])
        return cls(**{**state, **rebuilt})

    def to_pandas(self) -> Any:
        """One row per model, best first, as a pandas DataFrame."""
        return import_module("pandas").DataFrame(self._columns())

    def to_polars(self) -> Any:
        """One row per model, best first, as a Polars DataFrame. Names become text."""
        names = [str(name) for name in self.means]
        return import_module("polars").DataFrame({**self._columns(), "model": names})

    def _columns(self) -> dict[str, list[Any]]:
        step = {name: index + 1 for index, name in enumerate(self.elimination_order)}
        columns: dict[str, Mapping[Name, Any]] = {
            "included": dict.fromkeys(self.means, False) | dict.fromkeys(self.included, True),
            "mean_score" if self.higher_is_better else "mean_loss": self.means,
            "gap": self.gaps,
            "gap_low": self.gap_low,
            "gap_high": self.gap_high,
            "statistic": self.statistics,
            "pvalue": self.pvalues,
            "elimination_step": step,
        }
        filled = {key: [at[name] for name in self.means] for key, at in columns.items() if at}
        return {"model": self.names, **filled}

    def _settings(self) -> dict[str, Any]:
        others = (*_PER_MODEL, "elimination_order", "call")
        settings = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in others}
        return {**settings, "cautions": list(self.cautions)}
