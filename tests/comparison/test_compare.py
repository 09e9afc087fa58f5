import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter
from scipy.special import ndtr

import bestwhere as bw
from benchmarks.planted import FEATURES, MODELS


def squared_errors(table):
    return table.select((pl.col(MODELS) - pl.col("y")) ** 2)


def test_the_planted_region_is_reported(comparison, table):
    exception, rest = comparison.regions
    assert (exception.model, rest.model) == ("b", "a")
    assert "city is B, C or F" in exception.rule
    assert exception.confidence_set.included == ["b"]
    assert exception.n + rest.n == len(table)
    assert 0 < comparison.gain.low < comparison.gain.estimate < comparison.gain.high < 1
    assert str(comparison).startswith("Use b where ")


def test_the_overall_set_is_that_of_confidence_set(comparison, table):
    assert comparison.overall.pvalues == bw.confidence_set(squared_errors(table)).pvalues


@pytest.mark.parametrize(
    "convert",
    [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, lambda t: t.to_dict(as_series=False)],
    ids=["pandas", "arrow", "lists"],
)
def test_every_kind_of_table_gives_the_same_answer(comparison, world, table, convert):
    assert bw.compare(convert(table), **world.options).to_dict() == comparison.to_dict()
    assert (comparison.choose(convert(table)) == comparison.choose(table)).all()


def test_threads_do_not_change_the_answer(world):
    table = world.draw(33_000, np.random.default_rng(1))
    one, two = (bw.compare(table, **world.options, n_jobs=n).to_dict() for n in (1, 2))
    assert one == two


def test_a_bare_array_names_columns_by_position(table):
    array = table.select("y", *MODELS, "x", "u").to_numpy()
    result = bw.compare(array, actual=0, models=[1, 2, 3], features=[4, 5])
    assert result.overall.best == 1
    assert set(result.choose(array)) <= {1, 2, 3}
    assert len(result.predict(array)) == len(array)


def test_to_dict_is_strict_json(comparison):
    found = json.loads(json.dumps(comparison.to_dict(), allow_nan=False))
    assert {"included", "pvalues"} <= found["overall"].keys()
    assert {"rule", "n", "model", "included"} <= found["regions"][0].keys()
    assert found["gain"]["estimate"] == comparison.gain.estimate
    assert found["cautions"] == list(comparison.cautions)


def test_the_call_reproduces_the_result(comparison, table):
    assert eval(comparison.call, {"bw": bw, "table": table}).to_dict() == comparison.to_dict()


def test_new_rows_are_matched_by_name_and_need_only_the_columns_used(comparison, table):
    chosen = comparison.choose(table.select("city", "x"))
    expected = np.where(chosen == "a", table["a"], table["b"])
    assert (comparison.predict(table.select("b", "x", "a", "city")) == expected).all()
    assert (comparison.weights(table).argmax(axis=1) == (chosen == "b")).all()


def test_a_chosen_model_without_a_prediction_is_named(comparison):
    rows = {"city": ["A", "B"], "x": [0.9, 0.9], "a": [1.0, 1.0], "b": [2.0, None]}
    with pytest.raises(bw.InputError, match="'b' is chosen for row 1"):
        comparison.predict(rows)


def test_held_out_rows_have_no_part_in_the_rules_and_give_the_gain(world, table):
    result = bw.compare(table, **world.options, time="day")
    late = pl.col("day") >= 2000
    blurred = table.with_columns(pl.when(late).then(pl.col("y") + 0.5).otherwise("y").alias("y"))
    again = bw.compare(blurred, **world.options, time="day")
    assert [region.rule for region in again.regions] == [region.rule for region in result.regions]

    unseen = table.filter(late)
    loss = np.mean((result.predict(unseen) - unseen["y"].to_numpy()) ** 2)
    assert result.gain.estimate == pytest.approx(1 - loss / squared_errors(unseen)["a"].mean())
    average = unseen.select(((pl.mean_horizontal(MODELS) - pl.col("y")) ** 2).mean()).item()
    assert result.gain.average_loss == pytest.approx(average)
    assert sum(region.confidence_set.n for region in result.regions) == len(unseen)


def test_regions_that_reverse_later_are_set_aside(world, table):
    late = pl.col("day") >= 2000
    swapped = table.with_columns(
        a=pl.when(late).then("b").otherwise("a"), b=pl.when(late).then("a").otherwise("b")
    )
    result = bw.compare(swapped, **world.options, time="day")
    assert len(result.regions) == 1
    assert (result.gain.estimate, result.gain.low, result.gain.high) == (0, 0, 0)
    assert any("did not pay" in caution for caution in result.cautions)


def test_losses_scores_and_a_callable_all_give_the_same_map(comparison, world, table):
    losses = table.with_columns(squared_errors(table))
    scores = losses.with_columns(-pl.col(MODELS))
    results = [
        bw.compare(losses, models=MODELS, features=FEATURES, higher_is_better=False),
        bw.compare(scores, models=MODELS, features=FEATURES, higher_is_better=True),
        bw.compare(table, **world.options, loss=lambda y, f: (y - f) ** 2),
        bw.compare(
            table, **world.options, loss=lambda y, f: -((y - f) ** 2), higher_is_better=True
        ),
    ]
    for result in results:
        assert (result.choose(table) == comparison.choose(table)).all()
        assert result.gain.estimate == pytest.approx(comparison.gain.estimate)


def test_the_gain_in_accuracy_is_a_rise():
    rng = np.random.default_rng(2)
    hard = rng.random(3000) < 0.4
    right = {"big": rng.random(3000) < 0.7, "small": rng.random(3000) < np.where(hard, 0.2, 0.9)}
    result = bw.compare(
        right | {"hard": hard}, models=list(right), features="hard", higher_is_better=True
    )
    assert result.overall.best == "big"
    assert result.choose({"hard": [True, False]}).tolist() == ["big", "small"]
    assert result.gain.low < 0.82 / 0.7 - 1 < result.gain.high


def test_text_labels_work_as_predictions_and_as_outcomes():
    rng = np.random.default_rng(3)
    y = rng.choice(["spam", "ham"], 500)
    good, chance = np.where(rng.random(500) < 0.9, y, "eggs"), np.where(y == "spam", 0.8, 0.3)
    table = pd.DataFrame({"y": y, "good": good, "lazy": "ham", "p": chance, "q": 0.5})
    labels = bw.compare(table, actual="y", models=["lazy", "good"], loss="zero_one")
    assert labels.overall.means["good"] == pytest.approx(np.mean(good != y))
    assert (labels.predict(table) == good).all()
    chances = bw.compare(table, actual="y", models=["q", "p"], loss="brier", positive="spam")
    assert chances.overall.means["p"] == pytest.approx(np.mean((chance - (y == "spam")) ** 2))


def test_weights_act_in_any_unit(world, table):
    result = bw.compare(table, **world.options, weight="w")
    cents = bw.compare(table.with_columns(pl.col("w") * 100), **world.options, weight="w")
    expected = np.average(squared_errors(table)["a"], weights=table["w"])
    assert result.overall.means["a"] == pytest.approx(expected)
    assert cents.gain.low == pytest.approx(result.gain.low)


def test_a_long_table_gives_the_wide_result(comparison, world, table):
    long = table.unpivot(MODELS, index=["day", "y", *FEATURES], variable_name="m", value_name="p")
    result = bw.compare(long, **world.options, model_column="m", value="p", item="day")
    assert result.to_dict() == comparison.to_dict()


def test_dropped_rows_are_counted_and_dropped_for_every_model(world, table):
    gappy = table.with_columns(c=pl.when(pl.col("u") > 1).then(None).otherwise("c"))
    dropped = bw.compare(gappy, **world.options, missing="drop")
    clean = bw.compare(gappy.drop_nulls(), **world.options)
    assert f"Dropped {gappy['c'].null_count()} of 3,000 rows" in dropped.cautions[0]
    assert dropped.to_dict() | {"cautions": []} == clean.to_dict() | {"cautions": []}


def test_one_model_and_copies_have_defined_answers(world, table):
    alone = bw.compare(table, **world.options | {"models": ["a"]})
    assert alone.overall.included == ["a"]
    twins = bw.compare(table.with_columns(b="a"), **world.options | {"models": ["a", "b"]})
    assert (twins.overall.included, len(twins.regions)) == (["a", "b"], 1)
    assert str(twins).startswith("Use a everywhere.")


@pytest.mark.parametrize("strategy", ["pick", "blend"])
def test_pick_and_blend_predict_with_the_weights_they_report(world, table, strategy):
    result = bw.compare(table, **world.options, strategy=strategy)
    weights = result.weights(table)
    assert weights.sum(axis=1) == pytest.approx(1)
    assert result.predict(table) == pytest.approx((weights * table[MODELS].to_numpy()).sum(axis=1))
    assert result.gain.low > 0


def test_a_gated_map_is_not_then_pruned_away():
    """Two splits that gain only together once cost as much as they saved."""
    for seed in range(15):
        rng = np.random.default_rng(seed)
        x, z = rng.random((2, 3000))
        inside = (x > 0.6) & (z > 0.5)
        a, b = (rng.normal(size=(2, 3000)) * [1 + inside, 2 - inside]) ** 2
        table = {"a": a, "b": b, "x": x, "z": z, "t": np.arange(3000)}
        options = {"features": ["x", "z"], "time": "t", "higher_is_better": False}
        assert len(bw.compare(table, models=["a", "b"], **options).regions) == 2


@pytest.mark.parametrize("role", ["features", "by"])
def test_a_table_sorted_by_its_region_still_shows_it(role):
    rng, task = np.random.default_rng(4), np.arange(4000) // 200
    chances = np.where(task == 3, [[0.7], [0.2]], [[0.2], [0.5]])
    a, b = rng.random((2, 4000)) < chances
    table = {"a": a, "b": b, "task": task.astype(str)}
    options = {"models": ["a", "b"], role: "task", "higher_is_better": False}
    assert bw.compare(table, **options).choose({"task": ["2", "3"]}).tolist() == ["a", "b"]
    assert 0 < bw.compare(table, **options, resampling="iid").gain.low < 0.025 / 0.225


def test_a_model_that_overtakes_the_map_is_named():
    rng, time = np.random.default_rng(5), np.arange(3000)
    x = rng.random(3000)
    a, b, c = rng.normal([0 * x + 5, np.where(x > 0.7, 4, 6), np.where(time >= 2000, 3.5, 7)])
    table = {"a": a, "b": b, "c": c, "x": x, "t": time}
    result = bw.compare(table, models=[*"abc"], features="x", time="t", higher_is_better=False)
    assert any("'c' alone did better" in caution for caution in result.cautions)


@pytest.mark.parametrize(
    ("learned", "new"),
    [(["007", "010"], [7, 10]), (["True", "False"], [True, False]), (["1.0", "2.5"], [1.0, 2.5])],
)
def test_categories_that_come_back_as_other_types_are_matched(learned, new):
    first = np.arange(400) % 2 == 0
    table = {"a": 1.0 * ~first, "b": 1.0 * first, "code": np.where(first, *learned)}
    result = bw.compare(table, models=["a", "b"], by="code", higher_is_better=False)
    assert result.choose({"code": new}).tolist() == ["a", "b"]


def test_numbers_in_place_of_categories_are_refused(comparison):
    with pytest.raises(bw.InputError, match="'city' held text"):
        comparison.choose({"city": [1, 2], "x": [0.5, 0.5]})


def test_numbers_and_dates_held_as_text_are_read_as_such(comparison, world, table):
    as_text = table.with_columns(pl.col("x").cast(str))
    assert bw.compare(as_text, **world.options).to_dict() == comparison.to_dict()
    dated = table.with_columns(x=pl.from_epoch((pl.col("x") * 1e7).cast(int)).dt.to_string())
    assert "x is 1970-02-1" in bw.compare(dated, **world.options).regions[0].rule
    with pytest.raises(bw.InputError, match="'x' must hold numbers"):
        bw.compare(as_text.with_columns(x=as_text["x"].clone().scatter(5, "?")), **world.options)


def seasonal_losses(rng, n=3000):
    """Model b saves 1 where a slow feature is high, which it is for a random share of the rows."""
    x = lfilter([0.14], [1, -0.99], rng.normal(size=n + 500))[500:]
    a, b = rng.normal([0 * x + 5, np.where(x > 0.5, 4, 6)])
    return {"a": a, "b": b, "x": x}


def test_a_plain_saving_in_a_few_long_spells_is_called_a_gain_and_the_interval_still_covers():
    truth = ndtr(-0.5) / 5
    tables = (seasonal_losses(np.random.default_rng(seed)) for seed in range(40))
    options = {"models": ["a", "b"], "features": "x", "higher_is_better": False}
    gains = [bw.compare(table, **options).gain for table in tables]
    gains = [gain for gain in gains if gain.estimate and gain.baseline == "a"]
    assert len(gains) >= 30
    assert np.mean([gain.low > 0 for gain in gains]) >= 0.9
    assert np.mean([gain.low > truth for gain in gains]) <= 0.05


def test_the_answer_keeps_the_parts_of_a_rule_together():
    rng = np.random.default_rng(0)
    x, u = rng.integers(10, size=(2, 2000))
    table = {"a": 1.0 * ((x > 7) | (u > 7)), "b": 0 * x + 0.5, "x": x, "u": u}
    result = bw.compare(table, models=["a", "b"], features=["x", "u"], higher_is_better=False)
    said = " ".join(str(result).split())
    assert re.match(r"Use b where [xu] > 7, or where [xu] > 7; and a elsewhere\.", said)


@pytest.mark.parametrize(("form", "cautioned"), [("{} kg", True), ("Name", False)])
def test_only_text_with_digits_is_suspected_of_being_numbers(form, cautioned):
    rng = np.random.default_rng(0)
    words = ["".join(letters) for letters in rng.choice([*"abcdefg"], (400, 6))]
    text = [word + form.format(place) for place, word in enumerate(words)]
    table = {"a": rng.random(400), "b": rng.random(400), "text": text}
    result = bw.compare(table, models=["a", "b"], features="text", higher_is_better=False)
    assert any("convert them" in caution for caution in result.cautions) == cautioned
