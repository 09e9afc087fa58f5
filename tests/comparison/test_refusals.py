import numpy as np
import polars as pl
import pytest

import bestwhere as bw


def spoil(name, value):
    return lambda table: table.with_columns(
        pl.when(pl.col("day") == 7).then(pl.lit(value)).otherwise(name).alias(name)
    )


def same(table):
    return table


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (same, {"features": ["citty"]}, "no column 'citty'. Did you mean 'city'"),
        (same, {"models": ["a", "B"]}, "Did you mean 'b'"),
        (same, {"models": None}, "models="),
        (same, {"models": ["a", "a"]}, "more than once"),
        (same, {"models": ["a", "y"]}, "is the actual"),
        (same, {"features": ["x", "y"]}, "'y' is known only after the outcome"),
        (same, {"weight": "y"}, "'y' is known only after the outcome"),
        (same, {"by": "y"}, "'y' is known only after the outcome"),
        (lambda t: t.with_columns(x="y"), {}, "'x' is a copy of 'y'"),
        (same, {"actual": None}, "higher_is_better"),
        (same, {"actual": None, "higher_is_better": True, "features": ["a"]}, "known only after"),
        (same, {"higher_is_better": True}, "better when lower"),
        (same, {"strategy": "blnd"}, "Did you mean 'blend'"),
        (same, {"loss": "mae"}, "absolute"),
        (same, {"positive": 1}, "is for probabilities"),
        (same, {"positive": 1, "loss": "zero_one"}, "must give probabilities"),
        (same, {"rng": 1.5}, "Give a seed"),
        (same, {"actual": None, "higher_is_better": "False"}, "True or False"),
        (same, {"alpha": 95}, "use 0.05"),
        (same, {"weight": [1, 2]}, "name of one column"),
        (same, {"time": "city"}, "no certain order"),
        (same, {"partition": 3}, "not a partition"),
        (lambda t: spoil("a", "n/a")(t.cast({"a": str})), {}, "'a' must hold numbers.*row 7"),
        (spoil("b", None), {}, "'b' is missing in row 7.*leave the model out.*drop"),
        (spoil("b", float("nan")), {}, "'b' is missing in row 7"),
        (spoil("y", float("inf")), {}, "'y' is infinite in row 7"),
        (spoil("w", -1.0), {"weight": "w"}, "weight in row 7"),
        (spoil("group", None), {"cluster": "group"}, "cluster is missing in row 7"),
        (lambda t: t.with_columns(day=1), {"time": "day"}, "too few periods"),
        (lambda t: t.head(12), {}, "12 rows are too few"),
        (lambda t: t.head(1), {"features": None}, "one row per observation"),
        (lambda t: t.head(0), {}, "Too few rows"),
        (lambda t: t.to_pandas().rename(columns={"b": "a"}), {}, "named 'a'"),
    ],
)
def test_bad_input_gets_one_line_with_the_cause_and_the_remedy(
    world, table, change, options, message
):
    with pytest.raises(bw.InputError, match=message) as refusal:
        bw.compare(change(table), **world.options | options)
    assert "\n" not in str(refusal.value)


def test_a_misspelt_option_suggests_the_nearest(table):
    with pytest.raises(TypeError, match="Did you mean 'weight'"):
        bw.compare(table, weights="w")


def test_masked_cells_are_missing():
    losses = np.ma.masked_equal(np.arange(20.0).reshape(10, 2), 7)
    with pytest.raises(bw.InputError, match=r"missing.*row 3"):
        bw.confidence_set(losses)
    with pytest.raises(bw.InputError, match="weight in row 3"):
        bw.confidence_set(losses.data, weights=losses[:, 1])
