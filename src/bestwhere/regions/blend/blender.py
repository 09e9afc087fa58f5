"""A fitted blend: its weights, predictions and picks for new rows, and its saved form."""

from collections.abc import Iterator
from dataclasses import asdict, astuple, dataclass, replace

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.design import Design
from bestwhere.errors import InputError, listing
from bestwhere.losses import PROBABILITY_LOSSES, Loss, get_loss
from bestwhere.regions.binning import Bins
from bestwhere.regions.blend.learning import Lesson, Steps, at_most
from bestwhere.regions.blend.picking import Picker
from bestwhere.regions.blend.pool import Pool, Tamed, choose_pool, confine, damping
from bestwhere.regions.blend.stacking import combine
from bestwhere.regions.blend.trees import Forest
from bestwhere.regions.features import Feature, Features
from bestwhere.storage import State

BLEND_LOSSES = ("squared", "absolute", "pinball", "log", "brier")

# Past either of these the blend learns from a sample, which bounds its time and memory.
_MOST_ROWS = 100_000
_MOST_PREDICTIONS = 8_000_000
_ROWS_AT_A_TIME = 8192


def check_blendable(loss: Loss) -> None:
    if loss.name not in BLEND_LOSSES:
        raise InputError(
            f"Picking and blending cannot use the {loss.name} loss. "
            f'Choose `loss=` from {listing(BLEND_LOSSES)}, or use `strategy="map"`.'
        )


@dataclass(frozen=True, eq=False)
class Blender:
    """Weights for each row, from its features and the models' predictions for it.

    Predictions have shape (n, m), or (n, m, n_classes), as they had in `fit_blender`.
    """

    loss: Loss
    n_features: int
    n_models: int
    # 1 unless each model gives a probability for each class.
    n_classes: int
    pool: Pool
    # The convex weights of the pool's members, which the trees then change.
    base: Floats
    forest: Forest
    # Of each column that the trees read: the features, then the pool's signals.
    bins: dict[int, Bins]
    # Where the models' spread passes this, the trees' changes are damped.
    usual_spread: float
    steps: Steps

    @property
    def used_features(self) -> list[int]:
        return [column for column in self.forest.columns if column < self.n_features]

    @property
    def used_models(self) -> list[int]:
        """The others' predictions are never read."""
        return sorted(self.pool.members.tolist())

    def leaves_best(self, strategy: str) -> bool:
        """Whether the folds supported anything more than the best model everywhere."""
        return bool(self.steps.picker.boldness) if strategy == "pick" else len(self.base) > 1

    def weights(self, features: Features, predictions: Floats) -> Floats:
        """Each model's weight in each row. A row sums to one, and a weight may be negative."""
        weights = np.zeros((len(predictions), self.n_models))
        for rows, tamed, change in self._changes(features, predictions):
            if self.loss.name in PROBABILITY_LOSSES and self.n_classes == 1:
                # Shorten a change that would make the probability invalid, as `confine` does.
                asked = combine(change, tamed.predictions)
                given = self._blend(tamed, change) - combine(self.base, tamed.predictions)
                share = np.divide(given, asked, out=np.ones_like(asked), where=abs(asked) > 1e-13)
                change *= np.fmax(np.fmin(share, 1), 0)
            weights[rows, self.pool.members] = tamed.untame(self.base + change)
        return weights

    def predict(self, features: Features, predictions: Floats) -> Floats:
        """The weighted sum of each row's predictions.

        With a probability for each class, any that falls too low is raised, and the row rescaled.
        """
        blend = np.empty((len(predictions), self.n_classes))
        for rows, tamed, change in self._changes(features, predictions):
            blend[rows] = self._blend(tamed, change)
        return blend[:, 0] if predictions.ndim == 2 else blend

    def pick(self, features: Features, predictions: Floats) -> Ints:
        """For each row, the model with the least expected loss if the blend is right."""
        picks = np.empty(len(predictions), dtype=np.intp)
        for rows, tamed, change in self._changes(features, predictions):
            chosen = self.steps.picker.choose(self.loss, tamed, self._blend(tamed, change))
            picks[rows] = self.pool.members[chosen]
        return picks

    def _blend(self, tamed: Tamed, change: Floats) -> Floats:
        blend = combine(self.base + change, tamed.predictions)
        if self.loss.name in PROBABILITY_LOSSES:
            return confine(blend, combine(self.base, tamed.predictions))
        return blend

    def _changes(
        self, features: Features, predictions: Floats
    ) -> Iterator[tuple[slice, Tamed, Floats]]:
        """What the trees add to the weights, for a few thousand rows at a time."""
        predictions = _with_classes(predictions)
        if predictions.shape != (features.n_rows, self.n_models, self.n_classes):
            raise InputError(
                f"The blend weighs {self.n_models} models, and the predictions for "
                f"{features.n_rows:,} rows have shape {predictions.shape}. Pass every model's."
            )
        known = {c: self.bins[c].codes(features.column(c)) for c in self.used_features}
        for start in range(0, len(predictions), _ROWS_AT_A_TIME):
            rows = slice(start, start + _ROWS_AT_A_TIME)
            tamed = self.pool.tame(predictions[rows])
            if not self.forest.columns:
                yield rows, tamed, np.zeros_like(tamed.trust)
                continue
            with np.errstate(invalid="ignore", over="ignore"):
                stack = combine(self.base, tamed.predictions)
                offsets, spread = self.pool.offsets(tamed.predictions)
                signals = self.pool.signals(stack, offsets, spread)
            codes = [
                known[c][rows] if c in known else self.bins[c].codes(signals[c - self.n_features])
                for c in self.forest.columns
            ]
            change = self.forest.total(np.array(codes))
            change -= change.mean(axis=1, keepdims=True)
            yield rows, tamed, change * damping(spread, self.usual_spread)[:, None]

    def to_state(self) -> State:
        return {
            "loss": [self.loss.name, self.loss.quantile],
            "n_models": self.n_models,
            "n_classes": self.n_classes,
            "pool": asdict(self.pool) | {"members": self.pool.members.tolist()},
            "base": self.base.tolist(),
            "forest": self.forest.to_state(),
            "bins": [
                [column, np.asarray(bins.levels if bins.edges is None else bins.edges).tolist()]
                for column, bins in self.bins.items()
            ],
            "usual_spread": self.usual_spread,
            "picker": asdict(self.steps.picker),
        }

    @classmethod
    def from_state(cls, state: State, schema: tuple[Feature, ...]) -> "Blender":
        loss = get_loss(*state["loss"])
        check_blendable(loss)
        n_models, n_classes = int(state["n_models"]), int(state["n_classes"])
        members = np.array(state["pool"]["members"], dtype=np.intp)
        bounds = {key: float(x) for key, x in state["pool"].items() if key != "members"}
        pool = Pool(members, **bounds)
        base = np.array(state["base"], dtype=np.float64)
        usual_spread = float(state["usual_spread"])
        boldness, width, doubt = (float(state["picker"][k]) for k in ("boldness", "width", "doubt"))
        picker = Picker(boldness, width, doubt, bool(state["picker"]["may_rule_out"]))
        n_columns = len(schema) + pool.n_signals(n_classes)
        bins = {int(c): _read_bins(c, marks, schema) for c, marks in state["bins"]}
        sizes = {column: len(own) for column, own in bins.items()}
        forest = Forest.from_state(state["forest"], sizes, len(members))
        if not (
            members.shape == base.shape == (len(set(members.tolist())),)
            and 0 <= members.min() <= members.max() < n_models
            and n_classes >= 1
            and all(0 <= column < n_columns for column in bins)
            and np.isfinite([*bounds.values(), usual_spread, *astuple(picker)]).all()
            and min(pool.unit, usual_spread, picker.width) > 0
            and abs(base.sum() - 1) < 1e-6
            and base.min() >= 0
        ):
            raise ValueError("The blend's parts do not fit together.")
        # Only fitting needs the other steps, so they are not saved.
        steps = Steps(np.nan, np.nan, picker)
        return cls(
            loss, len(schema), n_models, n_classes, pool, base, forest, bins, usual_spread, steps
        )


def fit_blender(
    features: Features,
    predictions: Floats,
    actual: Floats,
    loss: Loss,
    design: Design,
    *,
    best: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    steps: Steps | None = None,
) -> Blender:
    """Learn row-by-row weights from finite predictions that were made without seeing `actual`.

    Predictions have shape (n, m), or (n, m, n_classes) with `actual` the index of the class.
    The blend leaves model `best` only as far as the rows support, or as another blend's `steps`
    say. It does not depend on `n_jobs`.
    """
    predictions = _with_classes(predictions)
    n_rows, n_models, n_classes = predictions.shape
    rows: Ints = np.arange(n_rows) if design.weights is None else np.flatnonzero(design.weights)
    most = min(_MOST_ROWS, max(_MOST_PREDICTIONS // (n_models * n_classes), 2000))
    rows = at_most(most, rows, rng)
    if len(rows) < n_rows:
        features, design = features.take(rows), design.take(rows)
        predictions, actual = predictions[rows], actual[rows]
    actual = np.asarray(actual, dtype=np.float64)
    weights = np.ones(len(rows)) if design.weights is None else design.weights
    design = replace(design, weights=weights / weights.mean())

    pool = choose_pool(predictions, actual, loss, weights, best)
    parts = Lesson(features, pool, predictions, actual, loss, design, rng).learn(steps, n_jobs)
    return Blender(loss, len(features.schema), n_models, n_classes, *parts)


def _with_classes(predictions: Floats) -> Floats:
    predictions = np.asarray(predictions, dtype=np.float64)
    return predictions[:, :, None] if predictions.ndim == 2 else predictions


def _read_bins(column: int, marks: list[float], schema: tuple[Feature, ...]) -> Bins:
    values = np.array(marks, dtype=np.float64)
    if values.ndim != 1 or len(values) > 60_000 or not np.isfinite(values).all():
        raise ValueError("A column's bins are not a list of numbers.")
    if column >= len(schema) or schema[column].is_ordered:
        return Bins(edges=values)
    if ((values < 0) | (values >= len(schema[column].categories))).any():
        raise ValueError("A column's bins name an unknown category.")
    return Bins(levels=values.astype(np.intp))
