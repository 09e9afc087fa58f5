"""One model for each row: the one that would cost least if the blend were right."""

from dataclasses import dataclass

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.losses import SMALLEST_PROBABILITY, Loss
from bestwhere.regions.blend_pool import Tamed


@dataclass(frozen=True)
class Picker:
    # The aim is this share of the way from the anchor's prediction to the blend.
    boldness: float
    # The blend's mean held-out loss. The pinball loss reads the outcomes' scatter from it.
    width: float

    def choose(self, loss: Loss, tamed: Tamed, blend: Floats) -> Ints:
        """Positions in the pool. A wild prediction is never chosen; ties go to the better model."""
        anchored = tamed.predictions[np.arange(len(blend)), tamed.anchor]
        with np.errstate(all="ignore"):
            aim = anchored + self.boldness * (blend - anchored)
            cost = self._costs(loss, tamed.predictions, aim[:, None])
        cost[tamed.trust < 1] = np.inf
        chosen = cost.argmin(axis=1)
        return np.where(np.isfinite(cost[np.arange(len(cost)), chosen]), chosen, tamed.anchor)

    def _costs(self, loss: Loss, predictions: Floats, aim: Floats) -> Floats:
        """Anything that rises with each prediction's expected loss, given that `aim` is ideal."""
        if loss.name == "log":
            if aim.shape[2] == 1:
                aim, predictions = (np.dstack([p, 1 - p]) for p in (aim, predictions))
            logs = np.log(np.maximum(predictions, SMALLEST_PROBABILITY))
            return -np.einsum("nk,nmk->nm", aim[:, 0], logs)
        miss = predictions - aim
        if aim.shape[2] > 1:
            return np.einsum("nmk,nmk->nm", miss, miss)
        if (level := loss.quantile) is None:
            return np.abs(miss[:, :, 0])
        # Take the outcome as logistic with scale s and τ-quantile `aim`. Its mean loss is then
        # s × entropy(τ), and a miss by s·u adds s (log(1 − τ + τ eᵘ) − τ u).
        entropy = -level * np.log(level) - (1 - level) * np.log1p(-level)
        scaled = miss[:, :, 0] * (entropy / self.width)
        return np.logaddexp(np.log1p(-level), np.log(level) + scaled) - level * scaled
