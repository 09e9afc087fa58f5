import numpy as np
import pytest
from scipy import stats

from bestwhere.distributions.observed import observe
from bestwhere.distributions.sample import read_sample


def test_right_censoring_gives_scipys_kaplan_meier_estimate():
    life, watch = np.round(np.random.default_rng(0).exponential(10, (2, 150)))
    x, censored = np.minimum(life, watch), life > watch
    at, above = observe(read_sample(x, censored=censored)).points(middle=False)
    expected = stats.ecdf(stats.CensoredData.right_censored(x, censored)).sf.evaluate(at)
    assert len(at) > 10
    assert above == pytest.approx(expected)


def test_overlapping_intervals_give_turnbulls_estimate():
    # The likelihood p²(p + q)q is greatest at p = 2/3, with p on (1, 2] and q on (3, 4].
    found = observe(read_sample([[0, 2], [1, 2], [1, 4], [3, 5]]))
    assert (found.low.tolist(), found.high.tolist()) == ([1, 3], [2, 4])
    assert found.mass == pytest.approx([2 / 3, 1 / 3], abs=1e-5)


def test_one_inspection_of_each_item_recovers_the_distribution():
    life, visit = np.random.default_rng(0).exponential(1, (2, 50_000))
    ends = np.where((life <= visit)[:, None], np.c_[0 * visit, visit], np.c_[visit, visit + np.inf])
    at, above = observe(read_sample(ends)).points()
    assert np.abs(above - np.exp(-at)).max() < 0.05


def test_counts_are_repeated_rows():
    x, counts = np.arange(1.0, 30), np.arange(29) % 4 + 1
    counted, repeated = (
        observe(read_sample(x, counts=counts)),
        observe(read_sample(x.repeat(counts))),
    )
    assert np.allclose(counted.points(), repeated.points())


@pytest.mark.parametrize("top", [0, 1, 7, 50])
def test_each_whole_number_has_its_own_bar(top):
    x = np.arange(200) % (top + 1)
    edges, mass = observe(read_sample(x)).histogram(log=False, discrete=True)
    assert edges.tolist() == (np.arange(top + 2) - 0.5).tolist()
    assert mass == pytest.approx(np.bincount(x) / 200)


@pytest.mark.parametrize("log", [False, True])
def test_a_histogram_is_numpys_on_the_same_edges(log):
    x, weights = np.random.default_rng(0).lognormal(size=(2, 500))
    edges, mass = observe(read_sample(x, weights=weights)).histogram(log, discrete=False)
    assert mass == pytest.approx(np.histogram(x, edges, weights=weights)[0] / weights.sum())


def test_thinning_keeps_the_largest_values():
    x = np.random.default_rng(0).pareto(1, 100_000)
    at, above = observe(read_sample(x)).points()
    assert len(at) <= 200
    assert at[-5:].tolist() == np.sort(x)[-5:].tolist()
    assert above[-1] == pytest.approx(0.5e-5)
