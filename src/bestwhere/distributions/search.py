"""Finding a family's maximum likelihood, or the limit at which its supremum lies."""

from collections.abc import Iterator, Mapping, Sequence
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
IMPOSSIBLE = "no parameter values were found that make the data possible"
# A start that trails the best peak by more than this per row is not worth a search.
_WITHIN_REACH = 0.05
Fixed = Mapping[str, float | None]


@dataclass(frozen=True, eq=False)
class Chart:
    """Unconstrained, unit-free coordinates u for the free parameters, with u = 0 at `origin`."""

    family: Family
    origin: Theta
    fixed: Params
    # Whether the family's own `move` applies.
    own: bool
    # The one of `fixed`, if any, that was estimated by the least value.
    pinned: str = ""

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
    # What the family tends to when there is no interior maximum, in words and as a fit.
    tends_to: str = ""
    limit: "Optimum | None" = None
    # The value that the density has collapsed onto, if it has.
    spike: float | None = None
    # Whether it owes nothing to the compression of the sample.
    exact: bool = False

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
    """The family's usually fixed parameters, overridden or (by None) freed by the user's."""
    chosen = family.usually_fixed(sample)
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
    default, pinned = family.usually_fixed(sample), family.pinned(sample, fixed)
    own, usual = default.keys() == fixed.keys(), default == fixed
    fixed = fixed | pinned
    likelihood = Likelihood.of(sample, family, support_floor(family, fixed), compress=True)
    found, gone = [], False
    for chart in _charts(family, likelihood, fixed, own):
        chart = replace(chart, pinned=next(iter(pinned))) if pinned else chart
        found.append(last := _from_origin(chart, likelihood))
        gone = usual and family.leaves_for_good and sample.is_plain and family.leaving(last.theta)
        if last.status == CONVERGED or last.tends_to or gone:
            break
    if not found:
        raise SetAside(family.name, IMPOSSIBLE)
    best = max(found, key=lambda each: (each.spike is None, each.value))
    if best.spike is not None:
        return best
    if usual and not gone:
        best = _higher_peak(best, likelihood)
    limits = family.limits(sample, fixed) if usual else ()
    best = _against(limits, best, likelihood)
    if best.status == NOT_CONVERGED:
        best = _against(limits, _persevere(best, likelihood), likelihood)
    return best


def _higher_peak(best: Optimum, likelihood: Likelihood) -> Optimum:
    """`best`, or a higher interior maximum near one of the family's `other_starts`."""
    family, fixed, values = best.chart.family, best.chart.fixed, likelihood.sample.values
    # In a small sample a few close values make a peak by chance.
    if values.x.size < 30 or not (starts := family.other_starts(values.compressed, fixed)):
        return best
    scores = likelihood.at_each(family, starts)
    if scores.max() < best.value - _WITHIN_REACH:
        return best
    other = _from_origin(replace(best.chart, origin=starts[int(scores.argmax())]), likelihood)
    higher = other.value > best.value + 1e-6 / likelihood.total
    return other if higher and other.status == CONVERGED and other.spike is None else best


def _against(limits: Sequence[Limit], best: Optimum, likelihood: Likelihood) -> Optimum:
    """`best`, marked with the highest limit that is at least as good."""
    for limit in limits:
        if limit.rival or best.status != CONVERGED:
            rival = _limit_fit(likelihood.sample, limit)
            slack = 1e-6 / likelihood.total + 1e-12
            if rival and rival.spike is None and rival.attained.value > best.attained.value - slack:
                words = rival.tends_to or limit.description
                best = replace(best, status=NO_MAXIMUM, tends_to=words, limit=rival.attained)
    return best


def polished(optimum: Optimum, sample: Sample) -> Optimum:
    """The optimum after going on from there with every row."""
    chart = optimum.chart
    likelihood = Likelihood.of(sample, chart.family, chart.floor, compress=False)
    return _from_origin(replace(chart, origin=optimum.theta), likelihood, fresh=False)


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
    """Charts about the likeliest starting value, then about a few that differ from it."""
    values = likelihood.sample.values
    starts = family.starts(values.compressed if family.smooth else values, fixed)
    if not own:
        starts = [family.to_theta(family.to_params(theta) | fixed) for theta in starts]
    if own and _solved(family, starts[0], likelihood):
        yield Chart(family, starts[0], fixed, own)
        return
    table, scores = np.array(starts, dtype=float), likelihood.at_each(family, starts)
    if scores.max() == -np.inf and len(fixed) < len(family.parameters):
        # Fixed values can put every start outside the support. Look around, ever more widely.
        chart = Chart(family, tuple(table[np.isfinite(table).all(axis=1).argmax()]), fixed, False)
        u = np.random.default_rng(0).normal(size=(chart.size, 200)) * np.geomspace(0.3, 20, 200)
        table, scores = np.array(np.broadcast_arrays(*chart(u))).T, chart.objective(likelihood)(u)
    ranked = np.argsort(-scores)[: np.count_nonzero(scores > -np.inf)][:12]
    for row in dict.fromkeys(ranked[[0, ranked.size // 2, -1]] if ranked.size else ()):
        yield Chart(family, tuple(table[row]), fixed, own)


def _solved(family: Family, theta: Theta, likelihood: Likelihood) -> bool:
    """Whether `theta` is a closed-form answer: nothing but plain, untruncated rows."""
    if not (family.closed_form and likelihood.sample.is_plain):
        return False
    (first, last), (low, high) = family.ends(theta), likelihood.span
    return low + family.discrete <= first and high >= last


def _from_origin(chart: Chart, likelihood: Likelihood, fresh: bool = True) -> Optimum:
    """A search. A `fresh` one may end at a closed form, or give up on the way to a limit."""
    family, u = chart.family, np.zeros(chart.size)
    if not u.size or (fresh and chart.own and _solved(family, chart.origin, likelihood)):
        value = float(likelihood.mean(family, chart.origin, 1)[0])
        return Optimum(chart, u, value, CONVERGED, exact=not (u.size and family.smooth))

    def remote(theta: Theta) -> bool:
        """Whether the region lies so far out in a tail that only the tail's limit matters."""
        return bool(family.log_between(*likelihood.span, theta) < -3000)

    def leaving(u: Floats) -> bool:
        theta = chart(u)
        if fresh and (remote(theta) or family.leaving(theta)):
            return True
        return np.abs(u).max() > 5 and _spike(chart, theta, likelihood, 1e4) is not None

    f, n = chart.objective(likelihood), likelihood.total
    peak = newton.climb(f, u, n, leaving) if family.smooth else newton.crawl(f, u, n)
    theta = chart(peak.u)
    status = {"peak": CONVERGED, "flat": NO_MAXIMUM}.get(peak.end, NOT_CONVERGED)
    edge = family.edge(theta, chart.origin) if chart.own and status != NOT_CONVERGED else ""
    if edge or ((status == CONVERGED or not fresh) and remote(theta)):
        status = NO_MAXIMUM
    spike = None if status == CONVERGED else _spike(chart, theta, likelihood, 20)
    if spike is None and family.collapses and likelihood.tied:
        spike = _spike(chart, theta, likelihood, 2, ties_only=True)
    return Optimum(chart, peak.u, peak.value, status, tends_to=edge, spike=spike)


def _spike(
    chart: Chart, theta: Theta, likelihood: Likelihood, times: float, ties_only: bool = False
) -> float | None:
    """A value where density × the gap to its neighbour is many `times` all the probability."""
    family, exact = chart.family, likelihood.terms[0]
    # A family cannot close in on a value when it starts at a fixed point below them all.
    bounded = family.discrete or (chart.floor > -np.inf and not family.closed)
    if bounded or exact.high is not None:
        return None
    gaps = np.diff(exact.low, prepend=-np.inf, append=np.inf)
    nearest = np.minimum(np.minimum(gaps[:-1], gaps[1:]), likelihood.sample.values.sd)
    density = family.logpdf(exact.low, theta) - family.log_between(*likelihood.span, theta)
    promised = np.fmax(density + np.log(nearest), -np.inf)
    if ties_only:
        promised[exact.w < max(2, likelihood.total / 10)] = -np.inf
    return float(exact.low[promised.argmax()]) if promised.max() > np.log(times) else None


def _persevere(stuck: Optimum, likelihood: Likelihood) -> Optimum:
    """Go on with Newton's method, then without derivatives.

    A maximum that only the second can find lies against a wall, and so is not interior.
    """
    chart = stuck.chart
    peak = newton.climb(chart.objective(likelihood), stuck.u, likelihood.total, lambda u: False)
    if peak.end == "stuck":
        peak = newton.crawl(chart.objective(likelihood), peak.u, likelihood.total)
    # A hair short of the end, which may be so near a wall that rounding would cross it.
    u = peak.u + 1e-10 * (stuck.u - peak.u)
    again = _from_origin(replace(chart, origin=chart(u)), likelihood, fresh=False)
    possible = np.isfinite(likelihood.mean(chart.family, again.theta, 1))
    if not (possible and again.value >= stuck.value):
        return stuck
    if again.status == NOT_CONVERGED and peak.end != "stuck":
        return replace(again, status=NO_MAXIMUM)
    return again
