"""Residuals put in a form that keeps their digits: scaled, centred, and with copies set aside."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bestwhere.arrays import Bools, Floats, Ints
from bestwhere.confidence.elimination import Elimination

_ROUNDING = 16 * np.finfo(np.float64).eps
# A long sum rounds more than its terms do.
_SUMMED_ROUNDING = 64
# Magnitudes are capped at this many times the usual one, so that their powers stay finite.
_WILDEST = 1e50
_UNITS_THAT_PROVE_A_CONSTANT = 10


@dataclass(frozen=True, eq=False)
class Residuals:
    """The models that differ by more than a constant, in order of rising mean."""

    # The unit of each model given. All but the wildest share one.
    sizes: Floats
    # The means, less a constant, and a bound on their rounding errors.
    gaps: Floats
    tie: Floats
    # Each (models, units), less what the models have in common.
    tables: list[Floats]
    # For each model given, in order of rising mean: the one here that it equals up to a constant,
    # and whether that constant makes it worse.
    source: Ints
    worse: Bools

    def restore(self, found: Elimination, n_units: int) -> Elimination:
        """A result for all the models given, in their units. Worse copies leave first."""
        margins = found.margins[:, self.source] * np.maximum(self.sizes, self.sizes[0])
        if len(self.gaps) == len(self.source):
            return replace(found, margins=margins)
        chance = 0.0
        if n_units < _UNITS_THAT_PROVE_A_CONSTANT:
            # Counts of mistakes can differ equally in a few units by chance: use the sign test.
            chance = math.comb(len(self.source), 2) / 2 ** (n_units - 1)
            margins[:, self.worse & (self.source == 0)] = np.inf
        pvalues = found.pvalues[self.source]
        pvalues[self.worse] = np.minimum(pvalues[self.worse], chance)
        return replace(
            found,
            pvalues=pvalues,
            statistics=np.where(self.worse, np.inf, found.statistics[self.source]),
            margins=margins,
            order=np.lexsort((np.argsort(found.order)[self.source], self.worse, -pvalues)),
        )


def residuals_of(tables: list[Floats], means: Floats, ranked: Ints) -> Residuals:
    """Prepare (units, models) tables of contributions to the errors of `means`.

    `ranked` puts the models in order of rising mean.
    """
    rows, means = (tables[0] if len(tables) == 1 else np.vstack(tables)).T[ranked], means[ranked]
    magnitudes = np.abs(means) + rows.shape[1] * np.maximum(rows.max(axis=1), -rows.min(axis=1))
    size = np.sort(magnitudes)[(len(means) - 1) // 2] or magnitudes.max() or 1.0
    rows = np.ascontiguousarray(rows)
    # Beside a model this wild the others are nothing, so shrinking it changes none of its tests.
    sizes = np.maximum(size, magnitudes / _WILDEST)
    rows /= sizes[:, None]
    gaps = np.maximum.accumulate((means - means[magnitudes.argmin()]) / sizes)
    tie = _ROUNDING * magnitudes / sizes

    original = _originals(rows, tie)
    worse = gaps - gaps[original] > _SUMMED_ROUNDING * (tie + tie[original])
    distinct = np.flatnonzero(original == np.arange(len(original)))
    if len(distinct) < len(original):
        rows, gaps, tie = rows[distinct], gaps[distinct], tie[distinct]

    # Only differences matter, so an average of the models can go. A wild one counts for little.
    spreads = np.vecdot(rows, rows) + 1e-300
    usual = np.sort(spreads)[:2][-1]
    say = usual / np.maximum(spreads, usual)
    rows -= (say / say.sum()) @ rows
    parts = [rows] if len(tables) == 1 else np.split(rows, [len(tables[0])], axis=1)
    return Residuals(sizes, gaps, tie, parts, np.searchsorted(distinct, original), worse)


def _originals(rows: Floats, rounding: Floats) -> Ints:
    """For each row, the first from which it differs by rounding alone; usually itself.

    `rounding` bounds a row's error in Euclidean norm. Rows that close stay close along any
    direction, so one sort finds the few pairs worth comparing in full.
    """
    # Irregular, so that no pattern in the units is blind to it, and of norm below one.
    golden = np.arange(1.0, rows.shape[1] + 1) ** 2 * 0.6180339887498949
    marks = rows @ (golden - np.rint(golden)) / len(golden) ** 0.5
    by_mark = np.argsort(marks, kind="stable")
    marks, slack = marks[by_mark], rounding[by_mark]
    apart = marks[1:] - marks[:-1] > slack[1:] + slack[:-1]
    original = np.arange(len(rows))
    if apart.all():
        return original
    for run in np.split(by_mark, np.flatnonzero(apart) + 1):
        run.sort()
        while len(run) > 1:
            distances = np.linalg.norm(rows[run] - rows[run[0]], axis=1)
            same = distances <= rounding[run] + rounding[run[0]]
            same[0] = True
            original[run[same]] = run[0]
            run = run[~same]
    return original
