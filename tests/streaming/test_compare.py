import tracemalloc
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bestwhere as bw
from bestwhere.comparison.streaming.groups import GroupSums
from bestwhere.comparison.streaming.survey import Sampler
from bestwhere.confidence.design import Design
from bestwhere.confidence.interval import ratio_interval_from_sums
from bestwhere.confidence.sums import sum_losses
from bestwhere.regions.rules import RuleMap
from bestwhere.regions.tree import TreeLearner
from bestwhere.tables.frames import Table
from bestwhere.tables.workers import Threads

ROLES = {"actual": "y", "models": ["a", "b", "c"]}
MAP = ROLES | {"features": ["x", "city"]}
STREAM = {"rows_in_memory": 6000}
DESIGNS = [
    {},
    {"time": "day"},
    {"cluster": "store", "weight": "w"},
    {"time": "day", "cluster": "store"},
]


def squared(table):
    return (table.select("a", "b", "c").to_numpy() - table.select("y").to_numpy()) ** 2


def test_a_small_source_gives_exactly_the_answer_in_memory(backtest, folder, tmp_path):
    backtest.write_csv(tmp_path / "rows.csv")
    backtest.write_parquet(tmp_path / "rows [1].parquet")
    expected = bw.compare(backtest, **MAP, time="day").to_dict()
    files = [tmp_path / "rows.csv", tmp_path / "rows [1].parquet"]
    for source in (folder, f"{folder}/*.parquet", backtest.lazy(), *files):
        assert bw.compare(source, **MAP, time="day").to_dict() == expected


@pytest.mark.parametrize("design", DESIGNS)
def test_the_streamed_overall_set_is_that_of_all_rows(backtest, folder, design, assert_same):
    streamed = bw.compare(folder, **MAP, **design, **STREAM)
    assert_same(streamed.overall, bw.compare(backtest, **ROLES, **design).overall)
    assert {region.model for region in streamed.regions} == {"a", "b", "c"}
    sizes = np.bincount(streamed.router.regions(Table(backtest)))
    assert [region.n for region in streamed.regions] == sizes.tolist()
    assert "24,000 rows were streamed" in streamed.cautions[0]


def test_regions_and_gain_are_those_of_every_held_out_row(backtest, folder, assert_same):
    found = bw.compare(folder, **MAP, time="day", weight="w", **STREAM)
    late = backtest.tail(found.gain.n)
    assert late["day"][0] in range(155, 166) and late.height % 100 == 0
    losses, chosen = squared(late), found.choose(late)
    achieved = (found.predict(late) - late["y"].to_numpy()) ** 2
    single = losses[:, found.models.index(found.gain.baseline)]
    design = Design(late["w"].to_numpy(), late["day"].to_numpy())
    sums = sum_losses(np.column_stack([single - achieved, single]), design)
    interval = ratio_interval_from_sums(sums, alpha=0.05)
    assert (found.gain.estimate, found.gain.low, found.gain.high) == pytest.approx(interval)
    average = (late.select("a", "b", "c").mean_horizontal() - late["y"]) ** 2
    assert found.gain.average_loss == pytest.approx(np.average(average, weights=late["w"]))
    for region in found.regions:
        own = bw.compare(late.filter(chosen == region.model), **ROLES, time="day", weight="w")
        assert_same(region.confidence_set, own.overall)


@pytest.mark.parametrize("design", DESIGNS)
def test_no_row_period_or_cluster_both_teaches_and_judges(backtest, design, monkeypatch):
    """Each row's number is a feature, and the stand-in map makes a region of those it was shown."""
    table, shown = backtest.with_row_index("number"), []

    class Shown(RuleMap):
        used_features = (0, 1)

        def apply(self, features):
            rows = table[features.column(0).astype(int)]
            columns = [design[role] for role in ("time", "cluster") if role in design] or ["number"]
            known = [np.isin(rows[name], table[shown][name]) for name in columns]
            return np.where(np.any(known, axis=0), 0, 1 + (features.column(1) <= 0))

        def describe(self, schema):
            return ["shown", "high", "low"]

    def propose(self, features, *_):
        shown.extend(features.column(0).astype(int).tolist())
        return Shown((), np.array([2, 0, 1])), -np.inf

    monkeypatch.setattr(TreeLearner, "propose", propose)
    found = bw.compare(table.lazy(), **ROLES, features=["number", "x"], **design, **STREAM)
    assert found.regions[0].n >= len(shown) > 1500
    assert found.regions[0].confidence_set.n == 0
    assert found.gain.n > 3000
    if "time" in design:
        assert table[shown]["day"].max() < 165


@pytest.mark.parametrize(
    "options",
    [
        MAP,
        MAP | {"time": "day", "cluster": "store", "weight": "w"},
        ROLES | {"by": "city"},
        MAP | {"strategy": "pick", "rows_in_memory": 1500},
    ],
)
def test_files_row_groups_and_threads_do_not_change_the_answer(
    backtest, folder, write_parts, options, assert_same
):
    options = STREAM | options
    expected = bw.compare(folder, **options, n_jobs=1)
    many = write_parts(backtest, cuts=range(1000, 24_000, 1000))
    for source in (many, backtest.lazy()):
        assert_same(bw.compare(source, **options, n_jobs=3), expected)


@given(st.integers(1, 50), st.integers(0, 2**63), st.integers(0, 500), st.integers(0, 500))
def test_the_sample_takes_one_row_of_each_run_wherever_it_is_cut(stride, seed, cut, more):
    sampler, n = Sampler(stride, seed), cut + more
    whole = sampler.between(0, n)
    assert whole.tolist() == [*sampler.between(0, cut), *sampler.between(cut, n)]
    assert (whole // stride)[: n // stride].tolist() == list(range(n // stride))


def test_the_sample_does_not_lock_on_to_a_cycle():
    assert np.bincount(Sampler(24, 0).between(0, 240_000) % 24).min() > 340


@pytest.mark.parametrize("design", DESIGNS)
def test_given_groups_have_the_sets_and_models_of_all_their_rows(
    backtest, folder, design, assert_same
):
    streamed = bw.compare(folder, **ROLES, by="city", **design, **STREAM)
    whole = bw.compare(backtest, **ROLES, by="city", **design)
    for own, other in zip(streamed.regions, whole.regions, strict=True):
        assert (own.rule, own.n, own.model) == (other.rule, other.n, other.model)
        assert own.confidence_set.means == pytest.approx(other.confidence_set.means)
        if design:
            assert_same(own.confidence_set, other.confidence_set)
    assert streamed.gain.estimate == pytest.approx(whole.gain.estimate, abs=0.02)
    assert streamed.gain.low > 0
    assert not any("sample" in caution for caution in streamed.cautions)


@pytest.mark.parametrize("is_detailed", [True, False])
def test_a_table_sorted_by_group_is_cut_within_each_group(
    backtest, assert_same, is_detailed, monkeypatch
):
    if not is_detailed:
        monkeypatch.setattr("bestwhere.comparison.streaming.groups.MOST_UNITS", -1)
    table = backtest.sort("city", maintain_order=True)
    streamed = bw.compare(table.lazy(), **ROLES, by="city", **STREAM)
    whole = bw.compare(table, **ROLES, by="city")
    assert_same(streamed.to_dict()["regions"], whole.to_dict()["regions"])
    assert streamed.gain.estimate == pytest.approx(whole.gain.estimate)
    # The groups are riffled together evenly in a stream, and at random in memory.
    widths = [found.gain.high - found.gain.low for found in (streamed, whole)]
    assert 0.5 < widths[0] / widths[1] < 1.5


def test_a_table_sorted_by_its_regions_has_the_gain_of_a_shuffled_one(backtest):
    options = ROLES | STREAM | {"features": ["city"]}
    found = bw.compare(backtest.sort("city", maintain_order=True).lazy(), **options)
    shuffled = bw.compare(backtest.lazy(), **options)
    losses, in_oslo = squared(backtest), (backtest["city"] == "Oslo").to_numpy()
    saved = 1 - np.where(in_oslo, losses[:, 2], losses[:, 1]).mean() / losses[:, 1].mean()
    assert found.gain.low < saved < found.gain.high
    assert found.gain.high - found.gain.low < 2 * (shuffled.gain.high - shuffled.gain.low)
    assert found.overall.included == shuffled.overall.included


def test_the_luck_of_undeclared_clusters_is_not_taken_for_regions():
    def n_regions(seed):
        rng, shop = np.random.default_rng(seed), np.arange(24_000) // 600
        size, luck = rng.normal(size=(2, 40))[:, shop]
        table = pl.LazyFrame({"size": size, "a": luck + rng.normal(size=24_000), "b": 0 * luck})
        options = {"models": ["a", "b"], "features": ["size"], "higher_is_better": False}
        return len(bw.compare(table, **options, **STREAM).regions)

    assert sum(n_regions(seed) > 1 for seed in range(6)) <= 1


def test_groups_that_are_tiny_unsampled_or_wholly_dropped_match_memory(backtest, monkeypatch):
    monkeypatch.setattr("bestwhere.comparison.streaming.groups.MOST_NUMBERS", 5000)
    monkeypatch.setattr("bestwhere.comparison.streaming.survey._MOST_UNGROUPED_ROWS", 0)
    monkeypatch.setattr("bestwhere.tables.streams._CHUNKS_IN_PIECE", 20)
    row = pl.int_range(pl.len())
    rare = pl.when(row < 15).then(pl.lit("clear")).when(row < 20).then(pl.format("one {}", row))
    table = backtest.with_columns(
        city=rare.when(row == 20).then(None).otherwise("city"),
        c=pl.when(row < 20).then("y").otherwise("c"),
        a=pl.when(row < 15).then(pl.col("y") + 1).when(row == 19).then(None).otherwise("a"),
        b=pl.when(row < 15).then(pl.col("y") + 1).otherwise("b"),
    )
    options = ROLES | {"by": "city", "missing": "drop"}
    streamed, whole = bw.compare(table.lazy(), **options, **STREAM), bw.compare(table, **options)
    found = [(r.rule, r.n, r.model, r.confidence_set.included) for r in streamed.regions[4:]]
    assert found == [(r.rule, r.n, r.model, r.confidence_set.included) for r in whole.regions[4:]]
    assert found[0][:3] == ("city is clear", 15, "c")
    assert streamed.cautions[0] == whole.cautions[0]


@pytest.mark.parametrize("design", DESIGNS)
def test_savings_from_sums_are_those_of_a_pass_over_the_rows(
    folder, design, assert_same, monkeypatch
):
    options = ROLES | STREAM | design | {"by": "city"}
    expected = bw.compare(folder, **options)
    monkeypatch.setattr("bestwhere.comparison.streaming.groups.MOST_UNITS", -1)
    assert_same(bw.compare(folder, **options), expected)


def test_squared_gaps_are_to_the_best_model_whichever_the_sample_favours(backtest, monkeypatch):
    found, start = [], GroupSums.__init__

    def misled(self, passes, grouping, _):
        start(self, passes, grouping, 2)
        found.extend(self.squares(best).sum(axis=(0, 1)) for best in (2, 0))

    monkeypatch.setattr(GroupSums, "__init__", misled)
    bw.compare(backtest.lazy(), **ROLES, by="city", weight="w", **STREAM)
    losses = squared(backtest) * backtest.select("w").to_numpy()
    for own, best in zip(found, (2, 0), strict=True):
        assert own == pytest.approx(((losses - losses[:, [best]]) ** 2).sum(axis=0))


def test_a_blend_is_judged_on_every_held_out_row(backtest, folder):
    found = bw.compare(folder, **MAP, time="day", strategy="blend", rows_in_memory=3000)
    late = backtest.tail(found.gain.n)
    single = squared(late)[:, found.models.index(found.gain.baseline)]
    assert found.gain.single_loss == pytest.approx(single.mean())
    assert found.gain.loss < found.gain.average_loss
    in_use = np.mean((found.predict(late) - late["y"].to_numpy()) ** 2)
    assert found.gain.loss == pytest.approx(in_use, rel=0.15)


def positive(name):
    return pl.col(name).abs() + 0.1


def chance(name):
    return 1 / (1 + (-pl.col(name)).exp())


def word(name):
    return pl.when(pl.col(name) > 1).then(pl.lit("yes")).otherwise(pl.lit("no"))


def stars(name):
    return (pl.col(name).clip(0, 2) * 2).round() / 2


@pytest.mark.parametrize(
    ("options", "actual", "model"),
    [
        *(({"loss": loss}, positive, positive) for loss in ("absolute", "percentage", "smape")),
        *(({"loss": loss}, positive, positive) for loss in ("qlike", "poisson")),
        ({"loss": "pinball", "quantile": 0.9}, pl.col, pl.col),
        ({"loss": lambda y, f: np.abs(y - f) ** 3}, pl.col, pl.col),
        ({"loss": "log", "positive": "yes"}, word, chance),
        ({"loss": "brier"}, lambda y: pl.col(y) > 0, chance),
        ({"loss": "zero_one"}, lambda y: pl.col(y) > 0, chance),
        ({"loss": "zero_one"}, word, word),
        ({"loss": "zero_one"}, stars, stars),
        ({"actual": None, "higher_is_better": True}, pl.col, chance),
    ],
)
def test_every_loss_streams_though_most_chunks_hold_one_label(
    backtest, options, actual, model, assert_same
):
    table = backtest.sort("y").with_columns(y=actual("y"), **{m: model(m) for m in "abc"})
    streamed = bw.compare(table.lazy(), **ROLES | options, **STREAM)
    whole = bw.compare(table, **ROLES | options)
    assert_same(streamed.overall, whole.overall)
    assert streamed.columns_hold == whole.columns_hold


@pytest.mark.parametrize("kind", [pl.Date, pl.Datetime("ns", "UTC"), pl.String, pl.Categorical])
def test_times_and_clusters_of_any_type_give_the_answer_of_numbers(backtest, kind, assert_same):
    days = pl.Series([date(2020, 1, 1) + timedelta(day) for day in backtest["day"]])
    table = backtest.with_columns(
        day=(days.cast(pl.String) if kind == pl.Categorical else days).cast(kind),
        store=pl.col("store").cast(pl.String).str.zfill(2),
    )
    options = ROLES | STREAM | {"time": "day", "cluster": "store", "by": "city"}
    assert_same(bw.compare(table.lazy(), **options), bw.compare(backtest.lazy(), **options))


def test_chunks_that_are_all_dropped_or_weightless_are_counted(backtest, assert_same):
    day = pl.col("day")
    table = backtest.with_columns(
        y=pl.when(day < 150).then("y"),
        b=pl.when(day == 70).then(np.inf).otherwise("b"),
        w=pl.col("w") * (day > 45),
    )
    options = MAP | {"time": "day", "weight": "w", "missing": "drop"}
    streamed, whole = bw.compare(table.lazy(), **options, **STREAM), bw.compare(table, **options)
    assert_same(streamed.overall, whole.overall)
    assert streamed.cautions[0] == whole.cautions[0]
    # The last third of the rows that remain, not of those in the table.
    assert streamed.gain.n == pytest.approx(14_900 / 3, rel=0.05)


def test_equal_models_give_one_region(backtest):
    noise = np.random.default_rng(0).normal(size=(3, backtest.height))
    table = backtest.with_columns(y=0.0, a=noise[0], b=noise[1], c=noise[2])
    found = bw.compare(table.lazy(), **MAP, **STREAM)
    assert [(region.rule, region.n) for region in found.regions] == [("everywhere", 24_000)]
    assert found.gain.estimate == 0


def test_a_query_whose_order_changes_is_refused(backtest):
    seeds = iter(range(100))
    shuffled = pl.defer(
        lambda: backtest.sample(fraction=1, shuffle=True, seed=next(seeds)), schema=backtest.schema
    )
    with pytest.raises(bw.InputError, match="differ from one reading to the next"):
        bw.compare(shuffled, **MAP, **STREAM)
    assert bw.compare(shuffled, **MAP, time="day", **STREAM).gain.low > 0


def test_a_streamed_result_saves_and_loads(backtest, folder, tmp_path):
    found = bw.compare(folder, **MAP, **STREAM)
    found.save(tmp_path / "map.json")
    assert bw.load(tmp_path / "map.json").to_dict() == found.to_dict()


def test_memory_does_not_grow_with_rows_periods_or_clusters(monkeypatch):
    monkeypatch.setattr("bestwhere.tables.streams._MOST_CHUNK_ROWS", 8192)

    def peak(n):
        row = pl.int_range(n)
        table = pl.select(
            day=row,
            store=row * 7919 % n,
            x=row.sin(),
            y=row * 0.0,
            a=row.sin() + 1,
            b=row.sin() - 1,
        ).lazy()
        tracemalloc.start()
        options = {"features": ["x"], "time": "day", "cluster": "store", "n_jobs": 1}
        bw.compare(table, actual="y", models=["a", "b"], **options, **STREAM)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(30_000)
    assert peak(1_000_000) < 1.5 * peak(100_000)


@pytest.mark.parametrize("options", [MAP, ROLES | {"by": "city"}])
def test_no_pass_carries_the_sample_to_the_workers(folder, options, monkeypatch):
    import cloudpickle

    sizes, reduce = [], Threads.reduce

    def measured(self, work, *others):
        sizes.append(len(cloudpickle.dumps(work)))
        return reduce(self, work, *others)

    monkeypatch.setattr(Threads, "reduce", measured)
    bw.compare(folder, **options, **STREAM)
    assert len(sizes) == 2 and max(sizes) < 20_000
