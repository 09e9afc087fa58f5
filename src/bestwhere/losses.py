"""Per-row losses. Smaller is better."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from bestwhere.arrays import Bools, Floats, Ints, Name
from bestwhere.errors import InputError, check_choice

LossFunction: TypeAlias = Callable[[Any, Any], Any]

# A certain, wrong forecast costs 34.5 rather than infinity, so that it can be compared at all.
SMALLEST_PROBABILITY = 1e-15


def _percentage(actual: Floats, predicted: Floats) -> Floats:
    return 100 * np.abs(actual - predicted) / np.abs(actual)


def _smape(actual: Floats, predicted: Floats) -> Floats:
    """200 |y − f| / (|y| + |f|), and 0 where both are 0."""
    size = np.abs(actual) + np.abs(predicted)
    return 200 * np.abs(actual - predicted) / np.where(size == 0, 1, size)


def _qlike(actual: Floats, predicted: Floats) -> Floats:
    """y/f − log(y/f) − 1: zero at f = y, so that a share of it saved has a meaning."""
    ratio = actual / predicted
    return ratio - np.log(ratio) - 1


def _poisson(actual: Floats, predicted: Floats) -> Floats:
    """The deviance 2 (y log(y/f) − y + f)."""
    return 2 * (actual * np.log(np.where(actual == 0, 1, actual / predicted)) - actual + predicted)


def _probability_of_outcome(actual: Floats, predicted: Floats) -> Floats:
    if predicted.ndim == 1:
        return np.where(actual == 1, predicted, 1 - predicted)
    return predicted[np.arange(len(actual)), actual.astype(np.intp)]


def _log(actual: Floats, predicted: Floats) -> Floats:
    return -np.log(np.maximum(_probability_of_outcome(actual, predicted), SMALLEST_PROBABILITY))


def _brier(actual: Floats, predicted: Floats) -> Floats:
    """(y − p)² for one probability; the sum of that over the classes for a row of them."""
    if predicted.ndim == 1:
        return (actual - predicted) ** 2
    return (predicted**2).sum(axis=1) - 2 * _probability_of_outcome(actual, predicted) + 1


def _zero_one(actual: Floats, predicted: Floats) -> Floats:
    if predicted.ndim == 2:
        predicted = predicted.argmax(axis=1)
    elif ((actual == 0) | (actual == 1)).all():
        predicted = np.where((predicted > 0) & (predicted < 1), predicted > 0.5, predicted)
    return (actual != predicted).astype(np.float64)


_FORMULAS: dict[str, LossFunction] = {
    "squared": lambda actual, predicted: (actual - predicted) ** 2,
    "absolute": lambda actual, predicted: np.abs(actual - predicted),
    "percentage": _percentage,
    "smape": _smape,
    "qlike": _qlike,
    "poisson": _poisson,
    "log": _log,
    "brier": _brier,
    "zero_one": _zero_one,
}
LOSS_NAMES = (*_FORMULAS, "pinball")
PROBABILITY_LOSSES = ("log", "brier")
# Spelling would suggest the wrong loss for these.
_OTHER_NAMES = {
    "mse": "squared", "rmse": "squared", "mae": "absolute", "mape": "percentage",
    "quantile": "pinball", "accuracy": "zero_one", "0/1": "zero_one",
}  # fmt: skip


@dataclass(frozen=True)
class Loss:
    """`loss(actual, predicted)` is one model's loss on each row.

    For classes, `predicted` is either the probability that `actual` is 1, or one column of
    probabilities per class with `actual` the column of the true one.
    """

    name: str
    quantile: float | None = None
    custom: LossFunction | None = None

    def __call__(self, actual: Floats, predicted: Floats) -> Floats:
        if self.custom is not None:
            return np.asarray(self.custom(actual, predicted), dtype=np.float64)
        if self.quantile is not None:
            error = actual - predicted
            return np.maximum(self.quantile * error, (self.quantile - 1) * error)
        with np.errstate(all="ignore"):
            return _FORMULAS[self.name](actual, predicted)


def get_loss(loss: str | LossFunction, quantile: float | None = None) -> Loss:
    if quantile is not None and loss != "pinball":
        raise InputError('`quantile=` belongs to the pinball loss. Add `loss="pinball"`.')
    if callable(loss):
        return Loss("custom", custom=loss)
    if meant := _OTHER_NAMES.get(str(loss).lower()):
        raise InputError(f'To rank the models by {loss}, use `loss="{meant}"`.')
    check_choice("loss", loss, LOSS_NAMES)
    if loss == "pinball" and not (isinstance(quantile, float | np.floating) and 0 < quantile < 1):
        raise InputError(
            "The pinball loss needs the quantile that the models forecast, between 0 and 1, "
            "such as `quantile=0.9`."
        )
    return Loss(loss, quantile)


def loss_matrix(
    loss: Loss,
    actual: Floats,
    predictions: Floats,
    names: Sequence[Name],
    row_numbers: Ints | None = None,
) -> Floats:
    """Losses of shape (n, m) for predictions of shape (n, m) or (n, m, n_classes).

    `row_numbers` are the rows' places in the user's table, for messages.
    """

    def refuse(bad: Bools, values: Floats, subject: str, remedy: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            place = row if row_numbers is None else row_numbers[row]
            raise InputError(f"{subject} is {values[row]:g} in row {place}. {remedy}")

    if predictions.ndim == 2 and loss.name in _ACTUAL_DOMAINS:
        outside, remedy = _ACTUAL_DOMAINS[loss.name]
        refuse(outside(actual), actual, "The actual", remedy)

    losses = np.empty(predictions.shape[:2], order="F")
    for j, name in enumerate(names):
        predicted = predictions[:, j]
        if predicted.ndim == 1 and loss.name in _PREDICTION_DOMAINS:
            outside_given, remedy = _PREDICTION_DOMAINS[loss.name]
            bad = outside_given(actual, predicted)
            refuse(bad, predicted, f"The prediction of model {name!r}", remedy)
        column = loss(actual, predicted)
        if column.shape != actual.shape:
            raise InputError(
                f"The loss function returned shape {column.shape} for {len(actual):,} rows. "
                "Return one loss per row, not their mean."
            )
        remedy = "Correct the prediction, or remove that row for every model."
        refuse(~np.isfinite(column), column, f"The loss of model {name!r}", remedy)
        losses[:, j] = column
    return losses


_BINARY = (
    lambda actual: (actual != 0) & (actual != 1),
    "This loss needs outcomes of 0 and 1. Name the outcome that the models give the "
    "probability of with `positive=`.",
)
_ACTUAL_DOMAINS: dict[str, tuple[Callable[[Floats], Bools], str]] = {
    "percentage": (
        lambda actual: actual == 0,
        'A percentage of zero is undefined. Use `loss="smape"` or `loss="absolute"`.',
    ),
    "qlike": (
        lambda actual: actual <= 0,
        'QLIKE needs variances above zero. Remove such rows, or use `loss="squared"`.',
    ),
    "poisson": (
        lambda actual: actual < 0,
        'The Poisson loss is for counts. Use `loss="squared"` for values of either sign.',
    ),
    "log": _BINARY,
    "brier": _BINARY,
}

_PROBABILITY = (
    lambda actual, predicted: (predicted < 0) | (predicted > 1),
    "This loss needs probabilities between 0 and 1. Convert percentages or logits first.",
)
_PREDICTION_DOMAINS: dict[str, tuple[Callable[[Floats, Floats], Bools], str]] = {
    "qlike": (
        lambda actual, predicted: predicted <= 0,
        "QLIKE needs predicted variances above zero. Correct it, or choose another loss.",
    ),
    "poisson": (
        lambda actual, predicted: (predicted < 0) | ((predicted == 0) & (actual > 0)),
        "The Poisson loss needs predicted means above zero. Correct it, or choose another loss.",
    ),
    "log": _PROBABILITY,
    "brier": _PROBABILITY,
    "zero_one": (
        lambda actual, predicted: (
            (predicted % 1 != 0)
            & ~np.isin(predicted, actual)
            & ~((predicted > 0) & (predicted < 1) & ((actual == 0) | (actual == 1)).all())
        ),
        "The 0/1 loss needs labels, or probabilities for outcomes of 0 and 1. "
        "Convert the scores to labels, or choose another loss.",
    ),
}
