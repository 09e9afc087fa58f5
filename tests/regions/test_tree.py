import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bestwhere as bw
from bestwhere.regions.binning import choose_bins
from bestwhere.regions.boxes import rules_from_tree
from bestwhere.regions.features import Feature
from bestwhere.regions.growth import Grower
from bestwhere.regions.rules import RuleMap
from bestwhere.tables.features import read_features
from bestwhere.tables.frames import Table

seeds = st.integers(0, 10**6)


def losses_favouring_b(inside, rng, noise=0.5):
    return pd.DataFrame({"a": inside * 1.0, "b": ~inside * 1.0}) + rng.normal(
        0, noise, (len(inside), 2)
    )


def mixed_problem(seed, n=900):
    """Features of every kind with gaps, and four models whose losses depend on them at random."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.15, np.nan, rng.normal(size=n)),
            "k": rng.integers(6, size=n),
            "city": rng.choice([*"ABCDEFG", None], n),
            "shop": rng.zipf(1.5, n).astype(str),
            "open": rng.random(n) < 0.5,
        }
    )
    cells = [np.sign(X["x"].fillna(0)), X["k"], X["city"].fillna(""), X["shop"], X["open"]]
    losses = rng.normal(0, 0.3, (n, 4))
    for cell in cells:
        codes = pd.factorize(cell)[0]
        losses += rng.normal(size=(codes.max() + 1, 4))[codes]
    return X, losses


def in_sample_loss(tree, X, losses):
    return losses[np.arange(len(losses)), tree.models_[tree.apply(X)]].sum()


@given(seeds)
def test_one_split_is_the_best_that_exhaustive_search_finds(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(12, size=(400, 3))
    losses = losses_favouring_b(X[:, seed % 3] > rng.integers(3, 8), rng).to_numpy()
    exhaustive = min(
        losses[side].sum(axis=0).min() + losses[~side].sum(axis=0).min()
        for column in X.T
        for side in (column <= value for value in range(11))
    )
    tree = bw.RegionTree(max_depth=1, min_rows=1, gate=None).fit(X, losses)
    assert in_sample_loss(tree, X, losses) == pytest.approx(exhaustive)


@given(seeds)
def test_simplified_rules_route_every_row_as_the_tree_does(seed):
    X, losses = mixed_problem(seed)
    features, rows = read_features(Table(X), list(X)), np.arange(len(X))
    grower = Grower(features, losses, None, max_depth=6, min_rows=10, n_bins=32)
    tree = grower.grow(rows)
    rules = rules_from_tree(tree.nodes[0], grower)
    assert (rules.models[rules.apply(features)] == tree.models[tree.leaves(rows)]).all()


@given(seeds)
def test_each_region_uses_its_best_model_and_the_map_beats_every_model(seed):
    """Equation 3 and Proposition 2.6, for the learned partition."""
    X, losses = mixed_problem(seed)
    tree = bw.RegionTree(gate=None).fit(X, losses)
    region = tree.apply(X)
    for index, model in enumerate(tree.models_):
        assert model == losses[region == index].sum(axis=0).argmin()
    assert in_sample_loss(tree, X, losses) <= losses.sum(axis=0).min() + 1e-9


@given(seeds, st.sampled_from([1e-12, 1.0, 1e9]), st.permutations(range(4)))
def test_units_row_offsets_and_model_order_do_not_change_the_map(seed, unit, order):
    X, losses = mixed_problem(seed, n=500)
    offsets = np.random.default_rng(seed).normal(0, 1000, (len(X), 1))
    plain = bw.RegionTree(max_depth=3).fit(X, losses)
    moved = bw.RegionTree(max_depth=3).fit(X, (losses[:, order] + offsets) * unit)
    assert (np.array(order)[moved.models_[moved.apply(X)]] == plain.models_[plain.apply(X)]).all()


DAYS = pd.date_range("2021-01-01", periods=40)


@pytest.mark.parametrize(
    ("inside", "rule"),
    [
        (
            lambda X: (X.horizon <= 3) & X.origin.isin(["JFK", "LGA"]),
            {"horizon ≤ 3", "origin is JFK or LGA"},
        ),
        (lambda X: X.horizon.between(4, 6), {"3 < horizon ≤ 6"}),
        (lambda X: X.price > 0.7, {"price > 0.7"}),
        (lambda X: X.price.isna(), {"price is missing"}),
        (lambda X: ~(X.price <= 0.8), {"price > 0.8 (or missing)"}),
        (lambda X: X.holiday, {"holiday is true"}),
        (lambda X: X.day >= "2021-02-01", {"day is 2021-02-01 or later"}),
    ],
)
def test_a_planted_rule_is_found_and_reads_as_a_person_would_say_it(inside, rule):
    rng, n = np.random.default_rng(1), 6000
    X = pd.DataFrame(
        {
            "horizon": rng.integers(1, 10, n),
            "origin": rng.choice(["EWR", "JFK", "LGA"], n),
            "price": np.where(rng.random(n) < 0.1, np.nan, rng.random(n)),
            "holiday": rng.random(n) < 0.2,
            "day": rng.choice(DAYS, n),
        }
    )
    tree = bw.RegionTree().fit(X, losses_favouring_b(inside(X).to_numpy(), rng))
    assert tree.models_.tolist() == ["b", "a"]
    assert set(tree.rules_[0].split(" and ")) == rule


def test_a_chessboard_is_found_although_no_single_split_shows_anything():
    rng = np.random.default_rng(2)
    X = rng.random((4000, 8))
    inside = (X[:, 3] > 0.5) ^ (X[:, 6] > 0.5)
    tree = bw.RegionTree().fit(X, losses_favouring_b(inside, rng))
    assert np.mean((tree.models_[tree.apply(X)] == "b") == inside) > 0.97


def test_an_identifier_is_not_memorised():
    rng = np.random.default_rng(3)
    X = pl.DataFrame({"name": [f"row {i}" for i in range(3000)], "serial": rng.permutation(3000)})
    assert bw.RegionTree().fit(X, rng.random((3000, 4))).rules_ == ["everywhere"]


def test_unseen_categories_and_gaps_go_to_the_best_model_overall():
    rng = np.random.default_rng(4)
    X = pd.DataFrame({"city": rng.choice([*"ABCD"], 2000)})
    tree = bw.RegionTree().fit(X, losses_favouring_b((X.city == "A").to_numpy(), rng))
    for new, expected in ((["A", "B", "Z", None], "baaa"), ([None], "a"), ([], "")):
        assert "".join(tree.models_[tree.apply(pd.DataFrame({"city": new}))]) == expected


def test_weights_decide_which_model_a_region_uses():
    rng = np.random.default_rng(5)
    heavy = rng.random(2000) < 0.2
    X, losses = rng.random((2000, 1)), losses_favouring_b(heavy, rng)
    assert bw.RegionTree().fit(X, losses).models_.tolist() == ["a"]
    assert bw.RegionTree().fit(X, losses, sample_weight=1 + 50 * heavy).models_.tolist() == ["b"]


@given(st.lists(st.floats(width=32) | st.floats(), min_size=1, max_size=200))
def test_bins_agree_with_a_sorted_search_on_any_numbers(values):
    values = np.array(values)
    bins = choose_bins(Feature("x", "number"), values, 16)
    expected = np.where(np.isnan(values), len(bins) - 1, np.searchsorted(bins.edges, values))
    assert (np.diff(bins.edges) > 0).all()
    assert (bins.codes(values) == expected).all()


def test_dates_may_come_back_as_datetimes_or_text():
    rng = np.random.default_rng(6)
    days = [dt.date(2021, 1, 1) + dt.timedelta(int(k)) for k in rng.integers(20, size=2000)]
    late = np.array([day.day > 15 for day in days])
    tree = bw.RegionTree().fit(pl.DataFrame({"day": days}), losses_favouring_b(late, rng))
    text = ["2021-01-15 23:59:59", "2021-01-16 00:00:00"]
    for new in (text, pd.to_datetime(text)):
        assert tree.models_[tree.apply({"day": new})].tolist() == ["a", "b"]


def test_misspelt_and_senseless_options_are_refused():
    with pytest.raises(TypeError, match="Did you mean 'max_depth'"):
        bw.RegionTree(maxdepth=3)
    with pytest.raises(bw.InputError, match="min_rows"):
        bw.RegionTree(min_rows=0).fit([[1.0]], [[1.0, 2.0]])
    with pytest.raises(bw.InputError, match="not fitted"):
        bw.RegionTree().apply([[1.0]])


def test_regions_are_found_beneath_the_luck_of_clusters():
    found = []
    for seed in range(10):
        rng, shop = np.random.default_rng(seed), np.arange(4000) // 100
        X = np.column_stack([rng.random((4000, 2)), rng.random(40)[shop]])
        inside = (X[:, 0] > 0.6) & (X[:, 1] > 0.5)
        losses = losses_favouring_b(inside, rng) + rng.normal(0, 1.2, (40, 2))[shop]
        tree = bw.RegionTree().fit(X, losses, cluster=shop)
        found.append(np.mean((tree.models_[tree.apply(X)] == "b") == inside) > 0.95)
    assert np.mean(found) >= 0.6


def test_a_sorted_region_is_found_where_two_other_models_tie():
    city = np.arange(4000) // 1000
    for seed in range(10):
        losses = np.random.default_rng(seed).normal(size=(4000, 3))
        losses[:, 2] += np.where(city == 1, -1, 1)
        tree = bw.RegionTree().fit({"city": city.astype(str)}, losses)
        assert tree.models_[tree.apply({"city": ["1"]})] == [2]


def test_regions_are_found_among_a_few_huge_losses():
    found = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.random((4000, 4))
        inside = (X[:, 0] > 0.6) & (X[:, 1] > 0.5)
        losses = (rng.standard_t(2.5, (4000, 2)) * np.column_stack([1 + inside, 2 - inside])) ** 2
        tree = bw.RegionTree().fit(X, losses)
        found.append(np.mean(tree.models_[tree.apply(X)] == inside) > 0.95)
    assert np.mean(found) >= 0.7


def test_a_tree_that_refines_to_one_model_is_one_region(monkeypatch):
    # Moving the cuts after pruning can leave every leaf with the same model.
    monkeypatch.setattr("bestwhere.regions.tree.rules_from_tree", lambda *_: RuleMap.everywhere(1))
    x = np.random.default_rng(0).normal(size=(500, 1))
    assert bw.RegionTree().fit(x, np.hstack([x > 0, x < 0])).rules_ == ["everywhere"]
