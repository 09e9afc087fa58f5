"""`MoMClassifier`: several classifiers, each used where it is best."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import assert_all_finite
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted

from bestwhere.arrays import Floats
from bestwhere.errors import InputError, check_choice, listing, suggests_options
from bestwhere.estimators.base import ModelOfModels
from bestwhere.estimators.docstrings import with_shared_docs
from bestwhere.estimators.members import Labels
from bestwhere.losses import PROBABILITY_LOSSES, Loss, LossFunction, get_loss

_LOSSES = ("auto", "log", "brier", "zero_one")


@with_shared_docs
class MoMClassifier(ClassifierMixin, ModelOfModels):
    """One classifier that uses each of several where it is best, or one of them everywhere.

    $first_options
    loss : {"auto", "log", "brier", "zero_one"} or callable, default "auto"
        "auto" is "log" if every member has `predict_proba`, and otherwise "zero_one". A function
        gets each row's class, as its place in `classes_`, and the probabilities (for two classes,
        the second's), or the predicted places if a member has none. It gives a loss per row.
    $other_options_and_attributes
    classes_ : array
        The labels, in the order of the columns of `predict_proba`.
    """

    @suggests_options
    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        *,
        partition: Any = "tree",
        strategy: str = "map",
        loss: str | LossFunction = "auto",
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
        self.features = features
        self.cv = cv
        self.in_sample = in_sample
        self.alpha = alpha
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict(self, X: Any) -> Labels:
        """Each row's label: its own member's decision under a map, else the likeliest class."""
        check_is_fitted(self)
        if self._router.strategy == "map":
            return self.classes_[self._answer(X, "predict").astype(np.intp)]
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    @available_if(lambda self: not self._without_probabilities())
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`. It exists if every member has it."""
        return self._answer(X, "predict_proba")

    def _without_probabilities(self) -> list[str]:
        return [name for name, member in self._pairs() if not hasattr(member, "predict_proba")]

    def _read_target(self, y: Labels) -> tuple[Floats, Labels]:
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        classes = np.unique(y)
        for name, member in self._pairs():
            # A fitted member may know classes that these rows lack.
            if isinstance(member, FrozenEstimator) and hasattr(member, "classes_"):
                if set(classes.tolist()).isdisjoint(np.asarray(member.classes_).tolist()):
                    raise InputError(
                        f"Member {name!r} was fitted on other labels than "
                        f"{listing(classes.tolist(), 4)}. Give y in the labels that it knows."
                    )
                if not np.isin(member.classes_, classes).all():
                    classes = unique_labels(classes, member.classes_)
        if len(classes) < 2:
            raise InputError("y holds only one class. Give rows of at least two.")
        self.classes_: Labels = classes
        return np.searchsorted(classes, y).astype(np.float64), classes

    def _read_loss(self) -> tuple[Loss, str]:
        lacking = self._without_probabilities()
        if not callable(self.loss) and self.loss != "accuracy":
            check_choice("loss", self.loss, _LOSSES)
        if lacking and (self.loss in PROBABILITY_LOSSES or self.strategy in ("pick", "blend")):
            raise InputError(
                f"There is no predict_proba on {listing(lacking)}. Wrap it in "
                'CalibratedClassifierCV, or use `loss="zero_one"` with `strategy="map"`.'
            )
        automatic = "zero_one" if lacking else "log"
        loss = get_loss(automatic if self.loss == "auto" else self.loss)
        return loss, "predict" if lacking or loss.name == "zero_one" else "predict_proba"
