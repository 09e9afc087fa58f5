"""The fast elimination against a plain one, on the same resamples."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bestwhere as bw
from bestwhere.confidence.bootstrap import BlockBootstrap
from bestwhere.confidence.counted import resample
from bestwhere.confidence.elimination import by_bootstrap

STATISTICS = ["range", "max"]
SCHEMES = ["stationary", "circular", "moving"]


def plain_elimination(means, draws, statistic):
    """Hansen, Lunde and Nason's steps, with everything recomputed at each."""
    left, pvalues, running = list(range(len(means))), np.ones(len(means)), 0.0
    while len(left) > 1:
        mean, draw = means[left], draws[:, left]
        if statistic == "range":
            gaps, errors = mean[:, None] - mean, draw[:, :, None] - draw[:, None]
        else:
            gaps, errors = (mean - mean.mean())[:, None], (draw.T - draw.mean(axis=1)).T[:, :, None]
        scale = np.sqrt((errors**2).mean(axis=0))
        flat = scale < 1e-13
        scale[flat] = 1
        t = np.where(flat, np.where(gaps > 1e-13, np.inf, 0), gaps / scale).max(axis=1)
        resampled = np.where(flat, 0, errors / scale).max(axis=(1, 2))
        if t.max() < np.inf:
            reached = np.count_nonzero(resampled >= t.max() * (1 - 1e-9) - 1e-12)
            running = max(running, (reached + 1) / (len(draws) + 1))
        # Of equally bad models, the last leaves first.
        pvalues[left.pop(np.flatnonzero(t >= t.max() * (1 - 1e-12))[-1])] = running
    return pvalues


def resampled_rows(bootstrap, n):
    """Row indices of each resample, laid out one block at a time."""
    rng, resamples, rows = np.random.default_rng(bootstrap.rng), [], []
    while (wanted := bootstrap.n_resamples - len(resamples)) > 0:
        count = wanted * (n // bootstrap.block_size + 2)
        for start, length in zip(*bootstrap.blocks(n, count, rng), strict=True):
            rows += [(start + step) % n for step in range(min(length, n - len(rows)))]
            if len(rows) == n:
                resamples, rows = [*resamples, rows], []
    return np.array(resamples[: bootstrap.n_resamples])


def losses_of(kind, rng, n, m):
    losses = rng.standard_normal((n, m)) * rng.uniform(0.3, 3, m) + rng.uniform(0, 1, m)
    if kind == "zero-one":
        return (losses > 1).astype(float)
    if kind == "near-duplicates":
        return losses[:, rng.integers(3, size=m) % m] + 1e-6 * losses
    if kind == "wild":
        losses[:, 0] *= 1e9
        losses[:, 1] *= 1e40 if m > 2 else 1
    return losses


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("kind", ["plain", "near-duplicates", "wild"])
@pytest.mark.parametrize(("n", "m"), [(60, 2), (60, 12), (30, 110)])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_pvalues_equal_those_of_plain_elimination(statistic, kind, n, m, scheme):
    losses = losses_of(kind, np.random.default_rng([n, m]), n, m)
    rows = resampled_rows(BlockBootstrap(scheme, 4, 40, 5), n)
    means = losses.mean(axis=0)
    expected = plain_elimination(means, losses[rows].mean(axis=1) - means, statistic)
    found = bw.confidence_set(
        losses, statistic=statistic, resampling=scheme, block_size=4, n_resamples=40, rng=5
    )
    assert [found.pvalues[model] for model in range(m)] == expected.tolist()


@pytest.mark.parametrize("statistic", STATISTICS)
@given(seed=st.integers(0, 10**6), m=st.integers(2, 14))
def test_ties_and_zero_variances_match_plain_elimination(statistic, seed, m):
    rng = np.random.default_rng(seed)
    losses = losses_of("zero-one", rng, 16, m)
    losses = np.column_stack([losses, losses[:, 0], losses[:, -1] + 1, np.zeros(16) + 0.5])
    losses = losses[:, np.argsort(losses.mean(axis=0), kind="stable")]
    means = losses.mean(axis=0)
    draws = losses[rng.integers(16, size=(128, 16))].mean(axis=1) - means
    found = by_bootstrap(means, np.full(m + 3, 1e-14), draws.T.copy(), None, statistic, 0.1)
    assert found.pvalues.tolist() == plain_elimination(means, draws, statistic).tolist()


@pytest.mark.parametrize("spread", [0.0, 0.5, 3.0])
def test_gap_intervals_use_the_resampled_quantile_over_all_pairs(spread):
    rng = np.random.default_rng(3)
    draws = rng.standard_normal((199, 12)) @ rng.standard_normal((12, 90))
    differences = draws[:, :, None] - draws[:, None]
    errors = np.sqrt((differences**2).mean(axis=0))
    maxima = np.sort((differences / (errors + np.eye(90))).max(axis=(1, 2)))
    means = np.linspace(0, spread * 10, 90)
    found = by_bootstrap(means, np.zeros(90), draws.T.copy(), None, "range", 0.1)
    assert found.margins[0] == pytest.approx(maxima[-20] * errors[0])


def test_weighted_resamples_are_weighted_means_of_the_rows_drawn():
    rng = np.random.default_rng(0)
    losses, weights = rng.random((25, 3)), rng.random(25)
    bootstrap = BlockBootstrap("stationary", 3, 30, 1)
    means = np.average(losses, axis=0, weights=weights)
    expected = [np.average(losses[r], 0, weights[r]) - means for r in resampled_rows(bootstrap, 25)]
    assert bootstrap.errors(losses * weights[:, None], weights, means) == pytest.approx(
        np.array(expected)
    )


@pytest.mark.parametrize("block_size", [1, 5, 29])
def test_summation_by_parts_equals_the_product_with_the_counts(block_size):
    rng = np.random.default_rng(block_size)
    rows, order, draws = rng.random((200, 30)), rng.permutation(200), np.full((50, 200), np.nan)
    counts = BlockBootstrap("stationary", block_size, 50, 0).counts(rng.random(30))
    resample(counts, rows, order, draws)
    np.testing.assert_allclose(draws, counts @ rows[order].T, rtol=1e-12)


def test_blocks_have_the_lengths_and_starts_of_their_scheme():
    def blocks(scheme):
        return BlockBootstrap(scheme, 8, 1, 0).blocks(20, 50_000, np.random.default_rng(0))

    lengths = blocks("stationary")[1]
    assert lengths.mean() == pytest.approx(8, rel=0.02)
    assert (lengths == 1).mean() == pytest.approx(1 / 8, rel=0.05)
    assert set(blocks("circular")[0]) == set(range(20))
    assert set(blocks("moving")[0]) == set(range(13))
    assert set(blocks("moving")[1]) == set(blocks("circular")[1]) == {8}


@pytest.mark.parametrize(("statistic", "key"), [("range", "r"), ("max", "max")])
@pytest.mark.parametrize("name", ["hln_inflation_losses", "r_mcs_var_losses"])
def test_stationary_bootstrap_matches_arch(reference_data, name, statistic, key):
    """The reference is arch 9.0.0's `MCS` with 10,000 resamples, so each side errs by 0.005."""
    reference = json.loads((reference_data / "losses/reference.json").read_text())[name]
    losses = pd.read_csv(reference_data / f"losses/{name}.csv")
    found = bw.confidence_set(
        losses,
        statistic=statistic,
        resampling="stationary",
        block_size=reference["block_size"],
        n_resamples=50_000,
    )
    assert dict(found.pvalues) == pytest.approx(reference[key], abs=0.02)
