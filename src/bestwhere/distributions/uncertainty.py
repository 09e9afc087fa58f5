"""How far the parameters could be from the estimate: standard errors and a likelihood contour."""

from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import special

from bestwhere.arrays import Floats
from bestwhere.distributions import newton
from bestwhere.distributions.family import Theta
from bestwhere.distributions.likelihood import Likelihood
from bestwhere.distributions.sample import Sample
from bestwhere.distributions.search import CONVERGED, NO_MAXIMUM, Optimum

# The share of a standard error by which the delta method steps each way.
NUDGE = 1e-4


class Uncertainty:
    """Call with NumPy's warnings off."""

    def __init__(self, optimum: Optimum, sample: Sample) -> None:
        sample = sample.merged[0] if sample.merged else sample
        self.optimum, self.sample, self.chart = optimum, sample, optimum.chart
        self.likelihood = Likelihood.of(sample, self.chart.family, self.chart.floor, True)
        self.f = self.chart.objective(self.likelihood)
        self.robust = sample.weights is not None or sample.focus is not None

    def _scores(self) -> Floats:
        """The slope of each row's score along each coordinate."""
        chart, u, step = self.chart, self.optimum.u, 1e-5
        rows = Likelihood.for_rows(self.sample, chart.family, chart.floor).rows
        slopes = [
            rows(chart.family, chart(u + move)) - rows(chart.family, chart(u - move))
            for move in step * np.eye(u.size)
        ]
        return np.array(slopes) / (2 * step)

    @cached_property
    def information(self) -> Floats | None:
        """Minus the Hessian of the total log-likelihood; None against a wall."""
        sample, u = self.sample, self.optimum.u
        if not self.chart.family.smooth:
            # A kink has no second derivative, so the scores' outer product stands in.
            scores, often = self._scores(), 1.0 if sample.frequency is None else sample.frequency
            if sample.focus is not None and sample.row_focus is not None:
                often = often / np.where(sample.scored, sample.row_focus, 1.0)
            return (scores * often) @ scores.T
        shape = newton.measure(self.f, u, newton.measure(self.f, u, None))
        if shape is None:
            return None
        return self.likelihood.total * (shape.axes * shape.curvatures) @ shape.axes.T

    @cached_property
    def root(self) -> Floats | None:
        """R with R Rᵀ the covariance of u: H⁻¹, or H⁻¹ (Σ w² s sᵀ) H⁻¹ under weights."""
        if self.optimum.status != CONVERGED:
            return None
        if not self.chart.size:
            return np.zeros((0, 0))
        if self.information is None or not np.isfinite(self.information).all():
            return None
        curvatures, axes = np.linalg.eigh(self.information)
        if curvatures[0] <= 0:
            return None
        root = axes / np.sqrt(curvatures)
        if not self.robust:
            return root
        sample, scores = self.sample, root.T @ self._scores()
        if sample.weights is not None:
            scores = scores * sample.weights
        meat = (scores if sample.counts is None else scores * sample.counts) @ scores.T
        if not np.isfinite(meat).all():
            return None
        variances, turn = np.linalg.eigh(meat)
        return root @ turn * np.sqrt(np.maximum(variances, 0))

    def nudged(self) -> Theta | None:
        """Theta a little ahead of, then behind, the estimate along each column of `root`."""
        if self.root is None or not self.root.size:
            return None
        return self.chart(self.optimum.u[:, None] + NUDGE * np.hstack([self.root, -self.root]))

    def contours(self, alpha: float) -> list[Theta]:
        """Points all round the edge of the likelihood-ratio region with one degree of freedom.

        The least and greatest value of any one quantity on it are its profile-likelihood limits.
        """
        family, name, u = self.chart.family, self.chart.pinned, self.optimum.u
        found = [self.optimum.theta]
        if u.size:
            top, cutoff = self.f(u[:, None])[0], self._cutoff(alpha)
            centres = [self] if self.root is not None else [self, *self._inland(top, cutoff)]
            found = [centre._traced(top, cutoff) for centre in centres]
        if name:
            # The support may start lower: P(X > least of n values) is at most t with chance tⁿ.
            log_above = np.log(alpha / 2) / max(self.sample.n_effective - 1, 1)
            params, ahead = family.to_params(found[0]), family.quantile(log_above, found[0], True)
            start = params[name]
            lowered = start * (start / ahead) if name == "scale" else start - (ahead - start)
            found.append(family.to_theta(params | {name: lowered}))
        return found

    def _cutoff(self, alpha: float) -> float:
        """The deviance that is exact for a normal mean; it tends to the χ² quantile."""
        sample, size = self.sample, self.chart.size
        n = _informative_rows(sample)
        spare = max(n - size + 1, 1.0)
        cutoff = n * np.log1p(special.stdtrit(spare, alpha / 2) ** 2 / spare)
        if size > 1:
            cutoff *= 1 + self.chart.family.bartlett / n
        if self.root is None:
            # There is no sandwich to allow for the weights.
            cutoff *= sample.n / sample.n_effective
            if sample.focus is not None and sample.row_focus is not None:
                cutoff *= np.average(sample.row_focus, weights=sample.mass)
        return cutoff

    def _inland(self, top: float, cutoff: float) -> list["Uncertainty"]:
        """A second centre inside the region, since rays from an edge cannot follow a ridge."""
        chart, family = self.chart, self.chart.family
        if not chart.own:
            return []
        starts = family.starts(self.sample.values.compressed, chart.fixed)
        shares = (
            2 * self.likelihood.total * (top - self.likelihood.at_each(family, starts)) / cutoff
        )
        row = int(np.abs(shares - 0.45).argmin())
        if not shares[row] < 0.95:
            return []
        chart, u = replace(chart, origin=starts[row]), np.zeros(chart.size)
        return [Uncertainty(Optimum(chart, u, top, NO_MAXIMUM), self.sample)]

    def _traced(self, top: float, cutoff: Any) -> Theta:
        """Where rays from the optimum reach the deviance `cutoff`."""
        u, total = self.optimum.u, self.likelihood.total
        rays = (self._rough_root() if self.root is None else self.root) @ _directions(u.size)
        if self.root is not None and self.information is not None:
            # Under weights the deviance along a ray is off by this factor, and otherwise by 1.
            cutoff = cutoff * np.einsum("ik,ij,jk->k", rays, self.information, rays)

        def excess(radii: Floats, rows: Any) -> Floats:
            points = u[:, None] + rays[:, rows] * radii
            values = np.hstack([self.f(points[:, i : i + 32]) for i in range(0, radii.size, 32)])
            deviance = np.maximum(2 * total * (top - values), 0)
            return np.sqrt(deviance / np.broadcast_to(cutoff, rows.shape)[rows])

        furthest = 25 / np.abs(rays).max(axis=0)
        return self.chart(u[:, None] + rays * _crossings(excess, furthest))

    def _rough_root(self) -> Floats:
        """Directions to look in from an edge, where the curvature may be 0 or unknown."""
        size = self.chart.size
        if self.information is None or not np.isfinite(self.information).all():
            return np.eye(size) / np.sqrt(self.likelihood.total)
        curvatures, axes = np.linalg.eigh(self.information)
        return axes / np.sqrt(np.maximum(np.abs(curvatures), 0.1))


def delta_error(nudged: Any) -> Any:
    """The standard error of a quantity, from its values at `Uncertainty.nudged` (last axis)."""
    ahead, behind = np.split(np.asarray(nudged), 2, axis=-1)
    return np.hypot.reduce(np.abs(ahead - behind), axis=-1) / (2 * NUDGE)


def _informative_rows(sample: Sample) -> float:
    """The rows that are neither left out nor open-ended, discounted for unequal weights."""
    seen = sample.scored
    if sample.lower is not None and sample.upper is not None:
        seen = seen & np.isfinite(sample.upper - sample.lower)
    rows = seen.sum() if sample.counts is None else sample.counts[seen].sum()
    return max(float(rows), sample.n / 4, 2.0) * sample.n_effective / sample.n


@cache
def _directions(d: int) -> Floats:
    """Unit vectors, as columns, spread over the sphere."""
    if d == 1:
        return np.array([[-1.0, 1.0]])
    if d == 2:
        angles = np.arange(64) * np.pi / 32
        return np.array([np.cos(angles), np.sin(angles)])
    if d == 3:
        heights, angles = np.linspace(-1, 1, 400), np.arange(400) * np.pi * (3 - np.sqrt(5))
        widths = np.sqrt(1 - heights**2)
        return np.array([widths * np.cos(angles), widths * np.sin(angles), heights])
    draws = np.random.default_rng(0).normal(size=(d, 2000))
    return draws / np.linalg.norm(draws, axis=0)


def _crossings(excess: Any, furthest: Floats) -> Floats:
    """The radius on each ray at which `excess`, 0 at the centre and nearly linear, reaches 1.

    SciPy's vectorised root finder needs a bracket, which would take as many steps as this does.
    """
    inner, outer = np.zeros(furthest.size), np.full(furthest.size, np.inf)
    last, last_value = np.zeros(furthest.size), np.zeros(furthest.size)
    radii, open_ = np.minimum(2.0, furthest), np.ones(furthest.size, bool)
    for _ in range(16):
        value = np.ones(radii.size)
        value[open_] = excess(radii[open_], open_)
        inner = np.where(open_ & (value < 1.002), radii, inner)
        outer = np.where(value > 1, radii, outer)
        open_ &= (np.abs(value - 1) > 0.002) & (inner < furthest)
        if not open_.any():
            break
        secant = radii + (1 - value) * (radii - last) / (value - last_value)
        halfway = np.where(np.isinf(outer), 3 * radii, (inner + outer) / 2)
        usable = (secant > inner) & (secant < np.minimum(outer, 3 * radii))
        last, last_value = radii, value
        radii = np.minimum(np.where(usable, secant, halfway), furthest)
    return inner
