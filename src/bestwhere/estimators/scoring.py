"""From the members' predictions to the per-row losses that choose among them."""

import inspect
from dataclasses import replace

import numpy as np
from sklearn.frozen import FrozenEstimator

from bestwhere.arrays import Floats, Ints
from bestwhere.checks import check_finite
from bestwhere.confidence.design import Design
from bestwhere.errors import InputError
from bestwhere.estimators.members import Training
from bestwhere.losses import Loss, loss_matrix
from bestwhere.parallel import run_each
from bestwhere.regions.folds import Split
from bestwhere.regions.outcomes import Outcomes
from bestwhere.row_names import naming_rows


def stacked(by_member: list[Floats]) -> Floats:
    """Shape (n, m), or (n, m, n_classes). Two classes need only the second's probability."""
    if by_member[0].shape[1:] == (2,):
        by_member = [probabilities[:, 1] for probabilities in by_member]
    return np.stack(by_member, axis=1)


def score(
    training: Training,
    by_member: list[Floats],
    rows: Ints,
    actual: Floats,
    loss: Loss,
    design: Design,
) -> Outcomes:
    """The outcomes on `rows`, given each member's predictions for them."""
    names, actual = tuple(training.estimators), actual[rows]
    predictions = stacked(by_member)
    remedy = "Give it a fallback or an imputer, leave it out, or remove such rows for every member."
    with naming_rows(lambda row, _: f"row {rows[row]}"):
        check_finite(np.atleast_3d(predictions).sum(axis=2), names, remedy, "The prediction of")
    losses = loss_matrix(loss, actual, predictions, names, rows)
    outcomes = Outcomes(names, losses, design.take(rows), False, loss, actual, predictions)
    if training.classes is not None and training.method == "predict":
        return replace(outcomes, loss=None, actual=None, predictions=None)
    return outcomes


def out_of_fold(
    training: Training,
    splits: list[Split],
    actual: Floats,
    loss: Loss,
    design: Design,
    n_jobs: int | None,
) -> tuple[Outcomes, Ints]:
    """The outcomes on every row that some fold tests, and those rows.

    A row tested several times has its mean loss. The loss of its mean prediction would be that of
    an ensemble, which flatters unstable members.
    """
    visits = np.bincount(np.concatenate([test for _, test in splits]), minlength=len(actual))
    rows = np.flatnonzero(visits)
    place = np.cumsum(visits > 0) - 1
    frozen = {
        name: training.predict_unseen((name, rows, rows))
        for name, estimator in training.estimators.items()
        if isinstance(estimator, FrozenEstimator)
    }
    fitted = [name for name in training.estimators if name not in frozen]
    tasks = [(name, train, test) for train, test in splits for name in fitted]
    done = iter(
        run_each(training.predict_unseen, tasks, "Fitting folds", n_jobs=n_jobs, prefer="processes")
    )
    totals = np.zeros((len(rows), len(training.estimators)), order="F")
    predictions = None
    for _, test in splits:
        by_member = [
            frozen[name][place[test]] if name in frozen else next(done)
            for name in training.estimators
        ]
        fold = score(training, by_member, test, actual, loss, design)
        totals[place[test]] += fold.losses
        if fold.predictions is not None:
            if predictions is None:
                predictions = np.empty((len(rows), *fold.predictions.shape[1:]))
            predictions[place[test]] = fold.predictions
    outcomes = replace(
        fold,
        losses=totals / visits[rows, None],
        design=design.take(rows),
        actual=None if predictions is None else actual[rows],
        predictions=predictions,
    )
    return outcomes, rows


def check_signature(loss: Loss) -> None:
    if loss.custom is None or not hasattr(loss.custom, "__dict__"):
        return
    try:
        inspect.signature(loss.custom).bind(None, None)
    except TypeError as error:
        raise InputError(
            "`loss=` takes a function of (actual, predicted) that gives a loss for each row. "
            "A scorer will not do: give such a function, or the name of a loss."
        ) from error


def check_direction(loss: Loss, actual: Floats, outcomes: Outcomes) -> None:
    """Refuse a function that is largest for perfect predictions, since it would be minimised."""
    if loss.custom is None:
        return
    perfect = actual
    if outcomes.predictions is not None and outcomes.predictions.ndim == 3:
        perfect = np.equal.outer(actual, range(outcomes.predictions.shape[2])) * 1.0
    with np.errstate(all="ignore"):
        excess = (loss(actual, perfect)[:, None] - outcomes.losses).mean(axis=0)
    if excess.min() >= 0 < excess.max():
        raise InputError(
            "The function given as `loss=` is higher for perfect predictions than for the models', "
            "so it is a score. Negate it, so that smaller is better."
        )
