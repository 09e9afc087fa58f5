"""Truncation, bias, focus, censoring, counts, weights and fixed values, alone and together."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import bestwhere as bw

X = np.random.default_rng(0).gamma(3, 2, 80)


def rising(x):
    return x / (x + 4)


def step(x):
    return np.where(x > 5.3, 1.0, 0.25)


def slow_loglik(params, ends, region, bias, often):
    """The textbook likelihood of gamma data, one integral at a time."""
    a, scale = params["a"], params["scale"]

    def seen(x):
        return float(bias(x)) * x ** (a - 1) * math.exp(-x / scale)

    def mass(low, high):
        low, high = max(low, region[0]), min(high, region[1], 400)
        return integrate.quad(seen, low, high, points=[5.3] if low < 5.3 < high else None)[0]

    rows = [seen(low) if low == high else mass(low, high) for low, high in ends]
    return often @ np.log(np.array(rows) / mass(*region))


@pytest.mark.parametrize("bias", [None, "length", rising, step])
@pytest.mark.parametrize("region", [(0, np.inf), (2, 14)])
def test_every_option_at_once_maximises_the_textbook_likelihood(bias, region):
    x = X[(region[0] < X) & (region[1] > X)]
    ends = np.column_stack([x, x])
    ends[:8, 1], ends[8:14, 0], ends[14:22] = np.inf, -np.inf, ends[14:22] + np.array([-0.4, 0.9])
    counts, weights = 1 + np.arange(x.size) % 3, 1.0 + np.arange(x.size) % 2
    fit = bw.fit(ends, "gamma", region=region, bias=bias, counts=counts, weights=weights)
    often = counts * weights * counts.sum() / (counts @ weights)
    delta = {None: lambda x: 1, "length": lambda x: x}.get(bias, bias)
    assert slow_loglik(fit.params, ends, region, delta, often) == pytest.approx(
        fit.loglik, abs=1e-5
    )
    for name in fit.params:
        for factor in (0.998, 1.002):
            moved = fit.params | {name: fit.params[name] * factor}
            assert slow_loglik(moved, ends, region, delta, often) < fit.loglik


@pytest.mark.parametrize("score", ["conditional", "censored"])
def test_focus_scores_are_those_of_diks_panchenko_and_van_dijk(score):
    def total(logs):
        law = stats.gamma(np.exp(logs[0]), scale=np.exp(logs[1]))
        mass, w = 0.25 + 0.75 * law.sf(5.3), step(X)
        rest = -w * np.log(mass) if score == "conditional" else (1 - w) * np.log1p(-mass)
        return np.sum(w * law.logpdf(X) + rest)

    best = optimize.minimize(lambda logs: -total(logs), [1, 1], method="BFGS")
    assert bw.fit(X, "gamma", focus=step, score=score).loglik == pytest.approx(-best.fun, abs=1e-6)


@pytest.mark.parametrize("score", ["conditional", "censored"])
def test_an_indicator_focus_is_a_region(score):
    focused = bw.fit(X, "lognormal", focus=lambda x: 1 if x >= 4 else 0, score=score)
    region = bw.fit(X, "lognormal", region=(4, None), score=score)
    assert focused.params == pytest.approx(region.params, rel=1e-5)
    assert region.n_outside == np.sum(X < 4)


def test_the_censored_score_of_a_tail_is_left_censoring():
    ends = np.column_stack([np.where(X < 4, np.nan, X), np.maximum(X, 4)])
    fit = bw.fit(X, "weibull", region=(4, None), score="censored")
    assert fit.loglik == pytest.approx(bw.fit(ends, "weibull").loglik)
    assert fit.n == X.size
    assert fit.distribution.cdf(4) > 0.1


@pytest.mark.parametrize("score", ["conditional", "censored"])
def test_focus_on_censored_rows_recovers_the_truth(score):
    x = stats.gamma(3, scale=2).ppf(np.arange(0.5, 3000) / 3000)
    options = {"focus": lambda x: 1 / (1 + np.exp(8 - x)), "score": score}
    truth = pytest.approx({"a": 3, "scale": 2}, rel=0.005)
    assert bw.fit(np.column_stack([np.floor(x), np.ceil(x)]), "gamma", **options).params == truth
    assert bw.fit(np.minimum(x, 9), "gamma", censored=x > 9, **options).params == truth


def test_threshold_families_start_at_the_region():
    assert bw.fit(X, "gpd", region=(4, None)).params["loc"] == 4
    hill = 1 / np.log(X[X >= 4] / 4).mean()
    assert bw.fit(X, "pareto", region=(4, None)).params == pytest.approx({"b": hill, "scale": 4})
    free = bw.fit(X, "pareto")
    assert (free.params["scale"], free.n_params) == (X.min(), 2)


def test_length_bias_gives_the_population_and_offers_the_sample():
    fit, naive = bw.fit(X, "gamma", bias="length"), bw.fit(X, "gamma")
    assert fit.params["a"] == pytest.approx(naive.params["a"] - 1)
    q = np.array([1e-5, 0.2, 0.9, 1 - 1e-9])
    assert fit.sample_distribution.ppf(q) == pytest.approx(naive.distribution.ppf(q), rel=1e-5)
    assert fit.sample_distribution.logpdf(X).sum() == pytest.approx(fit.loglik)
    assert fit.sample_distribution.mean() == pytest.approx(X.mean())
    assert "describe the population" in " ".join(repr(fit).split())


def test_discrete_regions_and_bias():
    k = np.random.default_rng(1).poisson(3, 300)
    assert bw.fit(k + 1, "poisson", bias="length").params["mu"] == pytest.approx(k.mean())
    fit = bw.fit(k, "poisson", region=(1, None))
    assert fit.params["mu"] / -np.expm1(-fit.params["mu"]) == pytest.approx(k[k > 0].mean())
    assert fit.distribution.pmf(k[k > 0]).min() > 0
    assert bw.fit(k, "geom").params == pytest.approx({"p": 1 / (1 + k.mean()), "loc": -1})


@pytest.mark.parametrize("family", ["weibull", "laplace", "t"])
def test_counts_are_the_same_as_repeating_rows(family):
    counts = np.arange(X.size) % 4
    counted, repeated = bw.fit(X, family, counts=counts), bw.fit(np.repeat(X, counts), family)
    assert counted.n == repeated.n
    assert counted.bic == pytest.approx(repeated.bic)
    assert counted.stderr == pytest.approx(repeated.stderr, rel=1e-4, nan_ok=True)
    assert counted.quantile(0.9).high == pytest.approx(repeated.quantile(0.9).high, rel=1e-3)


def test_weights_have_no_unit_and_sandwich_errors_match_the_spread_of_estimates():
    w = 1 / X / np.mean(1 / X)
    fit = bw.fit(X, "norm", weights=1e9 * w)
    expected = np.sqrt(np.sum((w * (X - fit.params["loc"])) ** 2)) / X.size
    assert fit.stderr["loc"] == pytest.approx(expected, rel=1e-5)
    samples = np.random.default_rng(2).lognormal(0, 0.5, (200, 400))
    fits = [bw.fit(x, "lognorm", weights=1 / x) for x in samples]
    spread = np.std([fit.params["scale"] for fit in fits])
    assert np.mean([fit.stderr["scale"] for fit in fits]) == pytest.approx(spread, rel=0.12)


def test_fixed_parameters_are_held_and_not_counted():
    fit = bw.fit(X, "weibull", fixed={"c": 1})
    assert fit.params == pytest.approx({"c": 1, "scale": X.mean()})
    assert (fit.n_params, fit.stderr["c"]) == (1, 0)
    assert bw.fit(X, "norm", fixed={"loc": 0, "scale": 9}).loglik == pytest.approx(
        stats.norm(0, 9).logpdf(X).sum()
    )
    assert bw.fit(X, "gev", fixed={"c": 0.6}).loglik == pytest.approx(
        stats.genextreme.logpdf(X, *stats.genextreme.fit(X, f0=0.6, loc=9, scale=20)).sum()
    )


@pytest.mark.parametrize("family", ["gamma", "lognorm", "expon"])
def test_a_location_can_be_freed(family):
    law, fit = getattr(stats, family), bw.fit(X - 100, family, fixed={"loc": None})
    assert fit.loglik == pytest.approx(law.logpdf(X, *law.fit(X)).sum(), abs=1e-4)


@given(
    family=st.sampled_from(["gamma", "t", "gev", "gpd", "burr12", "invgauss", "fisk", "pareto"]),
    power=st.integers(-12, 12),
    seed=st.integers(0, 100),
)
def test_units_and_row_order_do_not_matter(family, power, seed):
    x = np.random.default_rng(seed).lognormal(0, 0.7, 100)
    fit, scaled = bw.fit(x, family), bw.fit(x[::-1] * 10.0**power, family)
    assert scaled.loglik + 100 * power * np.log(10) == pytest.approx(fit.loglik, abs=1e-5)
    assert scaled.status == fit.status


@pytest.mark.parametrize("family", ["norm", "logistic", "laplace", "cauchy", "t", "gumbel", "gev"])
def test_an_offset_moves_only_the_location(family):
    fit, moved = bw.fit(X, family), bw.fit(X + 1e6, family)
    assert moved.loglik == pytest.approx(fit.loglik, abs=1e-6)
    assert moved.stderr == pytest.approx(fit.stderr, rel=1e-2)


@pytest.mark.parametrize(
    ("family", "limit", "x", "region"),
    [
        ("t", "norm", np.linspace(1, 2, 50), None),
        ("lomax", "expon", X, None),
        ("burr12", "weibull", np.linspace(1, 2, 50), None),
        ("nbinom", "poisson", np.arange(60) % 3 + 2, None),
        ("norm", "expon", np.exp(X / 2), (1, None)),
        ("lognorm", "pareto", np.exp(X**3 / 100), (1, None)),
    ],
)
def test_without_an_interior_maximum_the_fit_is_the_limit(family, limit, x, region):
    fit, expected = bw.fit(x, family, region=region), bw.fit(x, limit, region=region)
    assert fit.status == "no interior maximum"
    assert fit.loglik == pytest.approx(expected.loglik, abs=1e-6)
    assert fit.quantile(0.9).estimate == pytest.approx(expected.quantile(0.9).estimate, rel=1e-4)
    assert fit.quantile(0.9).low <= fit.quantile(0.9).estimate < fit.quantile(0.9).high
    assert set(json.loads(json.dumps(fit.to_dict(), allow_nan=False))["stderr"].values()) == {None}
    assert "no interior maximum" in fit.cautions[0]


@pytest.mark.parametrize(("family", "ties"), [("t", 140), ("cauchy", 140), ("cauchy", 61)])
def test_heavy_ties_give_no_spike(family, ties):
    fit = bw.fit(np.repeat([3.0, 4, 5, 6, 9], [ties, 30, 15, 10, 5]), family)
    assert fit.distribution.pdf(3) < 1
    assert "tied value 3" in fit.cautions[0]


def test_a_family_that_can_only_collapse_is_set_aside():
    with pytest.raises(bw.InputError, match="narrows onto the value 3"):
        bw.fit([3, 4, 5, 6, 9], "gev", counts=[140, 30, 15, 10, 5])
    with pytest.raises(bw.InputError, match="narrows onto the value 0"):
        bw.fit(np.append(X, np.zeros(120)), "cauchy")


def test_the_interval_for_a_normal_median_is_students():
    expected = stats.t.interval(0.9, 11, X[:12].mean(), stats.sem(X[:12]))
    found = bw.fit(X[:12], "norm").quantile(0.5, alpha=0.1)
    assert (found.low, found.high) == pytest.approx(expected, rel=2e-3)


def test_a_high_quantiles_interval_is_the_profile_likelihoods():
    fit = bw.fit(X, "gpd", region=(5, None))
    excess, found = X[X >= 5] - 5, fit.quantile(0.99)

    def profile(level):
        c = np.linspace(-0.9, 2, 3000)[:, None]
        scale = (level - 5) / stats.genpareto.ppf(0.99, c)
        return stats.genpareto.logpdf(excess, c, scale=scale).sum(axis=1).max()

    cutoff = fit.n * np.log1p(stats.t.ppf(0.975, fit.n - 2) ** 2 / (fit.n - 2)) * (1 + 8 / fit.n)
    for end in (found.low, found.high):
        assert 2 * (fit.loglik - profile(end)) == pytest.approx(cutoff, rel=0.05)


def test_quantile_intervals_hold_their_level():
    samples = np.random.default_rng(3).weibull(1.5, (400, 30))
    truth = stats.weibull_min(1.5).ppf(0.99)
    found = [bw.fit(x, "weibull").quantile(0.99) for x in samples]
    assert 0.925 <= np.mean([each.low <= truth <= each.high for each in found]) <= 0.975


@pytest.mark.parametrize("options", [{}, {"bias": "length"}, {"region": (3, None)}])
@pytest.mark.parametrize("family", ["lognorm", "lomax", "rayleigh"])
def test_saving_and_pickling_keep_the_answers_and_saving_drops_the_rows(family, options, tmp_path):
    fit = bw.fit(X, family, **options)
    fit.save(tmp_path / "fit.json")
    assert not any(repr(float(value)) in (tmp_path / "fit.json").read_text() for value in X)
    for copy in (bw.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert copy.to_dict() == fit.to_dict()
        assert repr(copy) == repr(fit)
        assert copy.sample_distribution.logpdf(fit.sample.x).sum() == pytest.approx(fit.loglik)


def test_code_is_neither_saved_nor_loaded(tmp_path):
    path = tmp_path / "fit.json"
    own = bw.OwnFamily("mine", lambda x, m: -x / m - np.log(m), {"m": 1}, bounds={"m": (0, None)})
    for fit in (bw.fit(X, own), bw.fit(X, "gamma", bias=rising)):
        with pytest.raises(bw.InputError, match="holds no code"):
            fit.save(path)
        assert "Fitted" in repr(fit)
    assert not path.exists()
    bw.fit(X, "gamma").save(path)
    path.write_text(path.read_text().replace('"gamma"', '"describe"'))
    with pytest.raises(bw.InputError, match="damaged"):
        bw.load(path)


def test_columns_from_any_library_give_the_same_fit():
    for column in (list(X), pd.Series(X), pl.Series(X), pa.chunked_array([X]), pd.DataFrame(X)):
        assert bw.fit(column, stats.gamma).loglik == bw.fit(X, "Gamma").loglik
    ends = {"from": [1, None, 2, 3, 4], "to": [1, 2, 5, None, 4]}
    tables = (pd.DataFrame(ends, dtype="Int64"), pl.DataFrame(ends), pa.table(ends))
    expected = bw.fit([[1, 1], [-np.inf, 2], [2, 5], [3, None], [4, 4]], "gamma").loglik
    assert [bw.fit(table, "gamma").loglik for table in tables] == [expected] * 3


@pytest.mark.parametrize(
    ("x", "family", "options", "message"),
    [
        ([1, np.nan, 2], "norm", {}, "value in row 1 is missing"),
        ([1, "n/a", 2], "norm", {}, "'n/a' in row 1"),
        ([], "norm", {}, "no rows"),
        ([2, 2, 2], "gamma", {}, "different values"),
        ([0, 1, 2], "lognormal", {}, "needs values above 0"),
        ([0.5, 1, 2], "poisson", {}, "needs whole numbers"),
        ([0.5, 0.7, 2], "beta", {}, "needs values below 1"),
        ([[3, 1], [1, 2]], "norm", {}, "Row 0 runs from 3 down to 1"),
        (X, "lognromal", {}, "Did you mean 'lognormal'"),
        (X, "gamma", {"region": (5, 1)}, "low below high"),
        (X, "gamma", {"region": (500, None)}, "No value lies"),
        (X, "gamma", {"counts": X}, "not a whole number"),
        (X, "gamma", {"weights": -X}, "weight in row 0"),
        (X, "gamma", {"censored": [True]}, "one for each row"),
        (X, "gamma", {"censored": X > 0}, "every value is censored"),
        (X, "gamma", {"fixed": {"scael": 1}}, "Did you mean 'scale'"),
        (X, "gamma", {"fixed": {"a": -1}}, "between 0 and inf"),
        (X - 5, "norm", {"bias": "length"}, "positive on every row"),
    ],
)
def test_bad_input_names_its_cause(x, family, options, message):
    with pytest.raises(bw.InputError, match=message):
        bw.fit(x, family, **options)


@pytest.mark.parametrize(
    ("law", "n", "q"), [(stats.genpareto(-0.2), 20, 0.99), (stats.pareto(2), 30, 0.005)]
)
def test_intervals_hold_their_level_where_the_support_ends_near_the_data(law, n, q):
    rng = np.random.default_rng(2)
    found = [bw.fit(law.rvs(n, random_state=rng), law.dist.name).quantile(q) for _ in range(300)]
    assert np.mean([each.low <= law.ppf(q) <= each.high for each in found]) >= 0.91


@pytest.mark.parametrize("options", [{}, {"region": (3, None)}, {"bias": "length"}])
@pytest.mark.parametrize("form", ["exact", "binned", "censored"])
def test_many_tied_rows_fit_as_their_counts_do(form, options):
    x = np.ceil(np.random.default_rng(0).gamma(3, 2, 4000))
    upper = {"exact": x, "binned": x + 1, "censored": np.where(np.arange(4000) % 3, x, np.inf)}
    rows = np.column_stack([x, upper[form]])
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    families = ["gamma", "weibull_min"]
    tied = bw.compare_distributions(rows, families, **options)
    counted = bw.compare_distributions(distinct, families, counts=counts, **options)
    assert tied.statistics == pytest.approx(counted.statistics, rel=1e-4)
    assert tied.fits["gamma"].loglik == pytest.approx(counted.fits["gamma"].loglik, abs=1e-5)
    assert tied.fits["gamma"].stderr == pytest.approx(counted.fits["gamma"].stderr, rel=1e-3)
