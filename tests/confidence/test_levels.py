"""Short simulations of the stated levels. The full table is `python -m benchmarks.calibration`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bestwhere as bw
from benchmarks.calibration.loss_designs import DESIGNS, ORDINARY, autoregression
from bestwhere.confidence import skew
from bestwhere.confidence.design import Design
from bestwhere.confidence.interval import mean_z, ratio_interval_from_sums
from bestwhere.confidence.sets import set_from_losses
from bestwhere.confidence.sums import sum_losses

RUNS = 300
# A procedure that holds 90% falls below this in one test out of a thousand.
LEAST = stats.binom.ppf(0.001, RUNS, 0.9)


def ratio_interval(numerator, denominator, design, alpha):
    sums = sum_losses(np.column_stack([numerator, denominator]), design)
    return ratio_interval_from_sums(sums, alpha=alpha)


def samples(name, n, m):
    rng = np.random.default_rng(2024)
    for _ in range(RUNS):
        losses, options = DESIGNS[name](rng, n, m)
        yield losses, Design(options.get("weights"), options.get("time"), options.get("cluster"))


@pytest.mark.parametrize("statistic", ["range", "max"])
@pytest.mark.parametrize("name", ORDINARY)
def test_the_default_keeps_all_equally_good_models(name, statistic):
    kept = sum(
        not set_from_losses(losses, range(10), design, alpha=0.1, statistic=statistic).excluded
        for losses, design in samples(name, 200, 10)
    )
    assert kept >= LEAST


@pytest.mark.parametrize("statistic", ["range", "max"])
@pytest.mark.parametrize("name", ["Independent", "Squared AR(0.8), unequal scales"])
def test_gap_intervals_cover_all_true_gaps_at_once(name, statistic):
    means, covered = np.linspace(0, 2, 8), 0
    for losses, design in samples(name, 200, 8):
        found = set_from_losses(losses + means, range(8), design, alpha=0.1, statistic=statistic)
        true = means - means[found.best]
        covered += all(found.gap_low[j] <= true[j] <= found.gap_high[j] for j in range(8))
    assert covered >= LEAST


@pytest.mark.parametrize("name", list(ORDINARY)[::2])
def test_the_ratio_interval_covers_without_being_useless(name):
    covered = tight = 0
    for losses, design in samples(name, 300, 2):
        denominator = 20 + losses[:, 0]
        numerator = 0.25 * denominator + losses[:, 1] - losses[:, 0]
        estimate, low, high = ratio_interval(numerator, denominator, design, alpha=0.1)
        covered += low <= 0.25 <= high
        tight += not estimate - (estimate - low) / 3 <= 0.25 <= estimate + (high - estimate) / 3
    assert covered >= LEAST
    assert tight > RUNS / 5


def test_many_models_keep_the_level_when_few_clusters_outweigh_many_periods():
    rng, kept = np.random.default_rng(0), 0
    series, time = np.divmod(np.arange(1200), 150)
    for _ in range(RUNS):
        losses = rng.standard_normal((8, 40))[series] + 0.1 * rng.standard_normal((1200, 40))
        design = Design(None, time, series)
        kept += not set_from_losses(losses, range(40), design, alpha=0.1).excluded
    assert kept >= LEAST


@pytest.mark.parametrize(
    ("name", "n", "m"),
    [
        ("Seasonal plus AR(0.7)", 500, 10),
        ("Long memory, d = 0.3", 500, 2),
        ("Long memory, d = 0.3", 500, 10),
        ("AR(0.98)", 100, 2),
        ("AR(1 − 8/n) plus noise", 2500, 10),
    ],
)
def test_the_level_holds_under_slow_drift(name, n, m):
    runs = (losses for losses, _ in samples(name, n, m))
    assert sum(not bw.confidence_set(run, alpha=0.1).excluded for run in runs) >= LEAST


def test_a_rare_disaster_is_allowed_for_once_the_sample_holds_one():
    runs = [losses for losses, _ in samples("Rare disaster", 100, 10) if losses.max() > 20]
    kept = sum(not bw.confidence_set(run, alpha=0.1).excluded for run in runs)
    assert kept >= stats.binom.ppf(0.001, len(runs), 0.9) > 50


@pytest.mark.parametrize("n_clusters", [2, 3, 5])
def test_mistakes_in_a_few_equal_clusters_keep_the_level(n_clusters):
    rng, design = np.random.default_rng(0), Design(cluster=np.arange(10 * n_clusters) // 10)
    mistakes = (rng.random((RUNS, 10 * n_clusters, 6)) < 0.3).astype(float)
    kept = sum(not set_from_losses(run, range(6), design, alpha=0.1).excluded for run in mistakes)
    assert kept >= LEAST


def test_mean_z_is_near_the_plain_z_on_independent_rows_and_small_on_a_random_walk():
    rng = np.random.default_rng(0)
    values = rng.normal(0.05, 1, (40, 3000))
    found = np.array([mean_z(row, Design()) for row in values])
    assert np.median(found / stats.ttest_1samp(values, 0, axis=1).statistic) == pytest.approx(
        1, abs=0.12
    )
    assert mean_z(-values[0], Design()) == -found[0]
    assert max(abs(mean_z(row, Design())) for row in autoregression(rng, 500, 40, 0.95).T) < 3


def test_degenerate_means_and_ratios_have_defined_answers():
    ones, design = np.ones(50), Design()
    assert mean_z(0 * ones, design) == mean_z(ones[:3], design) == 0
    assert mean_z(ones, design) > 10
    assert ratio_interval(ones, 4 * ones, design, alpha=0.05) == pytest.approx((0.25, 0.25, 0.25))
    assert ratio_interval(ones[:2], ones[:2], design, alpha=0.05) == (1, -np.inf, np.inf)
    assert np.isnan(ratio_interval(ones, 0 * ones, design, alpha=0.05)[0])


def test_stretch_undoes_shrink():
    t, a = np.meshgrid(np.linspace(0, 30, 61), np.linspace(-0.5, 1, 31))
    assert skew.stretch(skew.shrink(t, a), a) == pytest.approx(t)


@pytest.mark.parametrize("m", [2, 10, 100])
def test_on_independent_rows_the_default_costs_little_power(m):
    rng, sizes = np.random.default_rng(m), np.zeros(2)
    for _ in range(40):
        losses = rng.normal(np.linspace(0, 0.4, m), size=(600, m))
        sizes += [
            len(bw.confidence_set(losses, alpha=0.1, resampling=resampling).included)
            for resampling in ("auto", "iid")
        ]
    assert sizes[0] <= 1.25 * sizes[1]
    assert sizes[0] < 40 * 0.7 * m


def test_clear_gaps_between_real_seasonal_forecasts_are_found():
    table = pd.read_csv(Path(__file__).parents[2] / "examples/temperatures.csv")
    table = table.query("horizon == 1")
    models = ["persistence", "same_change", "yesterday", "week_mean"]
    errors = table[models].sub(table["actual"], axis=0).abs()
    assert {"yesterday", "week_mean"} <= set(
        bw.confidence_set(errors, time=table["issued"]).excluded
    )
