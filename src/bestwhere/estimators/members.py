"""Fitting the members and reading their predictions."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from bestwhere.arrays import Floats, Ints
from bestwhere.errors import InputError, listing
from bestwhere.estimators.inputs import take

Labels = np.ndarray[Any, Any]


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted estimator, answering in numbers: a class is its place among `classes`."""

    name: str
    estimator: Any
    classes: Labels | None = None
    # The labels that its own codes 0, 1, … stand for, if it was fitted on codes.
    labels: Labels | None = None

    def predict(self, X: Any) -> Floats:
        predicted = np.asarray(self.estimator.predict(X))
        if predicted.ndim > 1 and predicted.size != len(predicted):
            raise InputError(
                f"Member {self.name!r} predicts several values a row. Use one with a single output."
            )
        if self.classes is not None:
            predicted = self._places(predicted.ravel())
        return predicted.ravel().astype(np.float64, copy=False)

    def predict_proba(self, X: Any) -> Floats:
        """A column for every class, zero for those that it never saw."""
        assert self.classes is not None
        own = np.asarray(self.estimator.predict_proba(X))
        places = self._places(np.asarray(self.estimator.classes_))
        aligned = np.zeros((len(own), len(self.classes)))
        aligned[:, places] = own[:, : len(places)].clip(0, 1)
        if own.dtype != np.float64:
            aligned /= aligned.sum(axis=1, keepdims=True)
        return aligned

    def _places(self, own: Labels) -> Ints:
        assert self.classes is not None
        labels = own if self.labels is None else self.labels[own.astype(np.intp)]
        places = np.searchsorted(self.classes, labels).clip(max=len(self.classes) - 1)
        if (unknown := self.classes[places] != labels).any():
            raise InputError(
                f"Member {self.name!r} predicts {listing(labels[unknown][:1].tolist())}, which is "
                "not a class of y. Use classifiers as members."
            )
        return places


@dataclass(frozen=True, eq=False)
class Training:
    """All that a worker needs in order to fit any member on any rows."""

    estimators: dict[str, Any]
    X: Any
    y: Labels
    weights: Floats | None
    classes: Labels | None
    method: str
    # Workers do not inherit scikit-learn's settings.
    config: dict[str, Any]

    def fit(self, name: str, rows: Ints | None = None) -> Member:
        estimator = self.estimators[name]
        if isinstance(estimator, FrozenEstimator):
            return Member(name, estimator, self.classes)
        if rows is None and self.weights is not None and not self.weights.all():
            rows = np.flatnonzero(self.weights)
        X, y = (self.X, self.y) if rows is None else (take(self.X, rows), self.y[rows])
        labels = None
        if self.classes is not None and _needs_codes(estimator):
            labels, y = np.unique(y, return_inverse=True)
        with config_context(**self.config):
            weighted = {}
            if self.weights is not None and (keyword := weight_keyword(estimator)):
                weighted[keyword] = self.weights if rows is None else self.weights[rows]
            fitted = clone(estimator)
            try:
                fitted.fit(X, y, **weighted)
            except Exception as error:
                error.add_note(f"This arose in fitting member {name!r} on {len(y):,} rows.")
                raise
        return Member(name, fitted, self.classes, labels)

    def predict_unseen(self, task: tuple[str, Ints, Ints]) -> Floats:
        """A member's predictions for the test rows, fitted on the training rows alone."""
        name, train, test = task
        is_frozen = isinstance(self.estimators[name], FrozenEstimator)
        if self.classes is not None and not is_frozen and (self.y[train] == self.y[train[0]]).all():
            # Many classifiers refuse one class, and any other would predict it.
            certain = self.classes == self.y[train[0]]
            if self.method == "predict":
                return np.full(len(test), float(certain.argmax()))
            return np.tile(certain * 1.0, (len(test), 1))
        member = self.fit(name, train)
        with config_context(**self.config):
            return getattr(member, self.method)(take(self.X, test))


def weight_keyword(estimator: Any) -> str | None:
    """The keyword under which its `fit` takes sample weights, if it does."""
    if get_config()["enable_metadata_routing"]:
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner="Model of Models").add(
            member=estimator, method_mapping=mapping
        )
        if router.consumes("fit", ["sample_weight"]):
            return "sample_weight"
        # Raises scikit-learn's own error if the member could use weights and has not said whether.
        router.route_params(caller="fit", params={"sample_weight": np.ones(1)})
        return None
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        inner = weight_keyword(last)
        return inner and f"{step}__{inner}"
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return None
    # Searches, target transformers and ensembles hand their keywords on.
    options = estimator.get_params(deep=False)
    wrapped = [options.get("estimator"), options.get("regressor")]
    wrapped += [member for _, member in options.get("estimators", ())]
    keywords = {weight_keyword(inner) for inner in wrapped if hasattr(inner, "fit")}
    return keywords.pop() if len(keywords) == 1 else None


def refuses_missing(estimator: Any) -> bool:
    """Whether it certainly does. The tags of a pipeline do not know of its imputer."""
    is_plain = not any(hasattr(part, "fit") for part in estimator.get_params().values())
    if not (is_plain and type(estimator).__module__.startswith("sklearn.")):
        return False
    tags = get_tags(estimator)
    return not (tags.input_tags.allow_nan or tags.no_validation)


def _needs_codes(estimator: Any) -> bool:
    """XGBoost takes only the labels 0, 1, …. Others get the user's, which `class_weight` names."""
    parts = [estimator, *estimator.get_params().values()]
    return any(kind.__module__.startswith("xgboost") for p in parts for kind in type(p).__mro__)
