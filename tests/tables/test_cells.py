from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bestwhere as bw


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Reads cells as column "v" of a file whose other column shows no decimal mark by default."""
    path = tmp_path_factory.mktemp("cells") / "cells.csv"

    def read(cells, separator=";", beside="x", **options):
        table = pl.DataFrame({"v": cells}).with_columns(other=pl.lit(beside))
        table.write_csv(path, separator=separator)
        return bw.read_table(path, columns=["v"], **options)["v"].to_list()

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.001", "2.5"], [1.001, 2.5]),
        (["1.001", "0.125"], [1.001, 0.125]),
        (["1.001", "1234.567"], [1.001, 1234.567]),
        (["1.001", "2,5"], [1001, 2.5]),
        (["1.001", "1.000.000"], [1001, 1_000_000]),
        (["1,001", "2.5"], [1001, 2.5]),
        (["1,001", "2,5"], [1.001, 2.5]),
        (["1 234,5", "1\u00a0234\u00a0567,5"], [1234.5, 1234567.5]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["−1.5", "(2.5)", "3.5-", "+4.5"], [-1.5, -2.5, -3.5, 4.5]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["１２．５", "3"], [12.5, 3]),
        (["inf", "-Inf", "1"], [float("inf"), float("-inf"), 1]),
        (["2020-03-04T10:00Z"], [datetime(2020, 3, 4, 10, tzinfo=UTC)]),
        (["2020-03-04 10:00:00.250+01:00"], [datetime(2020, 3, 4, 9, 0, 0, 250_000, tzinfo=UTC)]),
        (["12,5 %", "50%"], [0.125, 0.5]),
        (["1,5E-03", "2E+02"], [0.0015, 200]),
        (["1.5", "NA", "n/a", "NULL", "-"], [1.5, None, None, None, None]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["NA", "EU", "None"], ["NA", "EU", "None"]),
        (["007", "7"], ["007", "7"]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["1", "2", "3+"] * 5, ["1", "2", "3+"] * 5),
        (["O'Hare", "O’Hare", "d’Arc"], ["O'Hare", "O'Hare", "d’Arc"]),
        (["03/04/2020", "13/04/2020"], [date(2020, 4, 3), date(2020, 4, 13)]),
        (["3/4/20", "4/13/20"], [date(2020, 3, 4), date(2020, 4, 13)]),
        (["03.03.2020"], [date(2020, 3, 3)]),
        (
            ["3 Sept 2020", "March 4, 2020", "05-Jan-21"],
            [date(2020, 9, 3), date(2020, 3, 4), date(2021, 1, 5)],
        ),
        (["2020-03", "Apr 2020"], [date(2020, 3, 1), date(2020, 4, 1)]),
        (["1/13/2020 1:05 PM", "1/14/2020"], [datetime(2020, 1, 13, 13, 5), datetime(2020, 1, 14)]),
        (
            ["2020-03-04T10:00:00Z", "2020-03-04T10:00:00-03:30"],
            [datetime(2020, 3, 4, 10, tzinfo=UTC), datetime(2020, 3, 4, 13, 30, tzinfo=UTC)],
        ),
    ],
    ids=str,
)
def test_a_column_is_read_as_its_cells_show(read, cells, values):
    assert read(cells) == values


@pytest.mark.parametrize("cell", ["1.001", "1,001"])
def test_an_open_decimal_mark_is_refused_until_named(read, cell):
    with pytest.raises(bw.InputError, match=f"'{cell}' in the file's row 3.*`decimal="):
        read(["7", cell])
    assert read(["7", cell], decimal=cell[1]) == [7, 1.001]
    assert read(["7", cell], decimal=".,".replace(cell[1], "")) == [7, 1001]


def test_the_rest_of_the_file_can_settle_the_decimal_mark(read):
    assert read(["1.001"], separator=",") == [1.001]
    assert read(["1.001"], beside="2.5") == [1.001]
    assert read(["1.001"], beside="2,5") == [1001]
    with pytest.raises(bw.InputError, match="decimal="):
        read(["1,001"], separator=",")


def test_an_open_date_order_is_refused_until_named(read):
    cells = ["01/01/2020", "03/04/2020"]
    with pytest.raises(bw.InputError, match=r"'03/04/2020' in the file's row 3.*`dates="):
        read(cells)
    assert read(cells, dates="day-first")[1] == date(2020, 4, 3)
    assert read(cells, dates="month-first")[1] == date(2020, 3, 4)


def test_a_short_year_between_dashes_may_come_first(read):
    with pytest.raises(bw.InputError, match="year-first"):
        read(["24-01-15"])
    assert read(["24-01-15"], dates="year-first") == [date(2024, 1, 15)]


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "2.5", "3,5"],
        ["$1", "$2", "€3"],
        ["13/01/2020", "14/01/2020", "01/15/2020"],
        ["2020-02-01", "2020-02-02", "2020-02-30"],
        ["2020-01-01 10:00Z", "2020-01-01 11:00Z", "2020-01-01 12:00"],
    ],
    ids=str,
)
def test_the_cell_that_contradicts_its_column_is_refused(read, cells):
    with pytest.raises(bw.InputError, match="in the file's row 4"):
        read(cells)


@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        ("text", ["1.50", "2"], ["1.50", "2"]),
        ("number", ["007", "TRUE"], [7, 1]),
        ("number", ["NA", "NA"], [None, None]),
        ("boolean", ["1", "0", "True"], [True, False, True]),
        ("label", ["1", "2"], [1, 2]),
        ("label", ["1", "2", "2b"], ["1", "2", "2b"]),
        ("label", ["1.10", "1.1"], ["1.10", "1.1"]),
        ("label", ["03/04/2020"], ["03/04/2020"]),
    ],
)
def test_an_expected_kind_overrules_what_the_cells_look_like(read, kind, cells, values):
    assert read(cells, kinds={"v": kind}) == values


def test_serial_numbers_are_not_taken_for_expected_dates(read):
    with pytest.raises(bw.InputError, match="not dates"):
        read(["45292"], kinds={"v": "date"})


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=4),
    st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
)
def test_formatted_amounts_read_back_exactly(read, cents, marks):
    amounts = [cent / 100 for cent in cents]
    cells = [f"{amount:,.2f}".translate(str.maketrans(",.", marks)) for amount in amounts]
    assert read(cells, footer=0) == amounts


@given(
    st.lists(st.dates(date(1970, 1, 1), date(2060, 1, 1)), min_size=1, max_size=3),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%y-%m-%d", "%Y/%m/%d", "%d %b %Y"]),
)
def test_dates_are_read_right_or_refused_and_never_misread(read, days, form):
    try:
        assert read([day.strftime(form) for day in days]) == days
    except bw.InputError as error:
        assert "`dates=" in str(error)
