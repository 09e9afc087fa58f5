import gzip
import io
import json
import warnings
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import bestwhere as bw

CLEAN = pl.DataFrame(
    {
        "day": [date(2024, 1, 31), date(2024, 2, 1), date(2024, 2, 2)],
        "city": ["São Paulo", "Zürich", "NA"],
        "store": ["007", "120", "031"],
        "y": [1000.25, -2.5, None],
        "n": [1, 2, 3],
    }
)
TEXT = CLEAN.write_csv()
HEADER, *ROWS = TEXT.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return bw.read_table(path, **options)

    return read


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                for j, cell in enumerate(row):
                    if cell in ("#DIV/0!", "#N/A"):
                        sheet.write_formula(i, j, "=1/0", None, cell)
                    else:
                        sheet.write(i, j, cell)
    return buffer.getvalue()


def binary(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


FORMS = {
    "clean": TEXT,
    "tabs": TEXT.replace(",", "\t"),
    "bars": TEXT.replace(",", "|"),
    "decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "thousands points": TEXT.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
    "thousands commas": TEXT.replace("1000.25", '"1,000.25"'),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.replace(",", "\t").encode("utf-16"),
    "Windows-1252": TEXT.encode("cp1252"),
    "decomposed accents": TEXT.replace("ü", "u\u0308"),
    "Windows line ends": TEXT.replace("\n", "\r\n"),
    "doubled returns": TEXT.replace("\n", "\r\r\n"),
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "title": "Backtest, January\n\n" + TEXT,
    "padded title": "Backtest,,,,\n,,,,\n" + TEXT,
    "title with a lone quote": 'The 5" backtest\n' + TEXT,
    "export details": "Exported,2024-03-01\nRows,3\n" + TEXT,
    "sep line": "sep=;\n" + TEXT.replace(",", ";"),
    "blank rows": "\n".join([HEADER, "", ROWS[0], "  ", ",,,,", *ROWS[1:], "", ""]),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + ",\n".join(ROWS) + ",",
    "all quoted": CLEAN.write_csv(quote_style="always"),
    "spaces before quotes": CLEAN.write_csv(quote_style="always").replace('","', '", "'),
    "spaces around cells": TEXT.replace(",", " , "),
    "R's missing value": TEXT.replace(",,", ",NA,"),
    "day first": TEXT.replace("2024-01-31", "31/01/2024")
    .replace("2024-02-01", "01/02/2024")
    .replace("2024-02-02", "2/2/2024"),
    "gzip": gzip.compress(TEXT.encode()),
    "gzip in two parts": gzip.compress(TEXT.encode()[:70]) + gzip.compress(TEXT.encode()[70:]),
    "gzipped UTF-16": gzip.compress(TEXT.encode("utf-16")),
    "gzipped Parquet": gzip.compress(binary(CLEAN.write_parquet)),
    "JSON Lines": CLEAN.write_ndjson(),
    "JSON array": CLEAN.write_json(),
    "Parquet": binary(CLEAN.write_parquet),
    "Arrow": binary(CLEAN.write_ipc),
    "Arrow stream": binary(CLEAN.write_ipc_stream),
    "Excel": workbook(data=[CLEAN.columns, *CLEAN.rows()]),
    "Excel with notes and a title": workbook(
        notes=[["Read me"]],
        data=[
            [],
            [None, "Backtest"],
            [],
            *([None, *row] for row in [CLEAN.columns, *CLEAN.rows()]),
        ],
    ),
}


@pytest.mark.filterwarnings("ignore::UnicodeWarning")
@pytest.mark.parametrize("columns", [CLEAN.columns, None], ids=["asked", "all"])
@pytest.mark.parametrize("form", FORMS)
def test_every_ordinary_form_gives_the_clean_table(read, form, columns):
    assert_frame_equal(read(FORMS[form], columns=columns), CLEAN)


@pytest.mark.parametrize("form", ["decimal commas", "gzip", "Parquet", "Excel", "JSON Lines"])
def test_standard_input_takes_any_format(monkeypatch, form):
    content = FORMS[form].encode() if isinstance(FORMS[form], str) else FORMS[form]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_frame_equal(bw.read_table("-"), CLEAN)


@pytest.mark.parametrize("form", ["clean", "Parquet", "Arrow"])
def test_a_name_with_glob_characters_means_that_file_alone(read, form):
    read("other\n1\n", name="run1.dat")
    assert_frame_equal(read(FORMS[form], name="run[1]*.dat"), CLEAN)


def test_columns_come_back_under_the_names_asked_for(read):
    table = read(" Y ,Pred_A,pred_b,junk\n1,2,3,4\n", columns=["y", "pred_a"])
    assert table.to_dicts() == [{"y": 1, "pred_a": 2}]


def test_an_exact_name_wins_over_a_pattern_and_over_another_case(read):
    content = "m[1],m1,y,Y\n1,2,3,4\n"
    assert read(content, columns=["m[1]", "Y"]).row(0) == (1, 4)
    assert read(content, columns=["m?"]).columns == ["m1"]


@pytest.mark.parametrize("columns", [["loss"], None])
@pytest.mark.parametrize("cells", ["1000,25\n3,5\n", "1.000,25\n3,5\n", '"1,000.25"\n3.5\n'])
def test_a_single_column_is_not_split_at_its_commas(read, cells, columns):
    assert read("loss\n" + cells, columns=columns)["loss"].to_list() == [1000.25, 3.5]


def test_a_title_that_repeats_the_column_is_not_the_header(read):
    assert read("Loss\nid,loss\na,1.5\nb,2.5\n", columns=["loss"])["loss"].to_list() == [1.5, 2.5]


@pytest.mark.parametrize(
    "above", ["Models:,a,b\n\n", "Actual,y\n", "# a, b and y are in euros\n", "y\nRows,2\n"]
)
def test_notes_that_mention_the_columns_are_not_the_header(read, above):
    table = read(above + "y,a,b\n1,2,3\n4,5,6\n", columns=["a", "b", "y"])
    assert table.rows() == [(2, 3, 1), (5, 6, 4)]
    if "Rows" not in above:
        assert read(above + "y,a,b\n1,2,3\n4,5,6\n", columns=["y"]).height == 2


def test_a_value_that_repeats_its_columns_name_is_not_the_header(read):
    assert read("kind,note\nx,a\nkind,b\ny,c\n", columns=["kind"]).height == 3


def test_a_name_may_run_over_two_lines(read):
    assert read('"Loss\n(EUR)";b\n1;2\n', columns=["loss (eur)", "b"]).row(0) == (1, 2)


def test_a_first_decimal_after_30000_integers_is_kept(read):
    assert read("y,n\n" + "1,1\n" * 30_000 + "2.5,1\n")["y"][-1] == 2.5


@pytest.mark.parametrize("stray", [">5000", "#DIV/0!"])
@pytest.mark.parametrize("form", ["csv", "excel"])
def test_a_late_stray_among_numbers_is_refused_by_row_if_its_column_is_used(read, form, stray):
    rows = [["x", "y"], *([i % 7 + 0.5, i] for i in range(1200)), [stray, 1]]
    text = "\n".join(",".join(map(str, row)) for row in rows)
    content = text if form == "csv" else workbook(data=rows)
    with pytest.raises(bw.InputError, match=f"'x' holds '{stray}' in the file's row 1,202"):
        read(content)
    assert read(content, columns=["y"]).height == 1201
    assert read(content, text=["x"])["x"][-1] == stray


@pytest.mark.parametrize("last", ["007", '"06510"', "9" * 20])
@pytest.mark.parametrize("other", [0, "x"])
def test_a_code_after_many_plain_integers_makes_its_column_text(read, last, other):
    rows = "".join(f"{i},{other}\n" for i in range(30_000))
    table = read(f"code,n\n{rows}{last},{other}\n")
    assert table.row(0) == ("0", other)
    assert table.row(-1) == (last.strip('"'), other)


@pytest.mark.parametrize("clock", ["", " 10:00:00"])
def test_a_late_short_year_among_iso_dates_is_refused(read, clock):
    with pytest.raises(bw.InputError, match=r"row 1,502.*more than one order"):
        read("day,n\n" + f"2024-01-31{clock},1\n" * 1500 + f"03-04-20{clock},2\n")


def test_a_column_of_names_is_not_called_a_slip_among_numbers(read):
    with pytest.raises(bw.InputError, match="no cell of it is a number"):
        read(TEXT, kinds={"city": "number"})


@pytest.mark.parametrize("suffix", ["xls", "xlsb", "ods"])
def test_other_workbooks_give_the_clean_table(suffix):
    # Each holds CLEAN below a title, as written by xlwt, pyxlsbwriter and odfpy.
    assert_frame_equal(bw.read_table(Path(__file__).parent / f"workbooks/clean.{suffix}"), CLEAN)


def test_a_workbook_keeps_every_digit_beside_cells_of_text(read):
    table = read(workbook(data=[["y"], [1.23456789012e-12], ["2.5"], ["n/a"]]))
    assert table["y"].to_list() == [1.23456789012e-12, 2.5, None]


def test_not_available_in_a_workbook_is_missing(read):
    assert read(workbook(data=[["y", "n"], [1.5, 1], ["#N/A", 2]]))["y"].to_list() == [1.5, None]


def test_a_workbook_keeps_times_of_day(read):
    stamp = datetime(2024, 3, 1, 5, 30)
    assert read(workbook(data=[["t"], [stamp]]))["t"].to_list() == [stamp]


def test_sheets_that_all_hold_the_columns_need_a_choice(read):
    content = workbook(early=[["y"], [1]], late=[["y"], [2]])
    with pytest.raises(bw.InputError, match=r"'early', 'late'.*`sheet=`"):
        read(content, columns=["y"])
    assert read(content, sheet="Late").item() == read(content, sheet=2).item() == 2
    with pytest.raises(bw.InputError, match="Did you mean 'late'"):
        read(content, sheet="lte")


def test_repeated_headers_matter_only_when_used(read):
    assert read("a,a,b\n1,2,3\n", columns=["b"]).item() == 3
    with pytest.raises(bw.InputError, match="More than one column is named 'a'"):
        read("a,a,b\n1,2,3\n", columns=["a"])


@pytest.mark.parametrize("row", ["3,4,5", "3,4,5,6,7"])
def test_a_row_with_too_many_cells_is_refused_even_if_one_column_is_used(read, row):
    with pytest.raises(bw.InputError, match="row 3 has more cells than the 2"):
        read(f"a,b\n1,2\n{row}\n8,9\n", columns=["a"])


def test_an_inch_mark_swallows_no_rows(read):
    assert read('part,y\n5" pipe,1\nnut,2\n6" pipe,3\n')["y"].to_list() == [1, 2, 3]


def test_an_unclosed_quote_is_refused_by_row(read):
    with pytest.raises(bw.InputError, match="row 3 has a quote"):
        read('part,y\nnut,1\n"pipe,2\nbolt,3\n')


@pytest.mark.parametrize("last", ["Total,21", "Average,3.5", ",21", "Alle,21"])
def test_a_totals_row_is_neither_read_nor_dropped_unasked(read, last):
    content = "name,y\n" + "".join(f"n{i},{i}\n" for i in range(1, 7)) + last
    with pytest.raises(bw.InputError, match=r"last row, 8, looks like .*`footer=1`"):
        read(content, columns=["y"])
    assert read(content, footer=1).height == 6
    assert read(content, footer=0).height == 7


def test_a_recurring_total_and_a_chance_sum_are_data(read):
    assert read("level,y\nTotal,5\nNorth,1\nSouth,2\nTotal,7\n").height == 4
    assert read("y\n0\n1\n0\n0\n0\n0\n1\n").height == 7


def test_json_takes_nan_nested_objects_and_late_fields(read):
    records = [{"id": 1, "score": {"a": float("nan")}}, {"id": 2, "score": {"a": 1}, "tag": "x"}]
    table = read("\n".join(map(json.dumps, records)))
    assert table.columns == ["id", "score.a", "tag"]
    assert table.row(1) == (2, 1.0, "x")


def test_another_encoding_is_read_when_named(read):
    assert read("city\nМосква\n".encode("cp1251"), encoding="cp1251").item() == "Москва"


@pytest.mark.parametrize(
    ("city", "encoding"),
    [("Москва", "cp1251"), ("Αθήνα", "cp1253"), ("北京", "gbk"), ("東京、大阪", "cp932")],
)
def test_another_script_is_never_misread_in_silence(read, city, encoding):
    content = ("city,y\n" + "Paris,1\n" * 3000 + f"{city},2\n").encode(encoding)
    messages = pytest.raises((bw.InputError, UnicodeWarning), match="`encoding=")
    with warnings.catch_warnings(action="error"), messages:
        read(content)
    assert read(content, encoding=encoding)["city"][-1] == city


def test_a_file_taken_for_windows_1252_says_so_with_its_characters(read):
    content = "city\nPlzeň\n".encode("cp1250")
    with pytest.warns(UnicodeWarning, match="Windows-1252, it holds 'ò'.*`encoding="):
        read(content)
    with warnings.catch_warnings(action="error"):
        assert read(content, encoding="cp1250").item() == "Plzeň"
        assert read(content, encoding="cp1252").item() == "Plzeò"


@given(st.text("£€°±✓×½Ööé東🙂a5", min_size=1, max_size=6), st.sampled_from([1, 3, 200]))
def test_utf8_is_never_taken_for_another_encoding(tmp_path_factory, word, n_rows):
    path = tmp_path_factory.getbasetemp() / "symbols.csv"
    path.write_text(f"{word}x\n" * (n_rows + 1), encoding="utf-8")
    assert bw.read_table(path).to_dict(as_series=False) == {f"{word}x": [f"{word}x"] * n_rows}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_a_long_file_with_a_byte_order_mark_is_read(read, encoding):
    assert read(("city\n" + "Zürich🙂\n" * 80_000).encode(encoding))["city"][-1] == "Zürich🙂"


@pytest.mark.parametrize("columns", [["city", "y"], None])
@pytest.mark.parametrize(
    "content",
    [
        '"city" "y"\n"1" "São Paulo" 1.5\n"2" "Bern" NA\n',
        '"city" "y"\n"São Paulo" 1.5\n"Bern" NA\n',
        '"city","y"\n"r1","São Paulo",1.5\n"r2","Bern",NA\n',
        '"city";"y"\n"7";"São Paulo";1,5\n"3";"Bern";NA\n',
        '"city"\t"y"\n"1"\t"São Paulo"\t1.5\n"2"\t"Bern"\tNA\n',
    ],
)
def test_what_r_writes_with_write_table_is_read(read, content, columns):
    table = read(content, columns=columns)
    assert table.select("city", "y").rows() == [("São Paulo", 1.5), ("Bern", None)]


def test_a_vector_that_r_wrote_is_read(read):
    assert read('"x"\n"1" 0.5\n"2" 3\n', columns=["x"])["x"].to_list() == [0.5, 3]


@pytest.mark.parametrize(
    "content",
    [
        "id,y\n1,2,5\n2,3,5\n",
        '"k";"y"\n"a";1;2\n"a";3;4\n',
        "a\tb\n1.5\t10.2\t7\n2.25\t20.1\t8\n",
        '"k";"y"\n"a";1;\n"b";3;check this\n',
        '"k","n","y"\n"a",7,1,5\n"b",8,2,25\n',
    ],
)
def test_a_surplus_cell_that_need_not_be_a_row_name_is_refused(read, content):
    with pytest.raises(bw.InputError, match="more cells"):
        read(content)


def test_a_header_that_starts_like_compressed_data_keeps_its_rows(read):
    assert read("x^2,y\n1,2\n4,3\n").rows() == [(1, 2), (4, 3)]


@pytest.mark.parametrize(
    ("encoding", "mark", "end"),
    [("utf-16-be", "\ufeff", "\n"), ("cp1252", "", "\r"), ("utf-8", "", "\r")],
)
@pytest.mark.filterwarnings("ignore::UnicodeWarning")
def test_the_encoding_of_a_long_file_is_found(read, encoding, mark, end):
    name = "öö€" * 100
    table = read((mark + f"k,y{end}" + f"{name},1{end}" * 4000).encode(encoding))
    assert table["k"].to_list() == [name] * 4000


def test_a_late_accent_that_is_not_utf8_is_refused_with_the_likeliest_encoding(read):
    content = ("k,y\n" + ("x" * 300 + ",1\n") * 4000 + "Köln,2\n").encode("cp1252")
    with pytest.raises(bw.InputError, match='encoding="cp1252"'):
        read(content)


@pytest.mark.parametrize("spoil", [lambda b: b[:-9], lambda b: b[:-8] + bytes(4) + b[-4:]])
def test_damage_at_the_end_of_a_long_gzip_file_is_refused(read, spoil):
    content = gzip.compress(("a,b\n" + ("1.5," + "x" * 200 + "\n") * 6000).encode(), 1)
    with pytest.raises(bw.InputError, match="damaged or unfinished gzip"):
        read(spoil(content))


@pytest.mark.parametrize("stray", [" id", "id\t", "id\u00a0", '""'])
def test_one_untidy_cell_among_distinct_ones_is_tidied(read, stray):
    table = read("name,n\n" + "".join(f"id {i},1\n" for i in range(2000)) + f"{stray},1\n")
    assert table["name"][-1] == ("id" if "id" in stray else None)


def test_a_character_cut_by_the_encoding_sample_does_no_harm(read):
    assert read("city\n" + "東京都\n" * 110_000)["city"].unique().to_list() == ["東京都"]


def test_a_late_byte_of_another_encoding_names_the_option(read):
    content = ("city\n" + "Paris\n" * 200_000 + "Zürich\n").encode("cp1252")
    with pytest.raises(bw.InputError, match="encoding="):
        read(content)
    assert read(content, encoding="cp1252")["city"][-1] == "Zürich"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n \n", {}, "is empty"),
        (TEXT, {"columns": ["citty"]}, "Did you mean 'city'"),
        (FORMS["Parquet"], {"columns": ["y", "citty"]}, "Did you mean 'city'"),
        (TEXT, {"columns": ["pred_*"]}, "No column matches"),
        ("1.5\n2.5\n", {"columns": ["y"]}, "Add a first row"),
        ("model,scor\nscore,1\nx,2\n", {"columns": ["score"]}, "Did you mean 'scor'"),
        ("a,b\nr1,1,2\nr2,3,4\nr3,5,6\n", {}, "row 2 has more cells"),
        ("a b\n1 2\n", {"columns": ["a"]}, "`separator=`"),
        (TEXT, {"sheet": "one"}, "not a workbook"),
        (TEXT, {"encoding": "klingon"}, "not an encoding"),
        (TEXT, {"separator": "::"}, "one ASCII character"),
        (TEXT, {"dates": "dayfirst"}, "Did you mean 'day-first'"),
        (TEXT, {"footer": -1}, "0 or more"),
        (TEXT.encode("utf-16-le"), {}, "encoding="),
        (FORMS["gzip"][:-9], {}, "damaged or unfinished gzip"),
        (FORMS["Parquet"][:-9], {}, "damaged or unfinished Parquet"),
        (FORMS["Arrow"][:-9], {}, "damaged or unfinished Arrow"),
        (FORMS["Excel"][:-99], {}, "damaged"),
        ('{"a": 1}\n{"a": \n', {}, "Line 2 is not valid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_that_names_the_cause(read, content, options, message):
    with pytest.raises(bw.InputError, match=message) as caught:
        read(content, **options)
    assert "\n" not in str(caught.value)
