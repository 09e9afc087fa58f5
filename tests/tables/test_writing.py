import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bestwhere as bw
from bestwhere.tables.files import open_table
from bestwhere.tables.writing import write_batches, write_extended

TABLE = pl.DataFrame({"=name": ["=1+1", "@a", "-b", "+1+1"], "y": [-1.5, 2.0, None, -3e-20]})


@pytest.mark.parametrize("suffix", ["csv", "TSV", "csv.gz", "parquet", "arrow", "jsonl"])
def test_what_is_written_reads_back(tmp_path, suffix):
    write_batches([TABLE], tmp_path / f"out.{suffix}")
    table = bw.read_table(tmp_path / f"out.{suffix}", columns=TABLE.columns)
    assert_frame_equal(table, TABLE)


def test_formulas_are_shielded_and_negative_numbers_are_not(tmp_path):
    cells = ["=1+1", "-2+3", "@x", "\t=1", "-1.5", "-1e-05", "-1.234,5", "+3%", "-", "a=b"]
    count = write_batches([pl.DataFrame({"=h": cells})], tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv")["'=h"].to_list()
    assert written == ["'" + cell for cell in cells[:4]] + cells[4:]
    assert count == 5


def test_shielding_can_be_turned_off(tmp_path):
    assert write_batches([TABLE], tmp_path / "out.csv", shield=False) == 0
    assert_frame_equal(pl.read_csv(tmp_path / "out.csv"), TABLE)


def extend(tmp_path, content, name="out.csv", **added):
    (tmp_path / "in.csv").write_text(content)
    source = open_table(tmp_path / "in.csv", whole=True)
    write_extended(source, pl.DataFrame(added), tmp_path / name)
    return tmp_path / name


def test_text_keeps_its_cells_its_separator_and_its_decimal_mark(tmp_path):
    out = extend(tmp_path, "id;x;n;n\n007;1,50; a ;NA\n", prediction=[-2.5])
    assert out.read_text() == "id;x;n;n;prediction\n007;1,50; a ;NA;-2,5\n"


def test_typed_formats_get_numbers_where_a_whole_column_is_numbers(tmp_path):
    out = extend(tmp_path, "id,x,z\n007,1.50,1\n8,2,2\n9,3,>5\n", "out.parquet", model=list("aba"))
    assert pl.read_parquet(out).row(0) == ("007", 1.5, "1", "a")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(bw.InputError, match="'tags' holds List"):
        write_batches([pl.DataFrame({"tags": [[1]]})], tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_unknown_ending_is_refused(tmp_path):
    with pytest.raises(bw.InputError, match=r"End it in \.csv"):
        write_batches([TABLE], tmp_path / "out.xlsx")
