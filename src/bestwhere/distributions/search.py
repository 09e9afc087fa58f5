"""Finding a family's maximum likelihood, or the limit at which its supremum lies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from bestwhere.arrays import Floats
from bestwhere.distributions import newton
from bestwhere.distributions.catalogue import BUILT_IN
from bestwhere.distributions.family import Family, Limit, Params, SetAside, Theta
from bestwhere.distributions.likelihood import Likelihood
from bestwhere.distributions.sample import Sample
from bestwhere.errors import InputError, suggestion

CONVERGED, NO_MAXIMUM, NOT_CONVERGED = "converged", "no interior maximum", "not converged"
Fixed = Mapping[str, float | None]


@dataclass(frozen=True, eq=False)
class Chart:
    """Unconstrained, unit-free coordinates u for the free parameters, with u = 0 at `origin`."""

    family: Family
    origin: Theta
    fixed: Params
    # Whether the family's own `move` applies.
    own: bool

    @property
    def size(self) -> int:
        return len(self.family.parameters) - len(self.fixed)

    @property
    def floor(self) -> float:
        return support_floor(self.family, self.fixed)

    def __call__(self, u: Any) -> Theta:
        if self.own and (theta := self.family.move(self.origin, u)) is not None:
            return theta
        params, steps = self.family.to_params(self.origin), iter(u)
        unit = params.get("scale")
        for name, (low, high) in self.family.parameters.items():
            if name in self.fixed:
                params[name] = self.fixed[name]
                continue
            start, step = params[name], next(steps)
            if low > -np.inf and high < np.inf:
                params[name] = low + (high - low) / (
                    1 + (high - start) / (start - low) / np.exp(step)
                )
            elif low > -np.inf or high < np.inf:
                end = low if low > -np.inf else high
                params[name] = end + (start - end) * np.exp(step)
            else:
                params[name] = start + step * (unit if name == "loc" and unit else abs(start) + 1)
        return self.family.to_theta(params)

    def objective(self, likelihood: Likelihood) -> newton.Objective:
        return lambda u: likelihood.mean(self.family, self(u[:, :, None]), u.shape[1])


@dataclass(frozen=True, eq=False)
class Optimum:
    chart: Chart
    u: Floats
    # The average score, without the likelihood's constant.
    value: float
    status: str
    # Estimated, but at an end of the data and so held during the search.
    pinned: tuple[str, ...] = ()
    # What the family tends to when there is no interior maximum, in words and as a fit.
    tends_to: str = ""
    limit: "Optimum | None" = None

    @property
    def theta(self) -> Theta:
        return self.chart(self.u)

    @property
    def attained(self) -> "Optimum":
        """The fit whose likelihood is the one reported."""
        return self.limit or self


def support_floor(family: Family, fixed: Params) -> float:
    """A value below which no member has any probability."""
    if "loc" not in family.parameters:
        return family.support[0]
    return family.support[0] + fixed["loc"] if "loc" in fixed else -np.inf


def read_fixed(family: Family, sample: Sample, fixed: Fixed | None) -> Params:
    """The family's held parameters, overridden or (by None) freed by the user's."""
    chosen = family.held(sample)
    if fixed is not None and not isinstance(fixed, Mapping):
        raise InputError('`fixed=` maps parameter names to values, as in {"scale": 2.0}.')
    for name, value in (fixed or {}).items():
        if name not in family.parameters:
            raise InputError(
                f"{family.name} has no parameter {name!r} for `fixed=`. "
                f"{suggestion(name, family.parameters)}"
            )
        shift = family.discrete and name == "loc"
        if value is None and not shift:
            chosen.pop(name, None)
            continue
        low, high = family.parameters[name]
        if not isinstance(value, Real) or not low <= value <= high or np.isinf(value):
            raise InputError(
                f"`fixed=` gives {name!r} of {family.name} the value {value!r}. "
                f"Give a number between {low:g} and {high:g}."
            )
        if shift and value % 1:
            raise InputError(f"`fixed=` must give 'loc' of {family.name} a whole number.")
        chosen[name] = value
    return {name: np.float64(value) for name, value in chosen.items()}


def check_usable(family: Family, sample: Sample, fixed: Params) -> None:
    """Set the family aside if it cannot hold these data, or they cannot determine it."""
    floor, ceiling = support_floor(family, fixed), family.support[1]
    if ceiling < np.inf and "loc" in family.parameters:
        ceiling = fixed.get("loc", np.inf) + ceiling * fixed.get("scale", np.inf)
    exact, least, most = sample.values.x, np.inf, -np.inf
    if sample.lower is not None and sample.upper is not None:
        censored = sample.scored & (sample.lower < sample.upper)
        exact = np.sort(sample.x[sample.scored & ~censored])
        least = sample.upper[censored].min(initial=np.inf)
        most = sample.lower[censored].max(initial=-np.inf)
        scored = sample.scored
        if np.isinf(sample.upper[scored]).all() or np.isinf(sample.lower[scored]).all():
            raise SetAside(
                family.name, "every value is censored on the same side", "Check `censored=`."
            )
    first, last = (exact[0], exact[-1]) if exact.size else (np.inf, -np.inf)
    if min(first, least) < floor or (first == floor and not family.closed):
        bound = f"of {floor:g} or more" if family.closed else f"above {floor:g}"
        raise SetAside(
            family.name, f"it needs values {bound}, and the data go down to {min(first, least):g}"
        )
    if max(last, most) > ceiling or (last == ceiling and not family.closed):
        raise SetAside(
            family.name,
            f"it needs values below {ceiling:g}, and the data reach {max(last, most):g}",
        )
    if family.discrete and (fractions := exact[exact != np.floor(exact)]).size:
        raise SetAside(family.name, f"it needs whole numbers, and the data hold {fractions[0]:g}")
    free, distinct = len(family.parameters) - len(fixed), sample.values.x.size
    if sample.lower is None and distinct < (min(free, 2) if family.discrete else free):
        raise SetAside(
            family.name,
            f"its {free} parameters need as many different values, and the data have {distinct}",
            "Use more data, or hold some in `fixed=`.",
        )


def maximise(family: Family, sample: Sample, fixed: Params) -> Optimum:
    """The best member on the compressed sample, or the limit that beats it."""
    check_usable(family, sample, fixed)
    held, pinned = family.held(sample), family.pinned(sample, fixed)
    own, usual = held.keys() == fixed.keys(), held == fixed
    fixed = fixed | pinned
    likelihood = Likelihood.of(sample, family, support_floor(family, fixed), family.smooth)
    best = None
    for chart in _charts(family, likelihood, fixed, own):
        found = _from_origin(chart, likelihood)
        if best is None or found.value > best.value:
            best = found
        if best.status != NOT_CONVERGED:
            break
    if best is None:
        raise SetAside(family.name, "no parameter values were found that make the data possible")
    for limit in family.limits(sample, fixed) if usual else ():
        if limit.rival or best.status != CONVERGED:
            rival = _limit_fit(sample, limit)
            if rival is not None and rival.value > best.value - 1e-6 / likelihood.total - 1e-12:
                best = replace(best, status=NO_MAXIMUM, tends_to=limit.description, limit=rival)
    if best.status == NOT_CONVERGED:
        best = _crawled(best, likelihood)
    return replace(best, pinned=tuple(pinned)) if pinned else best


def polished(optimum: Optimum, sample: Sample) -> Optimum:
    """The optimum after going on from there with every row."""
    chart = optimum.chart
    likelihood = Likelihood.of(sample, chart.family, chart.floor, compress=False)
    found = _from_origin(replace(chart, origin=optimum.theta), likelihood, solved=False)
    return replace(found, pinned=optimum.pinned)


def _limit_fit(sample: Sample, limit: Limit) -> Optimum | None:
    key = (limit.family, limit.fixed)
    if key not in sample.shared:
        family = BUILT_IN[limit.family]
        try:
            sample.shared[key] = maximise(
                family, sample, read_fixed(family, sample, dict(limit.fixed))
            )
        except SetAside:
            sample.shared[key] = None
    return sample.shared[key]


def _charts(family: Family, likelihood: Likelihood, fixed: Params, own: bool) -> Iterator[Chart]:
    """Charts about the two likeliest starting values."""
    values = likelihood.sample.values
    starts = family.starts(values.compressed if family.smooth else values, fixed)
    if not own:
        starts = [family.to_theta(family.to_params(theta) | fixed) for theta in starts]
    if own and len(starts) == 1 and _solved(family, starts[0], likelihood):
        yield Chart(family, starts[0], fixed, own)
        return
    table = np.array(starts, dtype=float)
    scores = likelihood.mean(family, tuple(table.T[:, :, None]), len(table))
    if scores.max() == -np.inf and len(fixed) < len(family.parameters):
        # Fixed values can put every start outside the support. Look around, ever more widely.
        chart = Chart(family, tuple(table[np.isfinite(table).all(axis=1).argmax()]), fixed, False)
        u = np.random.default_rng(0).normal(size=(chart.size, 200)) * np.geomspace(0.3, 20, 200)
        table, scores = np.array(np.broadcast_arrays(*chart(u))).T, chart.objective(likelihood)(u)
    for row in np.argsort(-scores)[:2]:
        if scores[row] > -np.inf:
            yield Chart(family, tuple(table[row]), fixed, own)


def _solved(family: Family, theta: Theta, likelihood: Likelihood) -> bool:
    """Whether `theta` is a closed-form answer: nothing but plain, untruncated rows."""
    if not (family.closed_form and likelihood.sample.is_plain):
        return False
    (first, last), (low, high) = family.ends(theta), likelihood.span
    return low + family.discrete <= first and high >= last


def _from_origin(chart: Chart, likelihood: Likelihood, solved: bool = True) -> Optimum:
    family, u = chart.family, np.zeros(chart.size)
    if not u.size or (solved and chart.own and _solved(family, chart.origin, likelihood)):
        return Optimum(chart, u, float(likelihood.mean(family, chart.origin, 1)[0]), CONVERGED)
    f = chart.objective(likelihood)
    if family.smooth:
        peak = newton.climb(f, u, likelihood.total, lambda u: family.leaving(chart(u)))
    else:
        peak = newton.crawl(f, u, likelihood.total)
    edge = family.edge(chart(peak.u)) if chart.own else ""
    status = {"peak": CONVERGED, "flat": NO_MAXIMUM, "stuck": NOT_CONVERGED}[peak.end]
    if edge and status == CONVERGED:
        status = NO_MAXIMUM
    return Optimum(chart, peak.u, peak.value, status, tends_to=edge)


def _crawled(stuck: Optimum, likelihood: Likelihood) -> Optimum:
    """Go on without derivatives. A maximum that Newton's method cannot confirm lies on an edge."""
    f = stuck.chart.objective(likelihood)
    peak = newton.crawl(f, stuck.u, likelihood.total)
    again = _from_origin(replace(stuck.chart, origin=stuck.chart(peak.u)), likelihood, False)
    if again.status == NOT_CONVERGED and peak.end == "peak":
        return replace(again, status=NO_MAXIMUM)
    return again
