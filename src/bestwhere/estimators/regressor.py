"""`MoMRegressor`: several regressors, each used where it is best."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from bestwhere.arrays import Floats
from bestwhere.errors import InputError, suggests_options
from bestwhere.estimators.base import ModelOfModels
from bestwhere.estimators.docstrings import with_shared_docs
from bestwhere.estimators.members import Labels
from bestwhere.losses import Loss, LossFunction, get_loss


@with_shared_docs
class MoMRegressor(RegressorMixin, ModelOfModels):
    """One regressor that uses each of several where it is best, or one of them everywhere.

    $first_options
    loss : str or callable, default "squared"
        "squared", "absolute", "pinball", "percentage", "smape", "qlike", "poisson", or a function
        of arrays (actual, predicted) giving a loss per row. Only the first three can be blended.
    quantile : float, optional
        The quantile that the members forecast, for the pinball loss.
    $other_options_and_attributes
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
