import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from joblib import parallel_config
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import bestwhere as bw


def on(columns, model):
    return make_pipeline(make_column_transformer((SimpleImputer(), columns)), model)


def regimes(n=900, seed=0):
    """y follows `a` in the north and `b` elsewhere."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    X["place"] = rng.choice(["north", "south"], n)
    return X, np.where(X.place == "north", X.a, X.b) * 3 + rng.normal(size=n)


def members(model=Ridge):
    return [("on_a", on(["a"], model())), ("on_b", on(["b"], model()))]


def plain(n=200, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, X[:, 0] + rng.normal(size=n)


PLAIN = [("ridge", Ridge()), ("mean", DummyRegressor())]


class Column(RegressorMixin, BaseEstimator):
    """Predicts one column, and counts the rows that it is given."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.seen_ = 0
        return self

    def predict(self, X):
        self.seen_ += len(X)
        return X[:, self.column]


@pytest.fixture(scope="module")
def fitted():
    return bw.MoMRegressor(members()).fit(*regimes())


def test_each_member_is_used_where_it_is_best_and_the_gain_holds_on_new_rows(fitted):
    X, y = regimes(5000, 1)
    assert (fitted.choose(X) == np.where(X.place == "north", "on_a", "on_b")).all()
    single = fitted.named_estimators_[fitted.gain_.baseline].predict(X)
    saved = 1 - np.mean((y - fitted.predict(X)) ** 2) / np.mean((y - single) ** 2)
    assert 0 < fitted.gain_.low < saved < fitted.gain_.high
    assert fitted.regions_ == fitted.comparison_.regions


def test_columns_are_matched_by_name_in_any_kind_of_frame(fitted):
    X, _ = regimes(50, 1)
    shuffled = X.assign(extra=1)[["place", "extra", "b", "a"]].set_index(np.arange(50)[::-1])
    for frame in (shuffled, pl.from_pandas(shuffled), pa.Table.from_pandas(shuffled)):
        assert fitted.predict(frame) == pytest.approx(fitted.predict(X))
    with pytest.raises(bw.InputError, match="Did you mean 'Place'"):
        fitted.predict(X.rename(columns={"place": "Place"}))


def test_an_array_after_a_frame_is_read_by_position():
    X, y = regimes()
    X = X.assign(place=(X.place == "north") * 1.0)
    pool = [("on_a", on([0], Ridge())), ("on_b", on([1], Ridge()))]
    model = bw.MoMRegressor(pool, features=["place"], cv=2).fit(X, y)
    with pytest.warns(UserWarning, match="feature names"):
        assert model.predict(X.to_numpy()) == pytest.approx(model.predict(X))
    assert len(model.regions_) == 2


def test_a_pickle_predicts_alike_and_holds_no_training_rows(fitted):
    X, _ = regimes()
    saved = pickle.dumps(fitted)
    assert (pickle.loads(saved).predict(X) == fitted.predict(X)).all()
    assert X.a[5].tobytes() not in saved and fitted.comparison_.excerpt is not None


def test_text_boolean_date_missing_and_unseen_features_have_a_region():
    X, y = regimes()
    X = X.assign(flag=X.a > 0, day=pd.date_range("2020-01-01", periods=len(X)))
    X.loc[::20, ["a", "place"]] = None
    for partition in ("tree", "moma", ["place"], KMeans(4)):
        model = bw.MoMRegressor(members(), partition=partition, cv=2).fit(X, y)
        assert np.isfinite(model.predict(X.assign(place="atlantis"))).all()
        assert np.isfinite(model.predict(X)).all()


def test_cv_none_means_five_folds_as_in_scikit_learn():
    X, y = regimes(300)
    none, five = (bw.MoMRegressor(members(), cv=cv).fit(X, y) for cv in (None, 5))
    assert none.comparison_.to_dict() == five.comparison_.to_dict()


def test_an_identifier_gives_no_map_and_memorising_wins_only_in_sample():
    X, y = plain(500)
    frame = pd.DataFrame(X, columns=list("abc")).assign(id=[f"r{i}" for i in range(500)])
    pool = [("ridge", on(["a"], Ridge())), ("memory", on(["a"], KNeighborsRegressor(1)))]
    honest = bw.MoMRegressor(pool).fit(frame, y)
    assert [region.model for region in honest.regions_] == ["ridge"]
    assert honest.gain_.estimate == 0
    paper = bw.MoMRegressor(pool, in_sample=True).fit(frame, y)
    assert set(paper.choose(frame)) == {"memory"}
    assert paper.gain_ is None and paper.comparison_ is None


def test_in_sample_gives_each_region_its_argmin():
    X, y = regimes(30)
    model = bw.MoMRegressor(members(), partition=["place"], in_sample=True).fit(X, y)
    losses = pd.DataFrame({name: (y - m.fit(X, y).predict(X)) ** 2 for name, m in members()})
    sums = losses.groupby(X.place).sum()
    assert [region.model for region in model.regions_] == sums.idxmin(axis=1).tolist()
    assert model.training_gain_ == pytest.approx(1 - sums.min(axis=1).sum() / sums.sum().min())


def test_a_map_runs_members_on_their_own_rows_and_does_not_refit_the_unused():
    X = np.random.default_rng(0).normal(size=(600, 4))
    y = np.where(X[:, 3] > 0, X[:, 0], X[:, 1])
    pool = [(f"m{j}", Column(j)) for j in range(3)]
    for options in ({"features": [3]}, {"partition": lambda X: X[:, 3] > 0, "features": []}):
        model = bw.MoMRegressor(pool, **options).fit(X, y)
        assert list(model.named_estimators_) == ["m0", "m1"]
        assert np.mean(model.predict(X) == y) > 0.97
        assert sum(member.seen_ for member in model.estimators_) == len(X)


def test_losses_are_those_of_cross_val_predict_and_repeats_average_them():
    X, y = plain()
    cv = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    splits = list(cv.split(X))
    errors = [y - cross_val_predict(Ridge(), X, y, cv=half) for half in (splits[:2], splits[2:])]
    for given, expected in ((splits[:2], errors[0]), (cv, errors)):
        overall = bw.MoMRegressor(PLAIN, cv=given).fit(X, y).comparison_.overall
        assert overall.means["ridge"] == pytest.approx(np.mean(np.square(expected)))


@pytest.mark.parametrize("strategy", ["map", "blend"])
def test_rows_that_no_fold_tests_are_left_out(strategy):
    X, y = plain()
    for cv in (TimeSeriesSplit(3), ShuffleSplit(3, test_size=0.3, random_state=0)):
        model = bw.MoMRegressor(PLAIN, cv=cv, strategy=strategy).fit(X, y)
        tested = np.unique(np.concatenate([test for _, test in cv.split(X)]))
        assert model.comparison_.overall.n == len(tested)


def test_a_forward_splitter_judges_regions_on_the_latest_rows():
    X = np.random.default_rng(0).normal(size=(1200, 3))
    y = np.where(X[:, 2] > 0, X[:, 0], X[:, 1])
    model = bw.MoMRegressor([("a", Column(0)), ("b", Column(1))], cv=TimeSeriesSplit(3))
    gain = model.fit(X, y).gain_
    latest = (y - X[:, "ab".index(gain.baseline)])[-gain.n :]
    assert gain.n == 300 and gain.single_loss == pytest.approx(np.mean(latest**2))


def test_groups_stay_whole_or_a_caution_says_they_did_not():
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(40), 5)
    X, y = rng.normal(size=(40, 1))[groups], rng.normal(size=40)[groups]
    pool = [("mean", DummyRegressor()), ("memory", KNeighborsRegressor(1))]
    for cv in (5, GroupKFold(4)):
        model = bw.MoMRegressor(pool, cv=cv).fit(X, y, groups=groups)
        assert model.comparison_.overall.best == "mean"
    with pytest.warns(UserWarning, match="groups"):
        leaky = bw.MoMRegressor(pool, cv=KFold(5)).fit(X, y, groups=groups)
    assert any("GroupKFold" in caution for caution in leaky.cautions_)


def test_weights_reach_pipelines_and_searches_and_members_without_them_are_named():
    X, y = plain()
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    expected = LinearRegression().fit(X, y, sample_weight=weights).predict(X)
    piped = make_pipeline(SimpleImputer(), LinearRegression())
    searched = GridSearchCV(LinearRegression(), {"fit_intercept": [True]}, cv=2)
    for member in (piped, searched):
        model = bw.MoMRegressor([("line", member), ("near", KNeighborsRegressor(1))], cv=2)
        assert model.fit(X, y, sample_weight=weights).predict(X) == pytest.approx(expected)
        assert "'near'" in model.cautions_[0] and "'line'" not in model.cautions_[0]


def test_weights_and_groups_follow_metadata_routing():
    X, y = plain()
    weights = np.random.default_rng(1).random(len(y))
    expected = Ridge().fit(X, y, sample_weight=weights).predict(X)
    with config_context(enable_metadata_routing=True):
        piped = make_pipeline(SimpleImputer(), Ridge().set_fit_request(sample_weight=True))
        model = bw.MoMRegressor([("ridge", piped)], cv=GroupKFold(2))
        outer = make_pipeline(model.set_fit_request(sample_weight=True))
        outer.fit(X, y, sample_weight=weights, groups=np.arange(len(y)) // 10)
        assert outer.predict(X) == pytest.approx(expected)


def test_frozen_members_are_not_refitted_even_inside_cross_val_score():
    frozen = [(name, FrozenEstimator(model.fit(*regimes(seed=1)))) for name, model in members()]
    before = frozen[0][1].estimator[-1].coef_.copy()
    X, y = regimes()
    scores = cross_val_score(bw.MoMRegressor(frozen), X, y, cv=2)
    assert scores.min() > frozen[0][1].score(X, y) + 0.2
    assert (frozen[0][1].estimator[-1].coef_ == before).all()


def test_nested_options_can_be_read_and_set():
    model = bw.MoMRegressor(list(PLAIN), partition=bw.RegionTree())
    model = clone(model).set_params(ridge__alpha=7, mean=Ridge(3), partition__max_depth=2)
    params = model.get_params()
    assert (params["ridge__alpha"], params["mean__alpha"]) == (7, 3)
    assert model.partition.max_depth == 2 and PLAIN[0][1].alpha == 1


def test_the_answer_does_not_depend_on_n_jobs_even_with_unseeded_members():
    X, y = plain()
    pool = [("forest", RandomForestRegressor(3)), ("ridge", Ridge())]
    with parallel_config(backend="threading"):
        one, two = (bw.MoMRegressor(pool, strategy="blend", n_jobs=n).fit(X, y) for n in (1, 2))
    assert one.predict(X) == pytest.approx(two.predict(X), abs=1e-9)


@pytest.mark.parametrize("strategy", ["map", "pick", "blend"])
def test_predictions_are_the_weighted_members(strategy):
    X, y = regimes()
    model = bw.MoMRegressor(members(), strategy=strategy, cv=2).fit(X, y)
    own = np.column_stack([member.predict(X) for member in model.estimators_])
    assert (model.weights(X) * own).sum(axis=1) == pytest.approx(model.predict(X))
    assert model.gain_.low > 0.2


def test_a_blend_neither_refits_nor_runs_a_member_that_has_no_weight():
    left_out = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        y, pool = 3 * rng.normal(size=300), [(f"m{j}", Column(j)) for j in range(3)]
        X = y[:, None] + rng.normal(size=(300, 3)) * [10, 1, 1]
        model = bw.MoMRegressor(pool, strategy="blend", features=[], cv=2).fit(X, y)
        weights = model.weights(X)
        assert list(model.named_estimators_) == [f"m{j}" for j in np.flatnonzero(weights.any(0))]
        assert model.predict(X) == pytest.approx((weights * X).sum(axis=1))
        left_out += "m0" not in model.named_estimators_
    assert left_out


@pytest.mark.parametrize("strategy", ["pick", "blend"])
def test_a_strategy_that_shows_no_gain_predicts_with_the_best_member_alone(strategy):
    kept = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(150, 1)) + rng.normal(size=(150, 3)) * [0, 0.3, 0.3]
        y, pool = X[:, 0] + rng.normal(size=150), [(f"m{j}", Column(j)) for j in range(3)]
        model = bw.MoMRegressor(pool, strategy=strategy, features=[]).fit(X, y)
        alone = (model.predict(X) == X[:, int(model.gain_.baseline[1])]).all()
        assert model.gain_.estimate >= 0
        assert alone == (model.gain_.estimate == 0) == ("set aside" in "".join(model.cautions_))
        assert alone == (len(model.estimators_) == 1)
        kept += not alone
    assert kept < 4


@pytest.mark.parametrize("strategy", ["map", "pick", "blend"])
@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_text_labels_get_valid_probabilities_that_beat_every_member(strategy, cuts):
    (X, y), (new, truth) = regimes(), regimes(seed=1)
    y, truth = (np.array(["low", "mid", "high"])[np.digitize(v, cuts)] for v in (y, truth))
    model = bw.MoMClassifier(members(LogisticRegression), strategy=strategy, cv=2).fit(X, y)
    found = model.predict_proba(new)
    assert found.min() >= 0 and found.sum(axis=1) == pytest.approx(1)
    assert (model.classes_[found.argmax(axis=1)] == model.predict(new)).all()
    singles = [log_loss(truth, member.predict_proba(new)) for member in model.estimators_]
    assert log_loss(truth, found) < min(singles)


@pytest.mark.parametrize("strategy", ["map", "blend"])
def test_columns_stay_aligned_when_a_fold_lacks_a_class(strategy):
    X, _ = plain()
    y = np.where(X[:, 0] > 0, "m", "z")
    y[0] = "a"
    pool = [("line", LogisticRegression()), ("boost", LGBMClassifier(n_estimators=5, verbose=-1))]
    model = bw.MoMClassifier(pool, strategy=strategy, loss="brier", cv=2).fit(X, y)
    assert model.comparison_.overall.means["line"] < 0.2
    assert model.score(X, y) > 0.9


def test_a_lone_positive_row_does_not_stop_the_folds():
    X, _ = plain(40)
    model = bw.MoMClassifier([("line", LogisticRegression())]).fit(X, np.arange(40) == 7)
    assert model.predict_proba(X).shape == (40, 2)


def test_a_member_without_probabilities_is_judged_on_its_labels():
    X, y = plain()
    model = bw.MoMClassifier([("svm", LinearSVC()), ("bayes", GaussianNB())]).fit(X, y > 0)
    assert model.comparison_.loss == "zero_one" and not hasattr(model, "predict_proba")
    for options in ({"loss": "log"}, {"strategy": "blend"}):
        with pytest.raises(bw.InputError, match="predict_proba on 'svm'"):
            clone(model).set_params(**options).fit(X, y > 0)


def test_sparse_rows_and_bare_texts_work():
    X, y = plain()
    dense = bw.MoMRegressor(PLAIN).fit(X, y).predict(X)
    X = sparse.coo_array(X)
    assert bw.MoMRegressor(PLAIN).fit(X, y).predict(X) == pytest.approx(dense, abs=1e-2)
    texts, labels = ["good film", "bad film"] * 30, ["up", "down"] * 30
    pool = [("bayes", make_pipeline(CountVectorizer(), MultinomialNB()))]
    for given in (texts, pd.Series(texts)):
        assert bw.MoMClassifier(pool).fit(given, labels).predict(["so good"]).tolist() == ["up"]


def test_too_few_rows_give_the_best_single_member():
    X, _ = plain(12)
    model = bw.MoMRegressor(PLAIN, strategy="blend").fit(X, X[:, 0])
    assert set(model.choose(X)) == {"ridge"}
    assert any("too few rows" in caution for caution in model.cautions_)


def test_a_member_with_missing_predictions_is_named_with_the_ways_out():
    X, y = plain()
    X[17, 1] = np.nan
    with pytest.raises(bw.InputError, match=r"'gappy' .* row 17.* leave it out"):
        bw.MoMRegressor([("whole", Column(0)), ("gappy", Column(1))]).fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "accuracy"}, "zero_one"),
        ({"loss": lambda y, p: -np.abs(y - p)}, "is a score"),
        ({"loss": get_scorer("r2")}, "scorer"),
        ({"strategy": "blnd"}, "Did you mean 'blend'"),
        ({"stratgy": "map"}, "Did you mean 'strategy'"),
        ({"random_state": "one"}, "`random_state=`"),
        ({"features": [7]}, "no column 7"),
        ({"cv": "prefit"}, "FrozenEstimator"),
        ({"cv": [(np.arange(100), np.arange(50, 150))]}, "in_sample"),
        ({"estimators": [Ridge()]}, "pairs"),
        ({"estimators": [("a", Ridge()), ("a", Ridge())]}, "Rename 'a'"),
        ({"in_sample": True, "strategy": "pick"}, "only a map"),
    ],
)
def test_bad_options_get_their_remedy(options, message):
    with pytest.raises(bw.InputError, match=message):
        bw.MoMRegressor(PLAIN).set_params(**options).fit(*plain())
