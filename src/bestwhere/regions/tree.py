"""Learning a map with a tree: grow, prune by cross-validation, and keep it only if it pays."""

from dataclasses import dataclass

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.design import Design
from bestwhere.confidence.interval import mean_z
from bestwhere.limits import check_limit
from bestwhere.parallel import run_each
from bestwhere.regions.boxes import rules_from_tree
from bestwhere.regions.features import Features
from bestwhere.regions.folds import Split, validation_splits
from bestwhere.regions.growth import Grower, Node
from bestwhere.regions.maps import total_losses
from bestwhere.regions.rules import RuleMap

# The price of a leaf, as a share of all that the unpruned tree saves.
_PRICES = np.geomspace(1e-4, 0.5, 16)
# A simpler tree is worth this share of the validated gain.
_SLACK = 0.01
# Below this, folds are dealt three times over to steady the result; above it, threads pay.
_MANY_ROWS = 20_000


@dataclass(frozen=True)
class TreeLearner:
    max_depth: int = 6
    min_rows: int = 30
    gate: float | None = 2.5

    def learn(
        self,
        features: Features,
        losses: Floats,
        design: Design,
        rng: np.random.Generator,
        n_jobs: int,
    ) -> RuleMap:
        n_rows, n_models = losses.shape
        single = RuleMap.everywhere(int(total_losses(losses, design).argmin()))
        if not features.schema or n_models == 1 or n_rows < 2 * self.min_rows:
            return single
        check_limit(
            "features × models", len(features.schema) * n_models, "Use fewer features or models."
        )
        grower = Grower(
            features,
            losses,
            design.weights,
            max_depth=self.max_depth,
            min_rows=self.min_rows,
            n_bins=int(np.clip(n_rows // 16, 32, 128)),
        )
        rows = np.arange(n_rows)
        tree = grower.grow(rows)
        saving = tree.totals[tree.model] - _prune(tree, 0.0)[0]
        if saving <= 0:
            return single

        price = 0.0
        if self.gate is not None:
            price, z = self._validate(grower, losses, design, saving * _PRICES, rng, n_jobs)
            if not z > self.gate:
                return single
        tree = grower.refine(_prune(tree, price)[1], rows)
        return rules_from_tree(_prune(tree, price)[1], grower)

    def _validate(
        self,
        grower: Grower,
        losses: Floats,
        design: Design,
        prices: Floats,
        rng: np.random.Generator,
        n_jobs: int,
    ) -> tuple[float, float]:
        """The best price of a leaf, and the z of that tree's gain over the best single model."""
        n_rows = len(losses)
        repeats = 3 if n_rows < _MANY_ROWS and design.period is None else 1
        splits = [split for _ in range(repeats) for split in validation_splits(n_rows, design, rng)]
        if not splits:
            return 0.0, 0.0

        def judge(split: Split) -> tuple[list[Node], Floats, Floats]:
            learn, unseen = split
            tree = grower.grow(learn)
            scale = len(learn) / n_rows
            pruned = [_prune(tree, price * scale)[1] for price in prices]
            totals = _recount(tree, unseen, grower)
            return pruned, np.array([_cost(option, totals) for option in pruned]), totals.totals

        judged = run_each(
            judge,
            splits,
            "Validating regions",
            n_jobs=n_jobs if n_rows >= _MANY_ROWS else 1,
            prefer="threads",
        )
        trees, costs, totals = zip(*judged, strict=True)
        # The rival is the best single model in hindsight, which errs towards one region.
        rival = Node(np.sum(totals, axis=0))
        gains = rival.totals[rival.model] - np.sum(costs, axis=0)
        if gains.max() <= 0:
            return 0.0, 0.0
        choice = np.flatnonzero(gains >= (1 - _SLACK) * gains.max())[-1]

        saved, times = np.zeros((2, n_rows))
        for options, (_, unseen) in zip(trees, splits, strict=True):
            chosen = grower.models(options[choice], unseen)
            saved[unseen] += losses[unseen, rival.model] - losses[unseen, chosen]
            times[unseen] += 1
        seen = times > 0
        return float(prices[choice]), mean_z(saved[seen] / times[seen], design.take(seen))


def _prune(node: Node, price: float) -> tuple[float, Node]:
    """The subtree with the least loss plus `price` a split, and that total."""
    cost = node.totals[node.model]
    if node.cut is None:
        return cost, node
    (left_cost, left), (right_cost, right) = (_prune(child, price) for child in node.children)
    split_cost = left_cost + right_cost + price
    if split_cost >= cost * (1 - 1e-12):
        return cost, Node(node.totals)
    return split_cost, Node(node.totals, node.cut, (left, right))


def _recount(node: Node, rows: Ints, grower: Grower) -> Node:
    """The same tree with its totals taken over other rows."""
    if node.cut is None:
        return Node(grower.totals(rows))
    sides = grower.divide(node.cut, rows)
    left, right = (_recount(c, side, grower) for c, side in zip(node.children, sides, strict=True))
    return Node(left.totals + right.totals, node.cut, (left, right))


def _cost(pruned: Node, recounted: Node) -> float:
    """The loss of a pruned tree's models on the rows of a recount of the whole tree."""
    if pruned.cut is None:
        return recounted.totals[pruned.model]
    return sum(map(_cost, pruned.children, recounted.children))
