"""Growing one tree whose leaves minimise Σ_leaves min_j Σ L (Model of Models, equation 3).

That criterion is blind where no single split changes the winner. So a node that has no clear
split looks ahead: it takes a growing share of each model's mean gap off the losses and searches
again. `refine` then puts each such cut where the real criterion wants it.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bestwhere.arrays import Bools, Floats, Ints
from bestwhere.regions.binning import bin_features
from bestwhere.regions.features import Features
from bestwhere.regions.histograms import accumulate, descend, scan

_CENTRINGS = np.array([0.0, 0.5, 0.8, 1.0])
_ROWS_FOR_PROBES = 10_000
_FEATURES_FOR_PROBES = 40


@dataclass(frozen=True)
class Cut:
    feature: int
    # For each bin of the feature, whether it goes left.
    left: Bools


@dataclass(frozen=True, eq=False)
class Node:
    # Over the node's rows: each model's weighted loss, the weight and the count.
    totals: Floats
    cut: Cut | None = None
    children: tuple["Node", ...] = ()

    @property
    def model(self) -> int:
        return int(self.totals[:-2].argmin())


class Paths:
    """A tree as arrays with an entry for each node. Parents come before their children."""

    def __init__(self, tree: Node, codes: NDArray[np.uint16], width: int) -> None:
        self._codes, self.nodes = codes, [tree]
        # Each node that has a cut, with its first child. The second comes next.
        self.branches: dict[int, int] = {}
        for index, node in enumerate(self.nodes):
            if node.cut:
                self.branches[index] = len(self.nodes)
                self.nodes += node.children
        self.totals = np.array([node.totals for node in self.nodes])
        self.models = self.totals[:, :-2].argmin(axis=1)
        self._features = np.array([node.cut.feature if node.cut else 0 for node in self.nodes])
        self._steps = np.arange(len(self.nodes), dtype=np.uint16).repeat(width).reshape(-1, width)
        self._heights = [0] * len(self.nodes)
        for index, child in reversed(self.branches.items()):
            left = self.nodes[index].cut.left  # type: ignore[union-attr]
            self._steps[index, : len(left)] = child + 1 - left
            self._heights[index] = 1 + max(self._heights[child : child + 2])

    def leaves(self, rows: Ints, node: int = 0) -> Ints:
        """The leaf that each row reaches from `node`."""
        return descend(self._codes, rows, self._features, self._steps, node, self._heights[node])

    def pruned(self, prices: Floats) -> Ints:
        """For each node and price, the node that stands for it in the pruned tree.

        That is the subtree with the least loss plus the price for each cut.
        """
        as_leaf = self.totals[:, :-2].min(axis=1)
        costs = np.repeat(as_leaf[:, None], len(prices), axis=1)
        for index, child in reversed(self.branches.items()):
            np.minimum(costs[index], costs[child] + costs[child + 1] + prices, out=costs[index])
        is_cut = costs < as_leaf[:, None] * (1 - 1e-12)
        owners = np.arange(len(costs)).repeat(len(prices)).reshape(costs.shape)
        for index, child in self.branches.items():
            is_cut[child : child + 2] &= is_cut[index]
            np.copyto(owners[child : child + 2], owners[index], where=~is_cut[index])
        return owners

    def subtree(self, price: float) -> Node:
        owners = self.pruned(np.array([price]))[:, 0]

        def build(index: int) -> Node:
            node, child = self.nodes[index], self.branches.get(index)
            if child is None or owners[child] != child:
                return Node(node.totals)
            return Node(node.totals, node.cut, (build(child), build(child + 1)))

        return build(0)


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
        self._width = max(map(len, self.bins))
        self.ordered = np.array([feature.is_ordered for feature in features.schema])
        n_rows, n_models = losses.shape
        self.values = np.ones((n_rows, n_models + 2))
        # Only differences between models matter, and they keep their digits under any offset.
        np.subtract(losses, losses.min(axis=1, keepdims=True), out=self.values[:, :n_models])
        if weights is not None:
            self.values[:, :-1] *= (weights / weights.mean())[:, None]
        # About the largest z that noise gives among this many features and challengers.
        self.z = math.sqrt(2 * math.log(5 * len(self.bins) * max(n_models - 1, 2)))

    def grow(self, rows: Ints) -> Paths:
        return self.refine(self._grow(rows, self._histogram(rows), 0), rows)

    def refine(self, tree: Node, rows: Ints) -> Paths:
        """Move each cut, from the top, to where it is best for the subtrees below it."""
        paths = Paths(tree, self.codes, self._width)

        def move(index: int, rows: Ints) -> Node:
            if (cut := paths.nodes[index].cut) is None:
                return Node(self._totals(rows))
            child, firsts = paths.branches[index], rows * self.values.shape[1]
            left, right = (paths.models.take(paths.leaves(rows, c)) for c in (child, child + 1))
            extra = self.values.take(firsts + left) - self.values.take(firsts + right)
            codes = self.codes[cut.feature].take(rows)
            by_bin = np.bincount(codes, extra, len(cut.left)).astype(np.float64, copy=False)
            cut = Cut(cut.feature, _cheapest_side(by_bin, cut, self.ordered[cut.feature]))
            sides = _divide(rows, cut.left.take(codes))
            if min(map(len, sides)) < self.min_rows:
                # One subtree serves nearly all the rows best, so the cut has no work left.
                return move(child + int(extra.sum() > 0), rows)
            children = tuple(map(move, (child, child + 1), sides))
            return Node(children[0].totals + children[1].totals, cut, children)

        return Paths(move(0, rows), self.codes, self._width)

    def totals_by_node(self, paths: Paths, rows: Ints, leaves: Ints) -> Floats:
        """What `Node.totals` would be over other rows, which reach `leaves`. 0 but for leaves."""
        codes = np.empty((1, len(self.values)), dtype=np.uint16)
        codes[0, rows] = leaves
        sums = np.zeros_like(paths.totals)
        accumulate(self.values, codes, rows, self.starts, sums)
        return sums

    def _divide(self, cut: Cut, rows: Ints) -> tuple[Ints, Ints]:
        return _divide(rows, cut.left.take(self.codes[cut.feature].take(rows)))

    def _totals(self, rows: Ints) -> Floats:
        return self._histogram(rows, n_features=1).sum(axis=0)

    def _histogram(self, rows: Ints, n_features: int | None = None) -> Floats:
        codes = self.codes[:n_features]
        sums = np.zeros((self.starts[len(codes)], self.values.shape[1]))
        accumulate(self.values, codes, rows, self.starts, sums)
        return sums

    def _grow(self, rows: Ints, sums: Floats, depth: int) -> Node:
        leaf = Node(sums[: self.starts[1]].sum(axis=0))
        _, cut = self._best_cut(rows, sums, leaf, self.z, _CENTRINGS)
        if cut is None and depth < min(2, self.max_depth - 1):
            cut = self._probe(rows)
        if cut is None:
            return leaf
        sides = self._divide(cut, rows)
        if depth + 1 == self.max_depth:
            return Node(leaf.totals, cut, tuple(Node(self._totals(side)) for side in sides))
        smaller = self._histogram(min(sides, key=len))
        sums -= smaller
        parts = (smaller, sums) if len(sides[0]) <= len(sides[1]) else (sums, smaller)
        return Node(leaf.totals, cut, tuple(map(self._grow, sides, parts, [depth + 1] * 2)))

    def _best_cut(
        self, rows: Ints, sums: Floats, leaf: Node, z: float, centrings: Floats
    ) -> tuple[float, Cut | None]:
        if len(rows) < 2 * self.min_rows or leaf.totals[-2] <= 0:
            return 0.0, None
        left = np.empty(self._width, dtype=bool)
        net, feature = scan(
            self.values, rows, sums, leaf.totals, leaf.model, self.starts, self.ordered,
            centrings, self.min_rows, z, left,
        )  # fmt: skip
        return net, None if feature < 0 else Cut(feature, left[: len(self.bins[feature])])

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
            half, _ = self._divide(cut, rows)
            own = self._histogram(half)
            leaf = Node(own[: self.starts[1]].sum(axis=0))
            net, _ = self._best_cut(half, own, leaf, self.z + 1, _CENTRINGS[:1])
            if net > top:
                top, chosen = net, cut
        return chosen


def _divide(rows: Ints, goes_left: Bools) -> tuple[Ints, Ints]:
    return rows.compress(goes_left), rows.compress(~goes_left)


def _cheapest_side(extra: Floats, cut: Cut, ordered: bool) -> Bools:
    """The bins to send left, given what each costs extra there. Indifferent bins stay put."""
    left = np.where(extra == 0, cut.left, extra < 0)
    if ordered:
        cost = np.zeros(len(extra))
        extra[:-1].cumsum(out=cost[1:])
        (cheapest,) = (cost == cost.min()).nonzero()
        n_left = cheapest[np.abs(cheapest - np.count_nonzero(cut.left[:-1])).argmin()]
        left[:n_left], left[n_left:-1] = True, False
    return left
