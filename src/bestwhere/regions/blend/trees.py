"""Symmetric trees whose leaves hold a change to each model's weight.

A symmetric tree asks one question at each level, so a row's leaf is its answers read as bits.
"""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bestwhere.arrays import Bools, Floats, Ints
from bestwhere.compiled import njit
from bestwhere.storage import State

Codes: TypeAlias = NDArray[np.uint16]
Leaves: TypeAlias = NDArray[np.uint8]
Singles: TypeAlias = NDArray[np.float32]
# A column, and for each of its bins whether the answer is yes.
Question: TypeAlias = tuple[int, Bools]

DEPTH = 5
# Splits are scored on this many random mixtures of the models, whatever their number.
SKETCH = 3
# Leaves are whole multiples of this, so that their sums are exact and saved blends are small.
STEP = 2.0**-14
# Rows that a leaf gathers before their products are summed.
_WAITING = 128


@dataclass(frozen=True, eq=False)
class Forest:
    questions: Sequence[Sequence[Question]]
    # In multiples of STEP, with shape (n_trees, 2 ** DEPTH, n_models).
    steps: NDArray[np.int16]

    @classmethod
    def bare(cls, n_models: int) -> "Forest":
        return cls([], np.zeros((0, 1 << DEPTH, n_models), dtype=np.int16))

    @cached_property
    def columns(self) -> list[int]:
        return sorted({column for tree in self.questions for column, _ in tree})

    def total(self, codes: Codes) -> Floats:
        """The sum over the trees, for codes with one row for each of `columns`."""
        sums = _sum_leaves(codes, *self._answers, self._packed).view(np.uint32)
        return STEP * (sums[:, : self.steps.shape[2]] - float(len(self.steps) << 15))

    @cached_property
    def _packed(self) -> NDArray[np.uint64]:
        """The steps, raised above zero and two to a word, so that one addition does both."""
        n_trees, n_leaves, n_models = self.steps.shape
        raised = np.zeros((n_trees * n_leaves, n_models + n_models % 2), dtype=np.uint32)
        raised[:, :n_models] = self.steps.reshape(-1, n_models).astype(np.int32) + (1 << 15)
        return np.ascontiguousarray(raised.view(np.uint64).T)

    @cached_property
    def _answers(self) -> tuple[Ints, Leaves]:
        """Where each column's bins start, and the bits that each bin sets in each tree's leaf."""
        sizes = {column: len(yes) for tree in self.questions for column, yes in tree}
        ends = np.cumsum([0, *(sizes[column] for column in self.columns)])
        starts = dict(zip(self.columns, ends, strict=False))
        bits = np.zeros((ends[-1], len(self.questions)), dtype=np.uint8)
        for index, tree in enumerate(self.questions):
            for level, (column, yes) in enumerate(tree):
                bits[starts[column] + np.flatnonzero(yes), index] |= 1 << level
        return ends[:-1], bits

    def to_state(self) -> State:
        return {
            "questions": [
                [[column, np.packbits(yes).tobytes().hex()] for column, yes in tree]
                for tree in self.questions
            ],
            "steps": base64.b64encode(self.steps.astype("<i2").tobytes()).decode(),
        }

    @classmethod
    def from_state(cls, state: State, n_bins: dict[int, int], n_models: int) -> "Forest":
        def question(column: int, text: str) -> Question:
            yes = np.unpackbits(np.frombuffer(bytes.fromhex(text), dtype=np.uint8))
            if not 0 <= len(yes) - n_bins[column] < 8:
                raise ValueError("A question does not match its column's bins.")
            return int(column), yes[: n_bins[column]].astype(bool)

        questions = [[question(*pair) for pair in tree] for tree in state["questions"]]
        if any(len(tree) != DEPTH for tree in questions):
            raise ValueError("A tree has the wrong depth.")
        steps = np.frombuffer(base64.b64decode(state["steps"], validate=True), dtype="<i2")
        return cls(questions, steps.reshape(len(questions), 1 << DEPTH, n_models).astype(np.int16))


@njit(cache=True, nogil=True, fastmath=True)
def sketch_rows(
    rows: Ints, slope: Floats, curvature: Floats, offsets: Singles, directions: Singles
) -> Singles:
    """Each row's gradient along three mixtures of the models, and their summed curvature."""
    sketch = np.zeros((len(rows), SKETCH + 1), dtype=np.float32)
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for k in range(offsets.shape[1]):
            x = y = z = np.float32(0)
            for a in range(offsets.shape[2]):
                x += offsets[row, k, a] * directions[a, 0]
                y += offsets[row, k, a] * directions[a, 1]
                z += offsets[row, k, a] * directions[a, 2]
            sketch[i, 0] += slope[i, k] * x
            sketch[i, 1] += slope[i, k] * y
            sketch[i, 2] += slope[i, k] * z
            sketch[i, 3] += curvature[i, k] * (x * x + y * y + z * z)
    return sketch


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def grow(
    codes: Codes,
    rows: Ints,
    sketch: Singles,
    columns: Ints,
    ranks: Codes,
    starts: Ints,
    penalty: float,
) -> tuple[Ints, Leaves]:
    """Choose each level's question to maximise Σ over leaves of ‖G‖² / (H + penalty).

    `sketch` holds three gradients and a curvature for each of `rows`. The bins of column c are
    cut in the order `ranks[starts[c]:starts[c + 1]]`. Returns the (column, last rank that
    answers no) of each level, and the leaf of every row of `codes`.
    """
    # As whole numbers, the sketch's four values are added two to a word. A carry from one to the
    # next is at most one a row, out of thousands.
    size = 1e-30
    for i in range(len(rows)):
        size += abs(sketch[i, 0]) + abs(sketch[i, 1]) + abs(sketch[i, 2]) + sketch[i, 3]
    scale, whole = np.float32(2**30 / size), np.empty(sketch.shape, dtype=np.int32)
    for i in range(len(rows)):
        for s in range(4):
            whole[i, s] = sketch[i, s] * scale
    words, ridge = whole.view(np.int64), np.float32(penalty * scale + 1)

    widest = 0
    for column in columns:
        widest = max(widest, starts[column + 1] - starts[column])
    # For each column, leaf and rank: the sketch summed over that rank and the earlier ones.
    sums = np.empty((len(columns), 1 << (DEPTH - 1), 2 * widest), dtype=np.int64)
    scores = np.empty(widest, dtype=np.float32)
    chosen = np.empty((DEPTH, 2), dtype=np.int64)
    leaves = np.zeros(codes.shape[1], dtype=np.uint8)
    # Only the rows on the smaller side of the last question are summed; the rest is subtraction.
    # Of each, this holds its row, where its leaf starts in `sums`, and its two words.
    side = np.empty((len(rows), 4), dtype=np.int64)
    yes_is_smaller = False
    for level in range(DEPTH):
        half, n_side = (1 << level) >> 1, 0
        for i in range(len(rows)):
            leaf = leaves[np.uint64(rows[i])]
            side[n_side, 0], side[n_side, 1] = rows[i], (leaf | half) * 2 * widest
            side[n_side, 2], side[n_side, 3] = words[i, 0], words[i, 1]
            n_side += (leaf & half) == half * yes_is_smaller

        best = -1.0
        for c in range(len(columns)):
            column, own, flat = columns[c], sums[c], sums[c].reshape(-1)
            rank, source = ranks[starts[column] : starts[column + 1]], codes[column]
            for leaf in range(half, 1 << level):
                for place in range(2 * len(rank)):
                    own[leaf, place] = 0
            for j in range(n_side):
                at = np.uint64(side[j, 1] + 2 * rank[source[np.uint64(side[j, 0])]])
                flat[at] += side[j, 2]
                flat[at + np.uint64(1)] += side[j, 3]
            for leaf in range(half, 1 << level):
                first = second = 0
                for cut in range(len(rank)):
                    first, second = first + own[leaf, 2 * cut], second + own[leaf, 2 * cut + 1]
                    own[leaf, 2 * cut], own[leaf, 2 * cut + 1] = first, second
            for leaf in range(half):
                no, yes = own[leaf], own[leaf + half]
                for place in range(2 * len(rank)):
                    small, large = yes[place], no[place] - yes[place]
                    no[place], yes[place] = (large, small) if yes_is_smaller else (small, large)

            for cut in range(len(rank)):
                scores[cut] = 0
            for leaf in range(1 << level):
                _add_scores(scores, own[leaf, : 2 * len(rank)].view(np.int32), ridge)
            for cut in range(len(rank) - 1):
                if scores[cut] > best or best < 0:
                    best = scores[cut]
                    chosen[level, 0], chosen[level, 1] = column, cut

        column, cut = chosen[level, 0], chosen[level, 1]
        rank, source = ranks[starts[column] : starts[column + 1]], codes[column]
        n_yes = 0
        for row in range(len(leaves)):
            answer = rank[source[row]] > cut
            leaves[row] |= answer << level
            n_yes += answer
        yes_is_smaller = 2 * n_yes < len(leaves)
    return chosen, leaves


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy", inline="always")
def _add_scores(scores: Singles, upto: NDArray[np.int32], ridge: np.float32) -> None:
    """Add both sides' ‖G‖² / (H + ridge) for each cut of one leaf, from its running sums."""
    all_x, all_y = np.float32(upto[-4]), np.float32(upto[-3])
    all_z, all_h = np.float32(upto[-2]), np.float32(upto[-1])
    for cut in range(len(upto) // 4 - 1):
        x, y = np.float32(upto[4 * cut]), np.float32(upto[4 * cut + 1])
        z, h = np.float32(upto[4 * cut + 2]), np.float32(upto[4 * cut + 3])
        score = (x * x + y * y + z * z) / (h + ridge)
        x, y, z, h = all_x - x, all_y - y, all_z - z, all_h - h
        scores[cut] += score + (x * x + y * y + z * z) / (h + ridge)


@njit(cache=True, nogil=True, fastmath=True)
def leaf_sums(
    rows: Ints, slope: Floats, curvature: Floats, offsets: Singles, leaves: Leaves
) -> tuple[Floats, Floats]:
    """Each leaf's gradient Σ g d and Hessian Σ h d d', for offsets d of shape (n, k, m)."""
    _, n_classes, n_models = offsets.shape
    gradient = np.zeros((1 << DEPTH, n_models))
    hessian = np.zeros((1 << DEPTH, n_models, n_models))
    # Each leaf's rows wait here as columns (d, g, h), since sums along many rows vectorise.
    waiting = np.empty((1 << DEPTH, n_models + 2, _WAITING), dtype=np.float32)
    counts = np.zeros(1 << DEPTH, dtype=np.uint32)
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        leaf = leaves[row]
        for k in range(n_classes):
            at = counts[leaf]
            waiting[leaf, 0, at], waiting[leaf, 1, at] = slope[i, k], curvature[i, k]
            for a in range(n_models):
                waiting[leaf, a + 2, at] = offsets[row, k, a]
            counts[leaf] = (at + 1) % _WAITING
            if not counts[leaf]:
                _add_products(gradient[leaf], hessian[leaf], waiting[leaf], _WAITING)
    for leaf in range(1 << DEPTH):
        _add_products(gradient[leaf], hessian[leaf], waiting[leaf], np.int64(counts[leaf]))
    return gradient, hessian


@njit(cache=True, nogil=True, fastmath=True)
def _add_products(gradient: Floats, hessian: Floats, waiting: Singles, count: int) -> None:
    for a in range(len(gradient)):
        total = np.float32(0)
        for i in range(count):
            total += waiting[0, i] * waiting[a + 2, i]
        gradient[a] += total
        for b in range(a + 1):
            total = np.float32(0)
            for i in range(count):
                total += waiting[1, i] * waiting[a + 2, i] * waiting[b + 2, i]
            hessian[b, a] = hessian[a, b] = hessian[a, b] + total


@njit(cache=True, nogil=True, fastmath=True)
def advance(blend: Floats, leaves: Leaves, offsets: Singles, values: Singles) -> None:
    """Add one tree's effect to each row's prediction."""
    for row in range(len(leaves)):
        for k in range(offsets.shape[1]):
            step = np.float32(0)
            for a in range(offsets.shape[2]):
                step += values[leaves[row], a] * offsets[row, k, a]
            blend[row, k] += step


@njit(cache=True, nogil=True)
def _sum_leaves(
    codes: Codes, starts: Ints, bits: Leaves, packed: NDArray[np.uint64]
) -> NDArray[np.uint64]:
    """A row's leaves in all the trees are found together, by one pass over each column's bits."""
    n_trees = bits.shape[1]
    totals = np.empty((codes.shape[1], len(packed)), dtype=np.uint64)
    leaves = np.empty(n_trees, dtype=np.uint8)
    for row in range(codes.shape[1]):
        for tree in range(n_trees):
            leaves[tree] = 0
        for column in range(len(starts)):
            answers = bits[starts[column] + codes[column, row]]
            for tree in range(n_trees):
                leaves[tree] |= answers[tree]
        for word in range(len(packed)):
            total = np.uint64(0)
            for tree in range(n_trees):
                total += packed[word, np.uint64((tree << DEPTH) + leaves[tree])]
            totals[row, word] = total
    return totals
