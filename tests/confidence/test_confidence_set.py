"""The public call: its options, its invariances and its result."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bestwhere as bw
from bestwhere.confidence.design import Design
from bestwhere.confidence.sets import set_from_losses, set_from_sums
from bestwhere.confidence.sums import LossSums, UnitSums, sum_by_unit, sum_losses
from bestwhere.report.summary import summarise

NAMES = ["a", "b", "c", "d"]
seeds = st.integers(0, 10**6)


def losses_of(seed=0, n=240):
    return np.random.default_rng(seed).normal([1.0, 1.05, 1.2, 2.0], size=(n, 4))


@pytest.fixture
def table():
    return pd.DataFrame(losses_of(), columns=NAMES)


def test_the_result_ranks_and_explains(table):
    found = bw.confidence_set(table)
    means = table.mean().sort_values()
    assert found.names == list(means.index)
    assert list(found.means.values()) == pytest.approx(means)
    assert list(found.gaps.values()) == pytest.approx(means - means.iloc[0])
    assert found.best == found.included[0] == found.elimination_order[-1]
    assert found.excluded[-1] == found.elimination_order[0] == "d"
    leaving = [found.pvalues[name] for name in found.elimination_order]
    assert leaving == sorted(leaving)
    assert 0 < found.gap_low["d"] < found.gaps["d"] < found.gap_high["d"]


def test_every_kind_of_table_gives_one_answer(table):
    expected = bw.confidence_set(table).to_dict()
    for same in (pl.from_pandas(table), pa.table(table), table.to_dict("list")):
        assert bw.confidence_set(same).to_dict() == expected


def test_columns_can_be_named_as_weights_time_and_cluster(table):
    extra = {"weights": np.linspace(1, 2, 240), "time": np.arange(240) // 4}
    extra["cluster"] = np.arange(240) % 15
    by_name = bw.confidence_set(table.assign(**extra), **{key: key for key in extra})
    assert by_name.to_dict() == bw.confidence_set(table, **extra).to_dict()


def test_scores_keep_their_sign(table):
    scores, losses = bw.confidence_set(-table, higher_is_better=True), bw.confidence_set(table)
    assert (scores.pvalues, scores.gaps) == (losses.pvalues, losses.gaps)
    assert scores.means["d"] == -losses.means["d"]
    assert "Mean score" in repr(scores)


def test_two_independent_models_get_the_paired_t_test():
    # Light tails and no skew leave the allowance for skew nothing to do.
    half = np.random.default_rng(0).uniform(-1, 1, 30)
    differences = np.append(half, -half) + 0.17
    found = bw.confidence_set({"old": differences, "new": np.zeros(60)}, resampling="iid")
    expected = stats.ttest_1samp(differences, 0)
    assert found.pvalues["old"] == pytest.approx(expected.pvalue)
    assert (found.gap_low["old"], found.gap_high["old"]) == pytest.approx(
        expected.confidence_interval()
    )
    assert summarise(found).answer.startswith("new is better than old")


@given(seed=seeds, resampling=st.sampled_from(["auto", "iid", "circular"]))
def test_with_time_the_order_of_rows_does_not_matter(seed, resampling):
    rng, losses = np.random.default_rng(seed), losses_of(seed)
    time, weights, order = rng.integers(60, size=240), rng.random(240), rng.permutation(240)
    first = bw.confidence_set(losses, time=time, weights=weights, resampling=resampling)
    second = bw.confidence_set(
        losses[order], time=time[order], weights=weights[order], resampling=resampling
    )
    assert second.pvalues == pytest.approx(first.pvalues)


@given(seed=seeds, statistic=st.sampled_from(["range", "max"]))
def test_column_order_and_a_loss_common_to_all_do_not_matter(seed, statistic):
    table = pd.DataFrame(losses_of(seed), columns=NAMES)
    common = 50 * np.random.default_rng(seed).standard_normal(240).cumsum()
    changed = bw.confidence_set(table[NAMES[::-1]].add(common, axis=0), statistic=statistic)
    assert changed.pvalues == pytest.approx(bw.confidence_set(table, statistic=statistic).pvalues)


@pytest.mark.parametrize("resampling", ["auto", "stationary"])
@pytest.mark.parametrize("n", [240, 3000])
def test_weight_units_do_not_matter_and_zero_weight_drops_a_row(resampling, n):
    losses, weights = losses_of(n=n), np.random.default_rng(1).poisson(2, n)
    kept = weights > 0
    found = bw.confidence_set(losses, weights=weights, resampling=resampling)
    other = bw.confidence_set(losses[kept], weights=weights[kept] * 1e-9, resampling=resampling)
    assert found.pvalues == pytest.approx(other.pvalues)
    assert found.n == kept.sum()
    assert found.means[3] == pytest.approx(np.average(losses[:, 3], weights=weights))


@pytest.mark.parametrize("role", ["time", "cluster"])
def test_repeating_rows_within_a_period_or_cluster_adds_no_evidence(role):
    losses, labels = losses_of(), np.arange(240)
    once = bw.confidence_set(losses, **{role: labels})
    thrice = bw.confidence_set(np.tile(losses, (3, 1)), **{role: np.tile(labels, 3)})
    assert thrice.pvalues == pytest.approx(once.pvalues)


@pytest.mark.parametrize("statistic", ["range", "max"])
def test_a_lower_alpha_keeps_more_and_widens_the_intervals(table, statistic):
    loose, strict = (bw.confidence_set(table, alpha=a, statistic=statistic) for a in (0.7, 0.001))
    assert set(loose.included) < set(strict.included)
    assert strict.gap_low["d"] < loose.gap_low["d"]
    assert "d" in strict.excluded


def test_sums_gathered_in_chunks_give_the_set_of_the_rows():
    rng, losses = np.random.default_rng(0), losses_of(n=900)
    design = Design(rng.random(900), 3 * rng.integers(80, size=900), rng.integers(30, size=900))

    def gathered(units, count):
        chunks = [
            sum_by_unit(losses[rows], design.weights[rows], units[rows], count)
            for rows in np.array_split(np.arange(900), 4)
        ]
        return UnitSums(sum(c.totals for c in chunks), sum(c.weights for c in chunks))

    sums = LossSums(900, gathered(design.period, 240), gathered(design.cluster, 30))
    expected = set_from_losses(losses, NAMES, design, alpha=0.1)
    assert set_from_sums(sums, NAMES, alpha=0.1).pvalues == pytest.approx(expected.pvalues)


def test_long_inputs_become_few_units_and_are_left_unchanged():
    losses = losses_of(n=50_001)
    losses.flags.writeable = False
    table = sum_losses(losses, Design()).in_time
    assert len(table.weights) <= 1024
    assert table.means() == pytest.approx(losses.mean(axis=0))


@pytest.mark.parametrize(
    ("rows", "design", "reason"),
    [
        (0, Design(), "no row"),
        (1, Design(), "one row"),
        (50, Design(weights=np.zeros(50)), "no row has any weight"),
        (50, Design(period=np.full(50, 9000)), "one period"),
        (50, Design(cluster=np.full(50, 3)), "one cluster"),
    ],
)
def test_a_subset_that_cannot_measure_error_keeps_every_model(rows, design, reason):
    found = set_from_losses(losses_of()[:rows], NAMES, design, alpha=0.05)
    assert sorted(found.included) == NAMES
    assert reason in found.cautions[0]
    assert reason in repr(found)
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"cluster": np.arange(240) % 4}, "only 4 clusters"),
        ({"time": np.arange(240) // 40}, "only 6 periods"),
        ({"weights": np.append([300, 200, 100], np.ones(237))}, "most of the weight"),
        ({"resampling": "moving"}, "textbook"),
        ({"block_size": 5}, "no effect"),
    ],
)
def test_cautions_give_the_reason(table, options, reason):
    assert reason in " ".join(bw.confidence_set(table, **options).cautions)
    assert bw.confidence_set(table).cautions == ()


def test_drift_is_blamed_when_there_is_some_and_not_on_short_independent_samples():
    def cautions(losses):
        return " ".join(bw.confidence_set(losses - losses.mean(axis=0)).cautions)

    rng = np.random.default_rng(0)
    assert "drift" in cautions(rng.standard_normal((450, 4)).cumsum(axis=0))
    assert not any(cautions(rng.standard_normal((45, 4))) for _ in range(20))
    assert "only 8 rows" in cautions(rng.standard_normal((8, 4)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"statistic": "rnage"}, "Did you mean 'range'"),
        ({"resampling": "stationry"}, "Did you mean 'stationary'"),
        ({"alpha": 95}, "between 0 and 1"),
        ({"n_resamples": 5}, "Raise `n_resamples=`"),
        ({"n_resamples": 10**9}, "past the limit"),
        ({"block_size": 0.5, "resampling": "moving"}, "whole number"),
        ({"block_size": 240, "resampling": "circular"}, "Lower `block_size=`"),
        ({"time": np.arange(240), "cluster": np.arange(240), "resampling": "moving"}, "both"),
        ({"weights": np.ones(3)}, "one for each row"),
        ({"time": "dat"}, "no column 'dat'"),
        ({"rng": "seven"}, "`rng=`"),
        ({"rng": 1.5}, "`rng=`"),
        ({"higher_is_better": "False"}, "True or False"),
    ],
)
def test_bad_options_name_the_remedy(table, options, message):
    with pytest.raises(bw.InputError, match=message):
        bw.confidence_set(table, **options)


def test_a_saved_set_comes_back_exactly(table):
    table[("copy", 1)] = table["a"] + 1
    found, names = bw.confidence_set(table), list(table.columns)
    state = json.loads(json.dumps(found.to_state(names), allow_nan=False))
    assert vars(bw.ConfidenceSet.from_state(state, names)) == vars(found) | {"call": ""}


def test_the_reported_call_repeats_the_result(table):
    table["week"], table.loc[3, "a"] = np.arange(240) // 4, np.nan
    scope = {"bw": bw, "losses": table, "weights": np.linspace(1, 9, 240)}
    options = {"time": "week", "missing": "drop", "n_resamples": 300, "rng": 5}
    found = bw.confidence_set(table, weights=scope["weights"], **options)
    assert eval(summarise(found).call, scope).to_dict() == found.to_dict()

    scope["loglik"] = table.fillna(0)
    found = bw.vuong_set(scope["loglik"], n_params=2, counts="week", weights=scope["weights"])
    assert eval(summarise(found).call, scope).to_dict() == found.to_dict()


def test_the_table_is_the_same_in_pandas_and_polars(table):
    found = bw.confidence_set(table)
    assert found.to_pandas().to_dict("list") == found.to_polars().to_dict(as_series=False)
    assert found.to_pandas().query("included")["model"].tolist() == found.included


def test_a_result_needs_no_numba_and_a_set_no_scipy_stats():
    script = (
        "import sys, bestwhere as bw; bw.ConfidenceSet; assert 'numba' not in sys.modules; "
        "import bestwhere.comparison.sets; "
        "assert not {'scipy.stats', 'scipy.optimize', 'pandas', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
