"""The result of `compare`."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bestwhere.arrays import Floats, Ints, Name
from bestwhere.checks import check_finite
from bestwhere.comparison.inputs import name_array
from bestwhere.comparison.router import Router
from bestwhere.confidence.result import ConfidenceSet
from bestwhere.errors import InputError
from bestwhere.regions.features import Features
from bestwhere.regions.findings import Gain, Region
from bestwhere.results import SavedResult
from bestwhere.storage import State, json_ready, plain_name
from bestwhere.tables.columns import as_labels, read_matrix, read_numbers
from bestwhere.tables.frames import Table

_FILL_IN = "Fill in the prediction, or remove that row."


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A random sample of the rows, for plots. It is never saved."""

    features: Features
    losses: Floats
    weights: Floats | None
    region: Ints


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(SavedResult):
    """Which model to use where, how sure that is, and what it gains.

    Attributes
    ----------
    overall : ConfidenceSet
        The models tied for best over all rows.
    regions : tuple of Region
        Each has `rule`, `n`, `model` and `confidence_set`.
    gain : Gain
        The share of the best single model's loss saved on unseen rows, with an interval.
    cautions : tuple of str
        What to know before acting on the result.
    loss : str
        The name of the loss; "loss" or "score" if the columns were those already.
    """

    kind = "comparison"

    overall: ConfidenceSet
    regions: tuple[Region, ...]
    gain: Gain
    cautions: tuple[str, ...]
    loss: str
    router: Router
    # What the models' columns hold: "numbers" or "labels" as predictions, or "scores".
    columns_hold: str = "numbers"
    call: str = ""
    excerpt: Excerpt | None = None

    @property
    def models(self) -> list[Name]:
        """Every model compared, in the order given."""
        return list(self.router.models)

    @property
    def strategy(self) -> str:
        return self.router.strategy

    def choose(self, rows: Any) -> np.ndarray[Any, Any]:
        """The name of the model to use for each row.

        A map needs only the features in its rules. "pick" and "blend" also need every model's
        prediction, and both name the model nearest the blend.
        """
        table = Table(rows)
        return name_array(self.models).take(self.router.choose(table, self._predictions(table)))

    def predict(self, rows: Any) -> np.ndarray[Any, Any]:
        """Each row's prediction, from rows that hold the features and the models' predictions."""
        if self.columns_hold == "scores":
            raise InputError("This comparison was of scores, not predictions. Use choose().")
        table = Table(rows)
        predictions = self._predictions(table)
        if predictions is not None:
            return self.router.combine(table, predictions)

        labels = self.columns_hold == "labels"
        predicted = np.empty(table.n_rows, dtype=object if labels else np.float64)
        chosen = self.router.choose(table)
        for model in np.unique(self.router.region_map.models).tolist():
            if len(places := np.flatnonzero(chosen == model)):
                predicted[places] = _predictions_at(table, self.models[model], places, labels)
        return predicted

    def weights(self, rows: Any) -> Floats:
        """Each model's share in each row's prediction, with a column for each of `models`."""
        table = Table(rows)
        return self.router.weights(table, self._predictions(table))

    def to_sql(self) -> str:
        """One `CASE` expression that yields the name of each row's model."""
        from bestwhere.comparison.sql import case_expression

        return case_expression(self.router)

    def to_state(self) -> State:
        from bestwhere.comparison.saved import comparison_state

        return comparison_state(self)

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON-ready data. A number that is not finite becomes None."""
        gain = asdict(self.gain) | {"baseline": plain_name(self.gain.baseline)}
        return {
            "loss": self.loss,
            "strategy": self.strategy,
            "overall": self.overall.to_dict(),
            "regions": [
                {
                    "rule": region.rule,
                    "n": region.n,
                    "model": plain_name(region.model),
                    "included": [plain_name(name) for name in region.confidence_set.included],
                    "confidence_set": region.confidence_set.to_dict(),
                }
                for region in self.regions
            ],
            "gain": json_ready(gain),
            "cautions": list(self.cautions),
        }

    def _predictions(self, table: Table) -> Floats | None:
        if self.strategy == "map":
            return None
        predictions = read_matrix(table, self.models)
        check_finite(predictions, self.models, _FILL_IN)
        return predictions


def _predictions_at(table: Table, name: Name, rows: Ints, labels: bool) -> np.ndarray[Any, Any]:
    if labels:
        column = as_labels(table.column(name)).gather(rows)
        values, absent = column.to_numpy(), column.is_null().to_numpy()
    else:
        values = read_numbers(table.column(name), f"Column {name!r}").take(rows)
        absent = ~np.isfinite(values)
    if absent.any():
        raise InputError(
            f"Model {name!r} is chosen for row {rows[absent.argmax()]} but has no prediction "
            f"there. {_FILL_IN}"
        )
    return values
