import copy
import json
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit, softmax
from scipy.stats import logistic

import bestwhere as bw
from bestwhere.confidence.design import Design
from bestwhere.errors import InputError
from bestwhere.losses import Loss, get_loss
from bestwhere.regions.blend import boosting, learning
from bestwhere.regions.blend.blender import Blender, check_blendable, fit_blender
from bestwhere.regions.blend.picking import Picker
from bestwhere.regions.blend.pool import MOST_MODELS, Tamed
from bestwhere.regions.features import MISSING, Feature, Features

SCHEMA = (Feature("x", "number"), Feature("shop", "category", tuple("abcdef")))
KINDS = ["squared", "absolute", "pinball", "log", "brier", "log of 3", "brier of 3"]
SQUARED = get_loss("squared")
UNWEIGHTED = Design()


@dataclass(frozen=True)
class Data:
    features: Features
    predictions: np.ndarray
    actual: np.ndarray
    loss: Loss = SQUARED

    def fit(self, design=UNWEIGHTED, n_jobs=1):
        losses = [self.loss(self.actual, own) for own in self.predictions.swapaxes(0, 1)]
        best = np.average(losses, axis=1, weights=design.weights).argmin()
        options = {"best": best, "rng": np.random.default_rng(0), "n_jobs": n_jobs}
        return fit_blender(
            self.features, self.predictions, self.actual, self.loss, design, **options
        )

    def take(self, rows):
        return Data(self.features.take(rows), self.predictions[rows], self.actual[rows], self.loss)

    def blend(self, blender):
        return blender.predict(self.features, self.predictions)

    def weights(self, blender):
        return blender.weights(self.features, self.predictions)

    def picks(self, blender):
        return blender.pick(self.features, self.predictions)

    def picked(self, blender):
        return self.predictions[np.arange(len(self.actual)), self.picks(blender)]

    def score(self, predicted):
        return self.loss(self.actual, predicted).mean()

    def best_single(self):
        return min(self.score(own) for own in self.predictions.swapaxes(0, 1))


def specialists(kind="squared", n=1500, seed=0):
    """Model 0 is good where x < 0, model 1 where x > 0, and model 2 in shops b and e."""
    rng = np.random.default_rng(seed)
    x, shop = rng.normal(size=n), rng.integers(6, size=n)
    features = Features(SCHEMA, {0: x, 1: shop}, n)
    theirs = np.isin(shop, [1, 4])
    error = np.where(np.c_[(x < 0) & ~theirs, (x > 0) & ~theirs, theirs], 0.1, 2.0)
    loss = get_loss(kind.split()[0], 0.9 if kind == "pinball" else None)
    if kind.endswith("3"):
        truth = 2 * rng.normal(size=(n, 3))
        guesses = truth[:, None] + error[:, :, None] * rng.normal(size=(n, 3, 3))
        actual = (truth + rng.gumbel(size=(n, 3))).argmax(axis=1)
        return Data(features, softmax(guesses, axis=2), actual, loss)
    truth = 2 * rng.normal(size=n)
    guesses = truth[:, None] + error * rng.normal(size=(n, 3))
    if kind in ("log", "brier"):
        return Data(
            features, expit(1.5 * guesses), 1.0 * (rng.random(n) < expit(1.5 * truth)), loss
        )
    shift = 0.64 if kind == "pinball" else 0
    return Data(features, guesses + shift, truth + 0.5 * rng.normal(size=n), loss)


@cache
def fitted(kind):
    return specialists(kind).fit()


def no_features(n):
    return Features((), {}, n)


@pytest.mark.parametrize("kind", KINDS)
def test_blend_and_pick_find_planted_specialists_and_beat_fixed_weights(kind):
    blender, new = fitted(kind), specialists(kind, 4000, seed=1)
    stack = np.einsum("m,nm...->n...", blender.base, new.predictions[:, blender.pool.members])
    assert new.score(stack) < new.best_single()
    assert new.score(new.blend(blender)) < 0.95 * new.score(stack)
    assert new.score(new.picked(blender)) < 0.95 * new.score(stack)
    assert blender.used_features == [0, 1]


@pytest.mark.parametrize("kind", KINDS)
def test_the_blend_is_the_sum_of_the_predictions_under_weights_that_sum_to_one(kind):
    blender, new = fitted(kind), specialists(kind, 9000, seed=1)
    weights = new.weights(blender)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    weighed = np.einsum("nm,nm...->n...", weights, new.predictions)
    # A class's probability is raised where it would fall below a tenth of the convex stack's.
    stack = np.einsum("m,nm...->n...", blender.base, new.predictions[:, blender.pool.members])
    if kind.endswith("3"):
        weighed = np.maximum(weighed, 0.1 * stack)
        weighed /= weighed.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(new.blend(blender), weighed, atol=1e-12)


@pytest.mark.parametrize("kind", ["log", "brier", "log of 3", "brier of 3"])
@given(raw=arrays(float, (20, 3, 3), elements=st.sampled_from([0, 1e-12, 0.01, 0.5, 1])))
def test_blended_probabilities_are_valid_even_at_the_corners(kind, raw):
    raw[:, :, 0] += raw.sum(axis=2) == 0
    chances = raw / raw.sum(axis=2, keepdims=True)
    chances = chances if kind.endswith("3") else chances[:, :, 0]
    new = replace(specialists(kind, 20), predictions=chances)
    blend = new.blend(fitted(kind))
    assert 0 <= blend.min() <= blend.max() <= 1
    if kind.endswith("3"):
        np.testing.assert_allclose(blend.sum(axis=1), 1)
    else:
        weighed = (new.weights(fitted(kind)) * chances).sum(axis=1)
        np.testing.assert_allclose(weighed, blend, atol=1e-12)


def test_probabilities_that_were_rounded_or_invalid_still_blend_to_valid_ones():
    new = specialists("brier of 3", 50)
    new.predictions[:] = new.predictions.round(1)
    new.predictions[0, 0], new.predictions[1], new.predictions[2] = np.nan, 0, 7
    blend = new.blend(fitted("brier of 3"))
    assert blend.min() >= 0
    np.testing.assert_allclose(blend.sum(axis=1), 1)


@pytest.mark.parametrize("kind", ["squared", "pinball"])
@pytest.mark.parametrize(("scale", "shift"), [(1e9, 0), (1e-9, 0), (1.8, 1e4)])
def test_units_do_not_change_the_weights_or_the_picks(kind, scale, shift):
    def converted(data):
        return replace(
            data, predictions=scale * data.predictions + shift, actual=scale * data.actual + shift
        )

    blender, new = converted(specialists(kind)).fit(), specialists(kind, 500, seed=1)
    np.testing.assert_allclose(
        converted(new).weights(blender), new.weights(fitted(kind)), atol=0.01
    )
    assert (converted(new).picks(blender) == new.picks(fitted(kind))).mean() > 0.99


def test_the_number_of_threads_does_not_change_the_blend(monkeypatch):
    monkeypatch.setattr(boosting, "_ROWS_FOR_THREADS", 0)
    assert specialists("log").fit(n_jobs=2).to_state() == fitted("log").to_state()


def test_workers_that_receive_copies_give_the_same_blend(monkeypatch):
    def in_other_processes(work, items, *args, **options):
        return [work(copy.deepcopy(item)) for item in items]

    expected = fitted("log").to_state()
    monkeypatch.setattr(boosting, "run_each", in_other_processes)
    assert specialists("log").fit().to_state() == expected


def test_a_row_gets_the_same_blend_alone_as_in_a_batch():
    blender, new = fitted("squared"), specialists(n=9000, seed=1)
    rows = np.array([8500])
    assert new.take(rows).blend(blender) == pytest.approx(new.blend(blender)[rows])
    assert new.take(rows[:0]).blend(blender).shape == (0,)


@pytest.mark.parametrize("wild", [1e4, -1e300, np.inf, np.nan])
@pytest.mark.parametrize("model", range(3))
def test_a_wild_forecast_is_given_no_weight_and_never_picked(model, wild):
    blender, new = fitted("squared"), specialists(n=500, seed=1)
    others = np.delete(new.predictions, model, axis=1)
    new.predictions[:, model] = wild
    assert new.score(new.blend(blender)) < max(map(new.score, others.T))
    assert (new.picks(blender) != model).all()
    assert (new.weights(blender)[:, model] == 0).all()


def test_a_row_with_no_finite_forecast_has_no_blend_and_harms_no_other():
    blender, new = fitted("squared"), specialists(n=10, seed=1)
    clean = new.blend(blender)
    new.predictions[0] = np.nan
    np.testing.assert_array_equal(new.blend(blender), [np.nan, *clean[1:]])
    assert new.picks(blender)[0] == blender.pool.members[0]


def test_one_wild_forecast_among_the_training_rows_does_not_cost_its_model_the_rest():
    data, new = specialists(), specialists(n=4000, seed=1)
    data.predictions[7, 1] = 1e12
    assert new.score(new.blend(data.fit())) < 1.1 * new.score(new.blend(fitted("squared")))


def test_the_best_model_is_followed_when_it_alone_extrapolates():
    rng = np.random.default_rng(0)

    def trend(x):
        flat = x.clip(0, 1)[:, None] + 0.02 * rng.normal(size=(len(x), 3))
        line = x + 0.01 * rng.normal(size=len(x))
        return Data(no_features(len(x)), np.c_[line, flat], x + 0.02 * rng.normal(size=len(x)))

    blender, new = trend(rng.random(1000)).fit(), trend(np.linspace(3, 5, 500))
    assert new.score(new.blend(blender)) < 1.1 * new.best_single()


def test_unseen_categories_and_missing_features_get_weights_as_good_as_one_model():
    blender, new = fitted("squared"), specialists(n=3000, seed=1)
    shop = np.resize([MISSING, len(SCHEMA[1].categories)], 3000)
    x = np.resize([np.nan, np.nan, np.inf], 3000)
    new = replace(new, features=Features(SCHEMA, {0: x, 1: shop}, 3000))
    assert new.score(new.blend(blender)) < new.best_single()


def test_missing_values_can_themselves_say_which_model_to_use():
    def with_gaps(data):
        x = data.features.columns[0]
        x[x > 0] = np.nan
        x[x < 0] = np.random.default_rng(3).normal(size=(x < 0).sum())
        return data

    new = specialists(n=4000, seed=1)
    complete = new.score(new.blend(fitted("squared")))
    assert new.score(with_gaps(new).blend(with_gaps(specialists()).fit())) < 1.1 * complete


def test_without_features_the_predictions_alone_can_choose_the_weights():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=4000)
    error = np.where(np.c_[truth > 0, truth < 0], 0.05, 0.5)
    data = Data(no_features(4000), truth[:, None] + error * rng.normal(size=(4000, 2)), truth)
    blender, new = data.take(np.arange(2000)).fit(), data.take(np.arange(2000, 4000))
    assert new.score(new.blend(blender)) < 0.5 * new.score(new.predictions.mean(axis=1))
    assert blender.used_features == []


@pytest.mark.parametrize(("n", "most"), [(30, 1.04), (200, 1.01), (1000, 1.003)])
def test_little_is_lost_when_one_model_is_already_ideal(n, most):
    ratios = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        data = specialists(n=n + 2000, seed=seed)
        noise = rng.normal(size=(n + 2000, 4)) * [0, 1, 1, 1]
        truth = rng.normal(size=n + 2000)
        data = Data(data.features, truth[:, None] + noise, truth + rng.normal(size=n + 2000))
        blender, new = data.take(np.arange(n)).fit(), data.take(np.arange(n, n + 2000))
        scores = new.score(new.blend(blender)), new.score(new.picked(blender))
        ratios.append(np.array(scores) / new.best_single())
    assert np.mean(ratios, axis=0).max() < most


@pytest.mark.parametrize("n", [1, 2, 19])
def test_a_handful_of_rows_gives_the_best_single_model(n):
    data = specialists(n=n)
    blender = data.fit()
    assert data.score(data.blend(blender)) == data.score(data.picked(blender)) == data.best_single()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("models", [[0], [1, 1, 1]])
def test_one_model_or_copies_of_it_give_that_model(kind, models):
    data = specialists(kind, 100)
    data = replace(data, predictions=data.predictions[:, models])
    blender = data.fit()
    np.testing.assert_allclose(data.blend(blender), data.predictions[:, 0])
    assert not data.picks(blender).any()


@pytest.mark.parametrize("kind", ["squared", "pinball", "log"])
@pytest.mark.parametrize("constant", [False, True])
def test_a_perfect_model_is_used_alone(kind, constant):
    data = specialists(kind, 200)
    data.actual[:] = 1 if constant else data.actual
    data.predictions[:, 1] = data.actual
    blender = data.fit()
    np.testing.assert_allclose(data.blend(blender), data.actual, atol=1e-9)
    assert (data.picks(blender) == 1).all()


def test_a_specialist_is_kept_among_more_models_than_are_weighed():
    rng = np.random.default_rng(0)
    data = specialists(n=2000)
    mediocre = data.actual[:, None] + rng.normal(size=(2000, 1)) + 0.1 * rng.normal(size=(2000, 60))
    specialist = data.actual + np.where(data.features.column(0) > 0, 0, 4 * rng.normal(size=2000))
    data = replace(data, predictions=np.c_[mediocre, specialist])
    blender, new = data.take(np.arange(1000)).fit(), data.take(np.arange(1000, 2000))
    assert new.weights(blender).any(axis=0).sum() <= MOST_MODELS
    assert new.score(new.picked(blender)) < 0.7 * new.best_single()


def test_rows_of_no_weight_are_as_good_as_absent_and_weights_have_no_unit():
    data = specialists("brier", 2000)
    weights = np.resize([0, 1, 2, 4], 2000).astype(float)
    kept = np.flatnonzero(weights)
    without = data.take(kept).fit(Design(weights=1024 * weights[kept]))
    assert data.fit(Design(weights=weights)).to_state() == without.to_state()


def test_the_heavier_rows_decide_the_weights():
    data = specialists(n=1000)
    data = replace(data, features=no_features(1000), predictions=data.predictions[:, :2])
    x = specialists(n=1000).features.column(0)
    for model, heavy in enumerate([x < 0, x > 0]):
        blender = data.fit(Design(weights=np.where(heavy, 100.0, 1.0)))
        assert data.weights(blender)[:, model].mean() > 0.65


@pytest.mark.parametrize("dependence", ["cluster", "period"])
def test_luck_within_a_cluster_or_a_period_is_not_learned(dependence):
    def lucky_units(n_units, seed):
        rng = np.random.default_rng(seed)
        unit = rng.integers(n_units, size=3000)
        features = Features(SCHEMA[:1], {0: rng.normal(size=n_units)[unit]}, 3000)
        error = np.where(rng.integers(2, size=n_units)[unit, None] == np.arange(2), 0.2, 1.0)
        actual = rng.uniform(-100, 100, size=3000)
        return unit, Data(features, actual[:, None] + error * rng.normal(size=(3000, 2)), actual)

    (unit, data), (_, new) = lucky_units(40, seed=0), lucky_units(3000, seed=1)
    average = new.score(new.predictions.mean(axis=1))
    assert new.score(new.blend(data.fit())) > 1.3 * average
    assert new.score(new.blend(data.fit(Design(**{dependence: unit})))) < 1.1 * average


@pytest.mark.parametrize("dependence", ["cluster", "period"])
def test_a_single_cluster_or_period_falls_back_on_blocks_of_rows(dependence):
    blender = specialists("log").fit(Design(**{dependence: np.zeros(1500, dtype=int)}))
    new = specialists("log", 4000, seed=1)
    assert new.score(new.blend(blender)) < 1.02 * new.score(new.blend(fitted("log")))


def test_a_large_table_is_learned_from_a_sample(monkeypatch):
    monkeypatch.setattr("bestwhere.regions.blend.blender._MOST_ROWS", 2000)
    monkeypatch.setattr(learning, "_ENOUGH_JUDGED", 300)
    monkeypatch.setattr(boosting, "_ROWS_FOR_SPLITS", 900)
    data, new = specialists(n=20_000), specialists(n=4000, seed=1)
    blender = data.fit(Design(np.ones(20_000), np.arange(20_000) // 10))
    assert new.score(new.blend(blender)) < 1.1 * new.score(new.blend(fitted("squared")))


def choose(loss, candidates, blend, width=1.0):
    candidates = np.atleast_3d(candidates)
    tamed = Tamed(candidates, np.ones(candidates.shape[:2]), np.zeros(len(blend), dtype=int))
    return Picker(1.0, width).choose(loss, tamed, blend.reshape(len(blend), -1))


@pytest.mark.parametrize("name", ["log", "brier"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_pick_has_the_least_expected_loss_when_the_blend_is_the_true_chance(name, n_classes):
    rng, loss = np.random.default_rng(0), get_loss(name)
    chances = rng.dirichlet(np.full(n_classes, 0.5), size=(200, 6))
    truth, candidates = chances[:, 0], chances[:, 1:]
    expected = [
        sum(truth[:, k] * loss(np.full(200, k), own) for k in range(n_classes))
        for own in candidates.swapaxes(0, 1)
    ]
    if n_classes == 2:
        truth, candidates = truth[:, 1], candidates[:, :, 1]
    np.testing.assert_array_equal(choose(loss, candidates, truth), np.argmin(expected, axis=0))


@pytest.mark.parametrize("level", [0.1, 0.5, 0.95])
def test_pick_has_the_least_expected_pinball_loss_when_the_blend_is_the_true_quantile(level):
    loss = get_loss("pinball", level)
    outcomes = logistic.ppf((np.arange(20_000) + 0.5) / 20_000, scale=3)
    ideal = np.full(40, logistic.ppf(level, scale=3))
    candidates = ideal[:, None] + 10 * np.random.default_rng(0).normal(size=(40, 3))
    expected = loss(outcomes, candidates[:, :, None]).mean(axis=2)
    chosen = choose(loss, candidates, ideal, width=loss(outcomes, ideal[0]).mean())
    np.testing.assert_array_equal(chosen, expected.argmin(axis=1))


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_blend_gives_exactly_the_same_answers(kind):
    blender, new = fitted(kind), specialists(kind, 300, seed=1)
    state = json.loads(json.dumps(blender.to_state(), allow_nan=False))
    loaded = Blender.from_state(state, SCHEMA)
    np.testing.assert_array_equal(new.weights(loaded), new.weights(blender))
    np.testing.assert_array_equal(new.picks(loaded), new.picks(blender))
    assert loaded.to_state() == state


def places(node, path=()):
    """The path of each part of a state, looking at the first two items of any list."""
    children = node.items() if isinstance(node, dict) else []
    for key, child in enumerate(node[:2]) if isinstance(node, list) else children:
        yield (*path, key)
        yield from places(child, (*path, key))


@pytest.mark.parametrize("junk", [None, -1, 10**6, 10**400, float("nan"), "ff", [], [[0]], {}])
def test_a_damaged_state_is_refused_or_still_gives_weights_that_sum_to_one(junk):
    new, state = specialists("log", 50), fitted("log").to_state()
    refused = 0
    for *parents, last in places(state):
        damaged = node = copy.deepcopy(state)
        for key in parents:
            node = node[key]
        node[last] = junk
        try:
            weights = new.weights(Blender.from_state(damaged, SCHEMA))
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
            # `load` reports each of these as a damaged file.
            refused += 1
        else:
            np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert refused > 20


def test_bins_that_outnumber_a_questions_answers_are_refused():
    state = fitted("squared").to_state()
    state["bins"][0][1] = list(range(500))
    with pytest.raises(ValueError, match="does not match its column's bins"):
        Blender.from_state(state, SCHEMA)


def test_predictions_of_the_wrong_shape_are_refused():
    new = specialists(n=10)
    with pytest.raises(InputError, match="weighs 3 models"):
        fitted("squared").predict(new.features, new.predictions[:, :2])


@pytest.mark.parametrize("loss", ["smape", "zero_one", lambda actual, predicted: actual])
def test_a_loss_that_cannot_be_blended_is_refused_with_the_ways_out(loss):
    with pytest.raises(InputError, match=r"'squared'.*strategy=\"map\""):
        check_blendable(get_loss(loss))


def sure_and_smooth(n, every, smooth_chance):
    """Model 1 is certain, and now and then wrong. Model 0 is right but never certain."""
    rng = np.random.default_rng(n)
    actual = rng.integers(3, size=n)
    wrong = np.arange(n) % every == 0
    chance = np.where(wrong, 0.8, smooth_chance)[:, None]
    smooth = np.where(np.eye(3)[actual], chance, (1 - chance) / 2)
    sure = np.eye(3)[(actual + wrong) % 3]
    features = specialists(n=n).features
    return Data(features, np.stack([smooth, sure], axis=1), actual * 1.0, get_loss("log"))


def test_pick_does_not_risk_a_probability_of_zero_for_a_small_saving():
    data = sure_and_smooth(1000, every=400, smooth_chance=0.94)
    assert not data.picks(data.fit()).any()


def test_pick_risks_a_probability_of_zero_for_a_large_saving():
    data = sure_and_smooth(1000, every=20, smooth_chance=0.5)
    np.testing.assert_array_equal(data.picks(data.fit()), np.arange(1000) % 20 != 0)


def compared(strategy, errors, seed):
    """A comparison on 300 rows, and what its predictions truly save."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=20_300)
    columns = {f"m{j}": truth + size * rng.normal(size=20_300) for j, size in enumerate(errors)}
    columns["y"] = truth + rng.normal(size=20_300)
    known, new = ({k: v[rows] for k, v in columns.items()} for rows in np.s_[:300, 300:])
    found = bw.compare(known, actual="y", models=["m*"], strategy=strategy, rng=seed)
    ours, single = (
        np.mean((p - new["y"]) ** 2) for p in (found.predict(new), new[found.gain.baseline])
    )
    return found, 1 - ours / single


@pytest.mark.parametrize("errors", [(0, 0.4, 0.4), (0.25, 0.3, 0.35)])
def test_the_gains_interval_covers_what_predict_saves(errors):
    runs = [compared("blend", errors, seed) for seed in range(50)]
    assert sum(found.gain.low <= saved <= found.gain.high for found, saved in runs) >= 45


def test_a_doubtful_third_leads_to_judging_every_row():
    gains = [compared("blend", (0.25, 0.3, 0.35), seed)[0].gain for seed in range(25)]
    assert any(gain.n == 300 and gain.estimate > 0 for gain in gains)


def test_a_run_without_surprises_is_no_reason_to_trust_an_overconfident_model():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(20):
        odds = rng.choice([-1, 1], 5150) * rng.normal(4, 0.5, 5150)
        actual = 1.0 * (rng.random(5150) < expit(odds))
        data = Data(no_features(5150), expit(odds[:, None] * [1, 0.7, 3]), actual, get_loss("log"))
        blender, new = data.take(np.arange(150)).fit(), data.take(np.arange(150, 5150))
        ratios.append(
            new.score(new.blend(blender)) / new.score(new.predictions[:, blender.pool.members[0]])
        )
    assert max(ratios) < 1.015
