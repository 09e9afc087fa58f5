"""What the models did on each row, and how much a way of choosing among them saves."""

from dataclasses import dataclass, replace

import numpy as np

from bestwhere.arrays import Floats, Ints, Name
from bestwhere.confidence.design import Design
from bestwhere.confidence.interval import ratio_interval
from bestwhere.losses import Loss
from bestwhere.regions.findings import Gain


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

    def gain(self, achieved: Floats, baseline: int, alpha: float) -> Gain:
        """The share of model `baseline`'s loss that the per-row losses `achieved` save."""
        single = self.losses[:, baseline]
        single_loss = self._mean(single)
        saved = single - achieved
        estimate = low = high = 0.0
        if saved.any():
            # A share of a negative loss, such as a negated score, is a share of its size.
            size = single if single_loss > 0 else -single
            estimate, low, high = ratio_interval(saved, size, self.design, alpha=alpha)
        sign = -1 if self.higher_is_better else 1
        return Gain(
            estimate,
            low,
            high,
            n=len(single),
            baseline=self.names[baseline],
            loss=sign * self._mean(achieved),
            single_loss=sign * single_loss,
            average_loss=self._loss_of_average(),
        )

    def _loss_of_average(self) -> float | None:
        if self.loss is None or self.actual is None or self.predictions is None:
            return None
        return self._mean(self.loss(self.actual, self.predictions.mean(axis=1)))

    def _mean(self, values: Floats) -> float:
        weights = self.design.weights
        if weights is None:
            return float(values.mean())
        return float(weights @ values / weights.sum()) if weights.any() else float("nan")


def take_rows(matrix: Floats, rows: Ints) -> Floats:
    """`matrix[rows]`, several times faster when the columns are contiguous."""
    return matrix.T.take(rows, axis=-1).T if matrix.flags.f_contiguous else matrix.take(rows, 0)
