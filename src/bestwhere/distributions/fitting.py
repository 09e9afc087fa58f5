"""`fit`: one family, by maximum likelihood."""

from dataclasses import replace
from typing import Any

import numpy as np

from bestwhere.arrays import Floats
from bestwhere.distributions import search
from bestwhere.distributions.catalogue import find_family
from bestwhere.distributions.censored_focus import with_expected_focus
from bestwhere.distributions.distribution import Parametric
from bestwhere.distributions.family import Family, Params, SetAside
from bestwhere.distributions.likelihood import Likelihood
from bestwhere.distributions.result import Fit
from bestwhere.distributions.sample import Sample, read_sample
from bestwhere.distributions.search import Fixed, Optimum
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
    return fit_sample(sample, family, fixed, alpha)


def fit_sample(sample: Sample, family: Any, fixed: Fixed | None = None, alpha: float = 0.05) -> Fit:
    """`fit`, for a sample that is already checked. Raises `SetAside` if the family is unusable."""
    return fit_rows(sample, family, fixed, alpha)[0]


def fit_rows(
    sample: Sample, family: Any, fixed: Fixed | None = None, alpha: float = 0.05
) -> tuple[Fit, Floats]:
    """The fit, and each row's log-likelihood before its count and sampling weight."""
    family = find_family(family)
    with np.errstate(all="ignore"):
        sample = with_expected_focus(sample, family.discrete)
        held = search.read_fixed(family, sample, fixed)
        try:
            optimum, cautions = _without_collapse(family, sample, held)
            optimum, rows, loglik = _on_every_row(optimum, sample)
        except InputError:
            raise
        except (ArithmeticError, ValueError, RuntimeError) as error:
            # From SciPy's or a user's formulas. One family's failure must not stop the others.
            raise SetAside(family.name, f"its formulas failed ({error})") from error
        if not np.isfinite(loglik):
            raise SetAside(family.name, search.IMPOSSIBLE)
        return _result(optimum, sample, held, loglik, alpha, cautions), rows


def row_loglik(fitted: Fit, sample: Sample) -> Floats:
    """The log-likelihood of each row of another sample under a fit; −∞ where it is impossible."""
    law = fitted.untruncated
    with np.errstate(all="ignore"):
        sample = with_expected_focus(sample, law.discrete)
        floor = float(law.family.ends(law.theta)[0])
        return Likelihood.for_rows(sample, law.family, floor).rows(law.family, law.theta)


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
    family: Family, sample: Sample, held: Params
) -> tuple[Optimum, tuple[str, ...]]:
    """The optimum, unless it is a spike on one value, where a density is unbounded."""
    optimum = search.maximise(family, sample, held)
    if (spike := optimum.spike) is None:
        return optimum, ()
    values = sample.values
    repeats = np.unique(sample.x[sample.scored], return_counts=True)[1]
    rounded = sample.counts is not None or np.count_nonzero(repeats > 1) >= max(repeats.size / 3, 2)
    if rounded and "scale" in family.parameters and "scale" not in held:
        scale = np.median(np.diff(values.x)) / 2
        optimum = search.maximise(family, sample, held | {"scale": scale})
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
    held: Params,
    loglik: float,
    alpha: float,
    cautions: tuple[str, ...],
) -> Fit:
    family, theta = optimum.chart.family, optimum.theta
    law = Parametric(optimum.attained.chart.family, optimum.attained.theta)
    if optimum.limit is not None:
        theta = law.theta if law.family is family else family.near(theta, law.params)
    params = {name: float(value) for name, value in family.to_params(theta).items()}
    params |= {name: float(value) for name, value in held.items()}
    if held.get("loc") == 0:
        del params["loc"]
    cautions = cautions or _cautions(optimum, params)
    features = {
        "censored": sample.lower,
        "counts": sample.counts,
        "weights": sample.weights,
        "focus": sample.focus,
    }
    return Fit(
        family=family.name,
        params=params,
        fixed=tuple(name for name in params if name in held),
        loglik=loglik,
        n=sample.n,
        n_outside=sample.n_outside,
        n_params=len(family.parameters) - len(held),
        status=optimum.status,
        tends_to=optimum.tends_to,
        alpha=alpha,
        region=sample.region,
        open_low=sample.open_low,
        score=sample.score,
        bias=sample.bias,
        features=tuple(name for name, value in features.items() if value is not None),
        own_cautions=cautions,
        cautions=cautions + sample.cautions,
        untruncated=law,
        sample=sample,
        optimum=optimum,
    )


def _cautions(optimum: Optimum, params: Params) -> tuple[str, ...]:
    name = optimum.chart.family.name
    if optimum.status == search.NO_MAXIMUM:
        towards = optimum.tends_to or "the edge of its parameters' range"
        return (
            f"{name} has no interior maximum: its likelihood keeps rising towards {towards}. The "
            "log-likelihood is the supremum and the distribution is that limit; the parameters "
            "mean little and have no standard errors.",
        )
    if optimum.status == search.NOT_CONVERGED:
        return (
            f"The search for the best {name} did not converge, so its log-likelihood may be too "
            "low. Hold a parameter in `fixed=`, or choose a simpler family.",
        )
    if params.get("scale") in (0, np.inf):
        return (
            f"The scale of {name} is beyond the range of floating-point numbers. Use "
            "`distribution`, which works with its logarithm, and not the parameters.",
        )
    return ()
