import json
import pickle

import numpy as np
import polars as pl
import pytest
from scipy import stats

import bestwhere as bw
from benchmarks.calibration import distributions as calibration
from bestwhere.report.summary import summarise

THREE = ["lognorm", "gamma", "weibull_min"]


@pytest.fixture(scope="module")
def x():
    return np.random.default_rng(3).lognormal(1, 0.6, 300)


@pytest.fixture
def column(reference_data):
    def read(file, name):
        path = reference_data / "distributions" / f"{file}.csv"
        return pl.read_csv(path, infer_schema_length=None)[name]

    return read


def assert_same(first, second):
    assert first.included == second.included
    assert first.pvalues == pytest.approx(second.pvalues, abs=1e-3)
    assert first.statistics == pytest.approx(second.statistics, abs=1e-3)


@pytest.mark.parametrize("rule", ["stable", "paper"])
def test_the_set_is_the_vuong_set_of_scipys_fits(x, rule):
    laws = {name: getattr(stats, name) for name in [*THREE, "expon"]}
    loglik = {name: law.logpdf(x, *law.fit(x, floc=0)) for name, law in laws.items()}
    found = bw.compare_distributions(x, list(laws), rule=rule)
    assert_same(found, bw.vuong_set(loglik, n_params=[2, 2, 2, 1], rule=rule))
    assert found.best == min(found.fits, key=lambda name: found.fits[name].aic)


@pytest.mark.parametrize("score", ["conditional", "censored"])
def test_a_region_is_scored_as_the_formulas_say(x, score):
    found = bw.compare_distributions(x, THREE, region=(3, None), score=score)
    loglik = {}
    for name in THREE:
        law = getattr(stats, name)(**found.fits[name].params)
        if score == "conditional":
            loglik[name] = law.logpdf(x[x >= 3]) - law.logsf(3)
        else:
            loglik[name] = np.where(x >= 3, law.logpdf(x), law.logcdf(3))
    assert_same(found, bw.vuong_set(loglik, n_params=2))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("floor", [None, 3.0])
def test_units_change_neither_the_default_set_nor_its_quantiles(x, unit, floor):
    plain = bw.compare_distributions(x, region=(floor, None))
    scaled = bw.compare_distributions(x * unit, region=(floor and floor * unit, None))
    assert_same(plain, scaled)
    assert scaled.quantile(0.99).high / unit == pytest.approx(plain.quantile(0.99).high, rel=1e-3)


def test_an_offset_does_not_change_the_set_of_location_families(x):
    families = ["norm", "logistic", "laplace", "cauchy", "t", "gumbel_r", "genextreme"]
    assert_same(bw.compare_distributions(x, families), bw.compare_distributions(x + 1e6, families))


def test_counts_equal_repeated_rows(x):
    values, counts = np.unique(x.round(1), return_counts=True)
    counted, repeated = (
        bw.compare_distributions(values, counts=counts),
        bw.compare_distributions(x.round(1)),
    )
    assert_same(counted, repeated)
    assert counted.n == repeated.n == 300
    assert counted.goodness["gamma"].distance == pytest.approx(repeated.goodness["gamma"].distance)


def test_the_units_of_weights_and_focus_do_not_matter(x):
    weights = np.random.default_rng(0).exponential(size=300)
    assert_same(*(bw.compare_distributions(x, THREE, weights=c * weights) for c in (1, 1e6)))
    assert_same(
        bw.compare_distributions(x, THREE, focus=lambda v: v / (v + 3)),
        bw.compare_distributions(x, THREE, focus=lambda v: 1e3 * v / (v + 3)),
    )


def test_the_quantile_range_spans_exactly_the_survivors(x):
    found = bw.compare_distributions(x)
    each = np.array([found.fits[name].distribution.ppf([0.5, 0.999]) for name in found.included])
    ranged = found.quantile([0.5, 0.999])
    assert len(each) > 1 and found.excluded
    np.testing.assert_allclose(
        [ranged.estimate, ranged.low, ranged.high], [each[0], each.min(0), each.max(0)]
    )
    assert float(found.quantile(0.5)) == each[0, 0]
    assert found.across(lambda law: law.mean()).estimate == pytest.approx(x.mean(), rel=0.03)


def test_a_family_that_cannot_hold_the_data_is_set_aside_and_the_rest_go_on(x):
    found = bw.compare_distributions(np.append(x, 0), ["lognorm", "poisson", "expon", "norm"])
    assert set(found.fits) == {"expon", "norm"}
    assert "above 0" in found.set_aside["lognorm"]
    assert "whole numbers" in found.set_aside["poisson"]
    assert any("Set aside lognorm" in caution for caution in found.cautions)
    with pytest.raises(KeyError, match="set aside"):
        found.fits["lognorm"]


def test_a_family_that_raises_does_not_stop_the_rest(x):
    class Broken(stats.rv_continuous):
        def _pdf(self, x):
            raise LookupError("no table")

    found = bw.compare_distributions(x, [Broken(name="broken"), "gamma"])
    assert found.included == ["gamma"]
    assert list(found.set_aside) == ["broken"]


def test_a_users_own_family_competes_even_without_a_distribution_function(x):
    def logpdf(v, mu, s):
        return -(((np.log(v) - mu) / s) ** 2) / 2 - np.log(v * s * np.sqrt(2 * np.pi))

    own = bw.OwnFamily(
        "mine", logpdf, {"mu": 0, "s": 1}, bounds={"s": (0, None)}, support=(0, np.inf)
    )
    found = bw.compare_distributions(x, [own, "expon"], goodness_of_fit=True, n_resamples=19)
    assert found.included == ["mine"]
    assert found.fits["mine"].loglik == pytest.approx(bw.fit(x, "lognorm").loglik)
    assert found.to_dict()["goodness"]["mine"] == {"distance": None, "pvalue": None, "poor": False}
    assert repr(found).startswith("mine fits best")


def test_families_keep_the_names_they_were_given(x):
    found = bw.compare_distributions(x, ["lognormal", "Weibull", stats.gamma])
    assert set(found.pvalues) == {"lognormal", "Weibull", "gamma"}
    assert found.fits["weibull_min"] is found.fits["Weibull"]


def test_fixed_reaches_the_families_it_names(x):
    families = {"free": "gamma", "erlang": "gamma", "lognorm": "lognorm"}
    found = bw.compare_distributions(x, families, fixed={"erlang": {"a": 3}, "s": 0.6})
    assert {name: fit.n_params for name, fit in found.fits.items()} == {
        "free": 2,
        "erlang": 1,
        "lognorm": 1,
    }
    assert found.fits["erlang"].params["a"] == 3


@pytest.mark.parametrize(
    ("law", "true"),
    [
        (stats.nbinom(2, 0.3), "nbinom"),
        (stats.t(3), "t"),
        (stats.beta(5, 2), "beta"),
        (stats.invgamma(3, scale=1e4), "invgamma"),
    ],
)
def test_the_default_list_suits_the_support(law, true):
    found = bw.compare_distributions(law.rvs(1000, random_state=0))
    assert true in found.included
    assert not found.set_aside and not found.all_poor


def test_the_default_list_under_length_bias_keeps_the_population_positive(x):
    found = bw.compare_distributions(x, bias="length")
    assert all(fit.distribution.support()[0] >= 0 for fit in found.fits.values())
    assert found.quantile(0.5).estimate == pytest.approx(np.exp(1 - 0.6**2), rel=0.1)


def test_whole_numbers_are_counts_or_measurements_and_the_result_says_which(x):
    for scale, discrete, word in ((1, True, "for counts"), (100, False, "for measurements")):
        found = bw.compare_distributions(np.ceil(scale * x))
        assert {fit.discrete for fit in found.fits.values()} == {discrete}
        assert any(word in caution for caution in found.cautions)


def test_small_whole_numbers_are_measurements_only_when_no_family_of_counts_fits():
    rng = np.random.default_rng(0)
    ages = rng.normal(40, 3, 300).round()
    found = bw.compare_distributions(ages)
    assert "norm" in found.included and not found.all_poor
    assert any("for measurements" in caution for caution in found.cautions)
    assert not bw.splice(ages, cuts=[42]).best.distribution.discrete
    assert "poisson" in bw.compare_distributions(rng.poisson(40, 300)).included
    assert bw.compare_distributions(rng.binomial(6, 0.8, 300)).fits["poisson"].discrete


def test_values_heaped_at_a_cap_are_noticed_among_otherwise_distinct_ones(x):
    capped = bw.compare_distributions(np.minimum(x, 5), THREE)
    assert any("equal 5" in caution and "`censored=`" in caution for caution in capped.cautions)
    few = bw.compare_distributions(x, THREE, region=(np.sort(x)[-8], None), score="censored")
    assert not any("ties" in caution for caution in few.cautions)


def test_a_light_tail_does_not_survive_on_the_variance_that_its_own_misses_cause(column):
    found = bw.compare_distributions(column("danish", "loss"), region=(10, None))
    assert found.statistics["expon"] > -2 and found.confidence_set.aic_gaps["expon"] > 40
    assert "expon" in found.excluded and "genpareto" in found.included


def test_no_family_of_counts_survives_far_behind_a_true_power_law():
    for seed in range(20):
        found = bw.compare_distributions(np.random.default_rng(seed).zipf(2.5, 400))
        assert "zipf" in found.included
        assert max(found.confidence_set.aic_gaps[name] for name in found.included) < 50


def test_moby_dick_power_law_beats_geometric_without_underflow(column):
    found = bw.compare_distributions(column("moby", "count"), ["zipf", "geom"], region=(7, None))
    assert found.included == ["zipf"]
    assert found.statistics["zipf"] == pytest.approx(9.137, abs=0.01)


def test_a_family_with_no_interior_maximum_competes_with_its_supremum(column):
    found = bw.compare_distributions(column("danish", "loss"), THREE, region=(1, None))
    assert found.n == 2167
    assert found.fits["gamma"].loglik == pytest.approx(-3607.86652, abs=1e-4)
    assert "gamma" in found.excluded
    assert "no interior maximum" in repr(found) and not any("gamma" in c for c in found.cautions)
    alone = bw.compare_distributions(column("danish", "loss"), "gamma", region=(1, None))
    assert any("gamma has no interior maximum" in caution for caution in alone.cautions)


def test_heavy_ties_give_no_degenerate_winner_and_intervals_are_accepted():
    x = np.round(np.random.default_rng(0).normal(100, 0.6, 400))
    families = ["norm", "t", "cauchy", "logistic", "genextreme"]
    tied = bw.compare_distributions(x, families)
    assert all(fit.loglik < 0 for fit in tied.fits.values())
    assert any("of the values equal 100" in caution for caution in tied.cautions)
    binned = bw.compare_distributions(np.column_stack([x - 0.5, x + 0.5]), families)
    assert "norm" in binned.included and "cauchy" in binned.excluded
    assert not binned.goodness["norm"].poor


@pytest.mark.parametrize("options", [{}, {"region": (2, 9), "score": "censored"}, {"bias": 1}])
def test_a_saved_set_gives_the_same_answers_and_holds_no_row(x, options, tmp_path):
    found = bw.compare_distributions(x, [*THREE, "beta"], fixed={"s": 0.6}, **options)
    found.save(tmp_path / "set.json")
    for again in (bw.load(tmp_path / "set.json"), pickle.loads(pickle.dumps(found))):
        assert again.to_dict() == json.loads(json.dumps(found.to_dict(), allow_nan=False))
        assert repr(again) == repr(found)
    text = (tmp_path / "set.json").read_text()
    assert not any(repr(value) in text for value in x.tolist())


def test_the_summary_opens_with_the_answer_and_its_call_repeats_the_result(x):
    found = bw.compare_distributions(x, THREE, region=(1, None), fixed={"s": 0.6}, alpha=0.1)
    summary = summarise(found)
    assert summary.answer.startswith("lognorm") and "99% of values from 1 up" in summary.answer
    assert_same(eval(summary.call), found)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([1, 2, 2, 5], {"families": ["poisson", "gamma"]}, "cannot be ranked"),
        ([1.5, 2.5], {"families": ["gama"]}, "Did you mean 'gamma'"),
        ([1.5, 2.5], {"families": []}, "is empty"),
        ([-1.5, 2.5], {"families": THREE}, "No family can be fitted.*above 0"),
        ([1.5], {}, "single value"),
        ([1.5] * 9, {}, "Every value is 1.5"),
        ([1.5, 2.5], {"rng": "seed"}, "Give a seed"),
        ([1.5, np.nan, 2], {}, "value in row 1 is missing"),
        ([1.5, 2.5], {"fixed": {"scal": 1}}, "Did you mean 'scale'"),
        ([1.5, 2.5], {"goodness_of_fit": True, "n_resamples": 5}, "cannot give a p-value"),
        ([1.5, 2.5], {"goodness_of_fit": True, "n_resamples": 10**9}, "past the limit"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(bw.InputError, match=message):
        bw.compare_distributions(data, **options)


def design(start):
    return next(each for each in calibration.TRUE_FAMILY if each.label.startswith(start))


@pytest.mark.parametrize("label", ["Nested: gamma 1;", "Tail: lognormal"])
def test_the_stable_rule_keeps_a_true_family_that_the_papers_rule_drops(label):
    found = calibration.simulate(design(label), 50, runs=150)
    assert found["stable"][0] >= 0.94
    assert found["paper"][0] < 0.8


def test_the_stable_rule_gives_small_sets_among_separate_families():
    kept, size = calibration.simulate(design("Separate: lognormal"), 500, runs=150)["stable"]
    assert kept >= 0.94 and size <= 1.6


def test_a_large_gap_between_two_equally_wrong_families_rules_out_neither():
    kept, _ = calibration.simulate(calibration.TIED[1], 1000, runs=300)["stable"]
    assert kept >= 0.92


def test_a_steep_focus_keeps_the_true_family():
    rng = np.random.default_rng(0)
    sets = (
        bw.compare_distributions(rng.lognormal(0, 0.7, 100), THREE, focus=np.square)
        for _ in range(60)
    )
    assert np.mean(["lognorm" in found.included for found in sets]) >= 0.94


def test_ordinary_data_draw_no_caution():
    rng = np.random.default_rng(0)
    for x in (rng.normal(size=500), rng.gamma(3, size=500), rng.lognormal(9, 1, 500).round()):
        assert bw.compare_distributions(x).cautions == ()
