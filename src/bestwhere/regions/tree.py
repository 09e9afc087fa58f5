"""Learning a map with a tree: grow, prune by cross-validation, and keep it only if it pays."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.design import Design
from bestwhere.confidence.interval import mean_z
from bestwhere.confidence.sums import sum_by_unit
from bestwhere.limits import check_limit
from bestwhere.parallel import run_threads
from bestwhere.progress import track
from bestwhere.regions.boxes import rules_from_tree
from bestwhere.regions.features import Features
from bestwhere.regions.folds import Split, validation_splits
from bestwhere.regions.growth import Grower
from bestwhere.regions.maps import ROUNDING, Learner, Proposal, best_everywhere
from bestwhere.regions.order import apparent_design, follows_row_order, riffle
from bestwhere.regions.outcomes import take_rows
from bestwhere.regions.rules import RuleMap

# The price of a split, as a share of all that the unpruned tree saves.
_PRICES = np.append(0.0, np.geomspace(1e-4, 0.2, 15))
# A simpler tree is worth this share of the validated gain.
_SLACK = 0.01
# From here threads pay.
_MANY_ROWS = 20_000
# A z this high needs no further search, and held-out rows seldom make up so much doubt.
_DECISIVE = 3.0
# A larger map has more ways to be lucky and more to lose, so each doubling raises the gate by 1.
_FEW_BOXES = 4
# Folds, and up to how many rows. On more rows, fewer folds choose as good a tree.
_FOLDS = ((5, 10_000), (3, 100_000), (2, np.inf))
# A tree of a few dozen leaves learns no more from more rows than this.
_MOST_ROWS = 600_000
# Tails are heavy if capping them removes this share. For squared normal errors it is under 0.08.
_HEAVY_TAIL = 0.12


@dataclass(frozen=True)
class _Trial:
    """One fold's tree, pruned at each price, on the rows that it did not see."""

    unseen: Ints
    leaves: Ints
    # The model of each node at each price.
    models: Ints
    # The loss at each price, and that of each model.
    costs: Floats
    totals: Floats


@dataclass(frozen=True)
class TreeLearner(Learner):
    max_depth: int = 6
    min_rows: int = 30
    # The z that the validated gain must pass, alone or added to that on held-out rows.
    gate: float | None = 2.0

    def propose(
        self,
        features: Features,
        losses: Floats,
        design: Design,
        rng: np.random.Generator,
        n_jobs: int,
    ) -> Proposal:
        n_rows, n_models = losses.shape
        if not features.schema or n_models == 1 or n_rows < 2 * self.min_rows:
            return Proposal(best_everywhere(losses, design))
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
        design = apparent_design(features, design)
        found, z = None, -np.inf
        for guide, margin in _guides(losses, design.cluster):
            other, other_z = self._search(features, guide, losses, design, rng, n_jobs)
            if other_z > z + margin:
                found, z = other, other_z
            if z >= _DECISIVE or self.gate is None:
                break
        if found is not None:
            n_boxes = sum(map(len, found.rules))
            doubt = (self.gate or 0.0) + math.log2(max(n_boxes / _FEW_BOXES, 1)) - z
            if doubt <= _DECISIVE:
                return Proposal(found, doubt)
        return Proposal(best_everywhere(losses, design))

    def _search(
        self,
        features: Features,
        guide: Floats,
        losses: Floats,
        design: Design,
        rng: np.random.Generator,
        n_jobs: int,
    ) -> tuple[RuleMap | None, float]:
        """A tree grown and pruned on `guide`, and the z of its validated gain in `losses`."""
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
        single = tree.totals[0, :-2].min()
        saving = single - np.delete(tree.totals[:, :-2], list(tree.branches), 0).min(axis=1).sum()
        if saving <= ROUNDING * single:
            return None, -np.inf

        price, z = 0.0, np.inf
        if self.gate is not None:
            prices = saving * _PRICES
            # Whether to have any map is for the gate to say, so no price may prune the whole tree.
            prices = prices[tree.pruned(prices)[1] == 1]
            n_folds = next(count for count, most in _FOLDS if len(rows) < most)
            splits = validation_splits(len(rows), design, rng, n_folds)
            trials = run_threads(partial(_try, grower, prices), splits, n_jobs)
            done = list(track(trials, "Validating regions", len(splits)))
            choice, z = _verdict(done, losses, design, rng)
            price = prices[choice]
        return rules_from_tree(grower.refine(tree.subtree(price), rows).subtree(price), grower), z


def _guides(losses: Floats, cluster: Ints | None) -> Iterator[tuple[Floats, float]]:
    """The losses, and then versions without what may be drawing every split to itself.

    Each comes with the margin by which its tree's z must beat those before.
    """
    yield losses, 0.0
    # A few huge losses: each loss over its row's least is capped where about √n are larger.
    regrets = losses - losses.min(axis=1, keepdims=True)
    some = regrets[:: -(-len(regrets) // _MANY_ROWS)]
    cap = np.median(np.quantile(some, 1 - len(some) ** -0.5, axis=0))
    if cap > 0 and np.minimum(some, cap).sum() <= (1 - _HEAVY_TAIL) * some.sum():
        yield np.minimum(regrets, cap, out=regrets), 0.0
    # Each cluster's luck: its mean losses give way to the overall ones. That also hides true
    # differences between clusters, hence the margin.
    if cluster is not None:
        sums = sum_by_unit(regrets, None, cluster, int(cluster.max()) + 1)
        yield regrets - sums.totals[cluster] / sums.weights[cluster, None] + sums.means(), 1.0


def _try(grower: Grower, prices: Floats, split: Split) -> _Trial:
    learn, unseen = split
    tree = grower.grow(learn)
    # A price offsets what luck gives a split, which grows as √n.
    models = tree.models[tree.pruned(prices * np.sqrt(len(learn) / len(grower.values)))]
    leaves = tree.leaves(unseen)
    totals = grower.totals_by_node(tree, unseen, leaves)
    costs = np.take_along_axis(totals, models, axis=1).sum(axis=0)
    return _Trial(unseen, leaves, models, costs, totals.sum(axis=0))


def _verdict(
    trials: list[_Trial], losses: Floats, design: Design, rng: np.random.Generator
) -> tuple[int, float]:
    """Which price is best, and the z of that tree's gain over the best single model."""
    if not trials:
        return 0, -np.inf
    weights = np.zeros(len(losses))
    for trial in trials:
        weights[trial.unseen] = 1.0 if design.weights is None else design.weights[trial.unseen]
    # The rival is the best single model in hindsight, which errs towards one region.
    rival = (weights @ losses).argmin()
    gains = np.sum([trial.totals[rival] - trial.costs for trial in trials], axis=0)
    choice = int(np.flatnonzero(gains >= gains.max() - _SLACK * abs(gains.max()))[-1])

    chosen = np.full(len(losses), rival)
    for trial in trials:
        chosen[trial.unseen] = trial.models[:, choice].take(trial.leaves)
    # Other rows save exactly 0. In a sorted table their long runs would pass for dependence.
    rows = np.flatnonzero(chosen != rival)
    design = design.take(rows)
    if follows_row_order(design) and len(rows):
        # So would the steps in the savings from one model's region to the next.
        design = replace(design, period=riffle(chosen[rows], rng))
    return choice, mean_z(losses[rows, rival] - losses[rows, chosen[rows]], design)
