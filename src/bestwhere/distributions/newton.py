"""Maximising a function of a few unconstrained numbers that is cheap to evaluate in batches.

Newton's method on central differences. All points of a stencil go through NumPy in one call, so
a step costs little more than one evaluation, where SciPy's optimisers make one call a point. The
stencil is laid along the axes of the last Hessian and scaled to them, which keeps it accurate on
narrow ridges.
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

_STEP, _WIDEST = 1e-4, 1.5e-3
_SHORTER = 0.5 ** np.arange(1, 15)
_MOST_STEPS = 150


@dataclass(frozen=True, eq=False)
class Peak:
    u: Floats
    value: float
    # "flat": the function levels off without turning down. "left": stopped by `leaving`.
    # "stuck": no maximum was confirmed.
    end: Literal["peak", "flat", "left", "stuck"]


@dataclass(frozen=True, eq=False)
class Shape:
    """The function near a point, along the orthonormal `axes` (columns) of its Hessian."""

    u: Floats
    value: float
    slopes: Floats
    # Minus the second derivatives, least first.
    curvatures: Floats
    axes: Floats

    @property
    def steps(self) -> Floats:
        return _STEP / np.sqrt(np.maximum(np.abs(self.curvatures), (_STEP / _WIDEST) ** 2))

    def moves(self, reach: float) -> Floats:
        """Newton's step along each axis, uphill whatever the curvature, and at most `reach`."""
        moves = self.slopes / np.maximum(np.abs(self.curvatures), 1e-9)
        return np.minimum(np.maximum(moves, -reach), reach)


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


def measure(f: Objective, u: Floats, near: Shape | None) -> Shape | None:
    """The shape at `u`, or None if that is impossible or lies against a wall."""
    d = u.size
    offsets, differences = _stencil(d)
    axes, steps = (np.eye(d), np.full(d, _STEP)) if near is None else (near.axes, near.steps)
    for _ in range(5):
        values = f(u[:, None] + (axes * steps) @ offsets)
        if values[0] == -np.inf:
            return None
        if values.min() > -np.inf:
            parts, back = differences @ (values - values[0]), axes / steps
            hessian = back @ parts[d:].reshape(d, d) @ back.T
            if not np.isfinite(hessian).all():
                return None
            curvatures, turned = np.linalg.eigh(hessian)
            return Shape(u, float(values[0]), back @ parts[:d] @ turned, curvatures, turned)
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
        moves = shape.moves(reach)
        if shape.curvatures[0] < -1e-5:
            # A saddle has no slope to follow.
            moves[0] = np.copysign(max(abs(moves[0]), reach / 8), shape.slopes[0])
        gain = float(moves @ (shape.slopes - shape.curvatures * moves / 2))
        step, longest = shape.axes @ moves, np.abs(moves).max()
        level: Literal["peak", "flat"] = "flat" if is_flat(shape, n) else "peak"
        if gain < min(1e-7, 1e-3 / n) and longest < 3e-4 and level == "peak":
            return Peak(shape.u + step, shape.value + gain, level)
        if gain < max(1e-7 / n, 1e-14):
            return Peak(shape.u, shape.value, level)
        ahead = _stride(f, shape, step)
        if ahead is None:
            share = _SHORTER[f(shape.u[:, None] + step[:, None] * _SHORTER).argmax()]
            ahead, reach = measure(f, shape.u + share * step, shape), max(longest / 3, 1e-3)
        elif longest >= reach:
            reach = min(2 * reach, 4.0)
        if ahead is None or ahead.value <= shape.value:
            return Peak(shape.u, shape.value, level if gain < max(1e-4 / n, 1e-9) else "stuck")
        shape = ahead
        if count > 3 and leaving(shape.u):
            return Peak(shape.u, shape.value, "left")
    return Peak(shape.u, shape.value, "stuck")


def _stride(f: Objective, shape: Shape, step: Floats) -> Shape | None:
    """The shape after a full step, if that is higher.

    A step along a curved ridge falls off its side, so it may first climb back across.
    """
    ahead = measure(f, shape.u + step, shape)
    if ahead is not None and ahead.value <= shape.value and step.size > 1:
        across = ahead.axes[:, 1:] @ ahead.moves(1.0)[1:]
        ahead = measure(f, ahead.u + across, ahead)
    return ahead if ahead is not None and ahead.value > shape.value else None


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
