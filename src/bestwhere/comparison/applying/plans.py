"""The columns that a saved result adds to a file's rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from bestwhere.arrays import Ints, rows_by_code
from bestwhere.checks import check_finite
from bestwhere.comparison.result import Comparison
from bestwhere.errors import InputError, listing
from bestwhere.regions.features import Feature
from bestwhere.tables.cells import Kind
from bestwhere.tables.columns import as_labels, group_rows, read_matrix, read_numbers
from bestwhere.tables.frames import Table, as_series
from bestwhere.tables.raw import RawTable

_MOST_EXAMPLES = 1000


@dataclass(frozen=True)
class Caution:
    """Kept in parts, so that those about different rows of one table can be added up."""

    opening: str
    # Fills in {count}, {total} and {examples}.
    detail: str = ""
    count: int = 0
    examples: tuple[str, ...] = ()

    def text(self, total: int) -> str:
        examples = listing(self.examples, 5)
        if len(self.examples) > _MOST_EXAMPLES:
            examples = f"{listing(self.examples[:5])} and many more"
        return self.opening + self.detail.format(count=self.count, total=total, examples=examples)

    @staticmethod
    def merged(cautions: Iterable["Caution"]) -> list["Caution"]:
        joined: dict[str, Caution] = {}
        for new in cautions:
            old = joined.get(new.opening, Caution(new.opening))
            examples = sorted({*old.examples, *new.examples})[: _MOST_EXAMPLES + 1]
            joined[new.opening] = replace(
                new, count=old.count + new.count, examples=tuple(examples)
            )
        return list(joined.values())


class Added(NamedTuple):
    columns: pl.DataFrame
    # How many rows each model got, most first.
    counts: dict[str, int]
    cautions: list[Caution]


@dataclass(frozen=True)
class MapPlan:
    comparison: Comparison
    predict: bool
    # Whether the rows come a part at a time, so that the new columns must not depend on them.
    in_parts: bool = False

    @property
    def wanted(self) -> list[str]:
        """Names to find the header by. Not all of them need be there."""
        features = [feature.name for feature in self.comparison.router.used_features]
        return [str(name) for name in features or self.comparison.models]

    def run(self, raw: RawTable) -> Added:
        comparison, cautions = self.comparison, []
        columns = {}
        for feature in comparison.router.used_features:
            if feature.kind == "category":
                columns[feature.name], unseen = _read_categories(raw, feature)
                cautions += unseen
            else:
                columns[feature.name] = raw.column(str(feature.name), feature.kind)
        # A table needs a column to have a length, even if the map needs none.
        columns = columns or {None: raw.rows}

        predictions = None
        if comparison.strategy != "map":
            columns |= self._read_predictions(raw, comparison.models)
            predictions = read_matrix(Table(columns), comparison.models)
            check_finite(predictions, comparison.models, "Fill it in, or remove that row.")
        places = comparison.router.choose(Table(columns), predictions)
        counts = np.bincount(places, minlength=len(comparison.models))
        used = {comparison.models[j]: int(counts[j]) for j in np.argsort(-counts) if counts[j]}
        names = pl.Series("chosen_model", map(str, comparison.models), dtype=pl.String)
        added = [names.gather(places)]

        if self.predict and comparison.columns_hold != "scores":
            possible = dict.fromkeys(
                comparison.models[j] for j in comparison.router.region_map.models
            )
            needed = possible if self.in_parts else used
            absent = [name for name in needed if not raw.names.named(str(name))]
            if not absent:
                added.append(self._predict(raw, columns, list(used)))
            elif any(raw.names.named(str(name)) for name in comparison.models):
                lack = f"No predictions were added: the file lacks {listing(absent, 5)}."
                cautions.append(Caution(lack))
        return Added(pl.DataFrame(added), {str(name): n for name, n in used.items()}, cautions)

    def _predict(self, raw: RawTable, columns: dict[Any, pl.Series], used: list[Any]) -> pl.Series:
        try:
            unread = [name for name in used if name not in columns]
            predicted = self.comparison.predict(columns | self._read_predictions(raw, unread))
        except InputError as error:
            raise InputError(f"{error} For the models alone, give `no_prediction=`.") from error
        return as_series(predicted).alias("chosen_prediction")

    def _read_predictions(self, raw: RawTable, models: list[Any]) -> dict[Any, pl.Series]:
        kind: Kind = "label" if self.comparison.columns_hold == "labels" else "number"
        return {name: raw.column(str(name), kind) for name in models}


@dataclass(frozen=True)
class DistributionPlan:
    result: Any
    column: str

    @property
    def wanted(self) -> list[str]:
        return [self.column, *self._by]

    @property
    def _by(self) -> list[str]:
        return [str(name) for name in getattr(self.result, "by", ())]

    def run(self, raw: RawTable) -> Added:
        values = read_numbers(raw.column(self.column, "number"), f"Column {self.column!r}")
        found = {name: np.full(len(values), np.nan) for name in ("cdf", "survival", "density")}
        n_unfitted = 0
        for result, rows in self._parts(raw):
            if result is None:
                n_unfitted += len(rows)
                continue
            rows = rows[~np.isnan(values[rows])]
            distribution = _best_distribution(result)
            found["cdf"][rows] = distribution.cdf(values[rows])
            found["survival"][rows] = distribution.sf(values[rows])
            found["density"][rows] = distribution.pdf(values[rows])
        caution = Caution(
            "Rows left empty because their group has no saved fit: ", "{count:,}.", n_unfitted
        )
        return Added(pl.DataFrame(found).fill_nan(None), {}, [caution] if n_unfitted else [])

    def _parts(self, raw: RawTable) -> Iterable[tuple[Any, Ints]]:
        """Each group's result, with its rows."""
        if not self._by:
            return [(self.result, np.arange(len(raw.rows)))]
        saved = zip(*self.result.results, strict=True)
        labels = Table(
            {
                name: raw.column(name, _kind_of_labels(known))
                for name, known in zip(self._by, saved, strict=True)
            }
        )
        codes, groups = group_rows(labels, self._by)
        results = {_spelt(label): result for label, result in self.result.results.items()}
        found = (results.get(_spelt(group)) for group in groups)
        return zip(found, rows_by_code(codes, len(groups)), strict=True)


Plan: TypeAlias = MapPlan | DistributionPlan


def _kind_of_labels(known: tuple[Any, ...]) -> Kind:
    """Text stays text, as it was when fitted. Dates were saved as text too."""
    text = pl.Series([label for label in known if isinstance(label, str)], dtype=pl.String)
    return "label" if text.str.contains(r"^\d{4}-\d\d-\d\d").all() else "text"


def _spelt(label: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple(map(str, label))


def _best_distribution(result: Any) -> Any:
    if result.kind == "selection":
        return result.fits[result.best].distribution
    return (result.best if result.kind == "splice" else result).distribution


def plan_for(result: Any, column: str | None, *, predict: bool) -> Plan:
    if isinstance(result, Comparison):
        if column is not None:
            raise InputError("A map finds its columns by name. Leave out `column=`.")
        if result.router.labeller is not None:
            raise InputError("A map that uses a function or clusterer works only through choose().")
        return MapPlan(result, predict)
    if column is None:
        raise InputError(
            "This is a saved distribution. Name the values to apply it to with `column=`."
        )
    return DistributionPlan(result, column)


def _read_categories(raw: RawTable, feature: Feature) -> tuple[pl.Series, list[Caution]]:
    """The column as it was read when the map was learned, and a caution about any new values."""
    name, known = str(feature.name), set(feature.categories)
    written, distinct = as_labels(raw.written(name)).cast(pl.String), pl.Categories.random()
    # Each row is looked up once, here. All later look-ups are of the distinct values.
    coded = written.cast(pl.Categorical(distinct))
    if known.issuperset(distinct.to_series()):
        return coded, []
    # A map learned from a dataframe may know a name with its stray spaces, or a code as "7.0".
    values = written.zip_with(written.is_in(known).fill_null(False), raw.column(name, "text"))
    unseen = sorted(set(values.drop_nulls().unique()) - known)
    caution = Caution(
        f"Column {feature.name!r} has values that the map never saw, on ",
        "{count:,} of {total:,} rows: {examples}. They follow its rule for other values.",
        int(values.is_in(unseen).sum()),
        tuple(unseen),
    )
    return values, [caution] if unseen else []
