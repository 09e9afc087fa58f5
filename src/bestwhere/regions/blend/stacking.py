"""Convex stacking: one set of weights, none negative and summing to one, for all rows.

Throughout this package predictions have shape (n, m, k), with k = 1 unless there is a
probability for each of k classes.
"""

import numpy as np

from bestwhere.arrays import Floats
from bestwhere.losses import SMALLEST_PROBABILITY, Loss

_MOST_STEPS = 40


def row_losses(loss: Loss, actual: Floats, predicted: Floats) -> Floats:
    """The loss on each row of predictions with shape (n, k)."""
    return loss(actual, predicted[:, 0] if predicted.shape[1] == 1 else predicted)


def model_losses(loss: Loss, actual: Floats, predictions: Floats) -> Floats:
    """Each model's loss on each row, with shape (m, n)."""
    return np.array([row_losses(loss, actual, own) for own in predictions.swapaxes(0, 1)])


def combine(weights: Floats, predictions: Floats) -> Floats:
    """Σ_j w_j p_j with shape (n, k), for weights of shape (m,) or (n, m)."""
    return np.einsum("...m,...mk->...k", weights, predictions)


def derivatives(
    loss: Loss, actual: Floats, predicted: Floats, softness: float
) -> tuple[Floats, Floats]:
    """The slope of the loss in the prediction, and a positive curvature; both have shape (n, k).

    They share an arbitrary factor. `softness` bounds the curvature: it is the smallest
    probability, or the smallest error, that is divided by.
    """
    n_classes = predicted.shape[1]
    target = actual[:, None] if n_classes == 1 else actual[:, None] == np.arange(n_classes)
    error = predicted - target
    if loss.name in ("squared", "brier"):
        return error, np.ones_like(error)
    if loss.name == "log":
        # Fisher scoring: the curvature is the inverse of the outcome's variance.
        variance = predicted * (1 - predicted) if n_classes == 1 else predicted
        curvature = 1 / np.maximum(variance, softness)
        return error * curvature, curvature
    # The pinball loss is |e|/2 + (½ − τ) e, and e² / 4|e₀| touches |e|/2 from above at e₀.
    curvature = 0.5 / np.maximum(np.abs(error), softness)
    return 0.5 * np.sign(error) + 0.5 - (loss.quantile or 0.5), curvature


def convex_weights(
    predictions: Floats, actual: Floats, loss: Loss, row_weights: Floats, start: Floats
) -> Floats:
    """The convex weights with the least weighted loss, by Newton steps.

    The answer is never worse than `start` on these rows.
    """
    n_models = predictions.shape[1]
    if loss.name == "log":
        # Only the chance given to what happened counts.
        predictions = np.exp(-model_losses(loss, actual, predictions)).T[:, :, None]
        actual = np.ones(len(actual))
    # Centred, so that a level shared by all the models costs no precision.
    centre = combine(start, predictions)
    spread = (predictions - centre[:, None]).transpose(0, 2, 1).reshape(-1, n_models)

    def predict(weights: Floats) -> Floats:
        return centre + (spread @ weights).reshape(centre.shape)

    def total(weights: Floats) -> float:
        return float(row_weights @ row_losses(loss, actual, predict(weights)))

    # From a probability near zero, a Newton step can only double it.
    weights = (start + 1 / n_models) / 2 if loss.name == "log" else start
    least = total(weights)
    for _ in range(_MOST_STEPS):
        if least <= 0:
            break
        if loss.name == "log":
            slope = -1 / np.maximum(predict(weights), SMALLEST_PROBABILITY)
            curvature = slope**2
        else:
            softness = 0.1 * least / row_weights.sum()
            slope, curvature = derivatives(loss, actual, predict(weights), softness)
        gradient = (slope * row_weights[:, None]).ravel() @ spread
        hessian = (spread.T * (curvature * row_weights[:, None]).ravel()) @ spread
        step = _least_on_simplex(hessian, gradient - hessian @ weights, weights) - weights
        for length in 0.5 ** np.arange(8):
            if (reached := total(weights + length * step)) < least:
                break
        else:
            break
        weights, saved, least = weights + length * step, least - reached, reached
        if saved < 1e-6 * least:
            break
    return weights if least < total(start) else start


def _least_on_simplex(hessian: Floats, linear: Floats, start: Floats) -> Floats:
    """Minimise ½ w'Hw + c'w over the simplex, by an active set."""
    size = np.diag(hessian)
    if not size.any():
        return start
    # The small ridge gives duplicate models one answer.
    unit = np.median(size[size > 0])
    hessian = hessian / unit + np.diag(1e-9 * (size / unit + 1))
    linear = linear / unit
    weights, free = start.copy(), start > 0
    for _ in range(10 * len(start)):
        system = np.ones((free.sum() + 1,) * 2)
        system[:-1, :-1], system[-1, -1] = hessian[np.ix_(free, free)], 0
        *inside, multiplier = np.linalg.solve(system, np.append(-linear[free], 1))
        goal = np.zeros_like(weights)
        goal[free] = inside
        if (goal < 0).any():
            room = np.where(goal < 0, weights / np.where(goal < 0, weights - goal, 1), np.inf)
            weights = np.maximum(weights + room.min() * (goal - weights), 0)
            weights[room.argmin()], free[room.argmin()] = 0, False
            continue
        weights = goal
        pull = np.where(free, 0, hessian @ weights + linear + multiplier)
        if pull.min() > -1e-7:
            break
        free[pull.argmin()] = True
    return weights / weights.sum()
