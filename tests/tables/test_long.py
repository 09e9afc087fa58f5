import polars as pl
import pytest
from polars.testing import assert_frame_equal

from bestwhere import InputError
from bestwhere.tables.frames import Table
from bestwhere.tables.long import match_models, widen

WIDE = pl.DataFrame(
    {
        "id": ["s2", "s1", None],
        "h": [1, 1, 2],
        "y": [1.0, None, 3.0],
        "a": [1.5, 2.5, 3.5],
        "b": [0.5, 1.0, 2.0],
    }
)
LONG = WIDE.unpivot(["a", "b"], index=["id", "h", "y"], variable_name="model")


def wide(long, **options):
    options = {"model_column": "model", "value": "value", "item": ["id", "h"], **options}
    return widen(Table(long), carry=["y"], **options)


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_widening_undoes_unpivoting_whatever_the_row_order(convert):
    table, models = wide(convert(LONG[[0, 4, 2, 5, 1, 3]]))
    assert models == ["a", "b"]
    assert_frame_equal(table, WIDE)


def test_without_an_item_the_carried_columns_identify_one():
    assert_frame_equal(wide(LONG, item=None)[0], WIDE.drop("id", "h"))


def test_a_gap_is_refused_unless_allowed_or_its_model_is_left_out():
    with pytest.raises(InputError, match="'b' has no row for 1 of 3 items, such as id = None"):
        wide(LONG[:-1])
    assert wide(LONG[:-1], allow_gaps=True)[0]["b"].to_list() == [0.5, 1.0, None]
    assert wide(LONG[:-1], models=["a*"])[1] == ["a"]


@pytest.mark.parametrize(
    ("long", "options", "message"),
    [
        (LONG[[0, 1, 2, 3, 4, 5, 1]], {}, "'a' has more than one row for id = s1, h = 1"),
        (LONG.with_columns(y=pl.int_range(6)), {}, "'y' differs .* row 3"),
        (LONG.with_columns(pl.col("model").replace("b", None)), {}, "no model in row 3"),
        (LONG.with_columns(pl.col("model").replace("b", "y")), {}, "both a model and a column"),
        (LONG, {"models": ["a", "bb"]}, "Did you mean 'b'"),
        (LONG, {"value": "y"}, "two roles"),
        (LONG.clear(), {}, "no rows"),
    ],
)
def test_a_table_that_cannot_be_widened_says_why(long, options, message):
    with pytest.raises(InputError, match=message):
        wide(long, **options)


def test_items_that_models_do_not_share_are_refused_before_a_square_table_is_built():
    n = 5000
    long = pl.DataFrame({"id": range(n), "h": 0, "y": 0, "model": range(n), "value": 0})
    with pytest.raises(InputError, match="Hardly any item"):
        wide(long, allow_gaps=True)


def test_patterns_expand_in_table_order_and_pass_over_other_roles():
    names = ["y", "pred_b", "pred_a", "ar[1]", "ar1", 7]
    assert match_models(["pred_*"], names) == ["pred_b", "pred_a"]
    assert match_models(["pred_a", "PRED_*", 7], names) == ["pred_a", "pred_b", 7]
    assert match_models(["ar[1]"], names) == ["ar[1]"]
    assert match_models(["*"], names, exclude=["y", "ar1"]) == ["pred_b", "pred_a", "ar[1]"]
    with pytest.raises(InputError, match="Nothing matches 'x"):
        match_models(["x*"], names)
