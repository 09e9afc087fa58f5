import numpy as np
import pytest
from sklearn import metrics

from bestwhere.errors import InputError
from bestwhere.losses import get_loss, loss_matrix

rng = np.random.default_rng(0)
POSITIVE, FORECAST = rng.gamma(3, size=(2, 200))
COUNTS = rng.poisson(2, 200).astype(float)
BINARY, CHANCE = (rng.random(200) < 0.4).astype(float), rng.random(200)
CLASSES, CHANCES = rng.integers(3, size=200), rng.dirichlet(np.ones(3), 200)


@pytest.mark.parametrize(
    ("name", "actual", "predicted", "expected"),
    [
        ("squared", POSITIVE, FORECAST, metrics.mean_squared_error),
        ("absolute", POSITIVE, FORECAST, metrics.mean_absolute_error),
        (
            "percentage",
            POSITIVE,
            FORECAST,
            lambda *a: 100 * metrics.mean_absolute_percentage_error(*a),
        ),
        ("qlike", POSITIVE, FORECAST, lambda *a: metrics.mean_gamma_deviance(*a) / 2),
        ("poisson", COUNTS, FORECAST, metrics.mean_poisson_deviance),
        ("log", BINARY, CHANCE, metrics.log_loss),
        ("log", CLASSES, CHANCES, metrics.log_loss),
        ("brier", BINARY, CHANCE, metrics.brier_score_loss),
        ("brier", CLASSES, CHANCES, metrics.brier_score_loss),
        ("zero_one", BINARY, CHANCE, lambda y, p: metrics.zero_one_loss(y, p > 0.5)),
        ("zero_one", COUNTS, COUNTS[::-1], metrics.zero_one_loss),
        ("zero_one", CLASSES, CHANCES, lambda y, p: metrics.zero_one_loss(y, p.argmax(axis=1))),
    ],
)
def test_mean_loss_matches_scikit_learn(name, actual, predicted, expected):
    assert get_loss(name)(actual, predicted).mean() == pytest.approx(expected(actual, predicted))


def test_pinball_matches_scikit_learn():
    expected = metrics.mean_pinball_loss(POSITIVE, FORECAST, alpha=0.9)
    assert get_loss("pinball", 0.9)(POSITIVE, FORECAST).mean() == pytest.approx(expected)


def test_smape_is_zero_for_a_right_forecast_of_zero_and_at_most_200():
    losses = get_loss("smape")(np.array([0.0, 1.0, 100.0]), np.array([0.0, -5.0, 150.0]))
    assert losses.tolist() == [0, 200, 40]


@pytest.mark.parametrize(
    ("name", "actual", "predicted", "message"),
    [
        ("percentage", [1, 0], [1, 1], "actual is 0 in row 1.*smape"),
        ("qlike", [1, 2], [1, -1], "model 'm' is -1 in row 1"),
        ("poisson", [0, 2], [0, 0], "model 'm' is 0 in row 1"),
        ("log", [0, 1], [20, 80], "between 0 and 1"),
        ("brier", [1, 2], [0.5, 0.5], "positive="),
        ("zero_one", [0, 1], [-1.3, 2.2], "needs labels"),
        (lambda y, f: np.mean(y - f), [1, 2], [1, 1], "one loss per row"),
        (lambda y, f: np.where(y > 1, np.nan, 0), [1, 2], [1, 1], "model 'm' is nan in row 1"),
    ],
)
def test_values_outside_a_loss_domain_are_named(name, actual, predicted, message):
    with pytest.raises(InputError, match=message):
        loss_matrix(get_loss(name), np.array(actual, float), np.array([predicted], float).T, ["m"])


@pytest.mark.parametrize(
    ("name", "quantile", "message"),
    [
        ("absolut", None, "Did you mean 'absolute'"),
        ("accuracy", None, "zero_one"),
        ("pinball", None, "quantile=0.9"),
        ("squared", 0.5, "belongs to the pinball"),
    ],
)
def test_a_wrong_loss_option_names_the_remedy(name, quantile, message):
    with pytest.raises(InputError, match=message):
        get_loss(name, quantile)
