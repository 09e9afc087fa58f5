"""How far apart two rows are, whatever their features hold.

Numbers and dates are standardised. Differing in a category adds 2 to the squared distance, which
is what two random rows differ by on a standardised number. A missing number sits at the mean, and
being missing is one more category.
"""

from dataclasses import asdict, dataclass

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.compiled import njit
from bestwhere.regions.features import Feature, Features
from bestwhere.storage import State

MISMATCH = 2.0
# Far enough to be outside every ball, and near enough that its square is finite.
_FARTHEST = 1e100


@dataclass(frozen=True)
class Axis:
    """One coordinate: a feature's standardised number, its category, or whether it is missing."""

    feature: int
    holds: str
    mean: float = 0.0
    scale: float = 1.0

    def place(self, values: Floats | Ints) -> Floats:
        # Labels lie 2 apart, so that any two of them reach the cap of MISMATCH.
        if self.holds == "category":
            return 2 * values.astype(np.float64)
        known = np.isfinite(values)
        if self.holds == "missing":
            return 2.0 * ~known
        with np.errstate(over="ignore"):
            standard = np.where(known, values / self.scale - self.mean / self.scale, 0.0)
        return standard.clip(-_FARTHEST, _FARTHEST)


@dataclass(frozen=True)
class Space:
    """Coordinates in which the squared distance is Σ min((a − b)², cap) over the axes."""

    axes: tuple[Axis, ...] = ()

    @classmethod
    def of(cls, features: Features) -> "Space":
        """Constant features and identifiers get no axis: they set all rows equally far apart."""
        axes = []
        for index, feature in enumerate(features.schema):
            values = features.column(index)
            if not feature.is_ordered:
                if 1 < np.bincount(values + 1).max() < len(values):
                    axes.append(Axis(index, "category"))
                continue
            known = values[np.isfinite(values)]
            if len(known) and known.min() < known.max():
                size = np.abs(known).max()
                mean, scale = (known / size).mean() * size, (known / size).std() * size
                axes.append(Axis(index, "number", float(mean), float(scale)))
            if 0 < len(known) < len(values):
                axes.append(Axis(index, "missing"))
        return cls(tuple(axes))

    @property
    def used_features(self) -> list[int]:
        return sorted({axis.feature for axis in self.axes})

    @property
    def caps(self) -> Floats:
        return np.array([np.inf if axis.holds == "number" else MISMATCH for axis in self.axes])

    def points(self, features: Features) -> Floats:
        """The rows' coordinates, of shape (n_rows, n_axes)."""
        points = np.empty((len(self.axes), features.n_rows))
        for own, axis in zip(points, self.axes, strict=True):
            own[:] = axis.place(features.column(axis.feature))
        return np.ascontiguousarray(points.T)

    def to_state(self) -> list[State]:
        return [asdict(axis) for axis in self.axes]

    @classmethod
    def from_state(cls, state: list[State], schema: tuple[Feature, ...]) -> "Space":
        axes = []
        for saved in state:
            index = range(len(schema)).index(saved["feature"])
            axis = Axis(index, saved["holds"], float(saved["mean"]), float(saved["scale"]))
            allowed = ("number", "missing") if schema[index].is_ordered else ("category",)
            if not (axis.holds in allowed and np.isfinite(axis.mean) and 0 < axis.scale < np.inf):
                raise ValueError("an axis does not suit its feature")
            axes.append(axis)
        return cls(tuple(axes))


# Both kernels add the axes in one order, so a row on a ball's edge is inside it for both.
@njit(cache=True, nogil=True)
def squared_distances(points: Floats, rows: Ints, centre: int, caps: Floats) -> Floats:
    """From row `centre` to each of `rows`."""
    distances = np.empty(len(rows))
    for place, row in enumerate(rows):
        total = 0.0
        for axis in range(len(caps)):
            step = points[row, axis] - points[centre, axis]
            total += min(step * step, caps[axis])
        distances[place] = total
    return distances


@njit(cache=True, nogil=True)
def first_balls(
    points: Floats, centres: Floats, squared_radii: Floats, caps: Floats, has_remainder: bool
) -> Ints:
    """Each point's first ball; else the remainder, or the ball with the nearest edge."""
    balls = np.empty(len(points), dtype=np.intp)
    for row in range(len(points)):
        found, least_gap = len(centres), np.inf
        for ball in range(len(centres)):
            total = 0.0
            for axis in range(len(caps)):
                step = points[row, axis] - centres[ball, axis]
                total += min(step * step, caps[axis])
            if total <= squared_radii[ball]:
                found = ball
                break
            if not has_remainder:
                gap = np.sqrt(total) - np.sqrt(squared_radii[ball])
                if gap < least_gap:
                    found, least_gap = ball, gap
        balls[row] = found
    return balls
