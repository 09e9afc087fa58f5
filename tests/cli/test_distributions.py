import inspect
from dataclasses import fields
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bestwhere as bw
from bestwhere.cli import distributions as commands

FAMILIES = ["lognorm", "gamma"]
FIT = "fit claims.csv --column loss --families lognorm,gamma"
SPLICE = "splice claims.csv --column loss --cuts 2 --families lognorm,gamma"


@pytest.fixture
def claims(run):
    rng = np.random.default_rng(0)
    loss = rng.lognormal(size=200)
    claims = pl.DataFrame(
        {
            "line": rng.choice(["01", "1"], 200),
            "loss": loss,
            "most": loss + 0.1,
            "open": rng.random(200) < 0.1,
            "n": rng.integers(1, 4, 200),
        }
    )
    claims.write_csv("claims.csv")
    return claims


@pytest.mark.parametrize(
    ("function", "command"),
    [("compare_distributions", commands.fit), ("splice", commands.splice)],
)
def test_every_option_that_can_be_typed_has_a_flag(function, command):
    flags = {
        *inspect.signature(command).parameters,
        *(f.name for f in fields(commands.Measurements)),
    }
    otherwise = {"x", "region", "weights", "focus"}
    assert set(inspect.signature(getattr(bw, function)).parameters) - otherwise <= flags


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", lambda table: {}),
        ("--above 0.5 --rule paper", lambda table: {"region": (0.5, np.inf), "rule": "paper"}),
        (
            "--above -1 --below 3 --score censored",
            lambda table: {"region": (-1, 3), "score": "censored"},
        ),
        (
            "--censored open --counts n",
            lambda table: {"censored": table["open"], "counts": table["n"]},
        ),
        ("--weights n --bias length", lambda table: {"weights": table["n"], "bias": "length"}),
        ("--fixed scale=1", lambda table: {"fixed": {"scale": 1}}),
        ("--upper most", lambda table: {"x": table["loss", "most"].to_numpy()}),
    ],
)
def test_fit_prints_the_librarys_result(run, claims, flags, options):
    expected = bw.compare_distributions(
        **{"x": claims["loss"]} | options(claims), families=FAMILIES
    )
    assert run(f"{FIT} {flags} --json").json == expected.to_dict()


def test_splice_takes_families_for_all_pieces_or_for_each(run, claims):
    same = bw.splice(claims["loss"], [2.0], FAMILIES)
    assert run(f"{SPLICE} --json").json == same.to_dict()
    each = bw.splice(claims["loss"], [2.0], [FAMILIES, ["pareto"]])
    assert run(f"{SPLICE} --families pareto --json").json == each.to_dict()


@pytest.mark.parametrize("call", [FIT, SPLICE])
def test_a_saved_distribution_scores_new_values(run, claims, call):
    assert run(f"{call} --save saved.json").status == 0
    saved = bw.load("saved.json")
    best = saved.fits[saved.best] if call == FIT else saved.best
    Path("new.csv").write_text("id,size\na,1.5\nb,\n")
    assert "--column" in run("apply saved.json new.csv").error
    added = run("apply saved.json new.csv --column size --json").json["columns"]
    assert added["cdf"] == [pytest.approx(best.distribution.cdf(1.5)), None]
    assert added["survival"][0] == pytest.approx(1 - added["cdf"][0])
    assert added["density"][0] == pytest.approx(best.distribution.pdf(1.5))


def test_groups_are_fitted_and_applied_apart(run, claims):
    groups = run(f"{FIT} --by line --save saved.json --json").json["groups"]
    assert [group["group"] for group in groups] == [["01"], ["1"]]
    alone = bw.compare_distributions(claims.filter(line="1")["loss"], FAMILIES)
    # Alone in a file, these labels look like numbers.
    Path("new.csv").write_text("line,loss\n1,2.5\n2,2.5\n")
    applied = run("apply saved.json new.csv --column loss --json").json
    expected = alone.fits[alone.best].distribution.cdf(2.5)
    assert applied["columns"]["cdf"] == [pytest.approx(expected), None]
    assert "no saved fit: 1" in applied["cautions"][0]


@pytest.mark.parametrize(
    ("each", "flags", "workers"), [(9, "", 1), (1, "", 2), (1, "--n-jobs 1", 1)]
)
def test_only_many_groups_get_workers_by_default(run, claims, monkeypatch, each, flags, workers):
    asked = []

    def in_turn(work, items, description, *, n_jobs, prefer):
        asked.append(n_jobs)
        return list(map(work, items))

    monkeypatch.setattr(commands, "_GROUPS_A_WORKER", each)
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setattr("bestwhere.distributions.groups.run_each", in_turn)
    run(f"{FIT} --by line {flags}")
    assert asked == [workers]


def test_a_missing_value_is_named_by_its_row_in_the_file_also_within_a_group(run, claims):
    claims.with_columns(claims["loss"].clone().scatter(9, None)).write_csv("claims.csv")
    assert "file's row 11" in run(FIT).error
    assert "file's row 11" in run(f"{FIT} --by line --json").json["failures"][0]["error"]


def test_empty_cells_in_a_file_of_one_column_are_counted(run, claims):
    claims["loss"].clone().scatter([0, 9], None).to_frame().write_csv("claims.csv")
    assert "Empty rows were left out: 2." in run(FIT).err


def test_without_a_column_it_suggests_one(run, claims):
    assert run("fit claims.csv").out.endswith("bestwhere fit claims.csv --column loss\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{FIT} --fixed scale", "such as loc=0"),
        (f"{FIT} --families gama", "gamma"),
        (f"{FIT} --above 3 --below 1", "--above and --below"),
        (f"{SPLICE} --cuts ten", "not 'ten'"),
        ("fit claims.csv --column 'lo*'", "no column 'lo*'"),
    ],
)
def test_a_mistake_gets_one_line(run, claims, line, message):
    assert message in run(line).error


def test_a_page_speaks_in_flags_and_gives_the_command_as_typed(run, claims):
    line = f"{FIT} --report page.html"
    assert run(line).status == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert "<code>--goodness-of-fit</code>" in page
    assert f"<pre>bestwhere {line}\n" in page
    assert "`" not in page
