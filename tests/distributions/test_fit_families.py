"""Each family's formulas and optimum, against SciPy."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import integrate, stats

import bestwhere as bw
from bestwhere.distributions.catalogue import BUILT_IN
from bestwhere.distributions.distribution import Parametric

MEMBERS = {
    **{name: {"loc": 3, "scale": 2} for name in ("norm", "logistic", "laplace", "gumbel_r")},
    **{name: {"c": 3, "scale": 2} for name in ("weibull_min", "invweibull", "fisk", "lomax")},
    **{name: {"a": 3, "scale": 2} for name in ("gamma", "invgamma")},
    "cauchy": {"loc": 3, "scale": 2},
    "t": {"df": 4, "loc": 3, "scale": 2},
    "genextreme": {"c": -0.2, "loc": 3, "scale": 2},
    "lognorm": {"s": 0.7, "scale": 2},
    "burr12": {"c": 2, "d": 1.5, "scale": 2},
    "invgauss": {"mu": 0.7, "scale": 2},
    "expon": {"scale": 2},
    "genpareto": {"c": -0.2, "scale": 2},
    "pareto": {"b": 2.5, "scale": 2},
    "beta": {"a": 2, "b": 5, "scale": 1},
    "poisson": {"mu": 6},
    "nbinom": {"n": 2.5, "p": 0.3},
    "geom": {"p": 0.2},
    "zipf": {"a": 2.6},
}
Q = np.array([1e-6, 0.013, 0.31, 0.52, 0.77, 0.993, 1 - 1e-5])


def member(name, **params):
    family = BUILT_IN[name]
    params = {key: np.float64(v) for key, v in ({"loc": 0} | (params or MEMBERS[name])).items()}
    return Parametric(family, family.to_theta(params))


def log_density(law, x):
    return law.logpmf(x) if hasattr(law.dist, "pmf") else law.logpdf(x)


@pytest.mark.parametrize("name", BUILT_IN)
def test_formulas_agree_with_scipy(name):
    ours, theirs = member(name), getattr(stats, name)(**MEMBERS[name])
    x = theirs.ppf(Q)
    assert ours.ppf(Q) == pytest.approx(x, rel=1e-7)
    assert ours.isf(1 - Q) == pytest.approx(x, rel=1e-7)
    x = np.concatenate([x, [-50.0, 0.5]])
    assert ours.logpdf(x) == pytest.approx(log_density(theirs, x), rel=1e-9)
    assert ours.cdf(x) == pytest.approx(theirs.cdf(x), rel=1e-8)
    assert ours.sf(x[:-1]) == pytest.approx(theirs.sf(x[:-1]), rel=1e-8)
    assert list(ours.cdf([-np.inf, np.inf])) == list(ours.sf([np.inf, -np.inf])) == [0, 1]
    assert ours.support() == pytest.approx(theirs.support())
    assert ours.mean() == pytest.approx(theirs.mean(), rel=1e-6, nan_ok=True)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_truncated_member_is_the_rescaled_whole(name):
    whole = member(name)
    low, high = whole.ppf([0.35, 0.97])
    part = whole.truncated(low, high)
    below = whole.cdf(low - whole.discrete)
    x = part.ppf(Q)
    assert part.cdf(x) == pytest.approx((whole.cdf(x) - below) / (whole.cdf(high) - below))
    assert part.cdf(x) + part.sf(x) == pytest.approx(1)
    assert part.pdf(low - 1) == part.pdf(high + 1) == 0
    if whole.discrete:
        k = np.arange(low, high + 1)
        assert part.pmf(k).sum() == pytest.approx(1)
        assert part.limited_expected_value(low + 1.5) == pytest.approx(
            part.pmf(k) @ np.minimum(k, low + 1.5)
        )
    else:
        assert part.cdf(x) == pytest.approx(Q)
        limit = part.ppf(0.6)
        expected = low + integrate.quad(part.sf, low, limit)[0]
        assert part.limited_expected_value(limit) == pytest.approx(expected, rel=1e-5)
    copies = (
        pickle.loads(pickle.dumps(part)),
        Parametric.from_state(json.loads(json.dumps(part.to_state()))),
    )
    assert all(np.array_equal(copy.ppf(Q), x) for copy in copies)


@pytest.mark.parametrize("name", sorted(BUILT_IN.keys() - {"beta", "genpareto", "zipf"}))
def test_the_far_tail_keeps_its_digits(name):
    law = member(name)
    x = law.isf(1e-120)
    if law.discrete:
        assert law.logsf(x) <= np.log(1e-120) < law.logsf(x - 1)
    else:
        assert law.logsf(x) == pytest.approx(np.log(1e-120), rel=1e-9)


def test_tails_that_underflow_are_still_right():
    assert member("gamma", a=2, scale=1).logsf(800) == pytest.approx(np.log(801) - 800)
    far = member("norm", loc=0, scale=1).truncated(50, np.inf)
    assert far.ppf(0.5) == pytest.approx(stats.truncnorm(50, np.inf).median())
    far = member("gamma", a=2, scale=1).truncated(900, np.inf)
    assert far.sf(far.isf(0.01)) == pytest.approx(0.01)
    geometric = member("nbinom", n=1, p=0.5)
    assert geometric.logsf(1999) == pytest.approx(2000 * np.log(0.5))


def test_heavy_tails_have_their_exact_or_infinite_means():
    assert member("pareto", b=1.01, scale=1).mean() == pytest.approx(101, rel=1e-6)
    assert member("pareto", b=1, scale=1).mean() == member("zipf", a=1.9).mean() == np.inf
    assert member("pareto", b=0.5, scale=1).limited_expected_value(100) == pytest.approx(19)
    assert member("pareto", b=2, scale=1).expected_shortfall(0.99) == pytest.approx(20)


@pytest.mark.parametrize("name", ["invgauss", "nbinom", "t"])
def test_many_quantiles_at_once_equal_one_at_a_time(name):
    law, q = member(name), np.random.default_rng(0).random(3000)
    assert law.ppf(q)[:50] == pytest.approx(law.ppf(q[:50]), rel=1e-9)
    assert np.array_equal(law.rvs(3000, rng=0), law.ppf(q))


@pytest.mark.parametrize("name", BUILT_IN)
def test_scipy_with_our_parameters_is_the_fit_and_none_nearby_is_likelier(name):
    law = getattr(stats, name)
    x = law(**MEMBERS[name]).rvs(300, random_state=1)
    fit = bw.fit(x, name)
    assert fit.status == "converged"
    assert log_density(law(**fit.params), x).sum() == pytest.approx(fit.loglik, abs=1e-8)
    for parameter in fit.params.keys() - set(fit.fixed):
        for factor in (1 - 1e-4, 1 + 1e-4):
            moved = fit.params | {parameter: fit.params[parameter] * factor}
            assert log_density(law(**moved), x).sum() < fit.loglik + 1e-9


@pytest.mark.parametrize("name", ["t", "genextreme", "genpareto", "burr12", "fisk", "cauchy"])
@pytest.mark.parametrize("source", [stats.lognorm(0.6), stats.gamma(2), stats.lomax(2)])
def test_never_a_worse_optimum_than_scipy(name, source):
    x, law = source.rvs(150, random_state=2), getattr(stats, name)
    theirs = law.fit(x, **({"floc": 0} if BUILT_IN[name].support[0] == 0 else {}))
    assert bw.fit(x, name).loglik > law.logpdf(x, *theirs).sum() - 1e-6


@pytest.mark.parametrize("source", [stats.lognorm(2), stats.weibull_min(4), stats.pareto(1.2)])
def test_never_a_worse_optimum_than_scipy_on_enough_rows_to_be_compressed(source):
    x = source.rvs(3000, random_state=3)
    names = ["norm", "lognorm", "gamma", "weibull_min", "expon", "logistic", "laplace", "cauchy"]
    names += ["t", "genpareto", "genextreme", "fisk", "burr12"]
    fits = bw.compare_distributions(x, names).fits
    for name in names:
        law = getattr(stats, name)
        with np.errstate(all="ignore"):
            theirs = law.fit(x, **({"floc": 0} if BUILT_IN[name].support[0] == 0 else {}))
        # Below −1 the likelihood is unbounded for any data, so a higher value means nothing.
        if name != "genpareto" or theirs[0] >= -1:
            assert fits[name].loglik > law.logpdf(x, *theirs).sum() - 1e-4, name


@pytest.mark.parametrize(
    ("name", "share", "gap", "near"),
    [
        ("t", 0.5, 4, (0.24, 1, 0.18)),
        ("burr12", 0.5, 4, (49, 0.0087, 0, 0.795)),
        ("genextreme", 0.45, 1.5, (-1.3, 1.3, 0.8)),
        ("genpareto", 0.45, 5, (3, 0, 5)),
    ],
)
def test_the_higher_of_two_peaks_is_found_on_clustered_data(name, share, gap, near):
    rng = np.random.default_rng(0)
    x = np.where(
        rng.random(1000) < share, rng.lognormal(0, 0.1, 1000), rng.lognormal(gap, 0.2, 1000)
    )
    fit = bw.fit(x, name)
    assert fit.status == "converged"
    assert fit.loglik > getattr(stats, name).logpdf(x, *near).sum() > -np.inf


@pytest.mark.parametrize("name", ["laplace", "t", "genextreme", "gamma", "burr12", "weibull_min"])
@pytest.mark.parametrize("region", [None, (0.4, None)])
def test_compressing_many_rows_loses_nothing(name, region, monkeypatch):
    rng = np.random.default_rng(3)
    x = np.concatenate([rng.lognormal(0, 0.8, 6000), rng.normal(40, 1, 60)])
    short = bw.fit(x, name, region=region)
    monkeypatch.setattr("bestwhere.distributions.values.FEW", 10**9)
    assert short.loglik == pytest.approx(bw.fit(x, name, region=region).loglik, abs=1e-4)


@pytest.mark.parametrize(
    ("family", "law"),
    [
        ("skewnorm", stats.skewnorm(4, 100, 20)),
        ("nakagami", stats.nakagami(2, scale=1e6)),
        (stats.johnsonsu, stats.johnsonsu(1, 1.5)),
        ("uniform", stats.uniform(3, 4)),
        ("weibull_max", stats.weibull_max(3, 10)),
    ],
)
def test_other_scipy_families_fit_at_least_as_well_as_scipy_from_the_truth(family, law):
    x = law.rvs(300, random_state=4)
    fit = bw.fit(x, family)
    shapes = law.args[: law.dist.numargs]
    theirs = law.dist.fit(x, *shapes, **({} if "loc" in fit.params else {"floc": 0}))
    assert fit.loglik > law.dist.logpdf(x, *theirs).sum() - 1e-4
    assert law.dist(**fit.params).ppf(0.9) == pytest.approx(fit.quantile(0.9).estimate)


def test_a_scipy_subclass_and_a_whole_number_parameter():
    class HalfLogistic(stats.rv_continuous):
        def _pdf(self, x):
            return 2 * np.exp(-x) / (1 + np.exp(-x)) ** 2

    x = stats.halflogistic(scale=3).rvs(200, random_state=5)
    assert bw.fit(x, HalfLogistic(a=0)).params == pytest.approx(bw.fit(x, "halflogistic").params)
    k = stats.binom(10, 0.3).rvs(200, random_state=5)
    assert bw.fit(k, "binom", fixed={"n": 10}).params["p"] == pytest.approx(k.mean() / 10)
    with pytest.raises(bw.InputError, match="'n' is a whole number"):
        bw.fit(k, "binom")


def test_built_in_families_do_not_import_scipy_stats():
    code = "import bestwhere, sys; bestwhere.fit([1, 2, 4], 'weibull'); "
    code += "print('scipy.stats' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("seed", range(3))
def test_a_gev_whose_support_starts_against_the_data_converges_above_scipys(seed):
    x = np.random.default_rng(seed).gamma(0.15, size=200)
    fit = bw.fit(x, "genextreme")
    assert fit.status == "converged"
    assert fit.loglik == pytest.approx(stats.genextreme.logpdf(x, **fit.params).sum(), abs=1e-4)
    assert fit.loglik > stats.genextreme.logpdf(x, *stats.genextreme.fit(x)).sum()


def test_a_truncated_gev_reaches_its_corner_and_the_uniform_beyond_it():
    rising = np.random.default_rng(0).beta(3, 0.6, 100)
    fit, gaps = bw.fit(rising, "gev", region=(0.7, None)), rising.max() - rising[rising >= 0.7]
    width = rising.max() - 0.7
    best = max(stats.truncexpon.logpdf(gaps, t, 0, width / t).sum() for t in np.arange(1, 9, 0.02))
    assert fit.status == "no interior maximum" and fit.loglik == pytest.approx(best, abs=2e-3)

    flat = stats.uniform(3, 4).rvs(40, random_state=40)
    region = (np.quantile(flat, 0.3), None)
    assert bw.fit(flat, "gev", region=region).loglik == bw.fit(flat, "gpd", region=region).loglik
