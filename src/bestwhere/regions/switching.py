"""Which model each given group uses, and what that saves under cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bestwhere.arrays import Floats, Ints, rows_by_code
from bestwhere.confidence.design import Design
from bestwhere.confidence.interval import mean_z_from_sums
from bestwhere.regions.folds import Split, validation_splits
from bestwhere.regions.outcomes import Outcomes, Savings, take_rows

# A smaller group's own leader is mostly luck, so it needs a clear lead to be used.
_FEWEST_ROWS_TO_LEAD = 20
N_FOLDS = 5
_CLEAR_LEAD = 3.0
# The z that a rule's cross-validated saving must pass.
_GATE = 1.5


@dataclass(frozen=True, eq=False)
class Standings:
    """Sums by group of d = weight × (a model's loss − that of the best model overall)."""

    counts: Ints
    # Σd, of shape (groups, models).
    gaps: Floats
    # Σd² for one given model in each group. It is seldom needed.
    squares: Callable[[Ints], Floats]

    def leaders(self, best: int, fewest: float) -> Ints:
        """argmin Σd in each group of `fewest` rows or with a clear lead, and `best` in the rest."""
        lead = -self.gaps.min(axis=1)
        leader = np.where(lead > 0, self.gaps.argmin(axis=1), best)
        doubtful = (self.counts < fewest) & (leader != best)
        if doubtful.any():
            # Σd / √Σd² cannot pass √n, so a handful of rows never makes a clear lead.
            leader[doubtful & ~(lead > _CLEAR_LEAD * np.sqrt(self.squares(leader)))] = best
        return leader


class Contest(Protocol):
    """The groups' standings over all rows and over each fold's learning rows."""

    @property
    def whole(self) -> Standings: ...

    @property
    def folds(self) -> Sequence[Standings]: ...

    def savings(self, models: Sequence[Ints]) -> Savings:
        """What each fold's models, one for each group, save on the rows that fold did not see."""


def choose_for_groups(contest: Contest, best: int, serial: bool) -> tuple[Ints, Savings] | None:
    """Each group's model, by the rule that saves most on rows it did not see, if any clearly does.

    The rules are that every group uses its own leader, and that only clear leaders are used.
    """
    n_rows = contest.whole.counts.sum()
    tried = np.full(len(contest.whole.counts), best)
    passed = []
    for fewest in (_FEWEST_ROWS_TO_LEAD, np.inf) if contest.folds else ():
        models = contest.whole.leaders(best, fewest)
        if (models == best).all() or (models == tried).all():
            break
        tried = models
        # Scaled so that a group counts as small in every fold or in none.
        trials = [fold.leaders(best, fewest * fold.counts.sum() / n_rows) for fold in contest.folds]
        savings = contest.savings(trials)
        if mean_z_from_sums(savings.sums, serial=serial) > _GATE:
            passed.append((models, savings))
            # Leaders that every fold agrees on leave caution nothing to improve.
            if all((trial == models).all() for trial in trials):
                break
    return max(passed, key=lambda pair: pair[1].sums.tables[0].means()[0], default=None)


class RowContest:
    """A contest among rows in memory."""

    def __init__(
        self, group: Ints, n_groups: int, outcomes: Outcomes, best: int, splits: list[Split]
    ) -> None:
        self._group, self._n_groups, self._outcomes, self._best = group, n_groups, outcomes, best
        self._splits = splits
        self.whole = self._standings(np.arange(len(group)))
        self.folds = [self._standings(learn) for learn, _ in self._splits]

    def savings(self, models: Sequence[Ints]) -> Savings:
        chosen = np.full(len(self._group), -1)
        for (_, unseen), own in zip(self._splits, models, strict=True):
            chosen[unseen] = own[self._group[unseen]]
        rows = np.flatnonzero(chosen >= 0)
        held_out = self._outcomes.take(rows)
        return held_out.savings(held_out.losses_of(chosen[rows]), self._best)

    def _standings(self, rows: Ints) -> Standings:
        losses, design = take_rows(self._outcomes.losses, rows), self._outcomes.design.take(rows)

        def squares(models: Ints) -> Floats:
            # Gathered again, since keeping each fold's rows would take several times the table.
            every, group = self._outcomes.losses, self._group[rows]
            gaps = every[rows, models[group]] - every[rows, self._best]
            weights = self._outcomes.design.take(rows).weights
            terms = (gaps if weights is None else weights * gaps) ** 2
            return np.bincount(group, terms, len(models)).astype(np.float64, copy=False)

        group = self._group[rows]
        gaps = sum_gaps(group, self._n_groups, losses, design, self._best)
        return Standings(np.bincount(group, minlength=self._n_groups), gaps, squares)


def sum_gaps(group: Ints, n_groups: int, losses: Floats, design: Design, best: int) -> Floats:
    """Σ weight × (each model's loss − that of `best`) in each group. A leader is a row's argmin."""
    weights = 1.0 if design.weights is None else design.weights
    return np.column_stack(
        [np.bincount(group, weights * (column - losses[:, best]), n_groups) for column in losses.T]
    )


def group_splits(
    group: Ints, n_groups: int, design: Design, rng: np.random.Generator
) -> list[Split]:
    if design.period is not None or design.cluster is not None:
        return validation_splits(len(group), design, rng, N_FOLDS)
    # Blocks of the whole table would swallow whole groups when it is sorted by them.
    order = np.concatenate(rows_by_code(group, n_groups))
    sizes = np.bincount(group, minlength=n_groups)
    place = np.arange(len(group)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    fold = np.empty(len(group), dtype=np.intp)
    fold[order] = place * N_FOLDS // np.repeat(sizes, sizes)
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(N_FOLDS)]
    return [(learn, unseen) for learn, unseen in splits if len(learn) and len(unseen)]
