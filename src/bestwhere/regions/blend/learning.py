"""From the best single model, to convex stacking, to boosted weights.

Each step is taken only as far as held-out rows support it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bestwhere.arrays import Floats, Ints, effective_size
from bestwhere.confidence.design import Design
from bestwhere.confidence.interval import mean_z
from bestwhere.losses import PROBABILITY_LOSSES, SMALLEST_PROBABILITY, Loss
from bestwhere.regions.binning import Bins, bin_features
from bestwhere.regions.blend.boosting import Problem, boost, count_rounds
from bestwhere.regions.blend.picking import Picker
from bestwhere.regions.blend.pool import Pool, Tamed, damping
from bestwhere.regions.blend.stacking import combine, convex_weights, model_losses, row_losses
from bestwhere.regions.blend.trees import Codes, Forest
from bestwhere.regions.features import Feature, Features
from bestwhere.regions.folds import Split, validation_splits
from bestwhere.regions.order import apparent_design

_FEWEST_ROWS = 20
_N_BINS = 32
_ENOUGH_JUDGED = 10_000
_ROWS_FOR_STACKING = 30_000
_USUAL_SPREAD_QUANTILE = 0.7
# The held-out z at which each step starts to be taken, and from which it is taken in full. Half a
# step of averaging keeps about three quarters of its gain at a quarter of its cost, so it starts
# early and ends late.
_Z_FOR_AVERAGING = (-1.0, 2.5)
_Z_FOR_TREES = (-0.5, 2.5)
_Z_FOR_PICKING = (0.0, 2.0)
# On few rows, z cannot show the mistakes that happened not to occur. So each step starts later,
# by this over the effective number of rows.
_ROWS_OF_DOUBT = 25
# The log loss of a model that is certain and wrong.
_DISASTER = -np.log(SMALLEST_PROBABILITY)
# An event that n rows never showed may still come three times in n, at 95% confidence.
_UNSEEN_DISASTERS = 3


class Learned(NamedTuple):
    pool: Pool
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

    def support(self, plain: Floats, bold: Floats, ramp: tuple[float, float]) -> float:
        """The share of the step from `plain` to `bold` to take."""
        order = np.argsort(self.rows)
        design, losses = self.design.take(self.rows[order]), self.losses(bold)[order]
        z = mean_z(self.losses(plain)[order] - losses, design)
        # With probabilities, a few surprising rows may carry nearly all of the loss.
        carried = losses + 1e-12 if self.loss.name in PROBABILITY_LOSSES else 1.0
        z -= _ROWS_OF_DOUBT / effective_size(carried * np.asarray(design.weights))
        return float(np.interp(z, ramp, (0, 1)))


def learn(
    features: Features,
    pool: Pool,
    predictions: Floats,
    actual: Floats,
    loss: Loss,
    design: Design,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Learned:
    """`design.weights` must be positive, with mean one."""
    assert design.weights is not None
    row_weights, n_rows, tamed = design.weights, len(actual), pool.tame(predictions)
    own, target = pool.standardise(tamed.predictions), pool.standardise(actual)
    alone = np.eye(len(pool.members))
    splits = validation_splits(n_rows, apparent_design(features, design), rng)
    if not splits:
        # One period or one cluster: only blocks of rows can be held out.
        design = Design(row_weights)
        splits = validation_splits(n_rows, design, rng)
    if n_rows < _FEWEST_ROWS or (own == own[:, :1]).all():
        return Learned(pool, alone[0], Forest.bare(len(alone)), {}, 1.0, Picker(0.0, 1.0))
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
    share = judge.support(single, judge.gather(stacks), _Z_FOR_AVERAGING)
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
    share = judge.support(stack, blend, _Z_FOR_TREES)
    forest = boost(problem, combine(base, own), share * rounds, rng)

    if not forest.columns:
        # A model with no weight in any row need not be run.
        kept = (base + alone[0]) > 0
        pool, base = replace(pool, members=pool.members[kept]), base[kept]
        forest = Forest.bare(len(base))

    blend = stack + share * (blend - stack)
    width = judge.mean_loss(blend) or 1.0
    held = pool.tame(predictions[judge.rows])
    held = replace(held, predictions=pool.standardise(held.predictions))
    picker = _learn_picker(judge, held, blend, single, width)
    used = {column: bins[column] for column in forest.columns}
    return Learned(pool, base, forest, used, usual_spread, replace(picker, width=width * pool.unit))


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
    if not boldness:
        return Picker(0.0, width)
    return replace(picker, boldness=boldness, doubt=boldness * picker.doubt)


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
