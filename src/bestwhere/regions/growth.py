"""Growing one tree whose leaves minimise Σ_leaves min_j Σ L (Model of Models, equation 3).

That criterion is blind where no single split changes the winner. So a node that has no clear
split looks ahead: it takes a growing share of each model's mean gap off the losses and searches
again. `refine` then puts each such cut where the real criterion wants it.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bestwhere.arrays import Bools, Floats, Ints
from bestwhere.regions.binning import bin_features
from bestwhere.regions.features import Features
from bestwhere.regions.histograms import accumulate, pair_variances, scan

_CENTRINGS = (0.0, 0.5, 0.8, 1.0)
_ROWS_FOR_PROBES = 10_000
_FEATURES_FOR_PROBES = 40


@dataclass(frozen=True)
class Cut:
    feature: int
    # For each bin of the feature, whether it goes left.
    left: Bools


@dataclass(frozen=True)
class Node:
    # Over the node's rows: each model's weighted loss, the weight and the count.
    totals: Floats
    cut: Cut | None = None
    children: tuple["Node", ...] = ()

    @cached_property
    def model(self) -> int:
        return int(self.totals[:-2].argmin())


class Grower:
    """Binned features and losses, on any subset of which a tree can be grown."""

    def __init__(
        self,
        features: Features,
        losses: Floats,
        weights: Floats | None,
        *,
        max_depth: int,
        min_rows: int,
        n_bins: int,
        n_jobs: int = 1,
    ) -> None:
        self.max_depth, self.min_rows = max_depth, min_rows
        self.bins, self.codes = bin_features(features, n_bins, n_jobs)
        self.starts = np.cumsum([0, *map(len, self.bins)])
        self.ordered = np.array([feature.is_ordered for feature in features.schema])
        n_rows, n_models = losses.shape
        self.values = np.ones((n_rows, n_models + 2))
        # Only differences between models matter, and they keep their digits under any offset.
        np.subtract(losses, losses.min(axis=1, keepdims=True), out=self.values[:, :n_models])
        if weights is not None:
            self.values[:, :-1] *= (weights / weights.mean())[:, None]
        # About the largest z that noise gives among this many features and challengers.
        self.z = math.sqrt(2 * math.log(5 * len(self.bins) * max(n_models - 1, 2)))

    def grow(self, rows: Ints) -> Node:
        return self.refine(self._grow(rows, self._histogram(rows), 0), rows)

    def refine(self, node: Node, rows: Ints) -> Node:
        """Move each cut, from the top, to where it is best for the subtrees below it."""
        if node.cut is None:
            return Node(self.totals(rows))
        firsts = rows * self.values.shape[1]
        left, right = (self.values.take(firsts + self.models(c, rows)) for c in node.children)
        codes = self.codes[node.cut.feature].take(rows)
        extra = np.bincount(codes, left - right, len(node.cut.left)).astype(np.float64)
        cut = Cut(node.cut.feature, _cheapest_side(extra, node.cut, self.ordered[node.cut.feature]))
        if not self.min_rows <= np.count_nonzero(cut.left.take(codes)) <= len(rows) - self.min_rows:
            # One subtree serves nearly all the rows best, so the cut has no work left.
            return self.refine(node.children[int(right.sum() < left.sum())], rows)
        children = tuple(map(self.refine, node.children, self.divide(cut, rows)))
        return Node(children[0].totals + children[1].totals, cut, children)

    def models(self, node: Node, rows: Ints) -> Ints | int:
        """The model that the tree under `node` gives each row."""
        if node.cut is None:
            return node.model
        chosen = np.empty(len(rows), dtype=np.intp)
        for child, places in zip(node.children, self._sides(node.cut, rows), strict=True):
            chosen[places] = self.models(child, rows.take(places))
        return chosen

    def divide(self, cut: Cut, rows: Ints) -> tuple[Ints, Ints]:
        left, right = self._sides(cut, rows)
        return rows.take(left), rows.take(right)

    def _sides(self, cut: Cut, rows: Ints) -> tuple[Ints, Ints]:
        goes_left = cut.left.take(self.codes[cut.feature].take(rows))
        return goes_left.nonzero()[0], (~goes_left).nonzero()[0]

    def totals(self, rows: Ints) -> Floats:
        return self._histogram(rows, n_features=1).sum(axis=0)

    def _histogram(self, rows: Ints, n_features: int | None = None) -> Floats:
        codes = self.codes[:n_features]
        sums = np.zeros((self.starts[len(codes)], self.values.shape[1]))
        accumulate(self.values, codes, rows, self.starts, sums)
        return sums

    def _grow(self, rows: Ints, sums: Floats, depth: int) -> Node:
        leaf = Node(sums[: self.starts[1]].sum(axis=0))
        if depth == self.max_depth:
            return leaf
        _, cut = self._best_cut(rows, sums, self.z)
        if cut is None and depth < min(2, self.max_depth - 1):
            cut = self._probe(rows)
        if cut is None:
            return leaf
        sides = self.divide(cut, rows)
        if depth + 1 == self.max_depth:
            return Node(leaf.totals, cut, tuple(Node(self.totals(side)) for side in sides))
        smaller = self._histogram(min(sides, key=len))
        sums -= smaller
        parts = (smaller, sums) if len(sides[0]) <= len(sides[1]) else (sums, smaller)
        return Node(leaf.totals, cut, tuple(map(self._grow, sides, parts, [depth + 1] * 2)))

    def _best_cut(
        self, rows: Ints, sums: Floats, z: float, centrings: tuple[float, ...] = _CENTRINGS
    ) -> tuple[float, Cut | None]:
        totals = sums[: self.starts[1]].sum(axis=0)
        if len(rows) < 2 * self.min_rows or totals[-2] <= 0:
            return 0.0, None
        best = Node(totals).model
        gaps = (totals[:-2] - totals[best]) / totals[-2]
        variances = np.zeros(len(gaps))
        pair_variances(self.values, rows, best, gaps, variances)
        # The floor keeps rounding error from passing for a signal when a gap never varies.
        spreads = np.sqrt(variances / len(rows)) + 1e-9 * totals[:-2].clip(totals[best]) / len(rows)
        for centring in centrings:
            leads = (centring - 1) * gaps * totals[-2]
            net, feature, model, last_left, missing_left = scan(
                sums, self.starts, self.ordered, best, centring * gaps, leads, spreads, centring,
                float(len(rows)), float(self.min_rows), z,
            )  # fmt: skip
            if feature < 0:
                continue
            part = sums[self.starts[feature] : self.starts[feature + 1]]
            if self.ordered[feature]:
                left = np.arange(len(part)) <= last_left
                left[-1] = missing_left
            else:
                lead = part[:, best] - part[:, model] + centring * gaps[model] * part[:, -2]
                left = (lead > 0) & (part[:, -1] > 0)
            return net, Cut(feature, left)
        return 0.0, None

    def _probe(self, rows: Ints) -> Cut | None:
        """A cut that shows nothing itself but uncovers one below, as on a chessboard."""
        rows = np.ascontiguousarray(rows[:: -(-len(rows) // _ROWS_FOR_PROBES)])
        if len(rows) < 4 * self.min_rows:
            return None
        sums = self._histogram(rows)
        top, chosen = 0.0, None
        for feature in range(min(len(self.bins), _FEATURES_FOR_PROBES)):
            below = np.cumsum(sums[self.starts[feature] : self.starts[feature + 1], -1])
            middle = np.abs(below - len(rows) / 2).argmin()
            if not 2 * self.min_rows <= below[middle] <= len(rows) - 2 * self.min_rows:
                continue
            cut = Cut(feature, np.arange(len(below)) <= middle)
            half, _ = self.divide(cut, rows)
            net, _ = self._best_cut(half, self._histogram(half), self.z + 1, (0.0,))
            if net > top:
                top, chosen = net, cut
        return chosen


def _cheapest_side(extra: Floats, cut: Cut, ordered: bool) -> Bools:
    """The bins to send left, given what each costs extra there. Indifferent bins stay put."""
    left = np.where(extra == 0, cut.left, extra < 0)
    if ordered:
        cost = np.concatenate([[0], np.cumsum(extra[:-1])])
        cheapest = np.flatnonzero(cost == cost.min())
        n_left = cheapest[np.abs(cheapest - np.count_nonzero(cut.left[:-1])).argmin()]
        left[:-1] = np.arange(len(left) - 1) < n_left
    return left
