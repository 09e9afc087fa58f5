"""What the models did on each row, and how much a way of choosing among them saves."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bestwhere.arrays import Floats, Ints, Name
from bestwhere.confidence.design import Design
from bestwhere.confidence.interval import ratio_interval_from_sums
from bestwhere.confidence.sums import LossSums, UnitSums, sum_losses
from bestwhere.losses import Loss
from bestwhere.regions.findings import Gain


@dataclass(frozen=True, eq=False)
class Savings:
    """What a way of choosing among the models saves over one of them, on `n` rows."""

    # Of two columns: the loss saved, and the loss of that one model.
    sums: LossSums
    n: int
    # The mean loss of the models' plain average, if there are predictions to average.
    average_loss: float | None

    def gain(self, baseline: Name, higher_is_better: bool, alpha: float, serial: bool) -> Gain:
        table = self.sums.tables[0]
        saved, single = table.means().tolist() if self.sums.n else (math.nan, math.nan)
        estimate = low = high = 0.0
        if table.totals[:, 0].any():

            def with_size(part: UnitSums) -> UnitSums:
                # A share of a negative loss, such as a negated score, is a share of its size. A
                # size near zero is held fixed, lest its noise hide a saving that is plain.
                size = part.totals[:, 1] if abs(saved) < abs(single) else single * part.weights
                return UnitSums(
                    np.column_stack([part.totals[:, 0], np.sign(single) * size]), part.weights
                )

            sums = self.sums.mapped(with_size)
            estimate, low, high = ratio_interval_from_sums(sums, alpha=alpha, serial=serial)
        sign = -1 if higher_is_better else 1
        return Gain(
            estimate,
            low,
            high,
            n=self.n,
            baseline=baseline,
            loss=sign * (single - saved),
            single_loss=sign * single,
            average_loss=self.average_loss,
        )


@dataclass(frozen=True, eq=False)
class Outcomes:
    names: tuple[Name, ...]
    # Finite, with shape (n_rows, n_models). Scores are negated.
    losses: Floats
    design: Design
    higher_is_better: bool = False
    # These three are absent where only losses were given, or the predictions are labels.
    loss: Loss | None = None
    actual: Floats | None = None
    predictions: Floats | None = None

    def take(self, rows: Ints) -> "Outcomes":
        return replace(
            self,
            losses=take_rows(self.losses, rows),
            design=self.design.take(rows),
            actual=None if self.actual is None else self.actual[rows],
            predictions=None if self.predictions is None else take_rows(self.predictions, rows),
        )

    def losses_of(self, chosen: Ints) -> Floats:
        """Each row's loss under the model chosen for it."""
        return self.losses[np.arange(len(chosen)), chosen]

    def savings(self, achieved: Floats, baseline: int) -> Savings:
        """What the per-row losses `achieved` save over model `baseline`."""
        single, average = self.losses[:, baseline], self.losses_of_average()
        sums = sum_losses(np.stack([single - achieved, single]).T, self.design)
        return Savings(sums, len(single), None if average is None else self._mean(average))

    def gain(self, achieved: Floats, baseline: int, alpha: float) -> Gain:
        """The share of model `baseline`'s loss that the per-row losses `achieved` save."""
        savings = self.savings(achieved, baseline)
        return savings.gain(self.names[baseline], self.higher_is_better, alpha, self.design.serial)

    def losses_of_average(self) -> Floats | None:
        if self.loss is None or self.actual is None or self.predictions is None:
            return None
        return self.loss(self.actual, self.predictions.mean(axis=1))

    def _mean(self, values: Floats) -> float:
        weights = self.design.weights
        if weights is None:
            return float(values.mean())
        return float(weights @ values / weights.sum()) if weights.any() else float("nan")


def with_floor(
    gain: Gain, regions: Iterable[LossSums], models: Ints, best: int, alpha: float, serial: bool
) -> Gain:
    """A map's positive gain, with the lower limit that its regions' own savings support.

    The gain is Σ share × saving over the regions. Where they come in long runs the shares are
    uncertain, but cannot be negative. So the savings are put at their lower limits, and the
    interval's margin is then taken on the log scale.
    """
    least = weight = 0.0
    for sums, model in zip(regions, models.tolist(), strict=True):
        own = float(sums.tables[0].weights.sum())
        weight += own
        if own and model != best:
            saved = sums.mapped(partial(_saved_and_weight, best, model))
            least += own * ratio_interval_from_sums(saved, alpha=alpha, serial=serial)[1]
    if least <= 0 or not math.isfinite(gain.low):
        return gain
    floor = least / weight / abs(gain.single_loss) * math.exp(gain.low / gain.estimate - 1)
    return replace(gain, low=max(gain.low, floor))


def _saved_and_weight(best: int, model: int, part: UnitSums) -> UnitSums:
    saved = part.totals[:, best] - part.totals[:, model]
    return UnitSums(np.column_stack([saved, part.weights]), part.weights)


def take_rows(matrix: Floats, rows: Ints) -> Floats:
    """`matrix[rows]`, several times faster when the columns are contiguous."""
    return matrix.T.take(rows, axis=-1).T if matrix.flags.f_contiguous else matrix.take(rows, 0)
