"""`MoMa`: the partition that the Model of Models paper proposes."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

from bestwhere.arrays import Seed
from bestwhere.comparison.partitions import Partition
from bestwhere.errors import InputError, check_choice, check_whole, suggests_options
from bestwhere.regions.balls import BallMap
from bestwhere.regions.moma import STOPS, MoMaLearner


@dataclass(kw_only=True, eq=False)
class MoMa(Partition):
    """Balls grown around random rows for as long as one model stays best in them.

    A ball starts with the d = ⌊p · n_rows⌋ nearest rows that are left, with d held between `d1`
    and `d2`. Distances are on standardised features. A new row belongs to the first ball that
    holds it, otherwise to the remainder, or to the nearest ball if there is no remainder.

    After `fit`, each ball is a region. `compare` reports one region for each model's balls.

    Parameters
    ----------
    p : float, optional
        The share of the rows that a ball starts with. If it is not given, cross-validation
        chooses it, the best of five draws of the centres is kept, and there is one region unless
        the balls clearly beat the best single model.
    d1, d2 : int, optional
        The fewest and the most rows that a ball starts with.
    stop : {"peak", "paper"}, default "peak"
        End a ball where its model's lead is largest, or, as published, where it has run out.
    random_state : int or Generator
        Draws the centres in `fit`. Inside `compare` and the estimators, their seed does.
    """

    p: float | None = None
    d1: int | None = None
    d2: int | None = None
    stop: str = "peak"
    random_state: Seed = 0

    def learner(self) -> MoMaLearner:
        check_choice("stop", self.stop, STOPS)
        if not (self.p is None or (isinstance(self.p, Real) and 0 < self.p < 1)):
            raise InputError(f"`p=` must be a share between 0 and 1, such as 0.02, not {self.p!r}.")
        for name, value in (("d1", self.d1), ("d2", self.d2)):
            if value is not None:
                check_whole(name, value)
        if self.d1 and self.d2 and self.d1 > self.d2:
            raise InputError(f"`d1=` is {self.d1}, above `d2=` at {self.d2}. Swap them.")
        return MoMaLearner(self.p, self.d1, self.d2, self.stop)

    def fit(self, X: Any, losses: Any, **design: Any) -> Self:
        super().fit(X, losses, **design)
        assert isinstance(self.map_, BallMap)
        self.models_ = self.models_[self.map_.region_of_part]
        self.map_ = replace(self.map_, by_model=False)
        self.rules_ = self.map_.describe(self.schema_)
        return self


MoMa.fit.__doc__ = Partition.fit.__doc__
MoMa.__init__ = suggests_options(MoMa.__init__)  # type: ignore[method-assign]
