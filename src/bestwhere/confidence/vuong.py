"""Vuong statistics and p-values from per-row log-likelihoods. Rows are taken as independent.

With S_ij = Σ(l_i − l_j), V_ij = n · var(l_i − l_j) (divisor n) and p_i parameters:

    paper    T_ij = (S_ij − (p_i − p_j)) / √V_ij
    stable   T_ij = (S_ij + e_ij) / √max(V_ij, 1 + e_ij),    e_ij = max(p_j − p_i, 0)

A model is judged by min_j T_ij, and under the stable rule also by its likelihood ratio to the best
model. The cost is O(n k²) for k models, in one Gram matrix.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bestwhere.arrays import Bools, Floats

RULES = ("stable", "paper")

_CELLS_AT_ONCE = 1 << 17
# Relative size below which a difference between two columns is rounding.
_ROUNDING = 1e-13
# A rival that trails by this many standard errors cannot be tied with the model under test.
_HOPELESS = 3.0
# The bound that uses the rivals' correlations takes k³ memory; past this, Bonferroni's stands.
_MOST_CORRELATED = 150
# A smaller p-value needs no second test.
_SETTLED = 1e-6


@dataclass(frozen=True, eq=False)
class VuongTest:
    """One entry, or one row and column, per model, in the order given."""

    # T_ij, positive when i leads j; 0 on the diagonal.
    pairwise: Floats
    statistics: Floats
    pvalues: Floats
    # Summed log-likelihood, with sampling weights scaled to add up to `n_effective`.
    loglik: Floats
    n_effective: float


def vuong_test(
    loglik: Floats,
    n_params: Floats,
    rule: str,
    *,
    counts: Floats | None = None,
    weights: Floats | None = None,
) -> VuongTest:
    """Test each column of the finite (n, k) matrix `loglik` against all the others."""
    k = loglik.shape[1]
    share, spread, n = _row_weights(counts, weights, len(loglik))
    totals = loglik.sum(axis=0) if share is None else share @ loglik
    if k == 1:
        return VuongTest(np.zeros((1, 1)), np.zeros(1), np.ones(1), totals, n)

    score = totals - n_params
    best = int(score.argmax())
    leads, variance = _differences(loglik, best, share, spread, n)
    noise = _ROUNDING * np.abs(totals).min()
    correlated = rule == "stable" and k <= _MOST_CORRELATED
    # Fitting bends to heavily weighted rows, so chance gains come in units of Σw³/Σw².
    unit = 1.0 if share is None or spread is None else float(spread @ (spread / share)) / n
    pairwise = np.empty_like(variance) if correlated else variance
    step = max(1, _CELLS_AT_ONCE // k)
    for start in range(0, k, step):
        rows = slice(start, start + step)
        lead, extra = leads[rows, None] - leads, n_params[rows, None] - n_params
        lead[np.abs(lead) <= noise] = 0.0
        pairwise[rows] = _statistic(lead, extra, variance[rows], rule, unit)

    np.fill_diagonal(pairwise, np.inf)
    statistics = pairwise.min(axis=1)
    if rule == "paper":
        pvalues = (k - 1) * special.ndtr(statistics)
    else:
        rivals = pairwise < _HOPELESS
        length = _tree_length(variance, rivals, score) if correlated else None
        # Fitting draws each model towards its outliers, so V is too small on the rows fitted.
        # The allowance was settled by simulating equally wrong families.
        optimism = np.sqrt(1 + min(n_params.max(), 2) / np.sqrt(n))
        pvalues = _chance_of_lower(statistics / optimism, rivals.sum(axis=1), length, n)
        bound = _chance_of_trailing(-leads, n_params[best], k)
        for model in np.flatnonzero((bound < pvalues) & (pvalues > _SETTLED)):
            deficit = _telling_deficit(loglik[:, model] - loglik[:, best], share, spread)
            pvalues[model] = min(pvalues[model], _chance_of_trailing(deficit, n_params[best], k))
        pvalues[score >= score.max() - noise] = 1.0
    np.fill_diagonal(pairwise, 0.0)
    return VuongTest(pairwise, statistics, np.minimum(pvalues, 1.0), totals, n)


def _row_weights(
    counts: Floats | None, weights: Floats | None, n_rows: int
) -> tuple[Floats | None, Floats | None, float]:
    """Each row's factor in a sum, its factor in that sum's variance, and Kish's sample size.

    A count repeats a row, so it enters both once. A sampling weight enters the variance
    squared, and is scaled so that its unit cannot matter.
    """
    if weights is None:
        return counts, counts, float(n_rows if counts is None else counts.sum())
    weights = weights / weights.max()
    share = weights if counts is None else counts * weights
    scale = share.sum() / (share @ weights)
    share = scale * share
    return share, share * (scale * weights), float(share.sum())


def _differences(
    loglik: Floats, base: int, share: Floats | None, spread: Floats | None, n: float
) -> tuple[Floats, Floats]:
    """Each model's summed lead over column `base`, and the matrix V_ij.

    Subtracting the best column first removes what all models share, which would otherwise
    swamp the small differences that matter.
    """
    k = loglik.shape[1]
    step = max(1024, _CELLS_AT_ONCE // k)
    blocks = [slice(start, start + step) for start in range(0, len(loglik), step)]
    leads, gram = np.zeros(k), np.zeros((k, k))
    for rows in blocks:
        gaps = loglik[rows] - loglik[rows, base, None]
        leads += gaps.sum(axis=0) if share is None else share[rows] @ gaps
    # A hopeless model can miss a row by 1e300; its unit keeps the squares finite.
    unit = np.maximum(np.abs(leads) * 1e-100, 1.0)
    for rows in blocks:
        gaps = loglik[rows] - loglik[rows, base, None]
        gaps -= leads / n
        if unit.max() > 1:
            gaps /= unit
        if spread is not None:
            gaps *= np.sqrt(spread[rows, None])
        gram += gaps.T @ gaps
    own = gram.diagonal().copy()
    gram *= -2
    gram += own
    gram += own[:, None]
    gram[gram <= _ROUNDING * own] = 0.0
    return leads / unit, gram


def _statistic(lead: Floats, extra: Floats, variance: Floats, rule: str, unit: float) -> Floats:
    if rule == "stable":
        # A rival's spare parameters gain it some likelihood by chance, which excuses the smaller
        # model. They never convict the larger one, which may well contain the truth.
        excuse = np.maximum(-extra, 0)
        return (lead + unit * excuse) / np.sqrt(np.maximum(variance, unit**2 * (1 + excuse)))
    gap = lead - extra
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(gap == 0, 0.0, gap / np.sqrt(variance))


def _tree_length(variance: Floats, rivals: Bools, score: Floats) -> Floats:
    """For each model, the total angle of a tree that joins its differences from its rivals.

    The angle between two differences is the arccosine of their correlation. Any tree gives a
    valid bound; this one joins each rival to the nearest among those that score better.
    """
    order = np.argsort(-score, kind="stable")
    own = variance[:, order]
    usable = rivals[:, order] & (own > 0)
    root = np.sqrt(np.where(usable, own, 1.0))
    cosine = (own[:, :, None] + own[:, None, :] - own[order]) / (2 * root[:, :, None])
    cosine /= root[:, None, :]
    joined = usable[:, :, None] & usable[:, None, :] & np.tri(len(score), k=-1, dtype=bool)
    nearest = np.where(joined, cosine, -1.0).max(axis=2)
    return (np.arccos(np.clip(nearest, -1, 1)) * joined.any(axis=2)).sum(axis=1)


def _chance_of_lower(
    statistics: Floats, n_rivals: Floats, length: Floats | None, n: float
) -> Floats:
    """An upper bound on P(min_j T_ij ≤ t) when a model is tied with all its rivals.

    With F Student's law on ν = n − 1 degrees of freedom, it is the smaller of Bonferroni's
    m F(t) and Hotelling's tube bound F(t) + length / (2π) · (1 + t²/ν)^(−(ν−1)/2).
    """
    dof = max(n - 1, 1.0)
    t = statistics * np.sqrt(dof / (dof + 1))
    single = special.stdtr(dof, t)
    bound = np.maximum(n_rivals, 1) * single
    if length is None:
        return bound
    crossing = np.exp(-(dof - 1) / 2 * np.log1p(np.minimum(t, 0) ** 2 / dof))
    return np.minimum(bound, single + length / (2 * np.pi) * crossing)


def _chance_of_trailing(deficit: Floats | float, n_params: float, k: int) -> Floats:
    """An upper bound on the chance that a true model trails some rival by this log-likelihood.

    A fixed rival leads by D with probability at most e⁻ᴰ, and fitting gains it at most about one
    more exponential variable for each parameter. Counting at least two, and 100 rivals too
    many, leaves moderate deficits to Vuong's test, which is fair to a tie.
    """
    return (k + 100) * special.gammaincc(max(n_params, 2) + 1, np.maximum(deficit, 0))


def _telling_deficit(gaps: Floats, share: Floats | None, spread: Floats | None) -> float:
    """How far a model trails the best, −Σ gaps, or 0 if the two might be wrong and tied.

    A few rows that a light tail all but excludes inflate V as much as S, so T stays near −1 however
    large the deficit. The likelihood ratios r = exp(gap) are not inflated by those rows, and they
    average over 1 between tied models, as they cannot if the best model is true.
    """
    if share is None or spread is None:
        share = spread = np.ones(gaps.size)
    # Capping r keeps E[r] ≤ 1, and stops one row from hiding the rest.
    excess = np.expm1(np.minimum(gaps, 2))
    error = np.sqrt(spread @ excess**2)
    # Rao and Scott's correction, for sampling weights that are large on the telling rows.
    deficit = -(share @ gaps) * min(share @ excess**2 / error**2, 1)
    # Both constants were settled by simulation. A larger deficit takes more evidence to excuse.
    telling = deficit > 2.5 * error and share @ excess < np.log10(deficit) * error
    return float(deficit) if telling else 0.0
