"""The models that a blend draws on, and how their predictions are made safe to weigh."""

from dataclasses import dataclass

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.losses import PROBABILITY_LOSSES, Loss
from bestwhere.regions.blend.stacking import combine, model_losses

MOST_MODELS = 32
# Boosting may cut a probability to this share of the convex stack's, and no further.
_LEAST_SHARE = 0.1
# In multiples of the best model's largest error, and of the range of the outcomes.
_REACH = 1.5
_MARGIN = 20
_CLASSES_TO_SPLIT_ON = 8


@dataclass(frozen=True, eq=False)
class Tamed:
    """Predictions in which each wild one has been drawn towards its row's anchor."""

    # trust × prediction + (1 − trust) × the anchor's prediction, with shape (n, m, k).
    predictions: Floats
    trust: Floats
    anchor: Ints

    def untame(self, weights: Floats) -> Floats:
        """The weights that give the same blend from the original predictions."""
        kept = weights * self.trust
        kept[np.arange(len(kept)), self.anchor] += 1 - kept.sum(axis=1)
        return kept


@dataclass(frozen=True, eq=False)
class Pool:
    # The models' positions among the user's, best first.
    members: Ints
    # A prediction outside these is not believed while another is inside.
    low: float
    high: float
    # A prediction further than this from the anchor's is wild.
    reach: float
    # The origin and unit in which the blend is learned.
    centre: float
    unit: float

    def tame(self, predictions: Floats) -> Tamed:
        """The anchor is the best model whose prediction is believable."""
        own = predictions.take(self.members, axis=1)
        anchor = np.zeros(len(own), dtype=np.intp)
        trust = np.ones(own.shape[:2])
        with np.errstate(all="ignore"):
            believed = (own >= self.low) & (own <= self.high)
            usual = believed & (np.abs(own - own[:, :1]) <= self.reach)
            if usual.all():
                return Tamed(own, trust, anchor)
            rows = np.flatnonzero(~usual.all(axis=(1, 2)))
            odd = own[rows]
            standing = believed[rows].all(axis=2).astype(int) + np.isfinite(odd).all(axis=2)
            anchor[rows] = standing.argmax(axis=1)
            anchored = odd[np.arange(len(rows)), anchor[rows]][:, None]
            # Trust falls as 1/distance², so the wilder a prediction, the less it moves the blend.
            share = np.minimum((self.reach / np.abs(odd - anchored).max(axis=2)) ** 2, 1)
            share[(standing < standing.max(axis=1, keepdims=True)) | np.isnan(share)] = 0
            trust[rows] = share
            pull = share[:, :, None]
            own[rows] = anchored + np.where(pull > 0, pull * (odd - anchored), 0)
        return Tamed(own, trust, anchor)

    def standardise(self, values: Floats) -> Floats:
        return (values - self.centre) / self.unit

    def signals(self, stack: Floats, offsets: Floats, spread: Floats) -> list[Floats]:
        """What trees may ask of the predictions: their spread, level, and each one's offset."""
        if stack.shape[1] == 1:
            levels, own = [self.standardise(stack[:, 0])], offsets[:, :, 0]
        else:
            levels = [stack.max(axis=1), *stack.T[:_CLASSES_TO_SPLIT_ON]]
            own = offsets[np.arange(len(stack)), :, stack.argmax(axis=1)]
        # Rounded, so that the arithmetic of another unit cannot break a tie.
        return [np.round(signal, 7) for signal in (spread, *levels, *own.T)]

    def n_signals(self, n_classes: int) -> int:
        levels = 1 if n_classes == 1 else 1 + min(n_classes, _CLASSES_TO_SPLIT_ON)
        return 1 + levels + len(self.members)

    def offsets(self, predictions: Floats) -> tuple[Floats, Floats]:
        """Each prediction less the models' mean, and their root mean square, in `unit`s."""
        n_models = predictions.shape[1]
        mean = combine(np.full(n_models, 1 / n_models), predictions)
        offsets = (predictions - mean[:, None]) / self.unit
        return offsets, np.sqrt(np.einsum("nmk,nmk->n", offsets, offsets) / n_models)


def choose_pool(
    predictions: Floats, actual: Floats, loss: Loss, row_weights: Floats, best: int
) -> Pool:
    losses = model_losses(loss, actual, predictions)
    totals = losses @ row_weights
    totals[best] = -np.inf
    members = np.argsort(totals, kind="stable")
    if len(members) > MOST_MODELS:
        # Half for their mean loss, half for the rows that they win, which keeps specialists.
        wins = np.bincount(losses.argmin(axis=0), row_weights, len(members))[members]
        wins[: MOST_MODELS // 2] = np.inf
        members = members[np.sort(np.argsort(-wins, kind="stable")[:MOST_MODELS])]
    if loss.name in PROBABILITY_LOSSES:
        return Pool(members, low=-1e-6, high=1 + 1e-6, reach=2.0, centre=0.0, unit=1.0)

    anchored = predictions[:, best, 0]
    errors = np.abs(actual - anchored)
    low, high = min(actual.min(), anchored.min()), max(actual.max(), anchored.max())
    unit = float(errors.mean() or high - low or 1)
    margin = _MARGIN * (high - low or unit)
    return Pool(
        members,
        low=float(low - margin),
        high=float(high + margin),
        reach=float(_REACH * errors.max()),
        centre=float(np.median(actual)),
        unit=unit,
    )


def confine(blend: Floats, stack: Floats) -> Floats:
    """Valid probabilities, none far below the convex stack's. Shapes are (n, k)."""
    stack = np.clip(stack, 0, 1)
    if stack.shape[1] == 1:
        return np.clip(blend, _LEAST_SHARE * stack, 1 - _LEAST_SHARE * (1 - stack))
    floored = np.maximum(blend, _LEAST_SHARE * stack + 1e-300)
    return floored / np.einsum("nk->n", floored)[:, None]


def damping(spread: Floats, usual: float) -> Floats:
    """The share of the trees' changes that a row gets: less where the models disagree more."""
    return usual / np.fmax(spread, usual)
