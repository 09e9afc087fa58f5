"""Models whose losses equal another's, or another's plus a constant."""

import numpy as np

from bestwhere.arrays import Floats, Ints


def originals(residuals: Floats, rounding: Floats) -> Ints:
    """For each column, the first one from which it differs by rounding alone; often itself.

    `rounding` bounds the error of each column in Euclidean norm. Columns that close stay close
    along any direction, so one sort finds the few pairs worth comparing in full.
    """
    n_units, n_models = residuals.shape
    # Irregular, so that no pattern in the rows is blind to it, and of norm at most one.
    direction = (np.arange(1, n_units + 1) ** 2 * 0.6180339887498949 % 1 - 0.5) / n_units**0.5
    marks = direction @ residuals
    ranked = np.argsort(marks, kind="stable")
    apart = np.diff(marks[ranked]) > rounding[ranked[1:]] + rounding[ranked[:-1]]
    first = np.arange(n_models)
    if apart.all():
        return first
    for run in np.split(ranked, np.flatnonzero(apart) + 1):
        run.sort()
        while len(run) > 1:
            distances = np.linalg.norm(residuals[:, run] - residuals[:, run[:1]], axis=0)
            same = distances <= rounding[run] + rounding[run[0]]
            first[run[same]] = run[0]
            run = run[~same]
    return first
