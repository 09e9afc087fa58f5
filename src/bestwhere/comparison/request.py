"""The roles that `compare` gives to a table's columns, checked, and the losses they yield."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from bestwhere.arrays import Floats, Ints, Name
from bestwhere.checks import Dropped, check_finite, complete_rows
from bestwhere.comparison.inputs import as_names, check_no_leak, read_forecasts
from bestwhere.confidence.design import Design
from bestwhere.confidence.sets import default_resamples
from bestwhere.errors import InputError, check_choice, check_flag, listing
from bestwhere.limits import check_limit
from bestwhere.losses import PROBABILITY_LOSSES, Loss, LossFunction, get_loss, loss_matrix
from bestwhere.regions.outcomes import Outcomes, take_rows
from bestwhere.tables.columns import read_design, read_matrix
from bestwhere.tables.frames import Table
from bestwhere.tables.long import match_models, widen

# The keyword arguments of `compare`.
Options: TypeAlias = dict[str, Any]

_FEWEST_ROWS = 2
_LOSSES_OF_PROBABILITIES = (*PROBABILITY_LOSSES, "zero_one", "custom")
_DROP = 'drop such rows with `missing="drop"`.'


@dataclass(frozen=True, kw_only=True)
class Request:
    actual: Name | None
    models: list[Name]
    features: list[Name]
    # As `build_comparison` takes it: `by` has become a list of columns.
    partition: Any
    loss: Loss | None
    positive: Any
    higher_is_better: bool
    time: Name | None
    cluster: Name | None
    weight: Name | None
    drop_missing: bool
    cautions: tuple[str, ...]

    @classmethod
    def resolve(
        cls,
        table: Table,
        *,
        actual: Name | None,
        models: Any,
        features: Any,
        loss: str | LossFunction,
        quantile: float | None,
        positive: Any,
        higher_is_better: bool | None,
        time: Name | None,
        cluster: Name | None,
        weight: Name | None,
        by: Any,
        partition: Any,
        strategy: str,
        model_column: Name | None,
        value: Name | None,
        item: Any,
        missing: str,
        alpha: float,
        **_: Any,
    ) -> tuple["Request", Table]:
        """The checked request, and the table with one column per model."""
        check_flag("higher_is_better", higher_is_better)
        check_choice("missing", missing, ("error", "drop"))
        if isinstance(partition, list | tuple) and by is None:
            by, partition = list(partition), "tree"
        roles = {"features": as_names(features, table), "by": as_names(by, table)}
        roles = {role: list(dict.fromkeys(names)) for role, names in roles.items()}
        single = {"actual": actual, "time": time, "cluster": cluster, "weight": weight}
        roles |= {role: _one_column(role, name) for role, name in single.items()}
        others = [name for names in roles.values() for name in names]
        check_limit("features", len({*roles["features"], *roles["by"]}), "List fewer.")
        table.require(others)

        if model_column is not None or value is not None:
            if model_column is None or value is None:
                raise InputError("A long table needs both `model_column=` and `value=`. Give both.")
            wide, names = widen(
                table,
                model_column=model_column,
                value=value,
                item=as_names(item, table),
                models=as_names(models, table) or None,
                carry=others,
                allow_gaps=missing == "drop",
            )
            table = Table(wide)
        else:
            names = match_models(as_names(models, table), table.names, exclude=others)
        _check_models(table, names, actual)
        if not roles["by"]:
            pairs = len(roles["features"]) * len(names)
            check_limit("features × models", pairs, "Use fewer features or models.")
        check_limit(
            "resamples × models",
            default_resamples(alpha) * len(names),
            "Raise `alpha=`, or compare fewer models at a time.",
        )
        check_no_leak(table, roles.pop("actual") or names, roles)

        measure = _read_loss(actual, loss, quantile, higher_is_better)
        if positive is not None and (not measure or measure.name not in _LOSSES_OF_PROBABILITIES):
            raise InputError(
                '`positive=` is for probabilities. Give `actual=` and a loss such as "log".'
            )
        _check_strategy(strategy, measure, bool(higher_is_better))
        cautions = []
        if roles["by"] and partition != "tree":
            raise InputError("`by=` and `partition=` both set the regions. Give only one.")
        if roles["by"] and strategy == "map" and set(roles["features"]) - set(roles["by"]):
            cautions.append(
                "The regions are the groups of `by=`; the features only feed the plots."
            )
        for role in ("time", "cluster"):
            if set(roles[role]) & {*roles["by"], *(roles["features"] if role == "cluster" else ())}:
                cautions.append(
                    f"Rows with one value of {roles[role][0]!r} are kept on one side of a check, "
                    f"so no model can be chosen by it. To allow that, leave out `{role}=`."
                )
        request = cls(
            actual=actual,
            models=names,
            features=roles["features"],
            partition=roles["by"] or partition,
            loss=measure,
            positive=positive,
            higher_is_better=bool(higher_is_better),
            time=time,
            cluster=cluster,
            weight=weight,
            drop_missing=missing == "drop",
            cautions=tuple(cautions),
        )
        return request, table

    @property
    def loss_name(self) -> str:
        if self.loss is None or self.higher_is_better:
            return "score" if self.higher_is_better else "loss"
        return self.loss.name

    def columns_hold(self, outcomes: Outcomes) -> str:
        if self.loss is None:
            return "scores"
        return "labels" if outcomes.predictions is None else "numbers"

    @property
    def by(self) -> list[Name]:
        return self.partition if isinstance(self.partition, list) else []

    def columns(self, features: Sequence[Name]) -> list[Name]:
        """The columns that give the outcomes, and then `features`."""
        roles = (self.actual, self.weight, self.time, self.cluster)
        return list(dict.fromkeys([*self.models, *(c for c in roles if c is not None), *features]))

    def outcomes(self, table: Table) -> tuple[Outcomes, Ints | None, list[str]]:
        """The losses, the rows that they are for if any were dropped, and a note of that."""
        columns = (self.weight, self.time, self.cluster)
        design = read_design(
            table.n_rows, *(None if c is None else table.column(c) for c in columns)
        )
        outcomes, rows, dropped = self.score(table, design)
        weights = outcomes.design.weights
        if len(outcomes.losses) < _FEWEST_ROWS or not (weights is None or weights.any()):
            raise InputError(
                f"Too few rows: {len(outcomes.losses)} usable of {table.n_rows:,}. "
                "Give one row per observation, not averages, with every model's value."
            )
        return outcomes, rows, self.left_out(dropped)

    def score(self, table: Table, design: Design) -> tuple[Outcomes, Ints | None, Dropped]:
        """`outcomes` for any number of rows, which may be part of a larger table."""
        actual, labels = None, False
        if self.loss is None:
            values = read_matrix(table, self.models)
        else:
            actual, values, labels = read_forecasts(
                table, self.actual, self.models, self.loss, self.positive
            )

        rows, dropped = self._complete_rows(actual, values)
        if rows is not None:
            values, design = take_rows(values, rows), design.take(rows)
            actual = None if actual is None else actual[rows]

        losses = values
        if self.loss is not None and actual is not None:
            losses = loss_matrix(self.loss, actual, values, self.models, rows)
        losses = -losses if self.higher_is_better else losses
        forecasts = () if actual is None or labels else (self.loss, actual, values)
        outcomes = Outcomes(tuple(self.models), losses, design, self.higher_is_better, *forecasts)
        return outcomes, rows, dropped

    def left_out(self, dropped: Dropped) -> list[str]:
        names = self.models if self.actual is None else [self.actual, *self.models]
        return dropped.cautions(names, self.actual)

    def _complete_rows(self, actual: Floats | None, values: Floats) -> tuple[Ints | None, Dropped]:
        if self.drop_missing:
            return complete_rows(*([] if actual is None else [actual[:, None]]), values)
        if actual is not None:
            check_finite(actual[:, None], [self.actual], f"Fill it in, or {_DROP}")
        remedy = f"Fill it in, leave the model out of `models=`, or {_DROP}"
        check_finite(values, self.models, remedy)
        return None, Dropped(0, len(values), np.array(False))


def _one_column(role: str, name: Any) -> list[Name]:
    if not (name is None or isinstance(name, str | int | float | tuple | np.generic)):
        raise InputError(
            f"`{role}=` takes the name of one column, not a {type(name).__name__}. "
            "Add the values to the table as a column, and give its name."
        )
    return [] if name is None else [name]


def _check_models(table: Table, models: list[Name], actual: Name | None) -> None:
    if not models:
        raise InputError(f"Name the models' columns with `models=`, from {listing(table.names)}.")
    check_limit("models", len(models), "Compare fewer at a time.")
    table.require(models)
    if repeated := [name for name, count in Counter(models).items() if count > 1]:
        raise InputError(f"`models=` lists {listing(repeated)} more than once. List each once.")
    if actual is not None and actual in models:
        raise InputError(f"Column {actual!r} is the actual, not a model. Remove it from `models=`.")


def _read_loss(
    actual: Name | None,
    loss: str | LossFunction,
    quantile: float | None,
    higher_is_better: bool | None,
) -> Loss | None:
    if actual is not None:
        if higher_is_better and not callable(loss):
            raise InputError(
                f"The {loss} loss is better when lower. Leave out `higher_is_better=`, or leave "
                "out `actual=` if the models' columns are scores."
            )
        return get_loss(loss, quantile)
    if higher_is_better is None:
        raise InputError(
            "Name the column of what happened with `actual=`. If the models' columns are already "
            "scores, say `higher_is_better=True`; if they are losses, `higher_is_better=False`."
        )
    if loss != "squared" or quantile is not None:
        raise InputError("`loss=` needs something to score against. Name it with `actual=`.")
    return None


def _check_strategy(strategy: str, loss: Loss | None, higher_is_better: bool) -> None:
    if strategy == "map":
        return
    if loss is None or higher_is_better:
        raise InputError(
            f'`strategy="{strategy}"` weighs predictions, not scores. '
            'Give `actual=` and a loss, or use `strategy="map"`.'
        )
    from bestwhere.regions.blend.blender import check_blendable

    check_blendable(loss)
