import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bestwhere.confidence.design import Design
from bestwhere.regions.folds import hold_out, validation_splits


@given(st.integers(0, 10**6), st.integers(1, 400), st.booleans(), st.booleans())
def test_splits_look_forwards_keep_clusters_whole_and_judge_no_row_twice(seed, n, timed, clustered):
    rng = np.random.default_rng(seed)
    period = rng.integers(30, size=n) if timed else None
    cluster = rng.integers(25, size=n) if clustered else None
    design = Design(period=period, cluster=cluster)
    splits = validation_splits(n, design, rng)

    for learn, judge in [hold_out(n, design, rng), *splits]:
        assert not set(learn) & set(judge)
        if timed and len(learn) and len(judge):
            assert period[learn].max() < period[judge].min()
        if clustered:
            assert not set(cluster[learn]) & set(cluster[judge])
    judged = [row for _, judge in splits for row in judge]
    assert len(judged) == len(set(judged))


def test_undeclared_order_is_held_out_in_blocks():
    learn, judge = hold_out(10_000, Design(), np.random.default_rng(0))
    assert len(learn) + len(judge) == 10_000
    assert 3200 <= len(judge) <= 3400
    assert np.count_nonzero(np.diff(judge) > 1) < 35


def test_clusters_that_lie_within_a_period_cost_no_rows():
    period = np.arange(600) // 20
    split = hold_out(
        600, Design(period=period, cluster=np.arange(600) // 5), np.random.default_rng(0)
    )
    assert sum(map(len, split)) == 600
