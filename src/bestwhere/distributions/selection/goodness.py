"""Whether a fitted distribution describes the data at all.

The distance is Kolmogorov and Smirnov's, sup |F̂ − F|, with three extensions. F̂ is weighted as
the fit was. A censored row is spread over its interval as the model says. And at a tied value a
continuous F may pass anywhere through F̂'s jump, so that rounding alone is not called misfit.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bestwhere.arrays import Floats, Seed, effective_size
from bestwhere.distributions.distribution import Distribution
from bestwhere.distributions.fitting import fit_rows
from bestwhere.distributions.result import Fit
from bestwhere.distributions.sample import Sample, evaluate
from bestwhere.distributions.selection.candidates import Candidate
from bestwhere.distributions.values import Values
from bestwhere.errors import InputError
from bestwhere.parallel import run_each
from bestwhere.storage import State

_MOST_POINTS = 1000
# √n times the distance that a true family passes in about 1 sample of 100 or fewer, with none,
# one and more estimated parameters. The first is Kolmogorov's; estimation pulls F towards F̂.
_CRITICAL = (1.63, 1.5, 1.2)
# With enough rows every family is rejected. A smaller gap in probability is not gross.
_GROSS = 0.02
_RESAMPLES_A_TASK = 25
_DRAWS_A_TASK = 200_000
# Counts can stand for more rows than there is memory to simulate.
_MOST_SIMULATED = 1_000_000
_NARROWEST = 1e-9


@dataclass(frozen=True)
class Goodness:
    """How well one family fits.

    Attributes
    ----------
    distance : float
        The largest gap between the fitted and the observed cumulative probability.
    pvalue : float or None
        From a bootstrap that refits the family, if one was asked for.
    poor : bool
        Whether the bootstrap rejects the family or, without one, whether the misfit is gross.
    """

    distance: float
    pvalue: float | None
    poor: bool

    @classmethod
    def from_state(cls, state: State) -> "Goodness":
        distance, pvalue = state["distance"], state["pvalue"]
        distance = np.nan if distance is None else float(distance)
        return cls(distance, None if pvalue is None else float(pvalue), bool(state["poor"]))


class Empirical:
    """A sample's cumulative distribution at the points `x`, ready to set beside any model's."""

    def __init__(self, sample: Sample, x: Floats) -> None:
        self.x, total = x, sample.values.total
        self.n = sample.n_effective
        if sample.row_focus is not None:
            weights = sample.row_focus * (1.0 if sample.weights is None else sample.weights)
            self.n = effective_size(weights, sample.counts)
        self.intervals: tuple[Floats, Floats, Floats] | None = None
        values, w = sample.values.x, sample.values.w
        if sample.lower is not None and sample.upper is not None:
            mass = np.ones(sample.x.size) if sample.mass is None else sample.mass
            exact, vague = sample.lower == sample.upper, sample.lower < sample.upper
            order = np.argsort(sample.x[exact])
            values, w = sample.x[exact][order], mass[exact][order]
            self.intervals = (sample.lower[vague], sample.upper[vague], mass[vague] / total)
        cumulative = np.cumulative_sum(w, include_initial=True) / total
        self.before = cumulative[values.searchsorted(x)]
        self.through = cumulative[values.searchsorted(x, "right")]

    def beside(self, distribution: Distribution) -> tuple[Floats, Floats]:
        """F̂ and F at `x`."""
        model = np.maximum.accumulate(distribution.cdf(self.x))
        if self.intervals is None:
            return self.through, model
        # On the scale of F a censored row is uniform on its interval: a ramp with two knots.
        lower, upper, share = self.intervals
        start = distribution.cdf(lower)
        stop = np.maximum(distribution.cdf(upper), start + _NARROWEST)
        slope = share / (stop - start)
        knots, turns = np.concatenate([start, stop]), np.concatenate([slope, -slope])
        place, size = model.searchsorted(knots, "right"), model.size + 1
        slopes = np.bincount(place, turns, size).cumsum()[:-1]
        offsets = np.bincount(place, turns * knots, size).cumsum()[:-1]
        return self.through + model * slopes - offsets, model

    def distance(self, distribution: Distribution, reach: float = 1.0) -> float:
        """Without ties, to the far side of each step of F̂, or with `reach=0.5` to its middle."""
        observed, model = self.beside(distribution)
        gap = observed - model
        if distribution.discrete:
            return float(np.abs(gap).max())
        jump = self.through - self.before
        return float((np.maximum(gap - jump, -gap) + reach * np.minimum(jump, 1 / self.n)).max())


def empirical(sample: Sample, discrete: bool) -> Empirical:
    """At every distinct value or interval end, or at 1,000 spread evenly through them."""
    values = sample.values
    if sample.lower is not None and sample.upper is not None:
        ends = np.concatenate([sample.lower[sample.scored], sample.upper[sample.scored]])
        values = Values.of(ends[np.isfinite(ends)])
    x = values.x
    if x.size > _MOST_POINTS:
        x = np.unique(values.quantile(np.linspace(0, 1, _MOST_POINTS)))
    return Empirical(sample, np.union1d(x - 1, x) if discrete else x)


def scored_distribution(fit: Fit, sample: Sample) -> Distribution:
    """What the scored rows follow, as they are weighted: in the region, with bias and focus."""
    if sample.row_focus is None:
        return fit.sample_distribution
    inside = fit.untruncated.truncated(*sample.region, sample.open_low)
    weightings = [each for each in (sample.bias, sample.focus) if each is not None]
    if not weightings:
        return inside
    return inside.biased(lambda x: np.prod([evaluate(each, x) for each in weightings], axis=0))


def screen(fits: Mapping[str, Fit], sample: Sample) -> dict[str, Goodness]:
    """Flag gross misfit, at the cost of one short pass for each family."""
    observed = empirical(sample, next(iter(fits.values())).discrete)
    found = {}
    for name, fit in fits.items():
        try:
            distance = observed.distance(scored_distribution(fit, sample))
        except InputError:
            # A user's own family may have no distribution function.
            distance = np.nan
        # Here the fit is not drawn towards this F̂ alone, or Kish's size is only a guide.
        loose = sample.score == "censored" or sample.weights is not None
        critical = _CRITICAL[0 if loose else min(fit.n_params, 2)] / observed.n**0.5
        found[name] = Goodness(distance, None, distance > max(critical, _GROSS))
    return found


def bootstrap(
    fits: Mapping[str, Fit],
    candidates: Sequence[Candidate],
    sample: Sample,
    *,
    alpha: float,
    n_resamples: int,
    n_jobs: int | None,
    rng: Seed,
) -> dict[str, Goodness]:
    """p = (1 + resampled distances at least as large) / (1 + resamples), refitting each time."""
    found = screen(fits, sample)
    seed = int(np.random.default_rng(rng).integers(2**63))
    step = int(np.clip(_DRAWS_A_TASK // sample.n, 1, _RESAMPLES_A_TASK))
    tasks = [
        (candidate, fits[candidate.name], range(start, min(start + step, n_resamples)))
        for candidate in candidates
        if candidate.name in fits and not np.isnan(found[candidate.name].distance)
        for start in range(0, n_resamples, step)
    ]
    work = partial(_resampled_distances, sample, seed)
    done = run_each(work, tasks, "Bootstrapping the fits", n_jobs=n_jobs, prefer="processes")
    distances: dict[str, list[float]] = {name: [] for name in fits}
    for (candidate, _, _), part in zip(tasks, done, strict=True):
        distances[candidate.name] += part
    points = empirical(sample, next(iter(fits.values())).discrete)
    # Resampled rows are compared step with step, which leaves out the height of a step.
    reach = 1.0 if is_parametric(sample) else 0.5
    for name, resampled in distances.items():
        # A family that can seldom be refitted has no p-value, and keeps the screen's verdict.
        if 2 * len(resampled) >= n_resamples:
            seen = points.distance(scored_distribution(fits[name], sample), reach)
            reached = sum(each >= seen - 1e-12 for each in resampled)
            pvalue = (1 + reached) / (1 + len(resampled))
            found[name] = replace(found[name], pvalue=pvalue, poor=pvalue <= alpha)
    return found


def is_parametric(sample: Sample) -> bool:
    """Whether the fitted model says how the whole sample arose, so that it can be simulated."""
    described = sample.lower is None and sample.weights is None and sample.focus is None
    return described and sample.n <= max(_MOST_SIMULATED, sample.x.size)


def _resampled_distances(
    sample: Sample, seed: int, task: tuple[Candidate, Fit, range]
) -> list[float]:
    """Distances under the null: of data drawn from the fit, or else of resampled rows.

    Resampled rows inherit the sample's misfit, so the original gap F̂ − F is subtracted
    (Babu and Rao's correction). That needs no model of the censoring or of the weights.
    """
    candidate, fit, numbers = task
    parametric, points = is_parametric(sample), empirical(sample, fit.discrete)
    original = np.subtract(*points.beside(scored_distribution(fit, sample)))
    streams = [np.random.default_rng([seed, number]) for number in numbers]
    if parametric:
        # In one call, because quantiles without a formula take a search whatever their number.
        uniform = np.maximum([rng.random(sample.n) for rng in streams], 2.0**-54)
        draws = fit.sample_distribution.ppf(uniform)
    distances = []
    for index, rng in enumerate(streams):
        try:
            again = sample.with_values(draws[index]) if parametric else _resampled_rows(sample, rng)
            refit = fit_rows(again, candidate.family, candidate.fixed)[0]
            distribution = scored_distribution(refit, again)
        except InputError:
            continue
        if parametric:
            distances.append(empirical(again, fit.discrete).distance(distribution))
        else:
            gap = np.subtract(*Empirical(again, points.x).beside(distribution))
            distances.append(float(np.abs(gap - original).max()))
    return distances


def _resampled_rows(sample: Sample, rng: np.random.Generator) -> Sample:
    often = np.ones(sample.x.size) if sample.counts is None else sample.counts
    counts = rng.multinomial(sample.n, often / often.sum()).astype(float)
    if not counts[sample.scored].any():
        raise InputError("The resample holds no scored row.")
    return replace(sample, counts=counts).take(counts > 0)
