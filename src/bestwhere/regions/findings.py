"""The parts of a comparison that users read."""

from dataclasses import dataclass

from bestwhere.arrays import Name
from bestwhere.confidence.result import ConfidenceSet


@dataclass(frozen=True, eq=False)
class Region:
    """A set of rows and the model to use there.

    Attributes
    ----------
    rule : str
        Which rows belong, in words.
    n : int
        Rows of the table that belong.
    model : name
        The model to use.
    confidence_set : ConfidenceSet
        The models tied for best here. Its level holds for this region alone. For a learned
        region it rests on the `confidence_set.n` rows that had no part in choosing it.
    """

    rule: str
    n: int
    model: Name
    confidence_set: ConfidenceSet


@dataclass(frozen=True)
class Gain:
    """What switching between models saves over the best single one, on unseen rows.

    Attributes
    ----------
    estimate, low, high : float
        The share of the best single model's loss saved, and its interval. For scores, the rise
        as a share of that model's score. All 0 when one model is used everywhere.
    n : int
        Rows on which it was measured.
    baseline : name
        The best single model, over all rows.
    loss, single_loss, average_loss : float
        Mean loss (or score) on those rows of the strategy, of the baseline, and of the plain
        average of all models' predictions. The last is None if there are none to average.
    """

    estimate: float
    low: float
    high: float
    n: int
    baseline: Name
    loss: float
    single_loss: float
    average_loss: float | None
