"""Gradient boosting of the weights, stopped early on held-out rows.

With d a row's predictions less their mean, adding v to its weights adds v·d to its blend. A leaf
takes the ridge-Newton step v = −(Σ h d d' + λI)⁻¹ Σ g d, for the loss's slope g and curvature h.
Each d sums to zero, so v does too, and the weights still sum to one.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.losses import PROBABILITY_LOSSES, Loss
from bestwhere.parallel import run_each
from bestwhere.regions.binning import Bins
from bestwhere.regions.blend.pool import confine
from bestwhere.regions.blend.stacking import derivatives, row_losses
from bestwhere.regions.blend.trees import (
    SKETCH,
    STEP,
    Codes,
    Forest,
    Singles,
    advance,
    grow,
    leaf_sums,
    sketch_rows,
)
from bestwhere.regions.folds import Split

_RATE = 0.2
# A leaf is shrunk as if it held this many more rows, all of which asked for no change.
_PRIOR_ROWS = 100.0
_MOST_COLUMNS = 16
_ROWS_FOR_SPLITS = 30_000
_MOST_TREES = 300
_ROUNDS_AT_A_TIME = 10
_PATIENCE = 20
# More trees must save this share of the loss to be worth their time.
_TOLERANCE = 1e-4
_ROWS_FOR_THREADS = 10_000


@dataclass(frozen=True, eq=False)
class Problem:
    loss: Loss
    actual: Floats
    row_weights: Floats
    # What a unit of each model's weight adds to the prediction, with shape (n, k, m).
    offsets: Singles
    codes: Codes
    bins: list[Bins]

    @cached_property
    def starts(self) -> Ints:
        """Where each column's bins start in a list of all of them."""
        return np.cumsum([0, *map(len, self.bins)])

    @cached_property
    def ranks(self) -> Codes:
        """Every column's bins in order: with missing values last, and with them first."""
        sizes = np.diff(self.starts)
        last = np.concatenate([np.arange(size) for size in sizes])
        return np.array([last, (last + 1) % np.repeat(sizes, sizes)], dtype=np.uint16)

    @cached_property
    def askable(self) -> Ints:
        """The columns whose rows are not all in one bin."""
        return np.flatnonzero(self.codes.min(axis=1) < self.codes.max(axis=1))


class _Booster:
    """Learns from the rows `learn`, and keeps its prediction for every row up to date."""

    def __init__(
        self, problem: Problem, stack: Floats, learn: Ints, rng: np.random.Generator
    ) -> None:
        self.problem, self.stack, self.learn, self.rng = problem, stack, learn, rng
        self.actual, self.row_weights = problem.actual[learn], problem.row_weights[learn, None]
        self.blend = stack.copy()
        # Each tree's (column, cut) at each level, its order of the bins, and its leaves.
        self.trees: list[tuple[Ints, Codes, Ints]] = []
        typical = row_losses(problem.loss, self.actual, stack[learn]).mean()
        self.softness = 0.05 if problem.loss.name == "log" else 0.5 * typical + 1e-12

        identity = np.eye(problem.offsets.shape[2])
        offsets = problem.offsets[learn].reshape(-1, len(identity)).astype(np.float64)
        hessian = (offsets.T * self._derivatives()[1].ravel()) @ offsets / len(learn)
        size = np.trace(hessian) / len(hessian) + 1e-12
        self.ridge = _PRIOR_ROWS * size * identity
        # Without this, the largest disagreement among the models would choose every split.
        spectrum, axes = np.linalg.eigh(hessian + 0.1 * size * identity)
        self.whiten = (axes / np.sqrt(spectrum)) @ axes.T

    def predict(self, rows: Ints) -> Floats:
        blend = self.blend.take(rows, axis=0)
        if self.problem.loss.name in PROBABILITY_LOSSES:
            return confine(blend, self.stack.take(rows, axis=0))
        return blend

    def add_trees(self, count: int, rate: float) -> None:
        askable = self.problem.askable
        n_tried = min(max(3, len(askable) // 2), _MOST_COLUMNS)
        tried = self.rng.permuted(np.tile(askable, (count, 1)), axis=1)[:, :n_tried]
        mixtures = self.whiten @ self.rng.standard_normal((count, len(self.whiten), SKETCH))
        for columns, directions in zip(tried, mixtures.astype(np.float32), strict=True):
            self._add_tree(columns, directions, rate)

    def forest(self) -> Forest:
        starts = self.problem.starts
        questions = [
            [(c, ranks[starts[c] : starts[c + 1]] > cut) for c, cut in chosen.tolist()]
            for chosen, ranks, _ in self.trees
        ]
        return Forest(questions, np.array([steps for *_, steps in self.trees]))

    def _add_tree(self, columns: Ints, directions: Singles, rate: float) -> None:
        problem, (slope, curvature) = self.problem, self._derivatives()
        stride = math.ceil(len(self.learn) / _ROWS_FOR_SPLITS)
        part = slice(len(self.trees) % stride, None, stride)
        rows = np.ascontiguousarray(self.learn[part])
        some = np.ascontiguousarray(slope[part]), np.ascontiguousarray(curvature[part])
        sketch = sketch_rows(rows, *some, problem.offsets, directions)
        penalty = _PRIOR_ROWS * float(sketch[:, SKETCH].sum()) / len(rows) + 1e-12
        ranks = self._order_bins(columns, rows, sketch, penalty)
        chosen, leaves = grow(problem.codes, rows, sketch, columns, ranks, problem.starts, penalty)

        gradient, hessian = leaf_sums(self.learn, slope, curvature, problem.offsets, leaves)
        newton = np.linalg.solve(hessian + self.ridge, gradient[:, :, None])[:, :, 0]
        steps = np.rint((-rate * newton).clip(-1, 1) / STEP).astype(np.int16)
        advance(self.blend, leaves, problem.offsets, steps * np.float32(STEP))
        self.trees.append((chosen, ranks, steps))

    def _derivatives(self) -> tuple[Floats, Floats]:
        predicted = self.predict(self.learn)
        slope, curvature = derivatives(self.problem.loss, self.actual, predicted, self.softness)
        return slope * self.row_weights, curvature * self.row_weights

    def _order_bins(self, columns: Ints, rows: Ints, sketch: Singles, penalty: float) -> Codes:
        """Missing values go to a random end. Categories are ordered by their own Newton step."""
        problem = self.problem
        ranks = problem.ranks[int(self.rng.random() < 0.5)].copy()
        for column in columns.tolist():
            if problem.bins[column].edges is None:
                codes, size = problem.codes[column].take(rows), len(problem.bins[column])
                gradient, curvature = (np.bincount(codes, sketch[:, s], size) for s in (0, SKETCH))
                pull = gradient / (curvature + penalty)
                ranks[problem.starts[column] + np.argsort(pull, kind="stable")] = np.arange(size)
        return ranks


def count_rounds(
    problem: Problem,
    stacks: list[Floats],
    splits: list[Split],
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[int, Floats]:
    """The number of trees with the least pooled held-out loss, and the held-out blends there."""
    boosters = [
        _Booster(problem, stack, learn, child)
        for stack, (learn, _), child in zip(stacks, splits, rng.spawn(len(splits)), strict=True)
    ]
    judged = np.concatenate([judge for _, judge in splits])
    actual, row_weights = problem.actual[judged], problem.row_weights[judged]
    n_jobs = n_jobs if len(problem.actual) >= _ROWS_FOR_THREADS else 1

    def held_out(boosters: list[_Booster]) -> tuple[float, Floats]:
        pairs = zip(boosters, splits, strict=True)
        blends = np.concatenate([booster.predict(judge) for booster, (_, judge) in pairs])
        return float(row_weights @ row_losses(problem.loss, actual, blends)), blends

    rounds = best_rounds = 0
    least, best = held_out(boosters)
    while len(problem.askable) and rounds < min(best_rounds + _PATIENCE, _MOST_TREES):
        rounds += _ROUNDS_AT_A_TIME
        boosters = run_each(_extended, boosters, "Blending", n_jobs=n_jobs, prefer="threads")
        total, blends = held_out(boosters)
        if total < least * (1 - _TOLERANCE):
            best_rounds, best, least = rounds, blends, total
    return best_rounds, best


def _extended(booster: _Booster) -> _Booster:
    """Returns the booster, since under a joblib back end of processes it is a copy."""
    # Large arrays reach another process read-only.
    booster.blend = booster.blend.copy()
    booster.add_trees(_ROUNDS_AT_A_TIME, _RATE)
    return booster


def boost(problem: Problem, stack: Floats, rounds: float, rng: np.random.Generator) -> Forest:
    """Go as far as `rounds` would on all rows, in half steps where there is room for them."""
    n_trees = min(math.ceil(2 * rounds), _MOST_TREES)
    booster = _Booster(problem, stack, np.arange(len(stack)), rng)
    booster.add_trees(n_trees, _RATE * rounds / n_trees)
    return booster.forest()
