"""`compare_distributions`: which families the data cannot rule out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bestwhere.arrays import Floats, Seed
from bestwhere.confidence.vuong import RULES
from bestwhere.confidence.vuong_result import set_from_logliks
from bestwhere.distributions.family import SetAside
from bestwhere.distributions.fitting import fit_rows
from bestwhere.distributions.result import Fit
from bestwhere.distributions.sample import Sample, read_sample
from bestwhere.distributions.search import NO_MAXIMUM
from bestwhere.distributions.selection import goodness
from bestwhere.distributions.selection.candidates import (
    Candidate,
    check_one_kind,
    default_candidates,
    default_caution,
    looks_like_counts,
    read_candidates,
    with_fixed,
)
from bestwhere.distributions.selection.result import DistributionSet, Fits
from bestwhere.errors import (
    InputError,
    check_alpha,
    check_choice,
    check_flag,
    check_seed,
    suggests_options,
)
from bestwhere.limits import check_resamples


@suggests_options
def compare_distributions(
    x: Any,
    families: Any = None,
    *,
    rule: str = "stable",
    alpha: float = 0.05,
    region: tuple[float | None, float | None] | None = None,
    score: str = "conditional",
    bias: Any = None,
    focus: Any = None,
    censored: Any = None,
    counts: Any = None,
    weights: Any = None,
    fixed: Mapping[str, Any] | None = None,
    goodness_of_fit: bool = False,
    n_resamples: int = 199,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> DistributionSet:
    """Fit several families of distributions, and find those the data cannot rule out as best.

    A family that cannot hold the data is set aside with the reason, and the rest go on.

    Parameters
    ----------
    x : array-like
        A column of independent values, or two columns giving the interval (lower, upper] of each.
    families : sequence or mapping, optional
        Names, SciPy distributions or your own families; a mapping gives each a label. They must
        be all continuous or all discrete. By default, a list that suits the data's range.
    rule : {"stable", "paper"}, default "stable"
        "paper" is the published rule, which often rules out a true family that contains or
        overlaps a rival.
    alpha : float, default 0.05
        The chance of leaving out the best family.
    region : (low, high), optional
        Compare the families on this range only, ends included. Either end may be None.
    score : {"conditional", "censored"}, default "conditional"
        Judge only the shape inside `region`, or also the probability of falling in it.
    bias, focus, censored, counts, weights : optional
        As in `fit`.
    fixed : mapping, optional
        `{"loc": 0}` holds a parameter in every family that has it, and `{"gamma": {"a": 2}}` in
        one.
    goodness_of_fit : bool, default False
        Test each fit with a bootstrap, which takes `n_resamples` times as long. Gross misfit is
        flagged without it.
    n_resamples : int, default 199
        The size of that bootstrap.
    n_jobs : int, optional
        Workers for the bootstrap, as in joblib. The result does not depend on it.
    rng : int, numpy.random.Generator or None, default 0
        The source of the resamples.

    Returns
    -------
    DistributionSet
        With `included`, `best`, `pvalues`, `statistics`, `fits`, `goodness` and `quantile(q)`.

    Raises
    ------
    InputError
        If the input is unusable, or no family can hold the data.

    Examples
    --------
    >>> x = np.random.default_rng(1).lognormal(size=500)
    >>> compare_distributions(x, ["lognorm", "gamma", "weibull_min"]).included
    ['lognorm']
    """
    check_alpha(alpha)
    check_choice("rule", rule, RULES)
    check_flag("goodness_of_fit", goodness_of_fit)
    check_seed(rng)
    if goodness_of_fit:
        n_resamples = check_resamples(n_resamples, alpha)
    candidates = None if families is None else read_candidates(families)
    sample = read_sample(
        x,
        region=region,
        score=score,
        bias=bias,
        focus=focus,
        censored=censored,
        counts=counts,
        weights=weights,
    )
    cautions = sample.cautions
    if candidates is None:
        discrete = taken_for_counts(sample)
        candidates = default_candidates(sample, discrete)
        cautions += default_caution(sample, discrete)
    candidates = with_fixed(candidates, fixed)
    if region is None and (floor := abrupt_floor(sample)) is not None:
        cautions += (
            f"The values start abruptly at {floor:g}. If smaller ones could not be recorded, "
            "say so with `region=`, or the fits will be distorted.",
        )
    found = select(sample, candidates, rule=rule, alpha=alpha)
    if goodness_of_fit:
        tested = goodness.bootstrap(
            found.fits,
            candidates,
            sample,
            alpha=alpha,
            n_resamples=n_resamples,
            n_jobs=n_jobs,
            rng=rng,
        )
        scheme = "parametric" if goodness.is_parametric(sample) else "rows"
        found = replace(found, goodness=tested, bootstrap=scheme, n_resamples=n_resamples)
    misfit = misfit_cautions(found, "Try other families, `region=` for a part, or a splice.")
    cautions = (*misfit, *cautions, *_data_cautions(found, sample), *found.cautions)
    return replace(found, fixed=dict(fixed or {}), cautions=cautions)


def select(
    sample: Sample,
    candidates: Sequence[Candidate],
    *,
    rule: str,
    alpha: float,
    judged_on: Sample | None = None,
) -> DistributionSet:
    """The set for a checked sample. With `judged_on`, the test sees only those of its rows."""
    if sample.n < 2 or (judged_on is not None and judged_on.n < 2):
        raise InputError("Families cannot be compared on a single value. Use more rows.")
    constant = sample.lower is None and sample.values.x.size == 1
    if constant and not any(candidate.family.discrete for candidate in candidates):
        raise InputError(
            f"Every value is {sample.values.x[0]:g}, which no density describes. Check the data."
        )
    fits, loglik, set_aside = fit_each(sample, candidates, alpha)
    # Only now: data with a fraction set the discrete families aside, and the rest can go on.
    check_one_kind([candidate for candidate in candidates if candidate.name in fits])
    tested = fits
    if fits and judged_on is not None:
        usable = [candidate for candidate in candidates if candidate.name in fits]
        tested, loglik, more = fit_each(judged_on, usable, alpha)
        set_aside |= more
    if not tested:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in list(set_aside.items())[:3])
        raise InputError(f"No family can be fitted ({reasons}). Check the data and `families=`.")
    rows = judged_on or sample
    if rows.focus is not None and rows.row_focus is not None:
        # Fits bend to the rows of greatest focus, so the test lets none count more than once.
        loglik /= rows.row_focus.max()
    test = set_from_logliks(
        loglik,
        list(tested),
        np.array([fit.n_params for fit in tested.values()], dtype=float),
        rule=rule,
        alpha=alpha,
        counts=rows.counts,
        weights=rows.weights,
    )
    ranked = Fits({str(name): fits[str(name)] for name in test.names}, set_aside)
    return DistributionSet(
        confidence_set=test,
        fits=ranked,
        goodness=goodness.screen(ranked, sample),
        cautions=(*test.cautions, *_fit_cautions(ranked)),
    )


def fit_each(
    sample: Sample, candidates: Sequence[Candidate], alpha: float
) -> tuple[dict[str, Fit], Floats, dict[str, str]]:
    """The fits, their (rows, fits) log-likelihoods, and why the others could not be made."""
    fits: dict[str, Fit] = {}
    set_aside = {}
    loglik = np.empty((len(candidates), sample.x.size))
    for candidate in candidates:
        try:
            fit, loglik[len(fits)] = fit_rows(sample, candidate.family, candidate.fixed, alpha)
        except SetAside as failure:
            set_aside[candidate.name] = failure.reason
        else:
            fits[candidate.name] = fit
    return fits, loglik[: len(fits)].T, set_aside


def taken_for_counts(sample: Sample) -> bool:
    """Whether the default families are the discrete ones.

    Ages and lifetimes in days are small whole numbers too. Where no family of counts fits, and the
    values are positive and spread widely enough for a density, they are taken for measurements.
    """
    if not looks_like_counts(sample):
        return False
    values = sample.values
    if values.x[0] == 0 or values.x.size < 10 or values.w.max() > values.total / 5:
        return True
    return not select(sample, default_candidates(sample, True), rule="stable", alpha=0.05).all_poor


def abrupt_floor(sample: Sample) -> float | None:
    """The least value, if the data pile up against it well above zero.

    That is the mark of a reporting threshold. The rows are cut into up to ten equal blocks, and
    the lowest must be about as narrow as any; under a smooth lower tail it is far wider.
    """
    n, values = sample.n_effective, sample.values
    if n < 200 or sample.focus is not None:
        return None
    least, blocks = values.x[0], min(int(n / 50), 10)
    if least <= 0 or (sample.lower is not None and sample.lower.min() < least):
        return None
    tops = values.quantile(np.arange(1, blocks) / blocks)
    widths = np.diff(tops, prepend=least)
    # Coarse rounding closes the gaps whatever the density, so it shows nothing.
    resolved = values.x.searchsorted(tops[0]) >= 5
    abrupt = resolved and widths[0] <= 1.1 * widths.min() and least > 2 * widths[0]
    return float(least) if abrupt else None


def _fit_cautions(fits: Fits) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in fits.set_aside.items():
        by_reason.setdefault(reason, []).append(name)
    cautions = [f"Set aside {', '.join(names)}: {why}." for why, names in by_reason.items()]
    cautions += [caution for fit in fits.values() for caution in fit.own_cautions]
    # The table shows every family's status. Only the best one's parameters are likely to be used.
    name, best = next(iter(fits.items()))
    if best.status == NO_MAXIMUM and not best.own_cautions:
        cautions.append(
            f"{name} has no interior maximum: it tends to {best.tends_to or 'a limit'}, which "
            "gives the quantiles. Its parameters mean little."
        )
    return cautions


def _data_cautions(found: DistributionSet, sample: Sample) -> list[str]:
    cautions, values = [], sample.values
    plain = sample.lower is None and sample.focus is None and not found.fits[found.best].discrete
    heap, mode = values.w.max() / values.total, values.x[values.w.argmax()]
    counts = 1 if sample.counts is None else sample.counts
    if plain and heap >= 0.1 and np.sum(counts * (sample.x == mode)) >= 5:
        remedy = "If the values were rounded, give each as an interval."
        if mode == values.x[-1]:
            remedy = "If larger values were capped there, mark them in `censored=`."
        cautions.append(
            f"{heap:.0%} of the values equal {mode:g}, and such ties favour a family that peaks "
            f"there. {remedy}"
        )
    if sample.focus is not None and sample.score == "conditional":
        cautions.append(
            "`focus=` fits the shape where the focus lies, not how often values fall there, so "
            'the quantiles are extrapolations. `score="censored"` fits both.'
        )
    return cautions


def misfit_cautions(found: DistributionSet, remedy: str) -> list[str]:
    if found.all_poor:
        closest = min(found.goodness[name].distance for name in found.included)
        return [
            "Every family in the set fits badly: the closest is off by "
            f"{closest:.3f} in cumulative probability. The best of this list is not thereby good. "
            + remedy
        ]
    if found.goodness[found.best].poor:
        sound = next(name for name in found.included if not found.goodness[name].poor)
        return [f"{found.best} ranks first but fits poorly. Consider {sound}, which does not."]
    return []
