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


class Steps(NamedTuple):
    """How far to go from the best single model: all that the folds decide."""

    # The share of the way to convex stacking.
    averaging: float
    rounds: float
    picker: Picker


class Learned(NamedTuple):
    pool: Pool
    base: Floats
    forest: Forest
    bins: dict[int, Bins]
    usual_spread: float
    steps: Steps


class _Start(NamedTuple):
    """The fixed weights, and what the trees need in order to change them."""

    base: Floats
    problem: Problem
    usual_spread: float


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


class Lesson:
    """The rows that a blend learns from. `design.weights` must be positive, with mean one."""

    def __init__(
        self,
        features: Features,
        pool: Pool,
        predictions: Floats,
        actual: Floats,
        loss: Loss,
        design: Design,
        rng: np.random.Generator,
    ) -> None:
        self.features, self.pool, self.predictions = features, pool, predictions
        self.loss, self.design, self.rng = loss, design, rng
        self.row_weights, self.tamed = (
            np.asarray(design.weights),
            pool.tame(predictions).predictions,
        )
        self.own, self.target = pool.standardise(self.tamed), pool.standardise(actual)
        self.alone = np.eye(len(pool.members))[0]

    def learn(self, steps: Steps | None, n_jobs: int | None) -> Learned:
        """Without `steps`, cross-validation chooses them."""
        if len(self.own) < _FEWEST_ROWS or (self.own == self.own[:, :1]).all():
            return self._without_trees(self.alone, Steps(0.0, 0.0, Picker(0.0, 1.0)))
        steps, start = (steps, self._start(steps.averaging)) if steps else self._choose(n_jobs)
        if not (steps.rounds and len(start.problem.askable)):
            return self._without_trees(start.base, steps)
        forest = boost(start.problem, combine(start.base, self.own), steps.rounds, self.rng)
        bins = {column: start.problem.bins[column] for column in forest.columns}
        return Learned(self.pool, start.base, forest, bins, start.usual_spread, steps)

    def _choose(self, n_jobs: int | None) -> tuple[Steps, _Start]:
        judge, own = self._judge(), self.own
        losses = model_losses(self.loss, self.target, own) * self.row_weights
        singles = [own[:, losses[:, rows].sum(axis=1).argmin()] for rows, _ in judge.splits]
        stacks = [combine(self._stack_on(rows), own) for rows, _ in judge.splits]
        single = judge.gather(singles)
        averaging = judge.support(single, judge.gather(stacks), _Z_FOR_AVERAGING)
        stacks = [one + averaging * (mix - one) for one, mix in zip(singles, stacks, strict=True)]

        start, stack = self._start(averaging), judge.gather(stacks)
        rounds, blend = count_rounds(start.problem, stacks, judge.splits, self.rng, n_jobs)
        share = judge.support(stack, blend, _Z_FOR_TREES)
        blend = stack + share * (blend - stack)

        pool = self.pool if share * rounds else self._with_weight(start.base)
        held = pool.tame(self.predictions[judge.rows])
        held = replace(held, predictions=pool.standardise(held.predictions))
        picker = _learn_picker(judge, held, blend, single)
        picker = replace(picker, width=picker.width * pool.unit)
        return Steps(averaging, share * rounds, picker), start

    def _judge(self) -> _Judge:
        n_rows, design = len(self.own), self.design
        splits = validation_splits(n_rows, apparent_design(self.features, design), self.rng)
        if not splits:
            # One period or one cluster: only blocks of rows can be held out.
            design = Design(design.weights)
            splits = validation_splits(n_rows, design, self.rng)
        # With periods, the folds that remain are the latest.
        while sum(len(judged) for _, judged in splits[1:]) >= _ENOUGH_JUDGED:
            del splits[0]
        return _Judge(self.loss, self.target, design, splits)

    def _stack_on(self, rows: Ints) -> Floats:
        rows = at_most(_ROWS_FOR_STACKING, rows, self.rng)
        weights = convex_weights(
            self.own[rows], self.target[rows], self.loss, self.row_weights[rows], self.alone
        )
        if self.loss.name != "log":
            return weights
        # One more row's worth of equal weights, so that an outcome is impossible only if every
        # model says so. It costs at most 1/n a row.
        return (len(rows) * weights + 1 / len(weights)) / (len(rows) + 1)

    def _start(self, averaging: float) -> _Start:
        base = (1 - averaging) * self.alone + averaging * self._stack_on(np.arange(len(self.own)))
        offsets, spread = self.pool.offsets(self.tamed)
        signals = self.pool.signals(combine(base, self.tamed), offsets, spread)
        bins, codes = _bin_columns(self.features, signals)
        usual_spread = float(np.quantile(spread[spread > 0], _USUAL_SPREAD_QUANTILE))
        offsets *= damping(spread, usual_spread)[:, None, None]
        effects = np.ascontiguousarray(offsets.swapaxes(1, 2), dtype=np.float32)
        problem = Problem(self.loss, self.target, self.row_weights, effects, codes, bins)
        return _Start(base, problem, usual_spread)

    def _without_trees(self, base: Floats, steps: Steps) -> Learned:
        pool = self._with_weight(base)
        base = base[np.isin(self.pool.members, pool.members)]
        return Learned(pool, base, Forest.bare(len(base)), {}, 1.0, steps)

    def _with_weight(self, base: Floats) -> Pool:
        """The best model and those with a fixed weight. Without trees, no other need be run."""
        return replace(self.pool, members=self.pool.members[base + self.alone > 0])


def _learn_picker(judge: _Judge, held: Tamed, blend: Floats, single: Floats) -> Picker:
    """The arrays are of the held-out rows."""

    def picked(picker: Picker) -> Floats:
        return held.predictions[np.arange(len(blend)), picker.choose(judge.loss, held, blend)]

    width = judge.mean_loss(blend) or 1.0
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
