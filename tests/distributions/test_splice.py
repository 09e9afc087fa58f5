import itertools
import json
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import bestwhere as bw
from benchmarks.calibration import distributions as calibration
from bestwhere.report.summary import summarise

BODY_AND_TAIL = [["lognorm"], ["genpareto"]]
THREE = ["lognorm", "gamma", "weibull_min"]
CRITERIA = ["kl", "hellinger", "l2"]


def losses(n, seed=0):
    """Lognormal up to 5, with a generalised Pareto tail that holds a fifth."""
    rng = np.random.default_rng(seed)
    body = stats.lognorm(0.6, scale=1.5)
    below, above = body.ppf(rng.random(n) * body.cdf(5)), stats.genpareto(0.3, 5, 2).rvs(n, rng)
    return np.where(rng.random(n) < 0.8, below, above)


@pytest.fixture(scope="module")
def x():
    return losses(1000)


@pytest.fixture(scope="module")
def law(x):
    return bw.splice(x, [1, 5], [["gamma"], ["lognorm"], ["genpareto"]]).best.distribution


@pytest.fixture
def danish(reference_data):
    return pl.read_csv(reference_data / "distributions" / "danish.csv")["loss"]


@pytest.mark.parametrize("region", [(1, np.inf), None])
def test_the_danish_splice_matches_the_reference_and_has_no_mass_below_one(danish, region):
    found = bw.splice(danish, cuts=[10], families=BODY_AND_TAIL, region=region)
    assert found.best.loglik == pytest.approx(-3331.31306, abs=1e-4)
    assert found.best.weights[0] == pytest.approx(0.9497000461467466)
    assert found.quantile([0.5, 0.99, 0.999]).estimate == pytest.approx(
        [1.81338, 27.29, 94.339], rel=1e-4
    )
    assert found.n == 2167
    assert found.best.distribution.cdf(1) == 0 < found.best.distribution.pdf(1)
    assert any("start abruptly at 1" in each for each in found.cautions) == (region is None)


def test_a_reinsurance_layer_is_priced_on_the_danish_losses(danish):
    found = bw.splice(danish, cuts=[10], families=[THREE, None], region=(1, None))
    price = found.across(lambda d: d.limited_expected_value(100) - d.limited_expected_value(20))
    paid = (danish - 20).clip(0, 80)
    assert price.low < price.estimate < price.high
    assert price.estimate == pytest.approx(paid.mean(), abs=paid.std() / np.sqrt(2167))
    best = found.best.distribution
    assert price.estimate == pytest.approx(integrate.quad(best.sf, 20, 100)[0])


def test_a_floor_is_assumed_only_where_values_pile_up_against_it(reference_data):
    rng = np.random.default_rng(0)
    waiting = pl.read_csv(reference_data / "distributions" / "faithful.csv")["waiting"].to_numpy()
    smooth = [
        rng.lognormal(0, 0.5, 300),
        rng.normal(50, 5, 300),
        rng.exponential(size=300),
        waiting,
    ]
    for x in smooth:
        assert bw.splice(x, np.median(x), "norm").region[0] == -np.inf
    x = 1000 * (1 + rng.pareto(1.5, 2000))
    assert bw.splice(x, 5000, "lognorm").region[0] == x.min()
    assert bw.splice(x, 5000, "lognorm", region=(0, None)).region[0] == 0


def test_the_distribution_is_scipys_mixture_of_truncated_parts():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(0, 1, 300), rng.normal(4, 2, 500))
    found = bw.splice(x, [1.5], "norm")
    parts = [
        stats.truncate(stats.Normal(mu=fit.params["loc"], sigma=fit.params["scale"]), *fit.region)
        for fit in (piece.fits["norm"] for piece in found.pieces)
    ]
    ours, theirs = found.best.distribution, stats.Mixture(parts, weights=found.best.weights)
    assert found.best.loglik == pytest.approx(theirs.logpdf(x).sum())
    assert ours.cdf(x) == pytest.approx(theirs.cdf(x))
    assert ours.ppf([0.01, 0.5, 0.99]) == pytest.approx(theirs.icdf([0.01, 0.5, 0.99]))


def test_the_distributions_functions_agree_with_its_integrated_density(law):
    def integral(f, low, high):
        edges = np.unique(np.clip([0, 1, 5, np.inf], low, high))
        return sum(integrate.quad(f, *pair)[0] for pair in itertools.pairwise(edges))

    for at in (0.4, 1, 3, 5, 40):
        assert law.cdf(at) == pytest.approx(integral(law.pdf, 0, at))
        assert law.sf(at) == pytest.approx(integral(law.pdf, at, np.inf))
        assert law.limited_expected_value(at) == pytest.approx(integral(law.sf, 0, at))
    assert law.mean() == pytest.approx(integral(law.sf, 0, np.inf))
    for q in (0.1, 0.5, 0.99):
        beyond = integral(lambda v: v * law.pdf(v), law.ppf(q), np.inf)
        assert law.expected_shortfall(q) == pytest.approx(beyond / (1 - q))
    assert stats.kstest(law.rvs(5000, rng=0), law.cdf).pvalue > 0.01


@given(exponent=st.floats(-200, -0.001))
def test_quantiles_invert_both_tails(law, exponent):
    q = 10.0**exponent
    assert law.cdf(law.ppf(q)) == pytest.approx(q, rel=1e-8, abs=0)
    assert law.sf(law.isf(q)) == pytest.approx(q, rel=1e-8, abs=0)


def test_the_distribution_takes_any_shape_and_the_ends_of_its_range(law):
    assert law.ppf(np.full((2, 3), 0.5)).shape == law.cdf(np.ones((2, 3))).shape == (2, 3)
    assert law.ppf([]).size == 0
    np.testing.assert_equal(law.ppf([0, 1, -0.1, 1.1, np.nan]), [0, np.inf, *[np.nan] * 3])
    np.testing.assert_allclose(law.cdf([-np.inf, -1, np.inf, np.nan]), [0, 0, 1, np.nan])
    assert pickle.loads(pickle.dumps(law)).ppf(0.999) == law.ppf(0.999)


def test_a_value_on_a_cut_belongs_to_the_piece_below(x):
    tied = np.append(x, [5.0] * 7)
    found = bw.splice(tied, [5], BODY_AND_TAIL)
    assert [piece.n for piece in found.pieces] == [(tied <= 5).sum(), (tied > 5).sum()]
    assert found.best.loglik == pytest.approx(found.best.distribution.logpdf(tied).sum())


def test_counts_are_spliced_on_whole_numbers():
    x = np.random.default_rng(0).zipf(2.2, 2000) + np.random.default_rng(1).poisson(2, 2000)
    for criterion in CRITERIA:
        best = bw.splice(x, [6], [["poisson", "nbinom"], ["zipf"]], criterion=criterion).best
        assert best.weights[0] == pytest.approx(np.mean(x <= 6), abs=0.03)
        k, law = np.arange(40), best.distribution
        assert law.pmf(k).cumsum() == pytest.approx(law.cdf(k))
        assert (law.ppf(law.cdf(k)) == k).all()
        assert best.loglik == pytest.approx(law.logpmf(x).sum())


def test_each_piece_is_a_local_set_at_the_level_that_makes_them_hold_together(x):
    found = bw.splice(x, [1, 5], THREE, alpha=0.1)
    local = bw.compare_distributions(x, THREE, region=(1, 5), alpha=1 - 0.9 ** (1 / 3))
    assert found.pieces[1].alpha == pytest.approx(local.alpha)
    assert found.pieces[1].pvalues == pytest.approx(local.pvalues)
    every = list(itertools.product(*(piece.included for piece in found.pieces)))
    assert [member.families for member in found.members] == every
    assert found.members[0].families == found.best.families
    assert found.members[-1].families == every[-1]


def test_l2_weights_minimise_the_stated_criterion(x):
    member = bw.splice(x, [1, 5], [["gamma"], ["norm"], ["expon"]], criterion="l2").best
    parts = member.distribution.parts
    c = np.array([integrate.quad(lambda v, f=f: f.pdf(v) ** 2, *f.support())[0] for f in parts])
    b = np.array([f.pdf(x).mean() for f in parts])
    best = optimize.minimize(
        lambda w: w**2 @ c - 2 * w @ b,
        np.full(3, 1 / 3),
        bounds=[(0, 1)] * 3,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-14,
    )
    assert member.weights == pytest.approx(best.x, abs=1e-4)


def test_each_criterion_is_best_by_its_own_measure_and_all_find_the_true_weight():
    x = losses(5000)
    kl, hellinger, l2 = (bw.splice(x, 5, BODY_AND_TAIL, criterion=c).best for c in CRITERIA)
    assert kl.loglik > max(hellinger.loglik, l2.loglik)
    assert hellinger.hellinger < min(kl.hellinger, l2.hellinger)
    assert [m.weights[1] for m in (kl, hellinger, l2)] == pytest.approx([0.2] * 3, abs=0.015)


def test_the_distances_approach_the_true_ones_and_have_the_right_units():
    x, true = np.random.default_rng(0).gamma(3, size=100_000), stats.gamma(3)
    member = bw.splice(x, [3], "expon").best
    law = member.distribution

    def integral(f):
        return integrate.quad(f, 0, 3)[0] + integrate.quad(f, 3, np.inf)[0]

    affinity = integral(lambda v: np.sqrt(true.pdf(v) * law.pdf(v)))
    assert member.hellinger == pytest.approx(np.sqrt(1 - affinity), rel=0.1)
    square = integral(lambda v: (true.pdf(v) - law.pdf(v)) ** 2)
    assert member.l2 == pytest.approx(np.sqrt(square), rel=0.1)
    scaled = bw.splice(100 * x, [300], "expon").best
    assert (scaled.hellinger, 10 * scaled.l2) == pytest.approx((member.hellinger, member.l2))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_quantile_range_is_that_of_every_member(criterion):
    families = [*THREE, "expon", "norm"]
    found = bw.splice(losses(150, 1), [1, 2, 5], families, criterion=criterion)
    q = np.linspace(0.01, 0.999, 60)
    quick, slow = found.quantile(q), found.across(lambda law: law.ppf(q))
    assert found.n_members > 200
    for part in ("estimate", "low", "high"):
        assert getattr(quick, part) == pytest.approx(getattr(slow, part), rel=1e-9)


def test_a_huge_product_is_described_but_never_listed(x):
    found = bw.splice(x, np.quantile(x, np.arange(1, 16) / 16), [*THREE, "expon"])
    assert len(found.members) > 10**8
    assert found.quantile(0.999).low < found.quantile(0.999).high
    assert len(found.members[10**8].families) == 16
    assert len(found.to_dict()["members"]) == 200 and "These are the first 8 of" in repr(found)
    for listing in (list, lambda members: members[:]):
        with pytest.raises(bw.InputError, match="mixture members is past the limit"):
            listing(found.members)


def test_auto_finds_a_jump_and_judges_families_on_rows_that_did_not_choose_it():
    x = losses(6000)
    found = bw.splice(x, "auto", [THREE, ["genpareto", "norm"]])
    assert found.cuts[0] == pytest.approx(5, abs=0.15)
    assert sum(piece.confidence_set.n for piece in found.pieces) == 6000 - found.n_choosing == 4000
    assert found.n == 6000 and found.single is None
    assert found.best.loglik == pytest.approx(found.best.distribution.logpdf(x).sum())


def test_the_rows_that_judge_have_no_say_in_the_cut(x, monkeypatch):
    from bestwhere.distributions.splice import splicing

    before, split = bw.splice(x, "auto", THREE), splicing.split_rows

    def with_other_judges(*arguments):
        choosing, judging = split(*arguments)
        assert not set(choosing.rows) & set(judging.rows)
        return choosing, replace(judging, x=losses(judging.n, seed=9))

    monkeypatch.setattr(splicing, "split_rows", with_other_judges)
    after = bw.splice(x, "auto", THREE)
    assert after.cuts == before.cuts
    assert after.pieces[0].statistics != before.pieces[0].statistics


def test_auto_puts_cuts_in_the_valleys_between_three_modes():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(mean, 1, n) for mean, n in ((-10, 100), (0, 500), (12, 200))])
    first, second = bw.splice(x, families="norm", n_pieces=3).cuts
    assert -8 < first < -2 and 2 < second < 10


def test_auto_ignores_row_order_and_counts_equal_repeated_rows(x):
    values, counts = np.unique(x.round(1), return_counts=True)
    repeated = bw.splice(x.round(1), "auto", THREE, criterion="hellinger")
    counted = bw.splice(values, "auto", THREE, criterion="hellinger", counts=counts)
    assert counted.cuts == repeated.cuts
    assert counted.best.loglik == pytest.approx(repeated.best.loglik)
    assert counted.pieces[1].pvalues == pytest.approx(repeated.pieces[1].pvalues, abs=1e-4)


def test_auto_keeps_the_true_family_on_both_pieces():
    assert calibration.spliced(200, 20, "auto")[0] >= 0.93


def test_the_answer_says_when_one_family_would_do():
    found = bw.splice(np.random.default_rng(1).lognormal(size=1000))
    assert found.single == "lognorm"
    assert repr(found).startswith("One lognorm fits as well as a splice")


def test_the_printed_tables_give_the_level_of_each_piece(x):
    text = " ".join(repr(bw.splice(x, [5], BODY_AND_TAIL, alpha=0.19)).split())
    assert "Each piece's set is at 90%, so that all hold together at 81%." in text


def test_sampling_weights_set_the_pieces_shares(x):
    weights = np.where(x > 5, 10.0, 40.0)
    best = bw.splice(x, [5], BODY_AND_TAIL, weights=weights).best
    assert best.weights[1] == pytest.approx(weights[x > 5].sum() / weights.sum())
    assert best.loglik == pytest.approx(weights @ best.distribution.logpdf(x) / weights.mean())


def test_losses_capped_at_a_policy_limit_are_censored_in_the_tail(x):
    capped, flags = np.minimum(x, 12), x > 12
    best = bw.splice(capped, [5], BODY_AND_TAIL, censored=flags).best
    law = best.distribution
    assert best.loglik == pytest.approx(np.where(flags, law.logsf(12), law.logpdf(capped)).sum())
    assert bw.splice(capped, "auto", BODY_AND_TAIL, censored=flags).cuts[0] < 12


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_saved_splice_and_member_give_the_same_answers(x, criterion, tmp_path):
    found = bw.splice(x, [5], [THREE, ["gpd", "expon"]], criterion=criterion)
    for result in (found, found.members[-1]):
        result.save(tmp_path / "saved.json")
        for again in (bw.load(tmp_path / "saved.json"), pickle.loads(pickle.dumps(result))):
            assert again.to_dict() == json.loads(json.dumps(result.to_dict(), allow_nan=False))
            assert repr(again) == repr(result)
    assert eval(summarise(found).call).best.to_dict() == found.best.to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cuts": [5, 2]}, "rising order"),
        ({"cuts": []}, "rising order"),
        ({"cuts": "atuo"}, "Did you mean 'auto'"),
        ({"cuts": [1e6]}, "leaves a piece empty"),
        ({"cuts": [5, 5 + 1e-9]}, "On the piece from 5 to 5: No value"),
        ({"cuts": [1, 5], "families": BODY_AND_TAIL}, "3 pieces"),
        ({"cuts": [5], "families": [["poisson"], ["gamma"]]}, "cannot be ranked"),
        ({"cuts": [5], "families": [["gamma"], ["beta"]]}, "above 5: No family"),
        ({"cuts": [5], "criterion": "helinger"}, "Did you mean 'hellinger'"),
        ({"cuts": [5], "censored": np.arange(1000) < 20}, r"row \d+ could lie on either side"),
        ({"region": (12, None)}, "takes at least 135 rows"),
    ],
)
def test_bad_input_is_named(x, options, message):
    with pytest.raises(bw.InputError, match=message):
        bw.splice(x, **options)
