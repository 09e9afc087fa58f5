"""bestwhere's strategies, called as a user calls them, with every other option at its default."""

from functools import partial

import numpy as np
import pandas as pd

import bestwhere as bw
from benchmarks.accuracy.tasks import Rows, Task
from bestwhere.comparison.engine import build_comparison, read_settings
from bestwhere.losses import get_loss
from bestwhere.regions.outcomes import Outcomes
from bestwhere.tables.frames import Table


def compared(task: Task, strategy: str) -> np.ndarray:
    train = task.train
    models = [f"model {j}" for j in range(train.predictions.shape[1])]
    if train.predictions.ndim == 3:
        return _with_classes(task, models, strategy)

    def table(rows: Rows) -> pd.DataFrame:
        return rows.features.assign(**dict(zip(models, rows.predictions.T, strict=True)))

    design = {key: getattr(train, key) for key in ("time", "cluster")}
    design = {key: values for key, values in design.items() if values is not None}
    comparison = bw.compare(
        table(train).assign(_actual=train.actual, **{f"_{key}": v for key, v in design.items()}),
        actual="_actual",
        models=models,
        features=list(train.features),
        loss=task.loss,
        strategy=strategy,
        **{key: f"_{key}" for key in design},
    )
    return comparison.predict(table(task.test))


def _with_classes(task: Task, models: list[str], strategy: str) -> np.ndarray:
    """A table has no place for a row of probabilities, so this calls what MoMClassifier calls."""
    train = task.train
    outcomes = Outcomes(
        tuple(models),
        task.train_losses(),
        train.design,
        loss=get_loss(task.loss),
        actual=train.actual,
        predictions=train.predictions,
    )
    comparison = build_comparison(
        Table(train.features),
        outcomes,
        read_settings(strategy, alpha=0.05, rng=0, n_jobs=None),
        features=list(train.features),
        partition="tree",
        loss_name=task.loss,
    )
    return comparison.router.combine(Table(task.test.features), task.test.predictions)


def published_moma(task: Task) -> np.ndarray:
    """The stopping rule and settings of the paper, with no check that the balls pay."""
    balls = bw.MoMa(p=0.02, d1=20, d2=30, stop="paper")
    balls.fit(task.train.features, task.train_losses())
    chosen = np.asarray(balls.models_)[balls.apply(task.test.features)]
    return task.test.predictions[np.arange(len(chosen)), chosen]


STRATEGIES = {
    "Map": partial(compared, strategy="map"),
    "Pick": partial(compared, strategy="pick"),
    "Blend": partial(compared, strategy="blend"),
    "MoMa": published_moma,
}
