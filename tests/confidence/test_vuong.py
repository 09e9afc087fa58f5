import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bestwhere as bw

RULES = ["stable", "paper"]
SIZES = [1, 2, 2, 3]


def logliks(seed=0, n=120, k=4):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(n, 1))
    return shared + rng.normal(-0.04 * np.arange(k), 0.4, size=(n, k))


def assert_same(first, second):
    assert first.included == second.included
    assert first.statistics == pytest.approx(second.statistics, rel=1e-6, abs=1e-9)
    assert first.pvalues == pytest.approx(second.pvalues, rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("n", [30, 70_000])
def test_statistics_follow_the_formula_pair_by_pair(rule, n):
    loglik = logliks(n=n)
    found = bw.vuong_set(loglik, n_params=SIZES, rule=rule)
    for row, i in enumerate(found.names):
        expected = {}
        for j in set(range(4)) - {i}:
            gap, extra = loglik[:, i] - loglik[:, j], SIZES[i] - SIZES[j]
            if rule == "paper":
                expected[j] = (gap.sum() - extra) / np.sqrt(n * gap.var())
            else:
                spare = max(-extra, 0)
                expected[j] = (gap.sum() + spare) / np.sqrt(max(n * gap.var(), 1 + spare))
            assert found.pairwise[row, found.names.index(j)] == pytest.approx(expected[j])
        assert found.statistics[i] == pytest.approx(min(expected.values()))
        if rule == "paper":
            bonferroni = min(1, 3 * stats.norm.cdf(min(expected.values())))
            assert found.pvalues[i] == pytest.approx(bonferroni)


def test_statistics_match_nonnest2(reference_data):
    folder = reference_data / "distributions"
    references = json.loads((folder / "reference.json").read_text())["vuong"]
    assert len(references) == 23
    for title, entry in references.items():
        pair = title.split("/")[1].split("_vs_")
        table = pl.read_csv(folder / entry["loglik_file"], infer_schema_length=None).select(pair)
        sizes = entry.get("k_used_by_both_tools", entry["true_k"])
        found = bw.vuong_set(table, n_params=sizes, rule="paper")
        assert found.statistics[pair[0]] == pytest.approx(entry["nonnest2"]["z_aic"], abs=1e-6)


@pytest.mark.parametrize("rule", RULES)
@given(seed=st.integers(0, 999))
def test_counts_equal_repeated_rows(rule, seed):
    loglik, counts = logliks(seed, n=40), np.random.default_rng(seed).integers(0, 5, 40)
    counted = bw.vuong_set(loglik, n_params=SIZES, rule=rule, counts=counts)
    assert_same(counted, bw.vuong_set(loglik.repeat(counts, axis=0), n_params=SIZES, rule=rule))
    assert counted.n == counts.sum()


@given(seed=st.integers(0, 999), unit=st.sampled_from([1e-200, 1e-3, 7.0, 1e200]))
def test_the_unit_of_sampling_weights_does_not_matter(seed, unit):
    loglik, weights = logliks(seed), np.random.default_rng(seed).exponential(size=120)
    assert_same(
        bw.vuong_set(loglik, n_params=SIZES, weights=weights),
        bw.vuong_set(loglik, n_params=SIZES, weights=unit * weights),
    )
    assert_same(
        bw.vuong_set(loglik, n_params=SIZES),
        bw.vuong_set(loglik, n_params=SIZES, weights=np.full(120, unit)),
    )


@pytest.mark.parametrize("rule", RULES)
@given(seed=st.integers(0, 999))
def test_row_order_column_order_and_a_shared_term_do_not_matter(rule, seed):
    loglik, rng = logliks(seed), np.random.default_rng(seed)
    moved = rng.permutation(loglik + 1e4 * rng.normal(size=(120, 1)))
    table = {j: moved[:, j] for j in rng.permutation(4).tolist()}
    assert_same(
        bw.vuong_set(loglik, n_params=SIZES, rule=rule),
        bw.vuong_set(table, n_params=dict(enumerate(SIZES)), rule=rule),
    )


@pytest.mark.parametrize("rule", RULES)
def test_copies_share_a_pvalue_and_a_shifted_copy_leaves(rule):
    loglik = logliks()[:, [0, 0, 3, 3, 0]] - [0, 0, 0, 0, 0.5]
    found = bw.vuong_set(loglik, rule=rule)
    assert found.pvalues[0] == found.pvalues[1] == 1
    assert found.pvalues[2] == pytest.approx(found.pvalues[3])
    assert 4 in found.excluded
    json.dumps(found.to_dict(), allow_nan=False)


def test_copies_and_hopeless_rivals_do_not_dilute_the_stable_rule():
    loglik = logliks(n=40)
    crowded = np.column_stack([loglik, loglik, loglik[:, 0] - 5, loglik[:, 1] - 1e200])
    plain, found = bw.vuong_set(loglik), bw.vuong_set(crowded)
    assert 0.001 < plain.pvalues[2] < 0.9
    assert {j: found.pvalues[j] for j in range(4)} == pytest.approx(plain.pvalues, rel=0.05)
    assert {8, 9} <= set(found.excluded)


@pytest.mark.parametrize(("n", "shared"), [(15, 0.0), (15, 0.9), (200, 0.9)])
def test_the_stable_rule_keeps_one_of_eight_tied_models(n, shared):
    rng = np.random.default_rng(n)
    kept = []
    for _ in range(1000):
        loglik = rng.normal(size=(n, 8)) * np.sqrt(1 - shared)
        loglik[:, 1:] += rng.normal(size=(n, 1)) * np.sqrt(shared)
        kept.append(0 in bw.vuong_set(loglik).included)
    assert 0.935 <= np.mean(kept) <= 0.99


@pytest.mark.parametrize("extra", [1, 5, 30])
def test_the_stable_rule_keeps_both_of_two_true_nested_regressions(extra):
    rng = np.random.default_rng(extra)
    kept = []
    for _ in range(200):
        x, y = rng.normal(size=(300, extra)), rng.normal(size=300)
        loglik = -(np.column_stack([y, y - x @ np.linalg.lstsq(x, y)[0]]) ** 2) / 2
        kept.append(len(bw.vuong_set(loglik, n_params=[0, extra]).included) == 2)
    assert np.mean(kept) >= 0.95


def test_hundreds_of_models_agree_with_their_pairs():
    loglik = logliks(n=50, k=500)
    found = bw.vuong_set(loglik)
    i, j = found.names[400], found.names[3]
    assert found.pairwise[400, 3] == pytest.approx(bw.vuong_set(loglik[:, [i, j]]).statistics[0])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_tables_name_their_models_and_may_hold_the_counts(frame):
    loglik, counts = logliks(), np.arange(120) % 3
    table = frame(dict(zip("abcd", loglik.T, strict=True)) | {"times": counts})
    sizes = pd.Series(SIZES[::-1], index=list("dcba"))
    found = bw.vuong_set(table, n_params=sizes, counts="times")
    expected = bw.vuong_set(loglik, n_params=SIZES, counts=counts)
    assert found.pvalues == pytest.approx({"abcd"[j]: p for j, p in expected.pvalues.items()})


def test_the_set_is_never_empty():
    assert bw.vuong_set(logliks()[:, :1]).included == [0]
    assert len(bw.vuong_set(logliks()[:, :2], rule="paper", alpha=0.999).included) == 1


def test_state_survives_json_and_the_summary_opens_with_the_answer():
    found = bw.vuong_set(logliks()[:, [0, 0, 1]] - [0, 1, 2], rule="paper")
    state = json.loads(json.dumps(found.to_state([0, 1, 2]), allow_nan=False))
    assert type(found).from_state(state, [0, 1, 2]).to_dict() == found.to_dict()
    assert repr(found).startswith("0 fits best of the 3 models, with 95% confidence.")


@pytest.mark.parametrize(
    ("loglik", "options", "message"),
    [
        ({"a": [0, 1.0], "b": [0, np.nan]}, {}, "'b' is missing in row 1"),
        ({"a": [-np.inf, 1], "b": [0, 1.0]}, {}, "'a' is infinite in row 0"),
        ([[-310.2, -305.0]], {}, "one row per observation"),
        (np.eye(3), {"n_params": [1, 2]}, "each of the 3 models"),
        ({"gamma": [0, 1]}, {"n_params": {"gama": 2}}, "Did you mean 'gama'"),
        (np.eye(3), {"counts": [1, 0.5, 1]}, "row 1 is 0.5, not a whole number"),
        (np.eye(3), {"counts": [1, -1, 1]}, "The count in row 1"),
        (np.eye(3), {"rule": "stabel"}, "Did you mean 'stable'"),
    ],
)
def test_bad_input_is_named(loglik, options, message):
    with pytest.raises(bw.InputError, match=message):
        bw.vuong_set(loglik, **options)


def test_a_few_disastrous_rows_do_not_shelter_a_model_under_the_stable_rule():
    x = np.append(np.random.default_rng(0).standard_t(3, 300), 40)
    loglik = {"t": stats.t.logpdf(x, 3), "norm": stats.norm.logpdf(x, 0, 1.6)}
    found = bw.vuong_set(loglik)
    assert found.statistics["norm"] > -1.3 and found.included == ["t"]
    assert bw.vuong_set(loglik, rule="paper").included == ["t", "norm"]
    assert_same(found, bw.vuong_set(loglik, counts=np.ones(301)))
