"""From the best single model, to convex stacking, to boosted weights.

Each step is taken only as far as held-out rows support it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.design import Design
from bestwhere.confidence.interval import mean_z
from bestwhere.losses import SMALLEST_PROBABILITY, Loss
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
# The held-out z at which a step starts to be taken. Half a step of averaging keeps about three
# quarters of its gain at a quarter of its cost, so it starts early and ends late.
_Z_FOR_AVERAGING = -0.5
_RAMP_FOR_AVERAGING = 3.0
_Z_FOR_PICKING = 0.0
# For trees it is this over n: on few rows, the luckiest number of trees flatters them.
_ROWS_OF_DOUBT = 60
# The log loss of a model that is certain and wrong.
_DISASTER = -np.log(SMALLEST_PROBABILITY)
# An event that n rows never showed may still come three times in n, at 95% confidence.
_UNSEEN_DISASTERS = 3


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

    def mean_loss(self, predicted: Floats) -> float:
        weights = self.design.take(self.rows).weights
        return float(np.average(self.losses(predicted), weights=weights))

    def support(self, plain: Floats, bold: Floats, least_z: float, ramp: float = 2.0) -> float:
        """The share of the step from `plain` to `bold` to take: all, from `least_z + ramp` on."""
        order = np.argsort(self.rows)
        saved = (self.losses(plain) - self.losses(bold))[order]
        z = mean_z(saved, self.design.take(self.rows[order]))
        return float(np.clip((z - least_z) / ramp, 0, 1))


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
        weights = convex_weights(own[rows], target[rows], loss, row_weights[rows], alone[0])
        if loss.name != "log":
            return weights
        # One more row's worth of equal weights, so that an outcome is impossible only if every
        # model says so. It costs at most 1/n a row.
        return (len(rows) * weights + 1 / len(weights)) / (len(rows) + 1)

    losses = model_losses(loss, target, own) * row_weights
    singles = [own[:, losses[:, rows].sum(axis=1).argmin()] for rows, _ in splits]
    stacks = [combine(stack_on(rows), own) for rows, _ in splits]
    single = judge.gather(singles)
    share = judge.support(single, judge.gather(stacks), _Z_FOR_AVERAGING, _RAMP_FOR_AVERAGING)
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
    width = judge.mean_loss(blend) or 1.0
    held = Tamed(own[judge.rows], tamed.trust[judge.rows], tamed.anchor[judge.rows])
    picker = _learn_picker(judge, held, blend, single, width)
    used = {column: bins[column] for column in forest.columns}
    return Learned(base, forest, used, usual_spread, replace(picker, width=width * pool.unit))


def _learn_picker(
    judge: _Judge, held: Tamed, blend: Floats, single: Floats, width: float
) -> Picker:
    """The arrays are of the held-out rows."""

    def picked(picker: Picker) -> Floats:
        return held.predictions[np.arange(len(blend)), picker.choose(judge.loss, held, blend)]

    picker = Picker(1.0, width)
    if judge.loss.name == "log":
        # n rows cannot show a chance to be far below 1/n.
        picker = replace(picker, doubt=1 / len(blend))
        wary = replace(picker, may_rule_out=False)
        # A model that rules out a class saves a little often and loses much rarely, so the folds
        # may hold none of its disasters. It must pay for some that they did not show.
        unseen = _UNSEEN_DISASTERS * _DISASTER / len(blend)
        if judge.mean_loss(picked(wary)) <= judge.mean_loss(picked(picker)) + unseen:
            picker = wary
    boldness = judge.support(single, picked(picker), _Z_FOR_PICKING)
    if not boldness and judge.losses(single).max() < _DISASTER:
        # Neither a gain nor a disaster gives a reason to leave the best model.
        return Picker(0.0, width)
    return replace(picker, boldness=boldness)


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
