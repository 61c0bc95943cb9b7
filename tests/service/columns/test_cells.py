import datetime as dt
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.columns import bulk
from service.columns.cells import UNREADABLE, read_date, read_level, read_number
from service.formats.raw import MANY_ROWS, pack

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "mark", "unit", "value"),
    [
        ("1,200.50", ".", "", 1200.5),
        ("1.200,50", ",", "", 1200.5),
        ("1\xa0200,5", ",", "", 1200.5),
        ("1'200.5", ".", "", 1200.5),
        ("1,20,000", ".", "", 120000),
        ("−1.5e-3", ".", "", -0.0015),
        ("(12.5)", ".", "", -12.5),
        ("12.5-", ".", "", -12.5),
        ("\uff11\uff12", ".", "", 12),
        ("-$1,200", ".", "$", -1200),
        (" $ -   ", ".", "$", 0),
        ("- €", ",", "€", 0),
        ("–5", ".", "", -5),
        ("12 kg", ".", "kg", 12),
        ("12", ".", "kg", 12),
        ("12%", ".", "%", 12),
        *[(text, ".", "", UNREADABLE) for text in ("1,2", "0,123", "12kg", "1_0", "10²", "-inf")],
        ("12 g", ".", "kg", UNREADABLE),
        ("0.12", ".", "%", UNREADABLE),
    ],
)
def test_numbers_as_people_write_them(text, mark, unit, value):
    assert read_number(text, mark, unit) == value


@pytest.mark.parametrize("cell", [None, math.nan, "", " NA", "?", "n/a", "#DIV/0!", "None"])
def test_gaps_among_numbers_and_dates(cell):
    assert math.isnan(read_number(cell))
    assert math.isnan(read_date(cell))


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        *[(text, 0) for text in ("2024-01-31", "2024/1/31", "31.01.2024", "1/31/24", "20240131")],
        *[
            (text, 0)
            for text in ("31 Jan 2024", "January 31st, 2024", "31-Jan-24", "2024年1月31日")
        ],
        ("2024-01-31T06:00:00.000Z", 6),
        ("2024-01-31 08:00+02:00", 6),
        ("Wed, 31 Jan 2024 12:00:00 GMT", 12),
        ("1/31/2024 6:00 PM", 18),
        ("20240131T060000Z", 6),
        ("31JAN2024:06:00:00", 6),
        ("2024-01-30 24:00", 0),
        ("2024-01-31T07:00+01:00[Europe/Paris]", 6),
        ("1/31/2024 12:00 AM", 0),
    ],
)
def test_dates_as_people_write_them(text, hours):
    assert read_date(text) == (dt.date(2024, 1, 31) - dt.date(1970, 1, 1)).days + hours / 24


@pytest.mark.parametrize(
    "cell", ["01/02/2024", "24-01-31", "2024-02-30", "1.2.10", "Jan 2024", 45000]
)
def test_what_is_not_one_date_is_not_read(cell):
    assert read_date(cell) == UNREADABLE


def test_a_level_has_one_spelling():
    assert {read_level(cell) for cell in (3, 3.0, "3", " 3.0")} == {"3"}
    assert [read_level(cell) for cell in ("02134", "NA", "None")] == ["02134", "NA", "None"]


def columns_of(*cells):
    """Long columns of one kind of cell, with gaps."""
    short = st.one_of([st.lists(kind | st.none(), min_size=1, max_size=12) for kind in cells])
    return short.map(lambda column: column * MANY_ROWS)


number_like = st.one_of(
    st.text("0123456789.,-+e '", max_size=9),
    st.floats().map(repr),
    st.floats(-1e9, 1e9).map("{:,.2f}".format),
    st.sampled_from(["Infinity", "+nan", "-NaN", "1e999", "NA", "1f", "0x1", "5%", "1.200,5"]),
)
date_like = st.one_of(
    st.datetimes().map(dt.datetime.isoformat),
    st.datetimes().map(str),
    st.dates().map(str),
    st.from_regex(
        r"[012]0[02]4-[01][029]-[023][019]([T ][02][34]:[056]0:[056]0Z?)?", fullmatch=True
    ),
    st.sampled_from(["01/02/2024", "NA", ""]),
)


@seeded
@given(
    columns_of(number_like, st.floats(), st.integers(), st.booleans()),
    st.sampled_from([".", ",", None]),
    st.sampled_from(["", "", "%"]),
)
def test_numbers_in_bulk_are_the_numbers_one_by_one(column, mark, unit):
    expected = [read_number(cell, mark, unit) for cell in column]
    np.testing.assert_array_equal(bulk.numbers(pack(column), mark, unit), expected)


@seeded
@given(columns_of(date_like), st.sampled_from(["dmy", "mdy", None]))
def test_dates_in_bulk_are_the_dates_one_by_one(column, order):
    expected = [read_date(cell, order) for cell in column]
    np.testing.assert_array_equal(bulk.dates(pl.Series(column, dtype=pl.String), order), expected)


@seeded
@given(columns_of(st.text(max_size=2), st.floats(), st.integers(-9, 9), st.booleans()))
def test_distinct_cells_rebuild_the_column(column):
    found, codes = bulk.distinct(pack(column))
    assert [read_level(found[code]) for code in codes] == list(map(read_level, column))


def test_typeset_punctuation_is_the_mark_that_was_typed():
    assert read_level("“Côte d’Ivoire”, 18–24") == '"Côte d\'Ivoire", 18-24'
