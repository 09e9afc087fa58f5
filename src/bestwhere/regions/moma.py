"""MoMa (Figini, Uberti and Torrente, section 3): balls grown while one model stays best.

A ball costs one pass over the rows left and a sort of the nearest, where the paper's steps cost
a pass for every row that joins.
"""

import math
from dataclasses import dataclass

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.compiled import njit
from bestwhere.confidence.design import Design
from bestwhere.confidence.interval import mean_z
from bestwhere.parallel import run_threads
from bestwhere.progress import track
from bestwhere.regions.balls import BallMap
from bestwhere.regions.distances import Space, first_balls, squared_distances
from bestwhere.regions.features import Features
from bestwhere.regions.folds import Split, validation_splits
from bestwhere.regions.maps import Learner, Proposal, best_column
from bestwhere.regions.order import apparent_design
from bestwhere.regions.outcomes import take_rows

STOPS = ("peak", "paper")

# The values of p that validation tries. As shares of the rows, they bound the number of balls.
_SHARES = (0.2, 0.06, 0.02, 0.006, 0.002)
_FEWEST_ROWS_IN_A_BALL = 8
_MOST_ROWS_TO_VALIDATE = 20_000
_ROWS_FOR_THREADS = 10_000
_GATE = 2.5
# One unlucky first centre can spoil a map, so a validated one is the best of several.
_DRAWS = 5


@dataclass(frozen=True, eq=False)
class Balls:
    # Each ball's centre, as a row number.
    centres: Ints
    squared_radii: Floats
    # Of each ball, then of the remainder if there is one.
    models: Ints
    # The training partition: each row's ball, or the remainder.
    parts: Ints


@dataclass(frozen=True)
class MoMaLearner(Learner):
    """With `p`, the paper's algorithm. Without, p is validated and the map must pay."""

    p: float | None = None
    d1: int | None = None
    d2: int | None = None
    stop: str = "peak"

    def propose(
        self,
        features: Features,
        losses: Floats,
        design: Design,
        rng: np.random.Generator,
        n_jobs: int,
    ) -> Proposal:
        space = Space.of(features)
        p = self.p or self._validate(space, features, losses, design, rng, n_jobs)
        if p is None:
            return Proposal(BallMap.everywhere(best_column(losses, design)))
        least = self.least_rows(p, len(losses))
        points = space.points(features)
        balls = self._best_draw(points, space.caps, _weighted(losses, design), least, rng)
        at_centres = features.take(balls.centres)
        centres = np.empty((len(balls.centres), len(space.used_features)))
        for place, index in enumerate(space.used_features):
            centres[:, place] = at_centres.column(index)
        return Proposal(BallMap(space, centres, balls.squared_radii, balls.models))

    def least_rows(self, p: float, n_rows: int) -> int:
        """Step I: d is ⌊p·s⌋, held between d1 and d2."""
        floor = self.d1 or (1 if self.p else _FEWEST_ROWS_IN_A_BALL)
        least = max(math.floor(p * n_rows), floor)
        return min(least, self.d2 or least)

    def _best_draw(
        self, points: Floats, caps: Floats, losses: Floats, least: int, rng: np.random.Generator
    ) -> Balls:
        if self.p:
            return grow_balls(points, caps, losses, least, self.stop, rng)
        draws = (grow_balls(points, caps, losses, least, self.stop, rng) for _ in range(_DRAWS))
        rows = np.arange(len(losses))
        return min(draws, key=lambda balls: losses[rows, balls.models[balls.parts]].sum())

    def _validate(
        self,
        space: Space,
        features: Features,
        losses: Floats,
        design: Design,
        rng: np.random.Generator,
        n_jobs: int,
    ) -> float | None:
        """The p with the least cross-validated loss, if it clearly beats the best single model."""
        if not space.axes or losses.shape[1] == 1:
            return None
        if len(losses) > _MOST_ROWS_TO_VALIDATE:
            rows = np.sort(rng.choice(len(losses), _MOST_ROWS_TO_VALIDATE, replace=False))
            features, losses = features.take(rows), take_rows(losses, rows)
            design = design.take(rows)
        splits = validation_splits(len(losses), apparent_design(features, design), rng)
        if not splits:
            return None
        points, caps, weighted = space.points(features), space.caps, _weighted(losses, design)
        shares = list({self.least_rows(p, len(losses)): p for p in _SHARES}.values())

        def judge(task: tuple[Split, np.random.Generator]) -> Floats:
            (learn, unseen), own_rng = task
            known, known_losses, new = points[learn], weighted[learn], points[unseen]
            achieved = np.empty((len(unseen), len(shares)))
            for place, p in enumerate(shares):
                least = self.least_rows(p, len(learn))
                balls = self._best_draw(known, caps, known_losses, least, own_rng)
                has_remainder = len(balls.models) > len(balls.centres)
                parts = first_balls(
                    new, known[balls.centres], balls.squared_radii, caps, has_remainder
                )
                achieved[:, place] = losses[unseen, balls.models[parts]]
            return achieved

        tasks = list(zip(splits, rng.spawn(len(splits)), strict=True))
        n_jobs = n_jobs if len(losses) >= _ROWS_FOR_THREADS else 1
        by_fold = list(track(run_threads(judge, tasks, n_jobs), "Validating balls", len(tasks)))
        rows = np.concatenate([unseen for _, unseen in splits])
        order = rows.argsort()
        rows, achieved = rows[order], np.concatenate(by_fold)[order]
        design = design.take(rows)
        # The rival is the best single model in hindsight, which errs towards one region.
        rival = best_column(losses[rows], design)
        choice = best_column(achieved, design)
        z = mean_z(losses[rows, rival] - achieved[:, choice], design)
        return shares[choice] if z > _GATE else None


def grow_balls(
    points: Floats, caps: Floats, losses: Floats, least: int, stop: str, rng: np.random.Generator
) -> Balls:
    """Steps II and III, with `least` as d."""
    # A model has no lead over its own copy, which would hide the peak.
    distinct = _distinct_columns(losses)
    losses = np.ascontiguousarray(losses[:, distinct])
    remaining = np.arange(len(points))
    parts = np.empty(len(points), dtype=np.intp)
    centres: list[int] = []
    radii, models = [], []
    while len(remaining) >= least:
        centre = int(remaining[rng.integers(len(remaining))])
        distances = squared_distances(points, remaining, centre, caps)
        radius, model = _grow_one(distances, remaining, losses, least, stop)
        inside = distances <= radius
        parts[remaining[inside]] = len(centres)
        remaining = remaining[~inside]
        centres.append(centre)
        radii.append(radius)
        models.append(model)
    if len(remaining):
        parts[remaining] = len(centres)
        models.append(int(losses[remaining].sum(axis=0).argmin()))
    return Balls(np.array(centres, dtype=np.intp), np.array(radii), distinct[models], parts)


def _grow_one(
    distances: Floats, rows: Ints, losses: Floats, least: int, stop: str
) -> tuple[float, int]:
    """One ball's squared radius and model. Most balls are small, so it looks nearby first."""
    count = max(8 * least, 512)
    while True:
        if 2 * count < len(rows):
            near = np.flatnonzero(distances <= np.partition(distances, count)[count])
            near = near[distances[near].argsort()]
        else:
            near = distances.argsort()
        model, peak, last, is_overtaken = _follow_lead(distances, near, rows, losses, least)
        if is_overtaken or len(near) == len(rows):
            return (last if stop == "paper" else peak), model
        count *= 8


@njit(cache=True, nogil=True)
def _follow_lead(
    distances: Floats, near: Ints, rows: Ints, losses: Floats, least: int
) -> tuple[int, float, float, bool]:
    """Add rows in the order `near`, until the best model on the first `least` is overtaken.

    Returns it, the squared radii where its lead peaked and where it last led, and whether it was.
    """
    totals = np.zeros(losses.shape[1])
    model, top, peak, last = -1, -np.inf, 0.0, 0.0
    for place in range(len(near)):
        radius, row = distances[near[place]], rows[near[place]]
        for other in range(len(totals)):
            totals[other] += losses[row, other]
        # Rows at one distance enter together, so a ball can end only where the distance rises.
        if place + 1 < least or (place + 1 < len(near) and distances[near[place + 1]] == radius):
            continue
        leader, lead = 0, np.inf
        for other in range(1, len(totals)):
            lead = min(lead, totals[other] - totals[leader])
            if lead < 0:
                leader, lead = other, -lead
        if model >= 0 and leader != model:
            return model, peak, last, True
        model, last = leader, radius
        if lead >= top:
            top, peak = lead, radius
    return model, peak, last, False


def _distinct_columns(losses: Floats) -> Ints:
    """The first of each set of equal columns."""
    by_total: dict[float, list[int]] = {}
    for model, total in enumerate(losses.sum(axis=0).tolist()):
        alike = by_total.setdefault(total, [])
        if not any(np.array_equal(losses[:, model], losses[:, other]) for other in alike):
            alike.append(model)
    return np.sort(np.concatenate(list(by_total.values())))


def _weighted(losses: Floats, design: Design) -> Floats:
    return losses if design.weights is None else losses * design.weights[:, None]
