"""`MoMRegressor`: several regressors, each used where it is best."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from bestwhere.arrays import Floats
from bestwhere.errors import InputError, suggests_options
from bestwhere.estimators.base import ModelOfModels
from bestwhere.estimators.members import Labels
from bestwhere.losses import Loss, LossFunction, get_loss


class MoMRegressor(RegressorMixin, ModelOfModels):
    """One regressor that uses each of several where it is best, or one of them everywhere.

    Parameters
    ----------
    estimators : list of (name, estimator)
        The members. Each receives `X` as it was given, so a pipeline can pick its own columns.
        Wrap a fitted one in `FrozenEstimator`, and fit on rows that it has not seen.
    partition : "tree", "moma", RegionTree, MoMa, list of columns, clusterer or callable
        How regions are found. A callable takes `X` and returns a label for each row.
    strategy : {"map", "pick", "blend"}, default "map"
        Run only each region's member; run all and pick one for each row; or weigh all row by row.
    loss : str or callable, default "squared"
        "squared", "absolute", "pinball", "percentage", "smape", "qlike", "poisson", or a function
        of arrays (actual, predicted) giving a loss per row. Only the first three can be blended.
    quantile : float, optional
        The quantile that the members forecast, for the pinball loss.
    features : list of column names or positions, optional
        The columns that may decide which member is used. By default, all.
    cv : int, splitter or list of splits, default 5
        The folds that give the members' losses. A number deals whole groups, or else short runs of
        neighbouring rows.
    in_sample : bool, default False
        Follow the paper: choose on the rows that fitted the members. `gain_` is then None.
    alpha : float, default 0.05
        The chance that a set leaves out a best model, and that the gain's interval misses.
    n_jobs : int, optional
        Members and folds to fit at once. The answer does not depend on it.
    random_state : int, RandomState or None, default 0
        Seeds the folds, the partition, and each member that has no seed of its own.

    Attributes
    ----------
    regions_ : tuple of Region
        Each has `rule`, `n`, `model` and `confidence_set`.
    gain_ : Gain or None
        The share of the best single member's loss saved on unseen rows, with an interval.
    comparison_ : Comparison or None
        The whole result, to print, plot or write a report from.
    training_gain_ : float or None
        With `in_sample=True`, the share of the training loss saved.
    cautions_ : tuple of str
        What to know before acting on the result.
    estimators_, named_estimators_ : list, Bunch
        The members in use, fitted to all rows.
    """

    @suggests_options
    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        *,
        partition: Any = "tree",
        strategy: str = "map",
        loss: str | LossFunction = "squared",
        quantile: float | None = None,
        features: Any = None,
        cv: Any = 5,
        in_sample: bool = False,
        alpha: float = 0.05,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.partition = partition
        self.strategy = strategy
        self.loss = loss
        self.quantile = quantile
        self.features = features
        self.cv = cv
        self.in_sample = in_sample
        self.alpha = alpha
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict(self, X: Any) -> Floats:
        """Each row's prediction. With a map, a member sees only the rows of its own regions."""
        return self._answer(X, "predict")

    def _read_target(self, y: Labels) -> tuple[Floats, None]:
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), None

    def _read_loss(self) -> tuple[Loss, str]:
        loss = get_loss(self.loss, self.quantile)
        if loss.name in ("log", "zero_one"):
            raise InputError(f"The {loss.name} loss is for classes. Use MoMClassifier.")
        return loss, "predict"
