"""One model for each row: the one that would cost least if the blend were right."""

from dataclasses import dataclass

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.losses import SMALLEST_PROBABILITY, Loss
from bestwhere.regions.blend.pool import Tamed

# A class given no more than this is ruled out, whether or not rounding left it a trace.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Picker:
    # The aim is this share of the way from the anchor's prediction to the blend.
    boldness: float
    # The blend's mean held-out loss. The pinball loss reads the outcomes' scatter from it.
    width: float
    # Under log loss, the share of the aim that is spread evenly over the classes.
    doubt: float = 0.0
    # Under log loss, whether a model may be chosen that rules out a class which the anchor allows.
    may_rule_out: bool = True

    def choose(self, loss: Loss, tamed: Tamed, blend: Floats) -> Ints:
        """Positions in the pool. A wild prediction is never chosen; ties go to the better model."""
        anchored = tamed.predictions[np.arange(len(blend)), tamed.anchor]
        with np.errstate(all="ignore"):
            aim = anchored + self.boldness * (blend - anchored)
            cost = self._costs(loss, tamed.predictions, aim[:, None])
        cost[tamed.trust < 1] = np.inf
        if not self.may_rule_out:
            ruled_out = _by_class(tamed.predictions) <= _NEGLIGIBLE
            allowed = _by_class(anchored[:, None]) > _NEGLIGIBLE
            cost[(ruled_out & allowed).any(axis=2)] = np.inf
        chosen = cost.argmin(axis=1)
        return np.where(np.isfinite(cost[np.arange(len(cost)), chosen]), chosen, tamed.anchor)

    def _costs(self, loss: Loss, predictions: Floats, aim: Floats) -> Floats:
        """Anything that rises with each prediction's expected loss, given that `aim` is ideal."""
        if loss.name == "log":
            logs = np.log(np.maximum(_by_class(predictions), SMALLEST_PROBABILITY))
            chances = (1 - self.doubt) * _by_class(aim)[:, 0] + self.doubt / logs.shape[2]
            return -np.einsum("nk,nmk->nm", chances, logs)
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


def _by_class(probabilities: Floats) -> Floats:
    """A probability for each class, where two classes came as the second's alone."""
    if probabilities.shape[2] > 1:
        return probabilities
    return np.dstack([probabilities, 1 - probabilities])
