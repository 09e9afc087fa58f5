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
from bestwhere.regions.outcomes import take_rows
from bestwhere.regions.rules import RuleMap

# The price of a split, as a share of all that the unpruned tree saves.
_PRICES = np.append(0.0, np.geomspace(1e-4, 0.2, 15))
# A simpler tree is worth this share of the validated gain.
_SLACK = 0.01
# Below this, folds are dealt up to three times to steady a close result; above it, threads pay.
_MANY_ROWS = 20_000
_DECISIVE = 3.0
# From here two folds are as steady as five, at a quarter of the work.
_VERY_MANY_ROWS = 100_000
# A tree of a few dozen leaves learns no more from more rows than this.
_MOST_ROWS = 600_000
# Tails are heavy if capping them removes this share. For squared normal errors it is under 0.08.
_HEAVY_TAIL = 0.12


@dataclass(frozen=True)
class _Trial:
    """One fold: its tree pruned at each price, and their losses on the rows it did not see."""

    unseen: Ints
    pruned: list[Node]
    costs: Floats
    totals: Floats


@dataclass(frozen=True)
class TreeLearner:
    max_depth: int = 6
    min_rows: int = 30
    # Low for a z because two more checks stand beside it: a split must clear the noise to be grown
    # at all, and `compare` drops a map that does not pay on its held-out rows.
    gate: float | None = 1.5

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
        if n_rows > _MOST_ROWS:
            rows = np.flatnonzero(rng.random(n_rows) < _MOST_ROWS / n_rows)
            features, losses, design = (
                features.take(rows),
                take_rows(losses, rows),
                design.take(rows),
            )
        found = self._search(features, losses, losses, design, rng, n_jobs)
        if found is None and self.gate is not None and (tamed := _tamed(losses)) is not None:
            found = self._search(features, tamed, losses, design, rng, n_jobs)
        return found or single

    def _search(
        self,
        features: Features,
        guide: Floats,
        losses: Floats,
        design: Design,
        rng: np.random.Generator,
        n_jobs: int,
    ) -> RuleMap | None:
        """A tree grown and pruned on `guide`, if it passes the gate on the real `losses`."""
        n_jobs = n_jobs if len(losses) >= _MANY_ROWS else 1
        grower = Grower(
            features,
            guide,
            design.weights,
            max_depth=self.max_depth,
            min_rows=self.min_rows,
            n_bins=int(np.clip(len(losses) // 32, 32, 128)),
            n_jobs=n_jobs,
        )
        rows = np.arange(len(losses))
        tree = grower.grow(rows)
        saving = tree.totals[tree.model] - _prune(tree, 0.0)[0]
        if saving <= 1e-9 * tree.totals[tree.model]:
            return None

        price = 0.0
        if self.gate is not None:
            # Whether to have any map is for the gate to say, so no price may prune the whole tree.
            prices = np.array([p for p in saving * _PRICES if _prune(tree, p)[1].cut])
            price, z = _validate(grower, losses, design, prices, rng, n_jobs)
            if not z > self.gate:
                return None
        tree = grower.refine(_prune(tree, price)[1], rows)
        return rules_from_tree(_prune(tree, price)[1], grower)


def _tamed(losses: Floats) -> Floats | None:
    """Each loss over its row's least, capped where about √n are larger; None for light tails.

    A few huge losses otherwise draw every split to themselves.
    """
    regrets = losses - losses.min(axis=1, keepdims=True)
    some = regrets[:: -(-len(regrets) // _MANY_ROWS)]
    cap = np.median(np.quantile(some, 1 - len(some) ** -0.5, axis=0))
    if not cap > 0 or np.minimum(some, cap).sum() > (1 - _HEAVY_TAIL) * some.sum():
        return None
    return np.minimum(regrets, cap, out=regrets)


def _validate(
    grower: Grower,
    losses: Floats,
    design: Design,
    prices: Floats,
    rng: np.random.Generator,
    n_jobs: int,
) -> tuple[float, float]:
    """The best price of a split, and the z of that tree's gain over the best single model."""
    n_rows = len(losses)

    def run(split: Split) -> _Trial:
        learn, unseen = split
        tree = grower.grow(learn)
        pruned = [_prune(tree, price * len(learn) / n_rows)[1] for price in prices]
        recounted = _recount(tree, unseen, grower)
        costs = np.array([_cost(option, recounted) for option in pruned])
        return _Trial(unseen, pruned, costs, recounted.totals)

    trials: list[_Trial] = []
    choice, z = 0, 0.0
    for _ in range(3 if n_rows < _MANY_ROWS and design.period is None else 1):
        splits = validation_splits(n_rows, design, rng, 5 if n_rows < _VERY_MANY_ROWS else 2)
        trials += run_each(run, splits, "Validating regions", n_jobs=n_jobs, prefer="threads")
        choice, z = _verdict(trials, grower, losses, design)
        if z > _DECISIVE:
            break
    return float(prices[choice]), z


def _verdict(
    trials: list[_Trial], grower: Grower, losses: Floats, design: Design
) -> tuple[int, float]:
    if not trials:
        return 0, 0.0
    times = np.bincount(np.concatenate([trial.unseen for trial in trials]), minlength=len(losses))
    # The rival is the best single model in hindsight, which errs towards one region.
    rival = (times * (1.0 if design.weights is None else design.weights) @ losses).argmin()
    gains = np.sum([trial.totals[rival] - trial.costs for trial in trials], axis=0)
    if gains.max() <= 0:
        return 0, 0.0
    choice = int(np.flatnonzero(gains >= (1 - _SLACK) * gains.max())[-1])

    saved = np.zeros(len(losses))
    switched = np.zeros(len(losses), dtype=bool)
    for trial in trials:
        chosen = grower.models(trial.pruned[choice], trial.unseen)
        saved[trial.unseen] += losses[trial.unseen, rival] - losses[trial.unseen, chosen]
        switched[trial.unseen] |= chosen != rival
    # Other rows save exactly 0. In a sorted table their long runs would pass for dependence.
    return choice, mean_z(saved[switched] / times[switched], design.take(switched))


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
