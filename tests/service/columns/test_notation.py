"""A few cells, or another column, never change the meaning of the rest in silence."""

import numpy as np
import pytest

from model_core.errors import InvalidData
from service.columns.notation import DATES, NUMBERS, Expected
from service.formats import RawTable

US = "amount,y\n100.5,lo\n800,lo\n2500,hi\n"
GERMAN = "amount;y\n100,5;lo\n800;lo\n2500;hi\n"
MONTH_FIRST = "day,y\n1/25/2024,a\n12/26/2024,b\n"


def column(cells, delimiter=","):
    rows = (f'"{cell}"{delimiter}{"ab"[row % 2]}\n' for row, cell in enumerate(cells))
    return f"amount{delimiter}y\n" + "".join(rows)


@pytest.mark.parametrize("n_good", [1, 10, 1000])
@pytest.mark.parametrize(
    ("delimiter", "good", "slip"), [(",", "3,400", "2,50"), (";", "3.400", "2.50")]
)
def test_one_slip_does_not_divide_a_column_by_a_thousand(
    train, predict, n_good, delimiter, good, slip
):
    text = column([slip] + [good] * n_good, delimiter)
    for read in (train, lambda text: predict(train(US if delimiter == "," else GERMAN), text)):
        with pytest.raises(InvalidData, match=f"'{good}'.*'{slip}'.*may be a slip"):
            read(text)


@pytest.mark.parametrize(("delimiter", "mark"), [(";", ","), (",", "."), ("\t", ".")])
def test_one_cell_is_enough_to_bear_out_what_is_expected(train, delimiter, mark):
    text = column([f"0{mark}125"] + [f"3{mark}125"] * 500, delimiter)
    assert train(text).dataset.table.numbers[-1, 0] == 3.125


def test_many_cells_overrule_the_delimiter(train):
    assert train(column(["3,125", "2,5", "4,25"])).dataset.table.numbers[0, 0] == 3.125


@pytest.mark.parametrize(
    ("trained", "text"), [(US, column(["3.400", 950], ";")), (GERMAN, column(["3,400", 950]))]
)
def test_another_locales_thousands_are_not_taken_for_decimals(train, predict, trained, text):
    with pytest.raises(InvalidData, match="Set decimal="):
        predict(train(trained), text)


def test_a_list_in_another_column_does_not_make_thousands_decimals(train):
    with pytest.raises(InvalidData, match="'income': '1,200'"):
        train('income,choices,y\n950,"1,2",low\n700,"2,3",low\n"1,200",1,high\n')


def test_dotted_dates_do_not_take_the_training_files_month_first(train, predict):
    with pytest.raises(InvalidData, match="date_order=dmy"):
        predict(train(MONTH_FIRST), "day;k\n01.12.2024;1\n")


def test_one_date_does_not_turn_a_long_file_around(train, predict):
    text = "day\n" + "".join(f"{12 - n}/01/2024\n" for n in range(9)) + "13/01/2024\n"
    with pytest.raises(InvalidData, match="'13/01/2024', which would settle it"):
        predict(train(MONTH_FIRST), text)
    days = predict(train(MONTH_FIRST), text, date_order="dmy").dates["day"]
    assert np.datetime64(int(days[0]), "D") == np.datetime64("2024-01-12")


def test_an_impossible_date_does_not_put_the_year_first(train):
    with pytest.raises(InvalidData, match="'30/02/24'"):
        train(column(["15/01/24", "30/02/24", "03/11/24"]))


def test_a_year_of_either_century_is_refused(train):
    with pytest.raises(InvalidData, match="'3/25/55' is not a clear date"):
        train(column(["3/25/55", "5/20/85", "8/19/99"]))


@pytest.mark.parametrize(
    ("notation", "cells"),
    [
        (NUMBERS, ["7", "190", "", "1,5", "2,25", "1,234", "5,678", "3.400", "2.5", "1.234,5"]),
        (
            DATES,
            ["2024-01-31", "", "01/02/2024", "25/02/2024", "02/25/2024", "01-02-03", "1.2.2024"],
        ),
    ],
)
def test_columns_read_at_once_get_the_values_that_weighing_each_gives(notation, cells):
    random, n_settled = np.random.default_rng(0), 0
    for _ in range(500):
        columns = dict(zip("abc", random.choice(cells, (3, 2)).tolist(), strict=True))
        table = RawTable(columns, written=True)
        expected = Expected(random.choice([None, *notation.choices]), random.random() < 0.5)
        if quick := notation.settle_at_once(table, list(columns), {}, None, expected):
            readings = {name: notation.readings(column) for name, column in columns.items()}
            np.testing.assert_equal(quick.values, notation.settle(table, readings, expected).values)
            n_settled += 1
    assert n_settled > 20


def test_the_option_outweighs_what_a_short_file_shows(train, predict):
    with pytest.raises(InvalidData, match="'1,5' is not a finite number"):
        predict(train(US), "amount;k\n1,5;1\n", decimal=".")
