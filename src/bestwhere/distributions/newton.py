"""Maximising a function of a few unconstrained numbers that is cheap to evaluate in batches.

Newton's method on central differences. All points of a stencil go through NumPy in one call, so
a step costs little more than one evaluation. The stencil is laid along the axes of the last
Hessian and scaled to them, which keeps it accurate on narrow ridges.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Literal

import numpy as np

from bestwhere.arrays import Floats

# Takes points as columns and gives the average log-likelihood at each, or −∞.
Objective = Callable[[Floats], Floats]

_STEP, _WIDEST = 2e-4, 3e-3
_SHORTER = 0.5 ** np.arange(1, 15)
_MOST_STEPS = 150


@dataclass(frozen=True, eq=False)
class Peak:
    u: Floats
    value: float
    # "flat": the function levels off without turning down. "stuck": no maximum was confirmed.
    end: Literal["peak", "flat", "stuck"]


@dataclass(frozen=True, eq=False)
class Shape:
    """The function near a point, along the orthonormal `axes` (columns) of its Hessian."""

    value: float
    slopes: Floats
    # Minus the second derivatives, least first.
    curvatures: Floats
    axes: Floats

    @property
    def steps(self) -> Floats:
        return _STEP / np.sqrt(np.maximum(np.abs(self.curvatures), (_STEP / _WIDEST) ** 2))


@cache
def _stencil(d: int) -> tuple[Floats, Floats]:
    """Offsets, and the matrix that turns values there into a gradient and minus a Hessian."""
    eye, pairs = np.eye(d), list(combinations(range(d), 2))
    forward = [*eye, *(eye[i] + eye[j] for i, j in pairs)]
    offsets = np.array([np.zeros(d), *forward, *(-row for row in forward)])
    pick = np.eye(len(offsets))
    centre, ahead, behind = pick[0], pick[1 : len(forward) + 1], pick[len(forward) + 1 :]
    second = 2 * centre - ahead - behind
    hessian = np.zeros((d, d, len(offsets)))
    hessian[range(d), range(d)] = second[:d]
    for row, (i, j) in zip(second[d:], pairs, strict=True):
        hessian[i, j] = hessian[j, i] = (row - second[i] - second[j]) / 2
    return offsets.T, np.vstack([(ahead - behind)[:d] / 2, hessian.reshape(d * d, -1)])


def measure(f: Objective, u: Floats, near: Shape | None, above: float = -np.inf) -> Shape | None:
    """The shape at `u`, or None if its value is not `above` that, or it lies against a wall."""
    d = u.size
    offsets, differences = _stencil(d)
    axes, steps = (np.eye(d), np.full(d, _STEP)) if near is None else (near.axes, near.steps)
    for _ in range(5):
        values = f(u[:, None] + (axes * steps) @ offsets)
        if not values[0] > above:
            return None
        if values.min() > -np.inf:
            parts, back = differences @ (values - values[0]), axes / steps
            curvatures, turned = np.linalg.eigh(back @ parts[d:].reshape(d, d) @ back.T)
            return Shape(float(values[0]), back @ parts[:d] @ turned, curvatures, turned)
        steps = steps / 16
    return None


def is_flat(shape: Shape, n: float) -> bool:
    return shape.curvatures[0] < max(1e-3 / n, 3e-8)


def climb(f: Objective, u: Floats, n: float, leaving: Callable[[Floats], bool]) -> Peak:
    """Newton's method from `u`, for a likelihood of n rows, until `leaving` says to give up."""
    shape = measure(f, u, None)
    if shape is None:
        return Peak(u, float(f(u[:, None])[0]), "stuck")
    reach = 1.0
    for count in range(_MOST_STEPS):
        slopes, curvatures = shape.slopes, np.maximum(np.abs(shape.curvatures), 1e-9)
        moves = np.minimum(np.maximum(slopes / curvatures, -reach), reach)
        if shape.curvatures[0] < -1e-5:
            # A saddle has no slope to follow.
            moves[0] = np.copysign(max(abs(moves[0]), reach / 8), slopes[0])
        gain = float(moves @ (slopes - shape.curvatures * moves / 2))
        step, longest = shape.axes @ moves, np.abs(moves).max()
        if gain < min(1e-7, 1e-3 / n) and longest < 2e-3 and not is_flat(shape, n):
            return Peak(u + step, shape.value + gain, "peak")
        if gain < max(1e-7 / n, 1e-14):
            return Peak(u, shape.value, "flat" if is_flat(shape, n) else "peak")
        ahead = measure(f, u + step, shape, above=shape.value)
        if ahead is None:
            values = f(u[:, None] + step[:, None] * _SHORTER)
            share = _SHORTER[values.argmax()]
            step, reach = step * share, max(2 * share * longest, 1e-3)
            ahead = measure(f, u + step, shape, above=shape.value)
        elif longest >= reach:
            reach = min(2 * reach, 4.0)
        if ahead is None:
            if gain > max(1e-4 / n, 1e-9):
                break
            return Peak(u, shape.value, "flat" if is_flat(shape, n) else "peak")
        u, shape = u + step, ahead
        if count > 3 and leaving(u):
            return Peak(u, shape.value, "flat")
    return Peak(u, shape.value, "stuck")


def crawl(f: Objective, u: Floats, n: float) -> Peak:
    """Nelder and Mead's method, for kinks and walls. Restarted until it stops gaining."""
    from scipy.optimize import minimize

    value = float(f(u[:, None])[0])
    for size in (0.1, 0.02, 0.1, 0.004):
        simplex = u + np.vstack([np.zeros(u.size), size * np.eye(u.size)])
        options = {"initial_simplex": simplex, "xatol": 1e-6, "fatol": 1e-7 / n}
        found = minimize(lambda v: -f(v[:, None])[0], u, method="Nelder-Mead", options=options)
        gain, u, value = -found.fun - value, found.x, -found.fun
        if gain < 1e-5 / n:
            return Peak(u, value, "peak")
    return Peak(u, value, "stuck")
