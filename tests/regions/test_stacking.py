import numpy as np
import pytest
from scipy.optimize import linprog, minimize
from scipy.special import expit, softmax

from bestwhere.losses import get_loss
from bestwhere.regions.blend.stacking import combine, convex_weights, derivatives, row_losses

N, M = 300, 5


def problem(loss_name, n_classes=1, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(N, 1, n_classes))
    guesses = truth + rng.normal(size=(N, M, n_classes)) * np.linspace(0.5, 3, M)[:, None]
    weights = rng.lognormal(size=N)
    if n_classes > 1:
        actual = (truth[:, 0] + rng.gumbel(size=(N, n_classes))).argmax(axis=1)
        return softmax(guesses, axis=2), actual.astype(float), weights
    if loss_name in ("log", "brier"):
        return expit(guesses), (rng.random(N) < expit(truth.ravel())).astype(float), weights
    return guesses, truth.ravel() + rng.normal(size=N), weights


SMOOTH = [("squared", 1), ("log", 1), ("brier", 1), ("log", 3), ("brier", 3)]


@pytest.mark.parametrize(("name", "n_classes"), SMOOTH)
def test_convex_weights_reach_the_least_loss_that_slsqp_finds(name, n_classes):
    loss = get_loss(name)
    predictions, actual, row_weights = problem(name, n_classes)

    def mean_loss(weights):
        losses = row_losses(loss, actual, combine(weights, predictions))
        return np.average(losses, weights=row_weights)

    reference = minimize(
        mean_loss,
        np.full(M, 1 / M),
        method="SLSQP",
        bounds=[(0, 1)] * M,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-12,
    )
    weights = convex_weights(predictions, actual, loss, row_weights, np.eye(M)[-1])
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert mean_loss(weights) == pytest.approx(reference.fun, rel=1e-5)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_pinball_weights_come_within_a_thousandth_of_the_linear_programme(level):
    loss = get_loss("pinball", level)
    predictions, actual, row_weights = problem("pinball")
    reference = linprog(
        np.concatenate([np.zeros(M), level * row_weights, (1 - level) * row_weights]),
        A_eq=np.block(
            [[predictions[:, :, 0], np.eye(N), -np.eye(N)], [np.ones(M), np.zeros(2 * N)]]
        ),
        b_eq=np.append(actual, 1),
    )
    weights = convex_weights(predictions, actual, loss, row_weights, np.eye(M)[0])
    reached = row_weights @ row_losses(loss, actual, combine(weights, predictions))
    assert reached == pytest.approx(reference.fun, rel=1e-3)


def test_a_duplicate_model_does_not_change_the_stack():
    loss = get_loss("squared")
    predictions, actual, row_weights = problem("squared")
    doubled = predictions[:, [0, 0, *range(1, M)]]
    once = convex_weights(predictions, actual, loss, row_weights, np.eye(M)[0])
    twice = convex_weights(doubled, actual, loss, row_weights, np.eye(M + 1)[0])
    np.testing.assert_allclose(combine(twice, doubled), combine(once, predictions), atol=1e-5)


@pytest.mark.parametrize(("name", "n_classes"), [*SMOOTH, ("absolute", 1), ("pinball", 1)])
def test_the_slope_is_proportional_to_a_finite_difference_of_the_loss(name, n_classes):
    loss = get_loss(name, 0.8 if name == "pinball" else None)
    predictions, actual, _ = problem(name, n_classes)
    start, direction = predictions[:, 0], predictions[:, 1] - predictions[:, 0]
    rise = row_losses(loss, actual, start + 1e-8 * direction) - row_losses(loss, actual, start)
    slope, curvature = derivatives(loss, actual, start, softness=1e-9)
    factor = 1 if name in ("log", "pinball") else 2
    np.testing.assert_allclose(factor * (slope * direction).sum(axis=1), rise / 1e-8, atol=1e-4)
    assert (curvature > 0).all()


def test_log_weights_leave_a_start_that_rules_out_most_classes():
    loss, rng = get_loss("log"), np.random.default_rng(0)
    actual = rng.integers(10, size=N)
    certain = np.eye(10)[np.where(np.arange(N) < 3, (actual + 1) % 10, actual)]
    predictions = np.stack([certain, np.full((N, 10), 0.1)], axis=1)
    weights = convex_weights(predictions, actual * 1.0, loss, np.ones(N), np.eye(2)[0])
    # The mixture gives the other nine classes 0.9 w, which should be the rate of mistakes.
    assert weights[1] == pytest.approx(3 / N / 0.9, rel=0.01)
