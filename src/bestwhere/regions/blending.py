"""The `blend` and `pick` strategies: weights on the models that vary from row to row."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.design import Design
from bestwhere.errors import InputError, listing
from bestwhere.losses import SMALLEST_PROBABILITY, Loss, get_loss
from bestwhere.regions import blend_boosting as bb
from bestwhere.regions import blend_pool as bp
from bestwhere.regions.binning import Bins, bin_features, choose_bins
from bestwhere.regions.blend_boosting import Booster, Problem, validate
from bestwhere.regions.blend_pool import PROBABILITY_LOSSES, Pool, Tamed, choose_pool, room_for
from bestwhere.regions.blend_trees import Forest
from bestwhere.regions.features import Feature, Features
from bestwhere.regions.folds import validation_splits
from bestwhere.regions.stacking import combine, convex_weights, row_losses
from bestwhere.storage import State

BLEND_LOSSES = ("squared", "absolute", "pinball", "log", "brier")

N_BINS = 32
N_FOLDS = 5
MOST_ROWS = 150_000
_MOST_NUMBERS = 20_000_000
_ROWS_AT_A_TIME = 8192
_ROWS_FOR_THREADS = 20_000
_ROWS_FOR_STACKING = 30_000
_ENOUGH_JUDGED = 20_000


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
    # Where the models' spread passes this, the trees' changes shrink in proportion.
    usual_spread: float
    # `pick` aims this share of the way from the best single model to the blend.
    boldness: float
    # The blend's mean held-out loss, which tells `pick` how wide the outcomes lie around it.
    mean_loss: float

    @property
    def used_features(self) -> list[int]:
        return [column for column in self.forest.columns if column < self.n_features]

    def weights(self, features: Features, predictions: Floats) -> Floats:
        """Each model's weight in each row. A row sums to one, and a weight may be negative."""
        weights = np.zeros((len(predictions), self.n_models))
        for rows, tamed, own in self._weigh(features, predictions):
            weights[rows, self.pool.members] = tamed.untame(own)
        return weights

    def predict(self, features: Features, predictions: Floats) -> Floats:
        """The weighted sum of each row's predictions."""
        blend = np.empty((len(predictions), self.n_classes))
        for rows, tamed, own in self._weigh(features, predictions):
            blend[rows] = combine(own, tamed.predictions)
        if self.loss.name in PROBABILITY_LOSSES:
            np.clip(blend, 0, 1, out=blend)
        return blend[:, 0] if predictions.ndim == 2 else blend

    def pick(self, features: Features, predictions: Floats) -> Ints:
        """For each row, the model with the least expected loss if the blend is right."""
        picks = np.empty(len(predictions), dtype=np.intp)
        for rows, tamed, own in self._weigh(features, predictions):
            picks[rows] = self.pool.members[self._nearest(tamed, combine(own, tamed.predictions))]
        return picks

    def _weigh(
        self, features: Features, predictions: Floats
    ) -> Iterator[tuple[slice, Tamed, Floats]]:
        """The weights on the tamed predictions, for a few thousand rows at a time."""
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
                yield rows, tamed, np.broadcast_to(self.base, tamed.trust.shape)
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
            change *= _leverage(spread, self.usual_spread)[:, None]
            if self.loss.name in PROBABILITY_LOSSES:
                change *= room_for(combine(change, offsets), stack)
            yield rows, tamed, self.base + change

    def _nearest(self, tamed: Tamed, blend: Floats) -> Ints:
        own = tamed.predictions
        anchored = own[np.arange(len(own)), tamed.anchor]
        with np.errstate(all="ignore"):
            aim = (anchored + self.boldness * (blend - anchored))[:, None]
            if self.loss.name == "log":
                if self.n_classes == 1:
                    aim, own = np.dstack([aim, 1 - aim]), np.dstack([own, 1 - own])
                cost = -(aim * np.log(np.maximum(own, SMALLEST_PROBABILITY))).sum(axis=2)
            elif (level := self.loss.quantile) is not None and self.mean_loss > 0:
                # If the outcome is logistic with scale s and the aim is its τ-quantile, a miss
                # by s·u costs s (log(1 − τ + τ eᵘ) − τ u), and the mean loss is s × entropy(τ).
                entropy = -level * np.log(level) - (1 - level) * np.log1p(-level)
                miss = (own - aim)[:, :, 0] * (entropy / self.mean_loss)
                cost = np.logaddexp(np.log1p(-level), np.log(level) + miss) - level * miss
            else:
                cost = (((own - aim) / self.pool.unit) ** 2).sum(axis=2)
        cost[tamed.trust < 1] = np.inf
        return np.where(np.isfinite(cost.min(axis=1)), cost.argmin(axis=1), tamed.anchor)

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
            "boldness": self.boldness,
            "mean_loss": self.mean_loss,
        }

    @classmethod
    def from_state(cls, state: State, schema: tuple[Feature, ...]) -> "Blender":
        """Raises ValueError if the state is damaged."""
        try:
            loss = get_loss(*state["loss"])
            check_blendable(loss)
            n_models, n_classes = int(state["n_models"]), int(state["n_classes"])
            members = np.array(state["pool"]["members"], dtype=np.intp)
            bounds = {key: float(x) for key, x in state["pool"].items() if key != "members"}
            pool = Pool(members, **bounds)
            base = np.array(state["base"], dtype=np.float64)
            scalars = [float(state[key]) for key in ("usual_spread", "boldness", "mean_loss")]
            n_columns = len(schema) + pool.n_signals(n_classes)
            bins = {int(c): _read_bins(c, marks, schema) for c, marks in state["bins"]}
            sizes = {column: len(own) for column, own in bins.items()}
            forest = Forest.from_state(state["forest"], sizes, len(members))
            if not (
                members.shape == base.shape == (len(set(members.tolist())),)
                and 0 <= members.min() <= members.max() < n_models
                and n_classes >= 1
                and all(0 <= column < n_columns for column in bins)
                and np.isfinite([*bounds.values(), *scalars]).all()
                and min(pool.unit, scalars[0]) > 0
                and abs(base.sum() - 1) < 1e-6
                and base.min() >= 0
            ):
                raise ValueError("Its parts do not fit together.")
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            raise ValueError(f"The saved blend is damaged. {error}") from error
        return cls(loss, len(schema), n_models, n_classes, pool, base, forest, bins, *scalars)


def fit_blender(
    features: Features,
    predictions: Floats,
    actual: Floats,
    loss: Loss,
    design: Design,
    *,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Blender:
    """Learn row-by-row weights from finite predictions that were made without seeing `actual`."""
    check_blendable(loss)
    predictions = _with_classes(predictions)
    n_rows, n_models, n_classes = predictions.shape
    rows = np.arange(n_rows) if design.weights is None else np.flatnonzero(design.weights)
    most = min(MOST_ROWS, max(_MOST_NUMBERS // (n_models * n_classes), 2000))
    rows = _at_most(most, rows, rng)
    if len(rows) < n_rows:
        features, design = features.take(rows), design.take(rows)
        predictions, actual = predictions[rows], actual[rows]
        n_rows = len(rows)
    row_weights = np.ones(n_rows) if design.weights is None else design.weights
    row_weights = row_weights / row_weights.mean()
    actual = np.asarray(actual, dtype=np.float64)

    pool = choose_pool(predictions, actual, loss, row_weights)
    tamed = pool.tame(predictions)
    # Learning happens in the pool's units.
    own = (tamed.predictions - pool.centre) / pool.unit
    target = (actual - pool.centre) / pool.unit
    best_alone = np.eye(len(pool.members))[0]

    def stack_on(rows: Ints) -> Floats:
        rows = _at_most(_ROWS_FOR_STACKING, rows, rng)
        return convex_weights(own[rows], target[rows], loss, row_weights[rows], best_alone)

    splits = validation_splits(n_rows, design, rng, N_FOLDS)
    while sum(len(judge) for _, judge in splits[1:]) >= _ENOUGH_JUDGED:
        del splits[0]
    offsets, spread = pool.offsets(tamed.predictions)
    no_trees = Forest([], np.zeros((0, 1 << bb.trees.DEPTH, len(pool.members)), dtype=np.float32))
    blender = Blender(
        loss, len(features.schema), n_models, n_classes, pool, best_alone, no_trees, {}, 1.0, 0, 0
    )
    if not splits or not spread.any() or n_rows < 20:
        return blender

    base = stack_on(np.arange(n_rows))
    stack = combine(base, tamed.predictions)
    bins, codes = bin_features(features, N_BINS)
    signals = pool.signals(stack, offsets, spread)
    signal_bins = [choose_bins(Feature("", "number"), signal, N_BINS) for signal in signals]
    codes = np.vstack([codes, *(b.codes(s) for b, s in zip(signal_bins, signals, strict=True))])
    bins += signal_bins
    usual_spread = float(np.quantile(spread[spread > 0], bp.LEVER))
    offsets *= _leverage(spread, usual_spread)[:, None, None]
    problem = Problem(
        loss,
        target,
        row_weights,
        np.ascontiguousarray(offsets.transpose(0, 2, 1), dtype=np.float32),
        codes,
        n_bins=np.array([len(b) for b in bins]),
        is_category=np.array([b.edges is None for b in bins]),
    )
    stacks = [combine(stack_on(learn), own) for learn, _ in splits]
    rounds, held_out = validate(
        problem, stacks, splits, rng, n_jobs if n_rows >= _ROWS_FOR_THREADS else 1
    )
    booster = Booster(problem, combine(base, own), np.arange(n_rows), rng)
    booster.rate /= bb.FINAL
    for _ in range(int(rounds * bb.FINAL)):
        booster.add_tree()
    forest = booster.forest()

    judged = np.concatenate([judge for _, judge in splits])
    held_out = held_out * pool.unit + pool.centre
    mean_loss = np.average(row_losses(loss, actual[judged], held_out), weights=row_weights[judged])
    return replace(
        blender,
        base=base,
        forest=forest,
        bins={column: bins[column] for column in forest.columns},
        usual_spread=usual_spread,
        boldness=1.0,
        mean_loss=float(mean_loss),
    )


def _with_classes(predictions: Floats) -> Floats:
    predictions = np.asarray(predictions, dtype=np.float64)
    return predictions[:, :, None] if predictions.ndim == 2 else predictions


def _at_most(most: int, rows: Ints, rng: np.random.Generator) -> Ints:
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def _leverage(spread: Floats, usual: float) -> Floats:
    return usual / np.fmax(spread, usual)


def _read_bins(column: int, marks: list[float], schema: tuple[Feature, ...]) -> Bins:
    values = np.array(marks, dtype=np.float64)
    if values.ndim != 1 or len(values) > 60_000 or not np.isfinite(values).all():
        raise ValueError("A column's bins are not a list of numbers.")
    if column >= len(schema) or schema[column].is_ordered:
        return Bins(edges=values)
    if ((values < 0) | (values >= len(schema[column].categories))).any():
        raise ValueError("A column's bins name an unknown category.")
    return Bins(levels=values.astype(np.intp))
