import datetime as dt
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bestwhere as bw
from benchmarks.planted import MODELS, World

ASKED = {"actual": "y", "models": MODELS}


def test_each_group_has_its_own_leader_and_the_set_of_its_rows(table):
    result = bw.compare(table, **ASKED, by="city")
    groups = table.sort("city", maintain_order=True).partition_by("city")
    for region, rows in zip(result.regions, groups, strict=True):
        expected = bw.confidence_set(rows.select((pl.col(MODELS) - pl.col("y")) ** 2))
        assert (region.rule, region.n) == (f"city is {rows['city'][0]}", len(rows))
        assert region.model == expected.best
        assert region.confidence_set.pvalues == pytest.approx(expected.pvalues)
    assert result.gain.low > 0


def test_a_table_sorted_by_many_small_groups_still_shows_their_gain():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(200), 25)
    losses = {"a": rng.normal(2 + group % 2, 0.5), "b": rng.normal(3 - group % 2, 0.5), "g": group}
    result = bw.compare(losses, models=["a", "b"], by="g", higher_is_better=False)
    assert result.gain.low < 0.2 < result.gain.high < 0.25


def test_a_tiny_group_uses_the_best_model_overall_and_rules_nothing_out(table):
    tiny = table.head(2).with_columns(city=pl.lit("Z"), c="y")
    result = bw.compare(pl.concat([table, tiny]), **ASKED, by="city")
    assert (result.regions[-1].n, result.regions[-1].model) == (2, result.overall.best)
    assert len(result.regions[-1].confidence_set.included) == 3
    assert any("city is Z" in caution for caution in result.cautions)


def test_groups_that_differ_only_by_luck_do_not_switch():
    table = World("none", 1.05).draw(3000, np.random.default_rng(1))
    result = bw.compare(table, **ASKED, by="shop")
    assert {region.confidence_set.best for region in result.regions} == set(MODELS)
    assert set(result.choose(table)) == {"a"}


def test_groups_of_every_kind_with_gaps_route_as_they_were_counted(table):
    rng = np.random.default_rng(2)
    keys = pd.DataFrame(
        {
            "n": rng.choice([1.5, -2, np.nan], 3000),
            "t": rng.choice(["p", None], 3000),
            "d": rng.choice([dt.date(2020, 1, 1), dt.date(2020, 1, 2)], 3000),
            "long": rng.choice([2**60, 2**60 + 1], 3000),
        }
    )
    frame = pd.concat([table.to_pandas(), keys], axis=1)
    result = bw.compare(frame, **ASKED, by=list(keys))
    sizes = keys.groupby(list(keys), dropna=False).size()
    assert [region.n for region in result.regions] == sizes.tolist()
    assert result.regions[0].rule == f"n is -2 and t is p and d is 2020-01-01 and long is {2**60}"
    assert result.regions[-1].rule.startswith("n is missing and t is missing")


def test_an_unseen_group_uses_the_best_model_overall(table):
    result = bw.compare(table.with_columns(high=pl.col("x") > 0.4), **ASKED, by=["city", "high"])
    new = {"city": ["B", "B", "Z", None, "B"], "high": [True, False, True, True, None]}
    assert "".join(result.choose(new)) == "baaaa"


def test_a_function_can_give_the_regions(table):
    result = bw.compare(table, **ASKED, partition=lambda rows: rows["city"].is_in(["B", "C", "F"]))
    assert [region.model for region in result.regions] == ["a", "b"]
    assert result.choose(pl.DataFrame({"city": ["C", "A"]})).tolist() == ["b", "a"]
    with pytest.raises(bw.InputError, match="1 labels for 3,000 rows"):
        bw.compare(table, **ASKED, partition=lambda rows: [1])


def test_equal_models_seldom_switch_by_group():
    rng = np.random.default_rng(3)
    results = [
        bw.compare(World("none", 1.0).draw(1000, rng), **ASKED, by="city") for _ in range(60)
    ]
    assert np.mean([result.gain.estimate == 0 for result in results]) >= 0.9


def test_groups_that_differ_only_in_spelling_are_pointed_out(table):
    slipped = table.with_columns(city=table["city"].clone().scatter(0, "b."))
    cautions = bw.compare(slipped, **ASKED, by="city").cautions
    assert "'city is B' and 'city is b.' are separate groups" in " ".join(cautions)


def test_the_largest_of_many_groups_are_listed_in_their_own_order():
    rng = np.random.default_rng(0)
    table = {"a": rng.random(3000), "b": rng.random(3000), "g": rng.integers(60, size=3000)}
    result = bw.compare(table, models=["a", "b"], by="g", higher_is_better=False)
    listed = [int(key) for key in re.findall(r"^g \D+(\d+)", str(result), re.MULTILINE)]
    assert 10 < len(listed) < 60
    assert listed == sorted(listed)
