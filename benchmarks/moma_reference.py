"""MoMa step by step as section 3 of the paper prints it, for tests and timing to compare with.

It assumes that no two rows are equally far from a centre.
"""

import math

import numpy as np


def line_by_line(X, losses, p, d1, d2, rng):
    """The parts V as lists of rows, and their models α."""
    points = (X - X.mean(axis=0)) / X.std(axis=0)
    parts, models = [], []
    left = np.arange(len(X))  # I
    d = min(max(math.floor(p * len(X)), d1), d2)

    def closest(centre):
        return int(((points[left] - points[centre]) ** 2).sum(axis=1).argmin())

    def best(rows):
        return int(losses[rows].sum(axis=0).argmin())

    while len(left) >= d:  # II
        place = rng.integers(len(left))  # (2)
        centre = left[place]
        ball, left = np.array([centre]), np.delete(left, place)
        for _ in range(d - 1):  # (3)
            place = closest(centre)
            ball, left = np.append(ball, left[place]), np.delete(left, place)
        model = challenger = best(ball)  # (4), (5)
        while challenger == model and len(left):  # (6)
            place = closest(centre)
            challenger = best(np.append(ball, left[place]))
            if challenger == model:
                ball, left = np.append(ball, left[place]), np.delete(left, place)
        parts.append(sorted(ball.tolist()))  # (7), with j* as Proposition 3.2 needs
        models.append(model)
    if len(left):  # III
        parts.append(left.tolist())
        models.append(best(left))
    return parts, models
