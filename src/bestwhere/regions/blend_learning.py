"""From the best single model, to convex stacking, to boosted weights.

Each step is taken only as far as held-out rows support it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.design import Design
from bestwhere.confidence.interval import mean_z
from bestwhere.losses import Loss
from bestwhere.regions.binning import Bins, bin_features
from bestwhere.regions.blend_boosting import Problem, boost, count_rounds
from bestwhere.regions.blend_picking import Picker
from bestwhere.regions.blend_pool import Pool, Tamed, damping
from bestwhere.regions.blend_trees import Codes, Forest
from bestwhere.regions.features import Feature, Features
from bestwhere.regions.folds import Split, validation_splits
from bestwhere.regions.stacking import combine, convex_weights, model_losses, row_losses

FEWEST_ROWS = 20
_N_BINS = 32
_ENOUGH_JUDGED = 10_000
_ROWS_FOR_STACKING = 30_000
_USUAL_SPREAD_QUANTILE = 0.7
# The held-out z at which a step starts to be taken; two higher, it is taken whole. Averaging
# seldom does harm, so it has the benefit of the doubt. Switching models has no such cushion.
_Z_FOR_AVERAGING = -1.5
_Z_FOR_PICKING = 0.0
# For trees it is this over n: on few rows, the luckiest number of trees flatters them.
_ROWS_OF_DOUBT = 60


class Learned(NamedTuple):
    base: Floats
    forest: Forest
    bins: dict[int, Bins]
    usual_spread: float
    picker: Picker


@dataclass(frozen=True, eq=False)
class _Judge:
    """Compares predictions on the held-out rows of all the folds together."""

    loss: Loss
    actual: Floats
    design: Design
    splits: list[Split]

    @cached_property
    def rows(self) -> Ints:
        return np.concatenate([judged for _, judged in self.splits])

    def gather(self, by_fold: Sequence[Floats]) -> Floats:
        pairs = zip(by_fold, self.splits, strict=True)
        return np.concatenate([predicted[judged] for predicted, (_, judged) in pairs])

    def losses(self, predicted: Floats) -> Floats:
        return row_losses(self.loss, self.actual[self.rows], predicted)

    def support(self, plain: Floats, bold: Floats, least_z: float) -> float:
        """The share of the step from `plain` to `bold` to take."""
        order = np.argsort(self.rows)
        saved = (self.losses(plain) - self.losses(bold))[order]
        z = mean_z(saved, self.design.take(self.rows[order]))
        return float(np.clip((z - least_z) / 2, 0, 1))


def learn(
    features: Features,
    pool: Pool,
    tamed: Tamed,
    actual: Floats,
    loss: Loss,
    design: Design,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Learned:
    """`design.weights` must be positive, with mean one."""
    assert design.weights is not None
    row_weights, n_rows = design.weights, len(actual)
    own, target = pool.standardise(tamed.predictions), pool.standardise(actual)
    alone = np.eye(len(pool.members))
    splits = validation_splits(n_rows, design, rng)
    if not splits:
        # One period or one cluster: only blocks of rows can be held out.
        design = Design(row_weights)
        splits = validation_splits(n_rows, design, rng)
    if n_rows < FEWEST_ROWS or (own == own[:, :1]).all():
        return Learned(alone[0], Forest.bare(len(alone)), {}, 1.0, Picker(0.0, 1.0))
    # With periods, the folds that remain are the latest.
    while sum(len(judged) for _, judged in splits[1:]) >= _ENOUGH_JUDGED:
        del splits[0]
    judge = _Judge(loss, target, design, splits)

    def stack_on(rows: Ints) -> Floats:
        rows = at_most(_ROWS_FOR_STACKING, rows, rng)
        return convex_weights(own[rows], target[rows], loss, row_weights[rows], alone[0])

    losses = model_losses(loss, target, own) * row_weights
    singles = [own[:, losses[:, rows].sum(axis=1).argmin()] for rows, _ in splits]
    stacks = [combine(stack_on(rows), own) for rows, _ in splits]
    share = judge.support(judge.gather(singles), judge.gather(stacks), _Z_FOR_AVERAGING)
    stacks = [one + share * (stack - one) for one, stack in zip(singles, stacks, strict=True)]
    base = (1 - share) * alone[0] + share * stack_on(np.arange(n_rows))

    offsets, spread = pool.offsets(tamed.predictions)
    signals = pool.signals(combine(base, tamed.predictions), offsets, spread)
    bins, codes = _bin_columns(features, signals)
    usual_spread = float(np.quantile(spread[spread > 0], _USUAL_SPREAD_QUANTILE))
    offsets *= damping(spread, usual_spread)[:, None, None]
    effects = np.ascontiguousarray(offsets.swapaxes(1, 2), dtype=np.float32)
    problem = Problem(loss, target, row_weights, effects, codes, bins)
    rounds, blend = count_rounds(problem, stacks, splits, rng, n_jobs)
    stack = judge.gather(stacks)
    share = judge.support(stack, blend, _ROWS_OF_DOUBT / n_rows)
    forest = boost(problem, combine(base, own), share * rounds, rng)

    blend = stack + share * (blend - stack)
    width = float(np.average(judge.losses(blend), weights=row_weights[judge.rows])) or 1.0
    held = Tamed(own[judge.rows], tamed.trust[judge.rows], tamed.anchor[judge.rows])
    picked = own[judge.rows, Picker(1.0, width).choose(loss, held, blend)]
    boldness = judge.support(judge.gather(singles), picked, _Z_FOR_PICKING)
    used = {column: bins[column] for column in forest.columns}
    return Learned(base, forest, used, usual_spread, Picker(boldness, width * pool.unit))


def at_most(most: int, rows: Ints, rng: np.random.Generator) -> Ints:
    """The rows, or a sample of them in the same order."""
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def _bin_columns(features: Features, signals: list[Floats]) -> tuple[list[Bins], Codes]:
    bins, codes = bin_features(features, _N_BINS)
    schema = (Feature("signal", "number"),) * len(signals)
    own_bins, own_codes = bin_features(
        Features(schema, dict(enumerate(signals)), features.n_rows), _N_BINS
    )
    return bins + own_bins, np.vstack([codes, own_codes])
