"""Simulated forecasts whose true regions, and so whose true gain, are known."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.signal import lfilter

CITIES = np.array(list("ABCDEFGH"))
FEATURES = ["x", "city", "u", "v", "shop"]
MODELS = ["a", "b", "c"]
ROWS_IN_A_UNIT = {"time": 10, "cluster": 10, "panel": 40, "shops": 120}
SHAPES = {
    "none": lambda t: np.zeros(len(t["x"]), dtype=bool),
    "crossed": lambda t: np.isin(t["city"], ["B", "C", "F"]) & (t["x"] > 0.37),
    "corner": lambda t: (t["x"] > 0.71) & (t["u"] < -0.3),
    "half": lambda t: t["x"] > 0.5,
    "chessboard": lambda t: (t["x"] > 0.5) ^ (t["u"] > 0),
}


@dataclass(frozen=True)
class World:
    """Model b errs less than a inside `shape`, and more outside it, by the factor `contrast`."""

    shape: str = "crossed"
    contrast: float = 1.5
    # "independent", "ordered" (persistent, undeclared), "time", "cluster", "weight", "panel"
    # (both declared), "shops" (sorted by undeclared clusters) or "sorted" (by city).
    rows: str = "independent"
    heavy_tails: bool = False
    # Whether model c is exactly as good as b, instead of poor everywhere.
    tied: bool = False

    @property
    def options(self):
        roles = {
            "time": {"time": "day"},
            "cluster": {"cluster": "group"},
            "weight": {"weight": "w"},
            "panel": {"time": "day", "cluster": "group"},
        }
        return {"actual": "y", "models": MODELS, "features": FEATURES} | roles.get(self.rows, {})

    def variances(self, table):
        """The expected squared error of each model on each row."""
        inside = SHAPES[self.shape]({name: table[name].to_numpy() for name in ("x", "u", "city")})
        scales = [np.where(inside, self.contrast, 1), np.where(inside, 1, self.contrast)]
        third = scales[1] if self.tied else np.full(len(table), self.contrast)
        return np.column_stack([*scales, third]) ** 2

    def draw(self, n, rng):
        unit = np.arange(n) // ROWS_IN_A_UNIT.get(self.rows, 1)
        group = np.arange(n) % ROWS_IN_A_UNIT["panel"] if self.rows == "panel" else unit

        def noise():
            """Standard normal, and dependent in the way that `rows` says."""
            own, shared = rng.normal(size=n), rng.normal(size=unit[-1] + 1)
            if self.rows in ("ordered", "time", "panel"):
                shared = lfilter([0.6], [1, -0.8], shared, zi=[0.8 * rng.normal()])[0]
            elif self.rows not in ("cluster", "shops"):
                return own
            if self.rows == "panel":
                return 0.45 * shared[unit] + 0.45 * rng.normal(size=n)[group] + 0.77 * own
            return 0.8 * shared[unit] + 0.6 * own

        table = pl.DataFrame(
            {
                "x": rng.random(n),
                "city": rng.choice(CITIES, n),
                "u": rng.normal(size=n),
                # It moves with time or cluster, and so invites a map of the shared noise.
                "v": rng.normal(size=n)[unit] if self.rows == "shops" else noise(),
                "shop": rng.integers(60, size=n).astype(str),
                "day": unit,
                "group": group,
                "w": rng.lognormal(0, 0.7, n),
                "y": rng.normal(size=n),
            }
        )
        table = table.sort("city", maintain_order=True) if self.rows == "sorted" else table
        errors = np.column_stack([noise() for _ in MODELS]) * np.sqrt(self.variances(table))
        if self.heavy_tails:
            errors /= np.sqrt(rng.chisquare(6, (n, 1)) / 4)
        return table.with_columns(
            pl.Series(name, table["y"].to_numpy() + errors[:, j]) for j, name in enumerate(MODELS)
        )

    def gains(self, comparison, table):
        """The true gain of a comparison's map on `table`, and the most that any map could gain."""
        variances = self.variances(table)
        chosen = variances[np.arange(len(table)), comparison.weights(table).argmax(axis=1)]
        single = variances.mean(axis=0).min()
        return 1 - chosen.mean() / single, 1 - variances.min(axis=1).mean() / single
