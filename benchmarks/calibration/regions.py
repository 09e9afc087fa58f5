"""How often `compare` invents regions, how much of a true gain it finds, and its coverage."""

import numpy as np

import bestwhere as bw
from benchmarks.planted import MODELS, World
from bestwhere.tables.frames import Table

ROWS = ("independent", "ordered", "time", "cluster", "weight")
MORE_ROWS = ("panel", "shops", "sorted")


def simulate(world, n, runs, seed=0, **options):
    rng = np.random.default_rng(seed)
    population = world.draw(50_000, rng)
    variances = world.variances(population)
    single, found, covered, kept = [], [], [], []
    for _ in range(runs):
        result = bw.compare(world.draw(n, rng), **world.options | options)
        gain, attainable = world.gains(result, population)
        single.append(len({region.model for region in result.regions}) == 1)
        found.append(gain / attainable if attainable > 0 else np.nan)
        if not single[-1]:
            covered.append(result.gain.low - 1e-9 <= gain <= result.gain.high + 1e-9)
        region_of = result.router.regions(Table(population))
        for index, region in enumerate(result.regions):
            means = variances[region_of == index].mean(axis=0)
            best = {MODELS[j] for j in np.flatnonzero(means <= means.min() + 1e-9)}
            kept.append(best <= set(region.confidence_set.included))
    return [np.mean(values) if values else np.nan for values in (single, found, covered, kept)]


def designs():
    for rows in ROWS + MORE_ROWS:
        yield "None, three equal models", World("none", 1.0, rows), 4000, {}
    yield "None, three equal models", World("none", 1.0), 400, {}
    yield "None, heavy tails", World("none", 1.0, heavy_tails=True), 4000, {}
    yield "None, heavy tails", World("none", 1.0, "weight", heavy_tails=True), 1000, {}
    yield "None, one model slightly best", World("none", 1.03), 4000, {}
    for rows in ROWS + MORE_ROWS:
        yield "Category × threshold", World("crossed", 1.5, rows), 4000, {}
    yield "Category × threshold, heavy tails", World(heavy_tails=True), 4000, {}
    yield "Category × threshold, contrast 2", World(contrast=2.0), 4000, {}
    yield "Category × threshold, contrast 1.25", World(contrast=1.25), 4000, {}
    yield "Category × threshold", World(), 1000, {}
    yield "One threshold, tied overall", World("half"), 4000, {}
    yield "A corner with 11% of the rows", World("corner"), 4000, {}
    yield "Chessboard", World("chessboard"), 4000, {}
    for rows in ROWS:
        yield (
            "One threshold, two models tied on one side",
            World("half", 2.0, rows, tied=True),
            4000,
            {},
        )
    by_city = {"by": "city", "features": None}
    yield "`by=`, 8 groups, none differ", World("none", 1.0), 4000, by_city
    yield "`by=`, 8 groups, 3 differ", World(contrast=2.0), 4000, by_city
    yield "`by=`, 8 groups, 3 differ", World(contrast=2.0, rows="sorted"), 4000, by_city


def main(runs=200):
    print(
        "| True regions | Rows | n | One model | Share of gain | Interval covers | Sets keep best |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for label, world, n, options in designs():
        shares = simulate(world, n, runs, **options)
        if options:
            # Groups cannot reach a gain that also needs a threshold.
            shares[1] = np.nan
        cells = " | ".join("" if np.isnan(share) else f"{share:.1%}" for share in shares)
        print(f"| {label} | {world.rows} | {n:,} | {cells} |", flush=True)
