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
    ranked = np.empty((len(columns), len(rows)), dtype=np.uint16)
    widest = 0
    for c in range(len(columns)):
        column = columns[c]
        rank, source = ranks[starts[column] : starts[column + 1]], codes[column]
        widest = max(widest, len(rank))
        for i in range(len(rows)):
            ranked[c, i] = rank[source[np.uint64(rows[i])]]

    chosen = np.empty((DEPTH, 2), dtype=np.int64)
    leaves = np.zeros(codes.shape[1], dtype=np.uint8)
    sampled = np.zeros(len(rows), dtype=np.uint8)
    sums = np.empty(widest << (DEPTH + 1), dtype=np.float32)
    scores = np.empty(widest, dtype=np.float32)
    ridge = np.float32(penalty)
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for level in range(DEPTH):
        best = -1.0
        for c in range(len(columns)):
            n_bins = starts[columns[c] + 1] - starts[columns[c]]
            for place in range(n_bins << (level + 2)):
                sums[place] = 0
            for i in range(len(rows)):
                at = (np.uint64(sampled[i]) * np.uint64(n_bins) + np.uint64(ranked[c, i])) << two
                sums[at] += sketch[i, 0]
                sums[at + one] += sketch[i, 1]
                sums[at + two] += sketch[i, 2]
                sums[at + three] += sketch[i, 3]
            for cut in range(n_bins):
                scores[cut] = 0
            for leaf in range(1 << level):
                own = sums[4 * n_bins * leaf : 4 * n_bins * (leaf + 1)]
                for place in range(4, len(own)):
                    own[place] += own[place - 4]
                all_x, all_y, all_z, all_h = own[-4], own[-3], own[-2], own[-1]
                for cut in range(n_bins):
                    x, y, z, h = own[4 * cut], own[4 * cut + 1], own[4 * cut + 2], own[4 * cut + 3]
                    scores[cut] += (x * x + y * y + z * z) / (h + ridge)
                    x, y, z, h = all_x - x, all_y - y, all_z - z, all_h - h
                    scores[cut] += (x * x + y * y + z * z) / (h + ridge)
            for cut in range(n_bins - 1):
                if scores[cut] > best or best < 0:
                    best = scores[cut]
                    chosen[level, 0], chosen[level, 1] = columns[c], cut

        column, cut = chosen[level, 0], chosen[level, 1]
        rank, source = ranks[starts[column] : starts[column + 1]], codes[column]
        for row in range(len(leaves)):
            leaves[row] |= (rank[source[row]] > cut) << level
        for i in range(len(rows)):
            sampled[i] = leaves[np.uint64(rows[i])]
    return chosen, leaves


@njit(cache=True, nogil=True, fastmath=True)
def leaf_sums(
    leaves: Leaves, rows: Ints, offsets: Singles, slope: Floats, curvature: Floats
) -> tuple[Floats, Floats]:
    """Each leaf's gradient Σ g d and Hessian Σ h d d', for offsets d of shape (n, k, m)."""
    n_models = offsets.shape[2]
    gradient = np.zeros((1 << DEPTH, n_models))
    hessian = np.zeros((1 << DEPTH, n_models, n_models))
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        leaf = leaves[row]
        for k in range(offsets.shape[1]):
            for a in range(n_models):
                gradient[leaf, a] += slope[i, k] * offsets[row, k, a]
                scaled = curvature[i, k] * offsets[row, k, a]
                for b in range(a + 1):
                    hessian[leaf, a, b] += scaled * offsets[row, k, b]
    for leaf in range(1 << DEPTH):
        for a in range(n_models):
            for b in range(a):
                hessian[leaf, b, a] = hessian[leaf, a, b]
    return gradient, hessian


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
