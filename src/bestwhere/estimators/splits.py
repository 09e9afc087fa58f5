"""The folds in which the members are fitted, and what they say about how rows depend."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from bestwhere.arrays import Ints, rows_by_code
from bestwhere.confidence.design import Design
from bestwhere.errors import InputError
from bestwhere.regions.folds import Split, deal


def make_splits(
    cv: Any, X: Any, y: Any, groups: Any, design: Design, classes: Ints | None, seed: int
) -> list[Split]:
    """Each fold's rows to fit on and to predict. Rows of weight zero are in neither."""
    every = np.arange(len(y))
    kept = every if design.weights is None else np.flatnonzero(design.weights)
    given: Iterable[Any]
    if isinstance(cv, Integral) and int(cv) >= 2:
        strata = None if classes is None else classes[kept]
        fold = _deal(len(kept), design.take(kept), strata, int(cv), np.random.default_rng(seed))
        given = ((kept[fold != k], kept[fold == k]) for k in np.unique(fold))
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(
            f"`cv=` must be 2 or more folds, a splitter or a list of splits, not {cv!r}. "
            "For members that are fitted already, wrap each in FrozenEstimator."
        )
    else:
        given = cv.split(X, y, groups) if hasattr(cv, "split") else cv

    splits = []
    for sides in given:
        train, test = (every[side] if len(side) else every[:0] for side in map(np.asarray, sides))
        if design.weights is not None:
            train, test = train[design.weights[train] > 0], test[design.weights[test] > 0]
        if np.isin(test, train, kind="table").any():
            raise InputError(
                "A split of `cv=` tests rows that it also trains on, which rewards memorising. "
                "Keep them apart, or ask for the in-sample procedure with `in_sample=True`."
            )
        if len(train) and len(test):
            splits.append((train, test))
    if not splits:
        raise InputError(
            "No fold has rows both to fit on and to predict, as with 1 sample or one group. "
            "Give more rows or groups, or another `cv=`."
        )
    return splits


def runs_forward(splits: list[Split]) -> bool:
    """Whether every fold predicts only later rows, as `TimeSeriesSplit` does."""
    return all(train.max() < test.min() for train, test in splits)


def divides_a_group(splits: list[Split], cluster: Ints) -> bool:
    return any(np.isin(cluster[test], cluster[train]).any() for train, test in splits)


def last_visits(splits: list[Split], n_rows: int) -> list[Split]:
    """The splits with each row tested only by the last that held it."""
    last = np.full(n_rows, -1)
    for index, (_, test) in enumerate(splits):
        last[test] = index
    own = [(train, test[last[test] == index]) for index, (train, test) in enumerate(splits)]
    return [(train, test) for train, test in own if len(test)]


def _deal(
    n_rows: int, design: Design, classes: Ints | None, n_folds: int, rng: np.random.Generator
) -> Ints:
    n_folds = min(n_folds, n_rows)
    if design.cluster is not None:
        return deal(n_rows, design, n_folds, rng)
    fold = np.empty(n_rows, dtype=np.intp)
    strata = [np.arange(n_rows)] if classes is None else rows_by_code(classes, classes.max() + 1)
    for rows in strata:
        # With about as many folds as blocks, single rows are dealt so that no fold is empty.
        blocks = Design(cluster=np.arange(len(rows))) if len(rows) < n_folds**2 else Design()
        if len(rows):
            fold[rows] = deal(len(rows), blocks, n_folds, rng)
    return fold
