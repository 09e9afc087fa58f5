import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bestwhere as bw
from bestwhere.cli import main

READERS = {
    "parquet": pl.read_parquet,
    "arrow": pl.read_ipc,
    "jsonl": pl.read_ndjson,
    "csv.gz": pl.read_csv,
}


@pytest.fixture(scope="module")
def found(backtest):
    return bw.compare(backtest, actual="y", models=["a", "b", "c"], features=["x", "city"])


@pytest.fixture(scope="module")
def expected(backtest, found):
    return backtest.with_columns(
        chosen_model=pl.Series(found.choose(backtest).tolist()),
        chosen_prediction=found.predict(backtest),
    )


@pytest.mark.parametrize("suffix", READERS)
def test_every_row_is_written_in_order_with_its_choice(found, folder, expected, tmp_path, suffix):
    done = bw.apply(found, folder, tmp_path / f"out.{suffix}")
    assert_frame_equal(READERS[suffix](tmp_path / f"out.{suffix}"), expected)
    assert (done.rows, done.models) == (
        24_000,
        dict(expected["chosen_model"].value_counts().rows()),
    )


def test_any_table_can_be_routed(backtest, found, expected, tmp_path):
    backtest.write_csv(tmp_path / "rows.csv")
    for table in (backtest.lazy(), backtest.to_pandas(), tmp_path / "rows.csv"):
        bw.apply(found, table, tmp_path / "out.parquet")
        assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), expected)
    assert bw.apply(found, backtest.clear().lazy(), tmp_path / "out.parquet").rows == 0
    assert pl.read_parquet(tmp_path / "out.parquet").columns == expected.columns


def test_a_folder_of_parts_is_new_and_whole(found, folder, expected, tmp_path):
    bw.apply(found, folder, f"{tmp_path}/out/")
    assert_frame_equal(pl.read_parquet(tmp_path / "out"), expected)
    with pytest.raises(bw.InputError, match="not an empty folder"):
        bw.apply(found, folder, f"{tmp_path}/out/")


def test_cautions_count_the_whole_table(backtest, found, tmp_path):
    odd = pl.when(pl.col("day") % 100 == 0).then(pl.format("={}", "day")).otherwise("city")
    done = bw.apply(found, backtest.with_columns(city=odd).lazy(), tmp_path / "out.csv")
    assert "on 300 of 24,000 rows: '=0', '=100', '=200'." in done.cautions[0]
    assert "leading apostrophe: 300." in done.cautions[1]


def test_the_new_columns_do_not_depend_on_which_models_a_chunk_uses(backtest, found, tmp_path):
    table = backtest.sort("city").drop("c").lazy()
    done = bw.apply(found, table, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").columns[-2:] == ["b", "chosen_model"]
    assert done.cautions == ("No predictions were added: the file lacks 'c'.",)


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "parts/"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda part: part.with_columns(a=None, b=None, c=None), r"row \d+ of '.*part-3.parquet'"),
        (lambda part: part.drop("w"), r"part-3.parquet' has no column 'w'"),
        (None, r"part-3.parquet' is a damaged"),
    ],
)
def test_a_bad_last_file_leaves_the_output_untouched(
    backtest, found, write_parts, tmp_path, name, spoil, message
):
    last = write_parts(backtest) / "part-3.parquet"
    if spoil:
        spoil(pl.read_parquet(last)).write_parquet(last)
    else:
        last.write_bytes(b"PAR1" + bytes(5000) + last.read_bytes()[5004:])
    before = {} if name.endswith("/") else {name: "earlier"}
    for own, text in before.items():
        (tmp_path / own).write_text(text)
    with pytest.raises(bw.InputError, match=message):
        bw.apply(found, last.parent, f"{tmp_path}/{name}")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == before


def test_a_column_is_never_overwritten(backtest, found, tmp_path):
    table = backtest.head(5).with_columns(Chosen_Model=0)
    table.write_csv(tmp_path / "rows.csv")
    for source in (table, tmp_path / "rows.csv"):
        with pytest.raises(bw.InputError, match="already has a column 'chosen_model'"):
            bw.apply(found, source, tmp_path / "out.csv")


def test_output_among_the_input_is_refused(found, folder):
    for table, out in ((folder, "new.parquet"), (f"{folder}/*.parquet", "part-0.parquet")):
        with pytest.raises(bw.InputError, match="among the input"):
            bw.apply(found, table, folder / out)


def test_the_command_line_streams_a_folder(folder, tmp_path, capsys):
    saved, out = str(tmp_path / "map.json"), str(tmp_path / "out.parquet")
    flags = ["--actual", "Y", "--models", "a,b,c", "--features", "x,c?ty,store", "--text", "store"]
    flags += ["--rows-in-memory", "6000", "--save", saved, "--json"]
    assert main(["compare", str(folder), *flags]) == 0
    assert "were streamed" in json.loads(capsys.readouterr().out)["cautions"][0]
    assert [f.kind for f in bw.load(saved).router.schema] == ["number", "category", "category"]

    assert main(["apply", saved, f"{folder}/*.parquet", "--out", out, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == 24_000
    assert main(["apply", saved, str(folder)]) == 0
    assert_frame_equal(pl.read_csv(capsys.readouterr().out.encode()), pl.read_parquet(out))

    assert main(["compare", str(folder), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == 24_000
