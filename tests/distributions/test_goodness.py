import json

import joblib
import numpy as np
import polars as pl
import pytest
from scipy import stats

import bestwhere as bw
from benchmarks.calibration import distributions as calibration


def goodness(x, family, **options):
    return bw.compare_distributions(x, [family], **options).goodness[family]


def test_without_ties_the_distance_is_kolmogorov_and_smirnovs():
    x = np.random.default_rng(0).lognormal(size=400)
    found = bw.compare_distributions(x, ["gamma", "norm"])
    for name, fit in found.fits.items():
        plain = stats.kstest(x, getattr(stats, name)(**fit.params).cdf).statistic
        assert found.goodness[name].distance == pytest.approx(plain)


def test_the_distance_on_many_rows_is_within_a_thousandth():
    x = np.random.default_rng(0).lognormal(size=20_000)
    plain = stats.kstest(x, stats.expon(scale=x.mean()).cdf).statistic
    assert goodness(x, "expon").distance == pytest.approx(plain, abs=1e-3)


def test_the_distance_for_counts_is_the_largest_gap_at_any_whole_number():
    x = np.random.default_rng(0).negative_binomial(1, 0.1, 60)
    k = np.arange(x.max() + 1)
    gaps = (x[:, None] <= k).mean(axis=0) - stats.poisson(x.mean()).cdf(k)
    assert goodness(x, "poisson").distance == pytest.approx(np.abs(gaps).max())


def test_a_censored_row_is_spread_over_its_interval_as_the_model_says():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=80)
    ends = np.column_stack([x * rng.random(80), np.where(x > 2, np.inf, x + rng.random(80))])
    found = bw.compare_distributions(ends, ["expon"])
    cdf = stats.expon(**found.fits["expon"].params).cdf
    at, (low, high) = cdf(ends[np.isfinite(ends)]), cdf(ends).T[:, :, None]
    gaps = ((at - low) / (high - low)).clip(0, 1).mean(axis=0) - at
    assert found.goodness["expon"].distance == pytest.approx(np.abs(gaps).max())


def test_when_every_candidate_fits_badly_the_answer_says_so():
    rng = np.random.default_rng(0)
    found = bw.compare_distributions(np.append(rng.normal(10, 1, 150), rng.normal(20, 1, 150)))
    assert found.all_poor and found.to_dict()["all_poor"]
    assert "fits badly" in found.cautions[0]
    assert repr(found).startswith("None of these families describes the data well.")


def test_old_faithful_is_flagged_and_port_pirie_is_not(reference_data):
    def read(file, name):
        return pl.read_csv(reference_data / "distributions" / file, infer_schema_length=None)[name]

    assert bw.compare_distributions(read("faithful.csv", "waiting")).all_poor
    millimetres = bw.compare_distributions(read("portpirie.csv", "level") * 1000)
    assert not millimetres.all_poor
    assert millimetres.fits["genextreme"].distribution.ppf(0.99) == pytest.approx(4688, abs=1)


@pytest.mark.parametrize(
    "options",
    [
        {"region": (2, 6)},
        {"region": (2, None), "score": "censored"},
        {"focus": lambda v: v**2},
        {"bias": "length"},
        {"bias": "length", "focus": lambda v: 1 / (1 + v), "region": (1, None)},
    ],
)
def test_the_flag_follows_the_region_the_bias_and_the_focus(options):
    rng = np.random.default_rng(1)
    assert not goodness(rng.gamma(3, size=3000), "gamma", **options).poor
    lumpy = np.append(rng.gamma(3, size=2000), rng.normal(4, 0.1, 1000))
    assert goodness(lumpy, "gamma", **options).poor


def test_a_slight_misfit_on_many_rows_is_not_called_gross():
    found = goodness(np.random.default_rng(0).standard_t(25, 200_000), "norm")
    assert found.distance > 1.63 / np.sqrt(200_000) and not found.poor


def test_the_bootstrap_agrees_with_scipys_and_not_with_the_plain_pvalue():
    x = np.random.default_rng(5).standard_t(4, 120)
    reference = stats.goodness_of_fit(stats.norm, x, statistic="ks", rng=0).pvalue
    found = goodness(x, "norm", goodness_of_fit=True, n_resamples=999)
    assert found.pvalue == pytest.approx(reference, abs=0.03)
    assert stats.kstest(x, stats.norm(x.mean(), x.std()).cdf).pvalue > found.pvalue + 0.2


@pytest.mark.parametrize(
    ("family", "draw"), [("gamma", calibration.exact), ("gamma", calibration.weighted)]
)
def test_the_bootstrap_seldom_rejects_a_true_family(family, draw):
    options = {"goodness_of_fit": True, "n_resamples": 9, "alpha": 0.1}
    assert 0.03 <= calibration.called_poor(family, draw, 80, 120, **options) <= 0.17


def test_the_bootstrap_rejects_a_wrong_family_under_censoring():
    x = np.random.default_rng(0).lognormal(0, 1.5, 400)
    options = {"censored": x > 5, "goodness_of_fit": True, "n_resamples": 39}
    found = bw.compare_distributions(np.minimum(x, 5), ["expon", "lognorm"], **options)
    assert found.bootstrap == "rows"
    assert found.goodness["expon"].pvalue == 1 / 40
    assert found.goodness["lognorm"].pvalue > 0.05
    assert "Misfit p" in repr(found)
    json.dumps(found.to_dict(), allow_nan=False)


def test_the_bootstrap_depends_on_neither_workers_nor_counts_nor_the_other_families():
    x = np.random.default_rng(0).poisson(3, 100)
    values, counts = np.unique(x, return_counts=True)
    options = {"goodness_of_fit": True, "n_resamples": 60}
    with joblib.parallel_config("threading"):
        both = bw.compare_distributions(
            values, ["geom", "poisson"], counts=counts, n_jobs=2, **options
        )
    assert both.goodness["poisson"].pvalue == goodness(x, "poisson", n_jobs=1, **options).pvalue


def test_counts_too_many_to_simulate_are_resampled_instead():
    values = np.arange(12)
    counts = np.round(1e12 * stats.binom(11, 0.3).pmf(values))
    assert goodness(values, "poisson", counts=counts, goodness_of_fit=True, n_resamples=19).poor
