"""Other ways to combine the models. Each gives its predictions for a task's test rows."""

from itertools import product

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV

from benchmarks.accuracy.tasks import Rows, Task
from bestwhere.losses import get_loss
from bestwhere.regions.blend.stacking import convex_weights
from bestwhere.regions.folds import hold_out


def best_single(task: Task) -> np.ndarray:
    return task.test.predictions[:, task.train_losses().mean(axis=0).argmin()]


def average(task: Task) -> np.ndarray:
    return task.test.predictions.mean(axis=1)


def convex_stacking(task: Task) -> np.ndarray:
    return _weigh(_convex_weights(task), task.test)


def sklearn_stacking(task: Task) -> np.ndarray:
    """The default final estimators of StackingRegressor and StackingClassifier."""
    train, test = (r.predictions.reshape(len(r.actual), -1) for r in (task.train, task.test))
    if task.loss != "brier":
        return RidgeCV().fit(train, task.train.actual).predict(test)
    chances = LogisticRegression(max_iter=500).fit(train, task.train.actual).predict_proba(test)
    return chances[:, 1] if chances.shape[1] == 2 else chances


def tuned_deskit(task: Task) -> np.ndarray:
    """The best of 21 settings on a held-out third of the training rows, refitted to all."""
    from deskit.des.dewsi import DEWSI
    from deskit.des.dewsu import DEWSU
    from deskit.des.lwseu import LWSEU

    if task.train.predictions.ndim == 3:
        kind, metric = "classification", "log_loss"
    else:
        kind, metric = "regression", "mae" if task.loss == "absolute" else "mse"
    neighbours = (10, 30, 100)
    settings = [(LWSEU, {"k": k}) for k in neighbours] + [
        (router, {"k": k, "metric": metric, "temperature": temperature, "threshold": threshold})
        for router, k, (temperature, threshold) in product(
            (DEWSU, DEWSI), neighbours, [(0.1, 0.5), (0.5, 0.5), (0.5, 0.0)]
        )
    ]

    def predict(setting: tuple, known: Rows, new: Rows) -> np.ndarray:
        router = setting[0](task=kind, preset="exact", **setting[1])
        router.fit(known.encoded, known.actual, dict(enumerate(known.predictions.swapaxes(0, 1))))
        return router.predict(new.encoded, dict(enumerate(new.predictions.swapaxes(0, 1))))

    learn, judge = map(task.train.take, _hold_out(task))
    best = min(settings, key=lambda setting: task.score(judge, predict(setting, learn, judge)))
    return predict(best, task.train, task.test)


def residual_boosting(task: Task) -> np.ndarray:
    """Convex stacking, then LightGBM on its residuals: a new model, not a weighing of the given."""
    import lightgbm

    weights, train = _convex_weights(task), task.train
    known, new = (
        np.hstack([rows.encoded, rows.predictions.reshape(len(rows.actual), -1)])
        for rows in (train, task.test)
    )
    target = train.actual
    if train.predictions.ndim == 3:
        target = np.eye(train.predictions.shape[2])[target.astype(int)]
    learn, judge = _hold_out(task)
    options = {
        "objective": "l1" if task.loss == "absolute" else "l2",
        "learning_rate": 0.05,
        "num_leaves": 15,
        "feature_fraction": 0.5,
        "num_threads": 1,
        "verbose": -1,
    }
    corrections = []
    for residual in (target - _weigh(weights, train)).reshape(len(known), -1).T:
        trial = lightgbm.train(
            options | {"early_stopping_round": 30},
            lightgbm.Dataset(known[learn], residual[learn]),
            1000,
            valid_sets=[lightgbm.Dataset(known[judge], residual[judge])],
        )
        final = lightgbm.train(options, lightgbm.Dataset(known, residual), trial.best_iteration)
        corrections.append(final.predict(new))

    predicted = _weigh(weights, task.test)
    predicted += np.transpose(corrections).reshape(predicted.shape)
    if task.loss == "brier":
        predicted = predicted.clip(0, 1)
    return predicted / predicted.sum(axis=1, keepdims=True) if predicted.ndim == 2 else predicted


def _convex_weights(task: Task) -> np.ndarray:
    rows, means = task.train, task.train_losses().mean(axis=0)
    return convex_weights(
        np.atleast_3d(rows.predictions),
        rows.actual,
        get_loss(task.loss),
        np.ones(len(rows.actual)),
        start=np.eye(len(means))[means.argmin()],
    )


def _weigh(weights: np.ndarray, rows: Rows) -> np.ndarray:
    return np.einsum("m,nm...->n...", weights, rows.predictions)


def _hold_out(task: Task) -> tuple[np.ndarray, np.ndarray]:
    return hold_out(len(task.train.actual), task.train.design, np.random.default_rng(0))


PEERS = {
    "Average": average,
    "Convex": convex_stacking,
    "sklearn": sklearn_stacking,
    "deskit": tuned_deskit,
    "Residual": residual_boosting,
}
