"""The documentation that the two estimators share."""

from inspect import cleandoc
from string import Template
from typing import TypeVar

Estimator = TypeVar("Estimator", bound=type)

_FIRST_OPTIONS = """\
Parameters
----------
estimators : list of (name, estimator)
    The members. Each receives `X` as it was given, so a pipeline can pick its own columns.
    Wrap a fitted one in `FrozenEstimator`, and fit on rows that it has not seen.
partition : "tree", "moma", RegionTree, MoMa, list of columns, clusterer or callable
    How regions are found. A callable takes `X` and returns a label for each row.
strategy : {"map", "pick", "blend"}, default "map"
    Run only each region's member; run several and pick one for each row; or weigh them row by
    row. If "pick" or "blend" shows no gain on held-out rows, "map" is used."""

_OTHER_OPTIONS_AND_ATTRIBUTES = """\
features : list of column names or positions, optional
    The columns that may decide which member is used. By default, all.
cv : int, splitter or list of splits, default 5
    The folds that give the members' losses. A number deals whole groups, or else short runs of
    neighbouring rows (for a classifier, class by class).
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
    The members in use, fitted to all rows."""


def with_shared_docs(estimator: Estimator) -> Estimator:
    """Fill in the class docstring's `$first_options` and `$other_options_and_attributes`."""
    estimator.__doc__ = Template(cleandoc(estimator.__doc__ or "")).substitute(
        first_options=_FIRST_OPTIONS, other_options_and_attributes=_OTHER_OPTIONS_AND_ATTRIBUTES
    )
    return estimator
