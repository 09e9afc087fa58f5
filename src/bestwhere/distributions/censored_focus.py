"""The focus on a censored row, whose value is unknown.

The focused score is unbiased if such a row is weighted by E[w(X) | its interval]. Families can be
compared only on the same weights, so that is taken under one pilot fit, made without the focus.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from bestwhere.arrays import Floats
from bestwhere.distributions import search
from bestwhere.distributions.catalogue import BUILT_IN
from bestwhere.distributions.family import SetAside
from bestwhere.distributions.likelihood import Likelihood
from bestwhere.distributions.quadrature import Cells, usable
from bestwhere.distributions.sample import Sample, Weighting, restrict

# Flexible families that between them hold, or come close to, most others.
_PILOTS = {
    False: ("burr12", "gamma", "invgamma", "lognorm", "genpareto", "genextreme", "t", "logistic"),
    True: ("nbinom", "zipf"),
}


def with_expected_focus(sample: Sample, discrete: bool) -> Sample:
    """The sample with each censored row's focus filled in. Call with NumPy's warnings off."""
    if sample.focus is None or sample.lower is None or sample.upper is None:
        return sample
    key = ("expected focus", discrete)
    if key not in sample.shared:
        row_focus = _expected(sample, sample.focus, sample.lower, sample.upper, discrete)
        sample.shared[key] = replace(sample, row_focus=row_focus)
    return sample.shared[key]


def _expected(
    sample: Sample, focus: Weighting, lower: Floats, upper: Floats, discrete: bool
) -> Floats | None:
    plain = restrict(replace(sample, focus=None))
    pilots = []
    for name in _PILOTS[discrete]:
        with suppress(SetAside):
            family = BUILT_IN[name]
            pilots.append(search.maximise(family, plain, search.read_fixed(family, plain, None)))
    pilots = [pilot for pilot in pilots if pilot.spike is None]
    if not pilots:
        return sample.row_focus
    pilot = max(pilots, key=lambda each: each.value * sample.n - each.chart.size).attained
    family = pilot.chart.family
    likelihood = Likelihood.of(plain, family, pilot.chart.floor, compress=True)
    rows = (lower < upper) & plain.scored
    low, high = lower[rows], upper[rows]
    bias = sample.bias or np.ones_like

    def log_mass(weighting: Weighting) -> Floats:
        ends = np.concatenate([low, high])
        cells = Cells.around(weighting, likelihood.anchors, likelihood.span, discrete, ends)
        return cells.log_between(low, high, cells.log_masses(family, pilot.theta))

    expected = np.exp(log_mass(lambda x: usable(bias, x) * usable(focus, x)) - log_mass(bias))
    row_focus = np.array(sample.row_focus)
    row_focus[rows] = np.where(np.isfinite(expected), expected, row_focus[rows])
    return np.minimum(row_focus, 1) if sample.score == "censored" else row_focus
