"""Boosting of the weights, from convex stacking, stopped early on held-out rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.losses import Loss
from bestwhere.parallel import run_each
from bestwhere.regions import blend_trees as trees
from bestwhere.regions.blend_pool import PROBABILITY_LOSSES, room_for
from bestwhere.regions.blend_trees import SKETCH, Codes, Forest, Question, Singles
from bestwhere.regions.folds import Split
from bestwhere.regions.stacking import derivatives, row_losses

RATE = 0.15
PENALTY = 50.0
WHITE = 0.0
COLUMN_SHARE = 1 / 3
MOST_COLUMNS = 24
ROW_SHARE = 0.7
MOST_ROWS_FOR_A_TREE = 12_000
MOST_ROUNDS = 300
ROUNDS_AT_A_TIME = 10
PATIENCE = 20
SOFT = 0.5
SOFTLOG = 0.02
FINAL = 1.0


@dataclass(frozen=True, eq=False)
class Problem:
    loss: Loss
    actual: Floats
    row_weights: Floats
    # What a unit of each model's weight adds to the prediction, with shape (n, k, m).
    offsets: Singles
    codes: Codes
    n_bins: Ints
    is_category: Ints

    @cached_property
    def starts(self) -> Ints:
        return np.append(0, np.cumsum(self.n_bins))

    @cached_property
    def ranks(self) -> Codes:
        """Every column's bins in order: with missing values last, and with them first."""
        last = np.concatenate([np.arange(size) for size in self.n_bins])
        return np.array([last, (last + 1) % np.repeat(self.n_bins, self.n_bins)], dtype=np.uint16)


class Booster:
    """Learns from the rows `learn`, and keeps its prediction for every row up to date."""

    def __init__(
        self, problem: Problem, stack: Floats, learn: Ints, rng: np.random.Generator
    ) -> None:
        self.problem, self.stack, self.learn, self.rng = problem, stack, learn, rng
        self.change = np.zeros_like(stack)
        self.questions: list[list[Question]] = []
        self.values: list[Singles] = []
        self.rate = RATE
        typical = row_losses(problem.loss, problem.actual[learn], stack[learn]).mean()
        self.softness = SOFTLOG if problem.loss.name == "log" else SOFT * typical + 1e-12

        rows = self._sample()
        offsets = problem.offsets[rows].astype(np.float64)
        flat = offsets.reshape(-1, offsets.shape[2])
        hessian = (flat.T * self._derivatives(rows)[1].ravel()) @ flat / len(rows)
        size = np.trace(hessian) / len(hessian) + 1e-12
        # A leaf is shrunk as if it had PENALTY more rows, all of which asked for no change.
        metric = WHITE * hessian + (1 - WHITE) * size * np.eye(len(hessian))
        self.ridge = PENALTY * metric
        spectrum, axes = np.linalg.eigh(hessian + 0.1 * size * np.eye(len(hessian)))
        self.whiten = (axes / np.sqrt(spectrum)) @ axes.T

    def predict(self, rows: Ints) -> Floats:
        stack, change = self.stack.take(rows, axis=0), self.change.take(rows, axis=0)
        if self.problem.loss.name in PROBABILITY_LOSSES:
            change *= room_for(change, stack)
        return stack + change

    def add_tree(self) -> None:
        problem, rng = self.problem, self.rng
        rows = self._sample()
        slope, curvature = self._derivatives(rows)
        n_columns = len(problem.codes)
        n_tried = min(max(3, round(COLUMN_SHARE * n_columns)), MOST_COLUMNS)
        columns = rng.permutation(n_columns)[:n_tried]

        n_models = len(self.whiten)
        mixtures = (self.whiten @ rng.standard_normal((n_models, SKETCH))).astype(np.float32)
        mixed = problem.offsets.take(rows, axis=0).reshape(-1, n_models) @ mixtures
        mixed = mixed.reshape(len(rows), -1, SKETCH)
        sketch = np.empty((len(rows), SKETCH + 1), dtype=np.float32)
        sketch[:, :SKETCH] = np.einsum("nk,nks->ns", slope, mixed)
        sketch[:, SKETCH] = np.einsum("nk,nks,nks->n", curvature, mixed, mixed)
        penalty = PENALTY * float(sketch[:, SKETCH].mean()) + 1e-12

        ranks, starts = problem.ranks[rng.integers(2)].copy(), problem.starts
        for column in columns[problem.is_category[columns]]:
            codes, size = problem.codes[column].take(rows), problem.n_bins[column]
            pull = np.bincount(codes, sketch[:, 0], size)
            pull /= np.bincount(codes, sketch[:, SKETCH], size) + penalty
            ranks[starts[column] + np.argsort(pull, kind="stable")] = np.arange(size)

        chosen, leaves = trees.grow(
            problem.codes, rows, sketch, columns, ranks, starts, penalty, trees.DEPTH
        )
        gradient, hessian = trees.leaf_sums(
            leaves, rows, problem.offsets, slope, curvature, trees.DEPTH
        )
        newton = np.linalg.solve(hessian + self.ridge, gradient[:, :, None])[:, :, 0]
        # Half precision is ample for a noisy step, and keeps saved blends small.
        values = np.clip(-self.rate * newton, -1, 1).astype(np.float16).astype(np.float32)
        trees.advance(self.change, leaves, problem.offsets, values)
        self.values.append(values)
        self.questions.append(
            [(c, ranks[starts[c] : starts[c + 1]] > cut) for c, cut in chosen.tolist()]
        )

    def forest(self) -> Forest:
        shape = (len(self.values), 1 << trees.DEPTH, len(self.whiten))
        return Forest(self.questions, np.array(self.values, dtype=np.float32).reshape(shape))

    def _sample(self) -> Ints:
        share = min(ROW_SHARE, MOST_ROWS_FOR_A_TREE / len(self.learn))
        rows = self.learn[np.flatnonzero(self.rng.random(len(self.learn), np.float32) < share)]
        return rows if len(rows) else self.learn

    def _derivatives(self, rows: Ints) -> tuple[Floats, Floats]:
        problem = self.problem
        slope, curvature = derivatives(
            problem.loss, problem.actual.take(rows), self.predict(rows), self.softness
        )
        weights = problem.row_weights.take(rows)[:, None]
        return slope * weights, curvature * weights


def validate(
    problem: Problem,
    stacks: list[Floats],
    splits: list[Split],
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[int, Floats]:
    """The number of trees with the least pooled held-out loss, and the held-out blends there."""
    folds = [
        (Booster(problem, stack, learn, child), judge)
        for stack, (learn, judge), child in zip(stacks, splits, rng.spawn(len(splits)), strict=True)
    ]
    judged = np.concatenate([judge for _, judge in splits])
    actual, row_weights = problem.actual[judged], problem.row_weights[judged]

    def extend(fold: tuple[Booster, Ints]) -> Floats:
        booster, judge = fold
        for _ in range(ROUNDS_AT_A_TIME):
            booster.add_tree()
        return booster.predict(judge)

    best_rounds, best = 0, np.concatenate([booster.predict(judge) for booster, judge in folds])
    least = row_weights @ row_losses(problem.loss, actual, best)
    for rounds in range(ROUNDS_AT_A_TIME, MOST_ROUNDS + 1, ROUNDS_AT_A_TIME):
        blends = np.concatenate(
            run_each(extend, folds, "Blending", n_jobs=n_jobs, prefer="threads")
        )
        total = row_weights @ row_losses(problem.loss, actual, blends)
        if total < least:
            best_rounds, best, least = rounds, blends, total
        elif rounds - best_rounds >= PATIENCE:
            break
    return best_rounds, best
