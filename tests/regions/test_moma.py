import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN, KMeans
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.mixture import GaussianMixture

import bestwhere as bw
from benchmarks.moma_reference import line_by_line
from bestwhere.comparison.clusters import Encoding
from bestwhere.regions.distances import squared_distances
from bestwhere.tables.features import read_features
from bestwhere.tables.frames import Table

seeds = st.integers(0, 2**32 - 1)


def quadrants(n, seed):
    """Each model has a fifth of the other's loss in two opposite quadrants."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 2))
    good = np.column_stack([X[:, 0] * X[:, 1] > 0, X[:, 0] * X[:, 1] <= 0])
    return X, rng.chisquare(1, (n, 2)) * np.where(good, 1, 5)


def mixed_rows(n, rng):
    return pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.2, np.nan, rng.integers(0, 4, n)),
            "city": rng.choice(np.array(["a", "b", "c", None]), n),
            "open": rng.random(n) < 0.5,
            "day": np.datetime64("2024-01-01") + rng.integers(0, 3, n),
        }
    )


def compared(partition, n=1500, **more):
    X, losses = quadrants(n, 0)
    table = {"x": X[:, 0], "z": X[:, 1], **more, "a": losses[:, 0], "b": losses[:, 1]}
    options = {"features": ["x", "z", *more], "higher_is_better": False, "partition": partition}
    return table, bw.compare(table, models=["a", "b"], **options)


@given(seeds, st.integers(2, 300), st.integers(1, 4), st.floats(0.01, 0.5), st.booleans())
def test_the_paper_rule_equals_the_line_by_line_algorithm(seed, n, n_models, p, zero_one):
    rng = np.random.default_rng(seed)
    X, losses = rng.normal(size=(n, 3)) * [1, 100, 0.01], rng.exponential(size=(n, n_models))
    losses = (losses > 1) * 1.0 if zero_one else losses
    moma = bw.MoMa(p=p, d1=3, d2=12, stop="paper", random_state=seed).fit(X, losses)
    parts, models = line_by_line(X, losses, p, 3, 12, np.random.default_rng(seed))
    region = moma.apply(X)
    assert [np.flatnonzero(region == k).tolist() for k in range(len(moma.models_))] == parts
    assert moma.models_.tolist() == models


def test_it_equals_the_line_by_line_algorithm_when_balls_outgrow_the_first_search():
    X, losses = quadrants(2500, 1)
    moma = bw.MoMa(p=0.001, d1=10, d2=20, stop="paper", random_state=3).fit(X, losses)
    parts, models = line_by_line(X, losses, 0.001, 10, 20, np.random.default_rng(3))
    assert max(map(len, parts)) > 600
    assert np.bincount(moma.apply(X)).tolist() == list(map(len, parts))
    assert moma.models_.tolist() == models


@given(seeds, st.integers(1, 200), st.integers(1, 15), st.sampled_from(["peak", "paper"]))
def test_propositions_3_1_and_3_2_hold_with_ties_categories_and_gaps(seed, n, d, stop):
    rng = np.random.default_rng(seed)
    X, losses = mixed_rows(n, rng), rng.integers(0, 5, (n, 3))
    weights = rng.integers(1, 4, n)
    moma = bw.MoMa(p=0.1, d1=d, d2=d, stop=stop, random_state=seed)
    region = moma.fit(X, losses, sample_weight=weights).apply(X)
    sizes = np.bincount(region, minlength=len(moma.models_))
    assert len(sizes) == len(moma.models_) == len(moma.rules_)
    assert sizes[-1] > 0 and (sizes[:-1] >= d).all()
    for k, model in enumerate(moma.models_):
        assert model == (weights[region == k] @ losses[region == k]).argmin()


def test_the_peak_rule_ends_a_ball_where_the_lead_is_largest():
    X, losses = quadrants(400, 2)
    first = bw.MoMa(p=0.02, random_state=5).fit(X, losses).apply(X) == 0
    parts, models = line_by_line(X, losses, 0.02, 8, 8, np.random.default_rng(5))
    centre, ball = X[np.random.default_rng(5).integers(400)], np.array(parts[0])
    ball = ball[(((X[ball] - centre) / X.std(axis=0)) ** 2).sum(axis=1).argsort()]
    lead = (losses[ball, 1 - models[0]] - losses[ball, models[0]]).cumsum()
    assert np.flatnonzero(first).tolist() == sorted(ball[: 8 + lead[7:].argmax()])


def test_the_default_gains_on_new_rows_where_the_paper_rule_spends_the_gain():
    (X, losses), (new, new_losses) = quadrants(2000, 0), quadrants(5000, 1)

    def ratio(moma):
        chosen = moma.fit(X, losses).models_[moma.apply(new)]
        return new_losses[np.arange(len(new)), chosen].mean() / new_losses.mean(axis=0).min()

    assert ratio(bw.MoMa()) < 0.7
    assert ratio(bw.MoMa(p=0.02, d1=20, d2=30, stop="paper")) > 0.9


def test_the_default_rarely_finds_regions_in_noise():
    rngs = map(np.random.default_rng, range(20))
    fits = [bw.MoMa().fit(r.normal(size=(400, 2)), r.exponential(size=(400, 3))) for r in rngs]
    assert sum(moma.rules_ != ["everywhere"] for moma in fits) <= 1


def test_units_identifiers_and_copied_models_change_nothing():
    X, losses = quadrants(600, 3)
    plain = bw.MoMa(p=0.03).fit(X, losses).apply(X)
    other = {"x": X[:, 0] * 1e9, "z": X[:, 1] + 1000, "id": [f"row {i}" for i in range(600)]}
    assert (bw.MoMa(p=0.03).fit(other, losses[:, [0, 1, 0, 1]]).apply(other) == plain).all()


def test_a_row_outside_every_ball_joins_the_remainder_or_else_the_nearest_ball():
    x = np.r_[np.zeros(10), np.full(10, 10.0)][:, None]
    losses = np.repeat([[0, 1], [1, 0]], 10, axis=0)
    moma = bw.MoMa(p=0.25).fit(x, losses)
    assert moma.models_[moma.apply([[-50.0], [4.0], [6.0]])].tolist() == [0, 0, 1]
    # The odd row is too far off, and too much against both models, for a ball to take it in.
    moma.fit(np.r_[x, [[99.0]]], np.r_[np.c_[losses, np.full(20, 9)], [[500, 500, 0]]])
    assert moma.rules_[-1] == "everywhere else"
    assert moma.models_[moma.apply([[0.0], [10.0], [4.0]])].tolist() == [0, 1, 2]


def test_compare_reports_one_region_a_model_and_saves_only_centres(tmp_path):
    table, found = compared(bw.MoMa(p=0.01), shop=np.resize(["n", "s", None], 1500).tolist())
    assert sorted(region.model for region in found.regions) == ["a", "b"]
    assert found.gain.low > 0
    path = tmp_path / "map.json"
    found.save(path)
    assert (bw.load(path).choose(table) == found.choose(table)).all()
    saved = json.loads(path.read_text())
    assert len(saved["state"]["map"]["centres"]) <= 100

    for key, value in [("squared_radii", [1.0]), ("models", []), ("axes", [{"feature": 9}])]:
        state = saved["state"] | {"map": saved["state"]["map"] | {key: value}}
        path.write_text(json.dumps(saved | {"state": state}))
        with pytest.raises(bw.InputError, match="damaged"):
            bw.load(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"p": 2}, "p="), ({"d1": 9, "d2": 3}, "Swap"), ({"d1": 0}, "d1="), ({"stop": "pek"}, "peak")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bw.InputError, match=message):
        bw.MoMa(**options).fit(*quadrants(30, 0))


@pytest.mark.parametrize("clusterer", [KMeans(12), GaussianMixture(12)])
def test_a_clusterer_gives_repeatable_regions_with_a_held_out_gain(clusterer):
    table, found = compared(clusterer)
    assert found.gain.low > 0.2 and not hasattr(clusterer, "n_features_in_")
    assert (compared(clusterer)[1].choose(table) == found.choose(table)).all()
    assert (pickle.loads(pickle.dumps(found)).choose(table) == found.choose(table)).all()


def test_a_clusterer_without_predict_labels_new_rows_by_the_nearest_training_row():
    rng = np.random.default_rng(0)
    side = rng.integers(0, 2, 400)
    table = {"x": 10 * side + rng.random(400), "a": side + rng.random(400), "b": 1.0 - side}
    options = {"features": ["x"], "higher_is_better": False, "partition": DBSCAN(eps=0.3)}
    found = bw.compare(table, models=["a", "b"], **options)
    assert found.choose({"x": [-5.0, 4.0, 7.0, 30.0]}).tolist() == ["a", "a", "b", "b"]


def test_clusterers_see_the_distances_that_moma_uses():
    table = Table(mixed_rows(50, np.random.default_rng(0)))
    features = read_features(table, table.names)
    encoding = Encoding.of(features)
    matrix, space = encoding.matrix(features), encoding.space
    expected = squared_distances(space.points(features), np.arange(50), 0, space.caps)
    assert ((matrix - matrix[0]) ** 2).sum(axis=1) == pytest.approx(expected)


def test_a_clusterer_that_fails_is_told_what_it_was_given():
    with pytest.raises(bw.InputError, match="standardised array"):
        compared(KMeans(500), n=100)


@pytest.mark.parametrize("partition", [Ridge(), FrozenEstimator(KMeans(2).fit(np.eye(2)))])
def test_what_cannot_cluster_the_rows_is_refused(partition):
    with pytest.raises(bw.InputError, match="partition="):
        compared(partition, n=100)
