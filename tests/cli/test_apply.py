from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bestwhere as bw

ROLES = {"actual": "y", "models": ["pred_a", "pred_b"], "features": ["store", "x"]}


@pytest.fixture
def saved(table):
    comparison = bw.compare(table, **ROLES)
    comparison.save("map.json")
    return comparison


@pytest.mark.parametrize("strategy", ["map", "pick", "blend"])
def test_every_row_is_kept_and_gets_the_librarys_choice_and_prediction(run, table, strategy):
    comparison = bw.compare(table, **ROLES, strategy=strategy)
    comparison.save("map.json")
    assert run("apply map.json rows.csv --out out.parquet").status == 0
    expected = table.with_columns(
        chosen_model=pl.Series(comparison.choose(table).tolist()),
        chosen_prediction=comparison.predict(table),
    )
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)


def test_a_category_is_read_as_text_even_if_new_rows_look_like_numbers(run, saved):
    Path("new.csv").write_text("Store,note\n007,1.50\n7,\n")
    result = run("apply map.json new.csv")
    assert result.out == "Store,note,chosen_model\n007,1.50,pred_a\n7,,pred_b\n"
    assert not result.err


def test_unseen_categories_are_counted(run, saved):
    Path("new.csv").write_text("store\nNA\nnew\n")
    assert "on 1 of 2 rows: 'new'" in run("apply map.json new.csv").err


def test_a_name_learned_with_its_spaces_is_still_known(run, table):
    bw.compare(table.with_columns(pl.col("store") + " "), **ROLES).save("map.json")
    Path("new.csv").write_text("store\n007 \n7 \n")
    assert run("apply map.json new.csv --json").json["columns"] == {
        "chosen_model": ["pred_a", "pred_b"]
    }


def test_a_map_without_regions_needs_no_column(run, table):
    comparison = bw.compare(table, actual="y", models=ROLES["models"])
    comparison.save("map.json")
    Path("new.csv").write_text("id\n1\n2\n")
    assert run("apply map.json new.csv --json").json["models"] == {comparison.overall.best: 2}


def test_a_file_of_no_rows_gives_its_header(run, saved):
    Path("new.csv").write_text("store\n")
    assert run("apply map.json new.csv").out.startswith("store,chosen_model")


def test_formulas_are_shielded_aloud_and_still_route_when_read_back(run, table, saved):
    assert "apostrophe" in run("apply map.json rows.csv --out out.csv").err
    out = pl.read_csv("out.csv")
    assert set(out["store"]) == {"NA", "007", "7", "'=1+1"}
    assert out["y"].equals(table["y"])
    assert "--prefix" in run("apply map.json out.csv").error
    again = run("apply map.json out.csv --prefix new_ --json").json
    assert again["columns"]["new_chosen_model"] == out["chosen_model"].to_list()
    assert again["cautions"] == []
    assert "'" not in run("apply map.json rows.csv --verbatim").out


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        ("shop\n7\n", "map.json new.csv --out out.csv", "no column 'store'"),
        ("store,pred_a,pred_b\n7,1,\n", "map.json new.csv --out out.csv", "--no-prediction"),
        ("store\n7\n7\nTotal\n", "map.json new.csv --out out.csv", "--footer 1"),
        ("{}", "new.csv rows.csv --out out.csv", "damaged"),
        ("", "absent.json rows.csv --out out.csv", "absent.json"),
        ("", "map.json rows.csv --out map.json", "also an input"),
        ("", "map.json rows.csv --out out.doc", "End it in"),
    ],
)
def test_a_refusal_leaves_earlier_output_alone(run, saved, content, line, message):
    Path("new.csv").write_text(content)
    Path("out.csv").write_text("earlier")
    assert message in run(f"apply {line}").error
    assert Path("out.csv").read_text() == "earlier"


def test_a_file_taken_for_windows_1252_is_applied_with_a_caution(run, saved):
    Path("new.csv").write_bytes("store,note\n7,Zürich\n".encode("cp1252"))
    result = run("apply map.json new.csv")
    assert result.status == 0 and "7,Zürich,pred_b" in result.out
    assert result.err.startswith("Caution: 'new.csv' does not say") and "--encoding" in result.err
