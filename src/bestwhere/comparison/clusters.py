"""Regions from any scikit-learn clusterer. It sees the features and never the losses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from bestwhere.arrays import Floats, Ints
from bestwhere.errors import InputError
from bestwhere.regions.distances import Space
from bestwhere.regions.features import Feature, Features
from bestwhere.tables.features import match_features
from bestwhere.tables.frames import Table

_MOST_CATEGORIES = 50


@dataclass(frozen=True, eq=False)
class Encoding:
    """MoMa's distance as plain Euclidean coordinates, with a column for each common category."""

    schema: tuple[Feature, ...]
    space: Space
    # For each axis that holds labels, the commonest of them.
    labels: dict[int, Floats]

    @classmethod
    def of(cls, features: Features) -> "Encoding":
        space, labels = Space.of(features), {}
        for place, axis in enumerate(space.axes):
            if axis.holds != "number":
                values = axis.place(features.column(axis.feature))
                levels, counts = np.unique(values, return_counts=True)
                labels[place] = levels[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
        return cls(features.schema, space, labels)

    def matrix(self, features: Features) -> Floats:
        points = self.space.points(features)
        if not self.labels:
            return points
        columns = [
            np.equal.outer(values, self.labels[place]) if place in self.labels else values
            for place, values in enumerate(points.T)
        ]
        return np.column_stack(columns).astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class ClusterLabeller:
    encoding: Encoding
    # The clusterer, or the nearest training row if the clusterer has no `predict`.
    predictor: Any

    def __call__(self, table: Table) -> Ints:
        schema, used = self.encoding.schema, self.encoding.space.used_features
        if not table.n_rows:
            return np.empty(0, dtype=np.intp)
        return self.predictor.predict(self.encoding.matrix(match_features(table, schema, used)))


def fit_clusters(
    clusterer: Any, table: Table, features: Features, seed: int
) -> tuple[ClusterLabeller, Ints]:
    """What labels new rows, and the label of each row of `table`, whose `features` are given."""
    if isinstance(clusterer, FrozenEstimator):
        raise InputError(
            "A fitted clusterer would be given standardised features that it was not fitted on. "
            "Pass a function that calls its predict as `partition=`."
        )
    if not hasattr(clusterer, "fit_predict"):
        raise InputError(
            f"{type(clusterer).__name__} is not a clusterer: it has no fit_predict. "
            "Give one such as KMeans as `partition=`."
        )
    encoding = Encoding.of(features)
    if not encoding.space.axes:
        raise InputError("A clusterer needs features that vary. Name some with `features=`.")
    matrix = encoding.matrix(features)
    predictor = seeded_clone(clusterer, seed)
    try:
        labels = predictor.fit_predict(matrix)
    except ValueError as error:
        raise InputError(
            f"The clusterer failed on the features, which it gets as a standardised array: {error} "
            "Change its options, and choose its columns with `features=`."
        ) from error
    if not hasattr(predictor, "predict"):
        from sklearn.neighbors import KNeighborsClassifier

        predictor = KNeighborsClassifier(n_neighbors=1).fit(matrix, labels)
    return ClusterLabeller(encoding, predictor), labels


def seeded_clone(estimator: Any, seed: int) -> Any:
    """An unfitted copy in which every `random_state` left as None has a seed."""
    copy = clone(estimator)
    unseeded = [
        name
        for name, value in copy.get_params().items()
        if value is None and name.rpartition("__")[2] == "random_state"
    ]
    seeds = {name: (seed + place) % 2**31 for place, name in enumerate(unseeded)}
    return copy.set_params(**seeds) if seeds else copy
