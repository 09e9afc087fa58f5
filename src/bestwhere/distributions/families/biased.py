"""The law of a sample drawn in proportion to δ: δ(x) f(x) / E[δ(X)]."""

from typing import Any

import numpy as np

from bestwhere.arrays import Floats
from bestwhere.distributions import quadrature
from bestwhere.distributions.family import Family, Params, Theta
from bestwhere.distributions.sample import Weighting


class Biased(Family):
    """One distribution, in the form of a family with no parameters."""

    def __init__(
        self,
        population: Family,
        theta: Theta,
        bias: Weighting,
        anchors: Floats,
        span: tuple[float, float],
    ) -> None:
        self.population, self.theta, self.bias, self.span = population, theta, bias, span
        self.name, self.discrete = f"biased {population.name}", population.discrete
        self.parameters = {}
        first, last = population.ends(theta)
        low, high = max(float(first) - self.discrete, span[0]), min(float(last), span[1])
        self.support = (low + self.discrete, high)
        cells = quadrature.Cells.around(bias, anchors, (low, high), self.discrete)
        self.edges = cells.edges
        self.below, self.above = quadrature.running_totals(cells.log_masses(population, theta))

    def to_params(self, theta: Theta) -> Params:
        return self.population.to_params(self.theta)

    def logpdf(self, x: Any, theta: Theta) -> Any:
        weight = quadrature.usable(self.bias, np.asarray(x))
        return np.log(weight) + self.population.logpdf(x, self.theta) - self.above[0]

    def _place(self, x: Any) -> tuple[Any, Any]:
        x = np.clip(np.floor(x) if self.discrete else x, self.edges[0], self.edges[-1])
        return np.asarray(x), np.maximum(self.edges.searchsorted(x), 1)

    def _log_mass(self, low: Any, high: Any) -> Any:
        x, weights = quadrature.nodes(np.asarray(low), np.asarray(high), self.discrete)
        density, bias = self.population.logpdf(x, self.theta), quadrature.usable(self.bias, x)
        average = quadrature.cell_averages(density, weights, bias)
        return np.log(average) + self.population.log_between(low, high, self.theta)

    def logcdf(self, x: Any, theta: Theta) -> Any:
        x, edge = self._place(x)
        part = self._log_mass(self.edges[edge - 1], x)
        return np.logaddexp(self.below[edge - 1], part) - self.above[0]

    def logsf(self, x: Any, theta: Theta) -> Any:
        x, edge = self._place(x)
        return np.logaddexp(self.above[edge], self._log_mass(x, self.edges[edge])) - self.above[0]
