"""Ordinary inputs with one right answer, under every way of resampling."""

import functools

import numpy as np
import pandas as pd
import pytest

import bestwhere as bw
from benchmarks.calibration.loss_designs import moving_sum


@pytest.fixture(
    params=[(r, s) for r in ("auto", "iid", "stationary") for s in ("range", "max")], ids="-".join
)
def set_of(request):
    resampling, statistic = request.param
    return functools.partial(bw.confidence_set, resampling=resampling, statistic=statistic)


@pytest.fixture
def losses():
    return np.random.default_rng(4).normal([1.0, 1.1, 1.2, 1.3, 2.0], size=(300, 5))


def test_copies_share_a_pvalue_and_change_nothing_else(set_of, losses):
    alone = set_of(losses)
    found = set_of(np.column_stack([losses, losses[:, [alone.best, 2]]]))
    assert found.pvalues[5] == found.pvalues[alone.best] == 1
    assert found.pvalues[6] == found.pvalues[2]
    assert {model: found.pvalues[model] for model in range(5)} == alone.pvalues
    assert any("share one p-value" in caution for caution in found.cautions)


@pytest.mark.parametrize("column", [np.arange(50.0) / 7, np.zeros(50), np.full(50, 0.1)])
def test_two_identical_columns_both_stay(set_of, column):
    assert set_of(np.column_stack([column, column])).pvalues == {0: 1, 1: 1}


def test_a_copy_of_the_best_has_a_gap_of_exactly_zero(set_of, losses):
    assert " 0 to 0 " in str(set_of(losses[:, [0, 0, 4]]))


def test_means_that_differ_by_rounding_are_shown_as_tied():
    found = bw.confidence_set({"a": [0.1, 0.2, 0.3, 0, 0, 0], "b": [0.3, 0.2, 0.1, 0, 0, 0]})
    assert max(found.gaps.values()) > 0
    assert "e-17" not in str(found)
    assert "just one" not in str(found)


def test_a_copy_that_differs_by_rounding_stays(set_of, losses):
    found = set_of(np.column_stack([losses[:, 0], losses[:, 0] / 3 * 3, losses[:, 4]]))
    assert sorted(found.included) == [0, 1]


@pytest.mark.parametrize("constant", [1e-6, 0.1, 1e4])
def test_a_column_plus_a_constant_leaves_and_affects_no_other(set_of, losses, constant):
    found = set_of(np.column_stack([losses, losses[:, 0] + constant]))
    assert found.pvalues[5] == 0
    assert found.elimination_order[0] == 5
    assert {model: found.pvalues[model] for model in range(5)} == set_of(losses).pvalues


@pytest.mark.parametrize("row", [0, 57, 199])
def test_mistakes_that_differ_on_one_row_both_stay(set_of, row):
    mistakes = np.repeat(np.random.default_rng(0).random((200, 1)) < 0.3, 2, axis=1)
    mistakes[row] = [False, True]
    assert set_of(mistakes).included == [0, 1]


def test_tied_means_have_equal_pvalues(set_of):
    rng = np.random.default_rng(0)
    column = rng.integers(0, 2, 100) / 10
    found = set_of(np.column_stack([column, rng.permutation(column), rng.permutation(column)]))
    assert found.pvalues == {0: 1, 1: 1, 2: 1}


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_non_finite_loss_is_named_or_dropped_and_counted(losses, value):
    table = pd.DataFrame(losses, columns=list("abcde"))
    table.loc[17, "c"] = value
    with pytest.raises(bw.InputError, match=r"'c'.*row 17.*missing=\"drop\""):
        bw.confidence_set(table)
    weights = np.linspace(1, 2, 300)
    found = bw.confidence_set(table, missing="drop", weights=weights)
    assert (
        found.pvalues == bw.confidence_set(table.drop(17), weights=np.delete(weights, 17)).pvalues
    )
    assert found.n == 299
    assert "Dropped 1 of 300 rows" in found.cautions[0]


@pytest.mark.parametrize("averaged", [[[0.3, 0.4, 0.5]], [0.3, 0.4, 0.5], {"a": 0.3, "b": 0.4}])
def test_averaged_losses_are_refused(averaged):
    with pytest.raises(bw.InputError, match="per observation"):
        bw.confidence_set(averaged)


def test_one_model_is_the_set(set_of, losses):
    found = set_of(losses[:, :1])
    assert (found.included, found.pvalues, found.cautions) == ([0], {0: 1}, ())


def test_eight_models_on_five_rows_stay_with_a_caution(set_of):
    found = set_of(np.random.default_rng(0).random((5, 8)))
    assert len(found.included) == 8
    assert "only 5 rows" in found.cautions[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.astype(np.int32),
        lambda x: x.astype(np.float32),
        lambda x: x * 1e-12,
        lambda x: x * 1e-200,
        lambda x: x * 1e200,
        lambda x: x / 1000 + 1e9,
        np.asfortranarray,
    ],
)
def test_types_units_and_offsets_change_nothing(set_of, losses, change):
    whole = np.round(losses * 1000)
    assert set_of(change(whole)).pvalues == pytest.approx(set_of(whole / 1000).pvalues, abs=0.0011)


def test_duplicate_names_are_refused_and_odd_ones_kept(losses):
    with pytest.raises(bw.InputError, match="'a'"):
        bw.confidence_set(pd.DataFrame(losses, columns=list("abcda")))
    names = ["a", 7, ("deep", 2), 2.5, "7"]
    found = bw.confidence_set(pd.DataFrame(losses, columns=names))
    assert set(found.pvalues) == set(names)
    assert len(found.to_dict()["pvalues"]) == 5


def test_errors_sixty_steps_ahead_have_a_positive_variance(set_of):
    for seed in range(10):
        found = set_of(moving_sum(np.random.default_rng(seed), 120, 2, 60) ** 2)
        other = found.names[1]
        assert -np.inf < found.gap_low[other] < found.gaps[other] < found.gap_high[other] < np.inf


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("resampling", ["auto", "stationary"])
@pytest.mark.parametrize("scale", [1e6, -1e18, 1e250])
@pytest.mark.parametrize("persistent", [False, True])
def test_a_wild_model_does_not_damage_the_others(losses, resampling, scale, persistent):
    noise = np.random.default_rng(9).standard_normal(300)
    wild = scale * (noise.cumsum() - noise.cumsum().mean() + 0.01 if persistent else noise)
    found = bw.confidence_set(np.column_stack([losses, wild]), resampling=resampling)
    alone = bw.confidence_set(losses, resampling=resampling)
    assert found.pvalues[4] < 0.01
    # The wild model may have the lowest mean, which gives the best of the others a small statistic.
    for model in alone.names[1:]:
        assert found.statistics[model] == pytest.approx(alone.statistics[model], rel=0.15)
    assert found.gap_high[5] - found.gap_low[5] > abs(scale) / 100 or found.best == 5


def test_losses_too_large_to_add_are_named():
    with pytest.raises(bw.InputError, match="'b' are too large"):
        bw.confidence_set({"a": np.arange(10.0), "b": np.full(10, 1e308)})
