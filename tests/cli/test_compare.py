import inspect
import io
import os
import sqlite3
from pathlib import Path

import polars as pl
import pytest

import bestwhere as bw
from bestwhere.cli import compare as command

COLUMNS = "--actual y --models pred_a,pred_b --features store,x"
CALL = f"compare rows.csv {COLUMNS}"
ROLES = {"actual": "y", "models": ["pred_a", "pred_b"], "features": ["store", "x"]}


def test_every_option_of_the_library_has_a_flag():
    options = set(inspect.signature(bw.compare).parameters) - {"table"}
    assert options <= set(inspect.signature(command.compare).parameters)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        (
            "--loss pinball --quantile 0.9 --alpha 0.1",
            {"loss": "pinball", "quantile": 0.9, "alpha": 0.1},
        ),
        ("--by store --weight x --seed 3 --n-jobs 1", {"by": "store", "weight": "x", "rng": 3}),
    ],
)
def test_json_is_the_librarys_result_and_nothing_else(run, table, flags, options):
    assert run(f"{CALL} {flags} --json").json == bw.compare(table, **ROLES, **options).to_dict()


@pytest.mark.parametrize(
    "columns",
    [
        "--models 'pred_*' --features '*'",
        "--models '*' --features 'st*,x'",
        "--models pred_a --models pred_b --features 'store, x'",
    ],
)
def test_patterns_and_repeated_flags_name_the_same_columns(run, table, columns):
    assert run(f"compare rows.csv --actual y {columns} --json").json == run(f"{CALL} --json").json


def test_a_long_table_gives_the_wide_tables_result(run, table):
    long = table.with_row_index("id").unpivot(ROLES["models"], index=["id", "store", "x", "y"])
    long.write_csv("long.csv")
    call = f"compare long.csv {COLUMNS} --model-column variable --value value --item id"
    assert run(f"{call} --json").json == run(f"{CALL} --json").json

    pl.concat([long, long[4]]).write_csv("long.csv")
    assert "the file's row 6" in run(call).error
    long.with_columns(long["value"].clone().scatter(604, None)).write_csv("long.csv")
    assert "item 5" in run(call).error


def test_a_european_file_on_standard_input_gives_the_clean_result(run, table, monkeypatch):
    text = "Backtest\n\n" + table.rename(str.upper).write_csv(separator=";", decimal_comma=True)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-16"))))
    assert run(f"compare - {COLUMNS} --json").json == run(f"{CALL} --json").json


@pytest.mark.parametrize(("flag", "best"), [("higher", "b"), ("lower", "ARIMA(1,1)")])
def test_scores_need_a_direction(run, flag, best):
    pl.DataFrame({"ARIMA(1,1)": [0, 1] * 20, "b": [5, 7] * 20}).write_csv("scores.csv")
    call = "compare scores.csv --models 'ARIMA(1,1),b'"
    assert "--higher-is-better; if they are losses, --lower-is-better" in run(call).error
    assert run(f"{call} --{flag}-is-better --json").json["overall"]["included"] == [best]


def test_names_stay_text_in_the_terminal(run, table):
    table.rename({"pred_a": "[red]a", "pred_b": "\x1b[2Jb"}).write_csv("rows.csv")
    out = run("compare rows.csv --actual y --models '*a,*b' --by store").out
    assert "[red]a" in out
    assert "\\x1b[2Jb" in out
    assert "\x1b" not in out


def test_the_saved_map_and_the_sql_choose_alike(run, table):
    assert run(f"{CALL} --save map.json --sql map.sql").status == 0
    chosen = bw.load("map.json").choose({"store": ["007", "7"], "x": [0.5, 0.5]}).tolist()
    query = f"SELECT {Path('map.sql').read_text()} FROM (SELECT ? AS store, 0.5 AS x)"
    database = sqlite3.connect(":memory:")
    assert [database.execute(query, [s]).fetchone()[0] for s in ("007", "7")] == chosen
    database.close()
    assert chosen == ["pred_a", "pred_b"]


def test_without_columns_it_lists_them_and_suggests_a_call_that_runs(run, table):
    out = run("compare rows.csv").out
    assert all(name in out for name in table.columns)
    assert out.splitlines()[-1].strip() == f"bestwhere {CALL}"
    assert run("compare rows.csv --json").json["columns"]["store"] == "text"
    assert run("compare rows.csv --save map.json").status == 1


def test_a_suggestion_without_an_actual_says_that_it_assumes_losses(run, table):
    assert "for losses" not in run("compare rows.csv").out
    table.rename({"y": "sales"}).write_csv("rows.csv")
    assert "for losses. For predictions, give --actual" in run("compare rows.csv").out


def test_an_identifier_that_repeats_is_suggested_as_the_cluster(run, table):
    table.with_columns(series=pl.int_range(pl.len()) // 10).write_csv("rows.csv")
    assert run("compare rows.csv").out.endswith(f"{CALL} --cluster series\n")


def test_a_long_table_is_recognised_in_the_suggestion(run, table):
    long = table.with_row_index("id").unpivot(
        ["pred_a", "pred_b"], index=["id", "y"], variable_name="model"
    )
    long.write_csv("long.csv")
    call = run("compare long.csv --json").json["suggestion"].removeprefix("bestwhere ")
    assert len(run(f"{call} --json").json["overall"]["pvalues"]) == 2


@pytest.mark.parametrize(
    ("cell", "message"),
    [("NaN", "--missing drop"), ("", "--missing drop"), (">5000", "not a number")],
)
def test_a_bad_cell_is_named_by_its_row_in_the_file(run, table, cell, message):
    text = table.with_columns(table["pred_b"].cast(str).scatter(9, cell)).write_csv()
    Path("rows.csv").write_text("Title\n\n" + text.replace("\n", "\n\n", 1))
    error = run(CALL).error
    assert "'pred_b'" in error
    assert "the file's row 14" in error
    assert message in error


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{CALL} --time dte", "no column 'dte'"),
        (f"{CALL} --features y", "--features"),
        (f"{CALL} --features Y", "--features"),
        (f"{CALL} --loss absolut", "Did you mean 'absolute'"),
        (f"{CALL} --alpha five", "--alpha"),
        (f"{CALL} --featurs x", "--features"),
        (f"{CALL} --footer 599", "Too few rows"),
        (f"compare absent.csv {COLUMNS}", "no file or folder 'absent.csv'"),
        ("compare", "FILE"),
        ("compaer rows.csv", "compare"),
    ],
)
def test_a_mistake_gets_one_line(run, table, line, message):
    assert message in run(line).error


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--save ./rows.csv", "also an input"),
        ("--report link.csv", "also an input"),
        ("--save out --sql out", "also --save"),
        ("--report absent/page.html", "folder"),
        ("--save .", "not an ordinary file"),
        ("--strategy blend --sql map.sql", "Leave out --sql"),
        ("--save --json", "--save"),
    ],
)
def test_output_paths_are_checked_before_the_file_is_read(run, flags, message):
    Path("rows.csv").write_text("not the table")
    os.link("rows.csv", "link.csv")
    assert message in run(f"{CALL} {flags}").error
    assert Path("rows.csv").read_text() == "not the table"
    assert sorted(path.name for path in Path().iterdir()) == ["link.csv", "rows.csv"]
