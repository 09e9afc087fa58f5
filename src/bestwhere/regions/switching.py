"""Which model each given group uses, and what that saves under cross-validation."""

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.design import Design
from bestwhere.regions.findings import Gain
from bestwhere.regions.folds import Split, validation_splits
from bestwhere.regions.maps import rows_by_region
from bestwhere.regions.outcomes import Outcomes, take_rows

# A smaller group's own leader is mostly luck, so it needs a clear lead to be used.
FEWEST_ROWS_TO_LEAD = 20
_CLEAR_LEAD = 3.0
_N_FOLDS = 5


def choose_for_groups(
    group: Ints,
    n_groups: int,
    outcomes: Outcomes,
    best: int,
    alpha: float,
    rng: np.random.Generator,
) -> tuple[Ints, Gain]:
    """Each group's model, by the boldest rule that gains on rows it did not see.

    The rules are: every group uses its own leader; only clear leaders are used; none are.
    """
    losses, design = outcomes.losses, outcomes.design
    splits = _splits(group, n_groups, design, rng)
    judged = np.sort(np.concatenate([unseen for _, unseen in splits])) if splits else group[:0]
    for bold in (True, False) if splits else ():
        chosen = np.empty(len(group), dtype=np.intp)
        for learn, unseen in splits:
            # Scaled so that a group counts as small in every fold or in none.
            fewest = FEWEST_ROWS_TO_LEAD * len(learn) / len(group) if bold else np.inf
            models = _leaders(
                group[learn], n_groups, take_rows(losses, learn), design.take(learn), best, fewest
            )
            chosen[unseen] = models[group[unseen]]
        unseen_outcomes = outcomes.take(judged)
        gain = unseen_outcomes.gain(unseen_outcomes.losses_of(chosen[judged]), best, alpha)
        models = _leaders(
            group, n_groups, losses, design, best, FEWEST_ROWS_TO_LEAD if bold else np.inf
        )
        if gain.estimate > 0 and (models != best).any():
            return models, gain
    return np.full(n_groups, best), outcomes.gain(losses[:, best], best, alpha)


def _leaders(
    group: Ints, n_groups: int, losses: Floats, design: Design, best: int, fewest: float
) -> Ints:
    """argmin_j Σ L in each group of `fewest` rows or with a clear lead, and `best` in the rest."""
    weights = 1.0 if design.weights is None else design.weights
    gaps = np.column_stack(
        [np.bincount(group, weights * (column - losses[:, best]), n_groups) for column in losses.T]
    )
    leader = np.where(gaps.min(axis=1) < 0, gaps.argmin(axis=1), best)
    small = np.bincount(group, minlength=n_groups) < fewest
    if small.any():
        # Σd / √Σd² cannot pass √n, so a handful of rows never makes a clear lead.
        leads = weights * (losses[:, best] - losses[np.arange(len(group)), leader[group]])
        clear = -gaps.min(axis=1) > _CLEAR_LEAD * np.sqrt(np.bincount(group, leads**2, n_groups))
        leader[small & ~clear] = best
    return leader


def _splits(group: Ints, n_groups: int, design: Design, rng: np.random.Generator) -> list[Split]:
    if design.period is not None or design.cluster is not None:
        return validation_splits(len(group), design, rng, _N_FOLDS)
    # Blocks of the whole table would swallow whole groups when it is sorted by them.
    order = np.concatenate(rows_by_region(group, n_groups))
    sizes = np.bincount(group, minlength=n_groups)
    place = np.arange(len(group)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    fold = np.empty(len(group), dtype=np.intp)
    fold[order] = place * _N_FOLDS // np.repeat(sizes, sizes)
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(_N_FOLDS)]
    return [(learn, unseen) for learn, unseen in splits if len(learn) and len(unseen)]
