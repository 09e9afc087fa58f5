import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bestwhere.confidence.design import Design
from bestwhere.regions.order import apparent_design, is_sorted_by, riffle
from bestwhere.tables.features import read_features
from bestwhere.tables.frames import Table

ROW = np.arange(3000)
SHOP = ROW // 100
RNG = np.random.default_rng(0)
SIZE, NOISE = RNG.normal(size=30)[SHOP], RNG.normal(size=3000)


def features_of(**columns):
    return read_features(Table(columns), list(columns))


def clusters(**columns):
    return apparent_design(features_of(**columns), Design()).cluster


@pytest.mark.parametrize(
    "others",
    [
        {},
        {"month": ROW // 8 % 12},
        {"price": RNG.random(375)[ROW // 8]},
        {"strike": RNG.random(3000) < 0.004},
        {"country": (SHOP // 10).astype(str)},
    ],
    ids=["alone", "a finer cycle", "a finer feature", "a rare flag", "a coarser key"],
)
def test_runs_of_a_cluster_level_feature_are_the_clusters(others):
    size = np.where(SHOP == 4, np.nan, SIZE)
    assert (clusters(x=NOISE, size=size, **others) == SHOP).all()


@pytest.mark.parametrize(
    "columns",
    [
        {"size": RNG.permutation(SIZE)},
        {"sorted": np.sort(NOISE)},
        {"trend": ROW / 1000 + NOISE},
        {"city": (ROW // 1000).astype(str)},
        {"horizon": ROW // 250 % 4},
        {"constant": np.ones(3000), "absent": np.full(3000, np.nan)},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_shuffled_or_merely_sorted_rows_show_no_clusters(columns):
    assert clusters(x=NOISE, **columns) is None


@pytest.mark.parametrize("key", [SHOP.astype(str), SHOP // 2], ids=["names", "few numbers"])
def test_no_value_of_a_sort_key_is_held_out_whole(key):
    found = clusters(key=key, other=RNG.normal(size=30)[key.astype(int)])
    assert found is None or all(len(set(found[key == value])) >= 5 for value in set(key))


def test_a_noisy_cluster_level_feature_gives_a_few_long_stretches():
    assert (clusters(size=SIZE + 0.3 * NOISE) == ROW // 300).all()


@pytest.mark.parametrize("design", [Design(period=ROW), Design(cluster=ROW), Design(serial=False)])
def test_a_declared_design_stands(design):
    assert apparent_design(features_of(size=SIZE), design) is design


def test_time_in_disguise_is_not_a_sort_key():
    for time in (ROW, ROW / 365, ROW // 10, (ROW // 500).astype("datetime64[D]")):
        assert not is_sorted_by(features_of(t=time), [0])
    for key in (np.sort(NOISE)[::-1], ROW // 500, SHOP.astype(str)):
        assert is_sorted_by(features_of(key=key), [0])


@given(st.lists(st.floats(), min_size=1, max_size=30), st.integers(1, 40))
def test_any_numbers_give_clusters_that_are_runs_of_rows(levels, length):
    features = features_of(x=np.repeat(levels, length))
    found = apparent_design(features, Design()).cluster
    assert found is None or set(np.diff(found)) <= {0, 1}
    assert is_sorted_by(features, [0]) == is_sorted_by(features_of(x=-features.column(0)), [0])


@given(st.lists(st.integers(0, 300), min_size=1, max_size=60))
def test_a_riffle_keeps_the_order_within_each_region(labels):
    region = np.array(labels)
    place = riffle(region, np.random.default_rng(0))
    assert sorted(place) == list(range(len(region)))
    assert all((np.diff(place[region == label]) > 0).all() for label in labels)
