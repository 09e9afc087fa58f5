"""`fit`: one family, by maximum likelihood."""

from dataclasses import replace
from typing import Any

import numpy as np

from bestwhere.arrays import Floats
from bestwhere.distributions import search
from bestwhere.distributions.catalogue import BUILT_IN, find_family
from bestwhere.distributions.censored_focus import with_expected_focus
from bestwhere.distributions.distribution import Parametric
from bestwhere.distributions.family import Family, Params, SetAside
from bestwhere.distributions.likelihood import Likelihood
from bestwhere.distributions.result import Fit
from bestwhere.distributions.sample import Sample, read_sample
from bestwhere.distributions.search import Fixed, Optimum
from bestwhere.distributions.values import Values
from bestwhere.errors import InputError, check_alpha, suggests_options


@suggests_options
def fit(
    x: Any,
    family: Any,
    *,
    region: tuple[float | None, float | None] | None = None,
    bias: Any = None,
    focus: Any = None,
    censored: Any = None,
    counts: Any = None,
    weights: Any = None,
    fixed: Fixed | None = None,
    score: str = "conditional",
    alpha: float = 0.05,
) -> Fit:
    """Fit one family of distributions by maximum likelihood. The options combine freely.

    Parameters
    ----------
    x : array-like
        A column of values, or two columns giving the interval (lower, upper] of each. A missing
        or infinite end is open, and equal ends are an exact value.
    family : str, SciPy distribution or OwnFamily
        SciPy's name, or an everyday one such as "lognormal" or "weibull".
    region : (low, high), optional
        Fit only the values in this range, ends included, allowing for the truncation. Rows
        outside are counted in `n_outside`. "pareto" and "genpareto" start at `low`.
    bias : {"length", "area", "volume"}, float or callable, optional
        The data were sampled in proportion to x, x², x³, this power of x, or this function.
    focus : callable, optional
        The data were sampled fairly, but values matter in proportion to this function.
    censored : array-like of bool, optional
        True where the real value is larger than the one in `x`.
    counts : array-like of int, optional
        How many times each row occurred: the same as repeating it.
    weights : array-like, optional
        Sampling weights, in any unit. Standard errors are then of the sandwich kind.
    fixed : mapping, optional
        Parameters to hold at given values. Positive families hold `loc` at 0, and
        `{"loc": None}` estimates it.
    score : {"conditional", "censored"}
        With "censored", rows outside `region` stay and contribute log P(outside), so the
        probability of the region is fitted as well as the shape inside it.
    alpha : float
        One minus the confidence level of quantile intervals.

    Returns
    -------
    Fit
        Its `params` and `distribution` are the population's; with `bias`, the recorded values
        follow `sample_distribution`. With `region`, `distribution` is truncated to it and
        `untruncated` is not.

    Raises
    ------
    InputError
        If the input is unusable, or the family cannot hold the data.

    Examples
    --------
    >>> fit([1.2, 0.7, 3.1, 2.0], "exponential").params
    {'scale': 1.75}
    """
    check_alpha(alpha)
    family = find_family(family)
    sample = read_sample(
        x,
        region=region,
        bias=bias,
        focus=focus,
        censored=censored,
        counts=counts,
        weights=weights,
        score=score,
    )
    return fit_rows(sample, family, fixed, alpha)[0]


def fit_rows(
    sample: Sample, family: Family, fixed: Fixed | None = None, alpha: float = 0.05
) -> tuple[Fit, Floats]:
    """The fit, and each row's log-likelihood before its count and sampling weight.

    Raises `SetAside` if the family is unusable.
    """
    # SciPy's and users' formulas may raise anything, and one family must not stop the others.
    failures = (
        (ArithmeticError, np.linalg.LinAlgError) if family in BUILT_IN.values() else Exception
    )
    with np.errstate(all="ignore"):
        sample = with_expected_focus(sample, family.discrete)
        fixed = search.read_fixed(family, sample, fixed)
        short, place = sample.merged or (sample, slice(None))
        try:
            optimum, cautions = _without_collapse(family, short, fixed)
            optimum, rows, loglik = _on_every_row(optimum, short)
        except InputError:
            raise
        except failures as error:
            reason = f"its formulas failed with {type(error).__name__}: {error}"
            raise SetAside(family.name, reason) from error
        if not np.isfinite(loglik):
            raise SetAside(family.name, search.IMPOSSIBLE)
        return _result(optimum, sample, fixed, loglik, alpha, cautions), rows[place]


def _on_every_row(optimum: Optimum, sample: Sample) -> tuple[Optimum, Floats, float]:
    """Score every row, and go on searching if the compressed sample was not faithful."""

    def scored(optimum: Optimum) -> tuple[Floats, float]:
        chart, theta = optimum.attained.chart, optimum.attained.theta
        rows = Likelihood.for_rows(sample, chart.family, chart.floor).rows(chart.family, theta)
        return rows, float(rows.sum() if sample.frequency is None else rows @ sample.frequency)

    rows, loglik = scored(optimum)
    family = optimum.chart.family
    short = Likelihood.of(sample, family, optimum.chart.floor, compress=True)
    if not short.compressed or optimum.status != search.CONVERGED or optimum.exact:
        return optimum, rows, loglik
    # An error e in the total moves the maximum by about e²/n, unless there is a kink.
    error = loglik - short.constant - short.total * optimum.value
    if error**2 > 1e-8 * short.total or not family.smooth:
        optimum = search.polished(optimum, sample)
        rows, loglik = scored(optimum)
    return optimum, rows, loglik


def _without_collapse(
    family: Family, sample: Sample, fixed: Params
) -> tuple[Optimum, tuple[str, ...]]:
    """The optimum, unless it is a spike on one value, where a density is unbounded."""
    optimum = search.maximise(family, sample, fixed)
    if (spike := optimum.spike) is None:
        return optimum, ()
    counts = None if sample.counts is None else sample.counts[sample.scored]
    repeats = Values.of(sample.x[sample.scored], counts).w
    rounded = np.count_nonzero(repeats > 1) >= max(repeats.size / 3, 2)
    if rounded and "scale" in family.parameters and "scale" not in fixed:
        scale = np.median(np.diff(sample.values.x)) / 2
        optimum = search.maximise(family, sample, fixed | {"scale": scale})
        if optimum.spike is None:
            caution = (
                f"The likelihood of {family.name} grows without bound as it narrows onto the tied "
                f"value {spike:g}, so its scale was held at half the rounding step. For a proper "
                "fit, give each value as the interval it was rounded from."
            )
            return replace(optimum, status=search.NO_MAXIMUM), (caution,)
    raise SetAside(
        family.name,
        f"its likelihood grows without bound as it narrows onto the value {spike:g}",
        "Give rounded values as intervals, hold a parameter in `fixed=`, or choose another family.",
    )


def _result(
    optimum: Optimum,
    sample: Sample,
    fixed: Params,
    loglik: float,
    alpha: float,
    cautions: tuple[str, ...],
) -> Fit:
    family, theta = optimum.chart.family, optimum.theta
    attained = Parametric(optimum.attained.chart.family, optimum.attained.theta)
    if optimum.limit is not None:
        theta = attained.theta if attained.family is family else family.near(theta, attained.params)
    params = {name: float(value) for name, value in family.to_params(theta).items()}
    params |= {name: float(value) for name, value in fixed.items()}
    if fixed.get("loc") == 0:
        del params["loc"]
    cautions = cautions or _cautions(optimum, params)
    columns = {
        "censored": sample.lower,
        "counts": sample.counts,
        "weights": sample.weights,
        "focus": sample.focus,
    }
    return Fit(
        family=family.name,
        params=params,
        fixed=tuple(name for name in params if name in fixed),
        loglik=loglik,
        n=sample.n,
        n_outside=sample.n_outside,
        n_params=len(family.parameters) - len(fixed),
        status=optimum.status,
        tends_to=optimum.tends_to,
        alpha=alpha,
        region=sample.region,
        open_low=sample.open_low,
        score=sample.score,
        bias=sample.bias,
        given=tuple(name for name, value in columns.items() if value is not None),
        own_cautions=cautions,
        cautions=(cautions or _limit_caution(family.name, optimum)) + sample.cautions,
        untruncated=attained,
        sample=sample,
        optimum=optimum,
    )


def _limit_caution(name: str, optimum: Optimum) -> tuple[str, ...]:
    if optimum.status != search.NO_MAXIMUM:
        return ()
    towards = optimum.tends_to or "the edge of its parameters' range"
    return (
        f"{name} has no interior maximum: its likelihood keeps rising towards {towards}. The "
        "log-likelihood is the supremum and the quantiles are that limit's; the parameters "
        "mean little and have no standard errors.",
    )


def _cautions(optimum: Optimum, params: Params) -> tuple[str, ...]:
    name = optimum.chart.family.name
    if optimum.status == search.NOT_CONVERGED:
        return (
            f"The search for the best {name} did not converge, so its log-likelihood may be too "
            "low. Hold a parameter in `fixed=`, or choose a simpler family.",
        )
    if optimum.status == search.CONVERGED and params.get("scale") in (0, np.inf):
        return (
            f"The scale of {name} is beyond the range of floating-point numbers. The quantiles "
            "come from its logarithm and are sound, but the parameters cannot be used elsewhere.",
        )
    return ()
