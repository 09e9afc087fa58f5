"""Partitions as users meet them: fitted to a table of features and a table of losses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Self

import numpy as np

from bestwhere.arrays import Ints, Seed
from bestwhere.checks import REMOVE_THE_ROW, check_finite
from bestwhere.comparison.inputs import name_array
from bestwhere.errors import InputError, check_seed, check_whole, suggestion, suggests_options
from bestwhere.parallel import thread_count
from bestwhere.regions.maps import Learner
from bestwhere.regions.tree import TreeLearner
from bestwhere.tables.columns import read_design, read_matrix
from bestwhere.tables.features import check_width, match_features, read_features
from bestwhere.tables.frames import Table


class Partition(ABC):
    """Subclasses are dataclasses of options, which scikit-learn can clone and tune.

    They do not derive from its `BaseEstimator`, whose import would slow every `compare`.
    """

    random_state: Seed

    @abstractmethod
    def learner(self) -> Learner:
        """Check the options and return the array-level procedure."""

    def fit(
        self,
        X: Any,
        losses: Any,
        *,
        sample_weight: Any = None,
        time: Any = None,
        cluster: Any = None,
    ) -> Self:
        """Learn regions from all the rows. `compare` also tells how sure they are.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_features)
            Numbers, text, booleans and dates, with or without missing values.
        losses : table or array of shape (n_rows, n_models)
            Each model's loss on each row. Smaller is better.
        sample_weight, time, cluster : sequence of n_rows values, optional
            Sampling weights; periods, to validate forwards; labels of rows to keep together.

        Returns
        -------
        self
            With `models_`, the model of each region, and `rules_`, each region in words.
        """
        check_seed(self.random_state, "random_state")
        table, loss_table = Table(X), Table(losses)
        if table.n_rows != loss_table.n_rows or not table.n_rows or not loss_table.names:
            raise InputError(
                f"There are {table.n_rows:,} rows of features and {loss_table.n_rows:,} of losses. "
                "Give both for every row."
            )
        matrix = read_matrix(loss_table, loss_table.names)
        check_finite(matrix, loss_table.names, REMOVE_THE_ROW)
        features = read_features(table, table.names)
        self.schema_ = features.schema
        self.map_ = self.learner().learn(
            features,
            matrix,
            read_design(table.n_rows, sample_weight, time, cluster),
            np.random.default_rng(self.random_state),
            thread_count(None),
        )
        self.models_ = name_array(loss_table.names)[self.map_.models]
        self.rules_ = self.map_.describe(self.schema_)
        return self

    def apply(self, X: Any) -> Ints:
        """Each row's region, as an index into `models_` and `rules_`."""
        if not hasattr(self, "map_"):
            raise InputError(f"This {type(self).__name__} is not fitted. Call fit(X, losses).")
        table = Table(X)
        check_width(table, self.schema_)
        return self.map_.apply(match_features(table, self.schema_, self.map_.used_features))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise InputError(f"There is no option {name!r}. {suggestion(name, known)}")
            setattr(self, name, value)
        return self


@dataclass(kw_only=True, eq=False)
class RegionTree(Partition):
    """Readable regions, found by a tree that minimises the loss of each leaf's best model.

    Leaves that choose the same model form one region.

    Parameters
    ----------
    max_depth : int
        The most conditions on the way to a leaf.
    min_rows : int
        The fewest rows in a leaf.
    gate : float or None
        The z that the cross-validated gain over the best single model must pass; otherwise there
        is one region. A large map must pass it by more, and inside `compare` the z on held-out rows
        can make up a shortfall. None skips validation and pruning, and so can report luck.
    random_state : int or Generator
        Deals the folds in `fit`. Inside `compare`, that call's `rng` does.
    """

    max_depth: int = TreeLearner.max_depth
    min_rows: int = TreeLearner.min_rows
    gate: float | None = TreeLearner.gate
    random_state: Seed = 0

    def learner(self) -> TreeLearner:
        max_depth = check_whole("max_depth", self.max_depth, most=12)
        min_rows = check_whole("min_rows", self.min_rows, most=10**12)
        if not (self.gate is None or isinstance(self.gate, Real)):
            raise InputError(f"`gate=` must be a number such as 2, or None, not {self.gate!r}.")
        return TreeLearner(max_depth, min_rows, self.gate)


RegionTree.__init__ = suggests_options(RegionTree.__init__)  # type: ignore[method-assign]
