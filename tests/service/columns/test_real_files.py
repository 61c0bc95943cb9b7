"""Kinds of file that were once misread."""

import datetime as dt
import io

import numpy as np
import openpyxl
import polars as pl
import pytest

from model_core.errors import InvalidData
from model_core.features.sources import Source
from model_core.options import TrainOptions
from model_core.training import train as fit
from service.columns import parse
from service.columns.bulk import numbers
from service.formats import ReadOptions
from service.formats.archive import pack_rows, unpack_rows


def file_of(**columns):
    """Each column is cycled to 60 rows."""
    columns.setdefault("y", "ab")
    rows = ([str(cells[n % len(cells)]) for cells in columns.values()] for n in range(60))
    return "\n".join(map(",".join, [columns, *rows])) + "\n"


def sheet(rows, number_format="General"):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in book.active["A"] if number_format != "General" else ():
        cell.number_format = number_format
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


def types(training):
    return {column["name"]: column["type"] for column in training.columns}


def levels(table, name, part=""):
    found = Source(name, part).categories(table)
    return [found.levels[code] if code >= 0 else None for code in found.codes]


def refusal(read, *args, **options):
    with pytest.raises(InvalidData) as caught:
        read(*args, **options)
    return caught.value


@pytest.mark.parametrize("copies", [1, 100])
def test_gaps_are_gaps_in_training_and_later_however_they_are_spelt(train, predict, copies):
    file = file_of(age=[31, -9999, 45, "refused"], end=["2024-01-05", "9999-12-31"], c="pq-")
    training = train(file, gaps=["age:-9999", "Age:refused", "end:9999-12-31", "c:-"])
    assert np.isnan(training.dataset.table.numbers[:4, 0]).tolist() == [False, True, False, True]
    later = "age;end;c\n" + "-9999,0;31.12.9999 23:59;-\n2,5;05.01.2024;p\n" * copies
    records = [
        {"age": -9999, "end": "9999-12-31", "c": "-"},
        {"age": 2, "end": "2024-01-05", "c": "p"},
    ]
    for table in predict(training, later, date_order="dmy"), predict(training, records * copies):
        assert (
            np.isnan([table.numbers[:2, 0], table.dates["end"][:2]]).tolist() == [[True, False]] * 2
        )
        assert levels(table, "c")[:2] == [None, "p"]


def test_gaps_apply_to_a_matrix_and_to_labels(train, predict):
    training = train({"X": [[1], [-1], [3]], "y": ["a", "b", "a"]}, target=None, gaps={"x0": -1})
    assert np.isnan(predict(training, {"X": [[-1], [1]]}).numbers[:, 0]).tolist() == [True, False]
    assert train(file_of(x=[1, 5], y=[0, 1, -1]), gaps="y:-1").dataset.classes == [0, 1]


@pytest.mark.parametrize("zero", ["0000-00-00", "0000-00-00 00:00:00", "00.00.0000"])
def test_a_zero_date_is_a_gap(train, zero):
    days = train(file_of(d=[zero, "2024-01-05", "2023-05-19"])).dataset.table.dates["d"]
    assert np.isnan(days[:3]).tolist() == [True, False, False]


@pytest.mark.parametrize("day", ["", "2024-03-0{} "])
def test_the_time_of_day_is_learnt(train, predict, day):
    hours = np.random.default_rng(0).permutation(240) % 24
    rows = [
        {
            "at": f"{day.format(n % 9 + 1)}{hour}:{n % 60:02}",
            "y": "day" if 7 < hour < 20 else "night",
        }
        for n, hour in enumerate(hours)
    ]
    training = train(rows)
    model, _ = fit(training.dataset, TrainOptions(l2=1))
    later = [{"at": day.format(5) + time} for time in ("03:00", "3:00 PM", "22:30:05")]
    assert model.score(predict(training, later))[0].argmax(axis=1).tolist() == [1, 0, 1]


FRIDAY = pl.Series([dt.datetime(2024, 3, 1)])


@pytest.mark.parametrize(
    "later",
    [
        [{"d": "2024-03-01T00:00:00+01:00"}],
        [{"d": "2024-03-01T00:00:00+01:00"}] * 300,
        [{"d": "Fri, 1 Mar 2024 00:00:00 +0100"}] * 300,
        parquet(d=FRIDAY.dt.replace_time_zone("Europe/Paris")),
    ],
    ids=["one", "many", "mail", "typed"],
)
def test_the_calendar_is_as_written_and_only_the_trend_is_in_utc(train, raw, later):
    layout = train(file_of(d=["2024-01-05", "2023-05-19"])).layout
    for local_times, parts in ((True, ["03", "Fri", "00"]), (False, ["02", "Thu", "23"])):
        layout.local_times = local_times
        table = parse(raw(later), layout, ReadOptions(), absent="error", model="m")
        assert [levels(table, "d", part)[0] for part in ("month", "weekday", "hour")] == parts
        assert table.dates["d"][0] == pytest.approx(19783 - 1 / 24, abs=1e-9)


@pytest.mark.parametrize(
    "codes",
    [
        ["250.1", "250.10", "401.9", "038.11"],
        ["1.1", "1.10", "1.2", "1.9"],
        ["250", "250.0", "250.00", "V45.81"],
        ["2012WIN", "2013WIN", "2014WIN", "2012SUM"],
    ],
)
def test_codes_that_look_like_numbers_stay_apart(train, codes):
    assert levels(train(file_of(c=codes)).dataset.table, "c")[:4] == codes


def test_measurements_with_uneven_zeros_stay_numbers(train):
    uneven = [*(n / 10 for n in range(1, 40)), "2.50", "07.5"]
    training = train(file_of(a=uneven, b=["007.50", "012.25", "120.00"]))
    assert types(training) == {"a": "number", "b": "number"}


def test_stray_numbers_among_words_are_named(train):
    training = train(file_of(smoker=["yes", "no"] * 28 + [4, 5.2, 8, "no"]))
    assert types(training) == {"smoker": "category"}
    assert [(n.column, n.rows) for n in training.notices] == [("smoker", (57, 58, 59))]


def test_a_sheet_whose_dates_were_half_converted_is_refused(train):
    texts = [["13/01/2024", "a"], ["25/03/2024", "b"]]
    swapped = [[dt.date(2024, month, 2), "a"] for month in (3, 6, 9)]
    assert refusal(train, sheet([["d", "y"], *texts, *swapped])).code == "swapped_dates"
    assert (
        len(train(sheet([["d", "y"], *texts, *swapped, [dt.date(2024, 1, 20), "b"]])).dataset) == 6
    )


def test_a_percentage_is_the_same_in_a_sheet_and_in_text(train, predict):
    from_text = train(file_of(rate=["32%", "64%"]))
    assert predict(from_text, sheet([["rate"], [0.07], [1]], "0%")).numbers.tolist() == [[7], [100]]
    assert refusal(predict, from_text, sheet([["rate"], [0.07]])).code == "not_a_number"
    from_sheet = train(sheet([["rate", "y"], [0.32, "a"], [0.64, "b"]], "0.0%"))
    assert predict(from_sheet, "rate\n10%\n0.5\n").numbers.tolist() == [[0.1], [0.5]]


@pytest.mark.parametrize(
    ("above", "cells"),
    [
        (["Rate the taste,Rate the price,Your drink?", "QID1,QID2,QID3"], [1, 2, 3]),
        (["Response,Response,Response"], ["good", "bad", "fair"]),
        (["kg,cm,"], [1.5, 2.5, 4]),
    ],
)
def test_more_rows_of_header_need_skip_rows(train, above, cells):
    header, rows = file_of(a=cells, b=cells[:2]).split("\n", 1)
    file = "\n".join([header, *above, rows])
    found = refusal(train, file)
    assert found.code == "extra_header"
    assert f"skip_rows={len(above)}" in found.message
    assert train(file, skip_rows=len(above)).dataset.classes == ["a", "b"]


@pytest.mark.parametrize(
    "below", [",,\nSource: our own survey,,\n", "Total,120,\n", "age,n,y\n30,1,a\n"]
)
def test_a_file_that_trains_also_predicts(train, predict, below):
    file = file_of(age=[30, 41], n=[1, 2, 3]) + below
    table = predict(train(file), file)
    assert len(table) == file.count("\n") - 1
    assert {notice.code for notice in table.notices} == {"not_data"}


def test_a_lone_unit_below_the_header_stops_neither_training_nor_prediction(train, predict):
    file = file_of(age=[30, 41], n=[1, 2, 3]).replace("\n", "\nyears,,\n", 1)
    assert predict(train(file), file).notices[0].rows == (1,)


def test_stored_rows_remember_which_cells_were_percentages(raw):
    stored = unpack_rows(pack_rows(raw(sheet([["rate", "n"], [0.07, 1], ["8%", 2]], "0%"))))
    assert numbers(stored.columns["rate"], ".", "%").tolist() == [7, 8]


def test_na_is_a_gap_in_a_category_that_had_gaps_and_no_such_level(train, predict):
    table = predict(train(file_of(sex=["f", "m", ""], land=["DE", "FR"])), "sex,land\nNA,NA\n")
    assert levels(table, "sex") + levels(table, "land") == [None, "NA"]


def test_a_note_hides_neither_a_bad_cell_nor_a_doubt(train, predict):
    training = train(file_of(d=["2024-01-05", "2023-05-19"], n=[1, 2]))
    assert refusal(predict, training, "d,n\nnext week,1\n").code == "not_a_date"
    doubtful = "d,n\n01/02/2024,1\nSource: us,\n"
    assert refusal(predict, training, doubtful).code == "ambiguous_date_order"


def test_only_a_whole_header_is_dropped_as_one(train):
    file = "n,male,2007\n" + "1,male,2007\n2,female,2008\n" * 9 + "n,male,2007\n" * 4
    training = train(file, target="2007")
    assert (len(training.dataset), training.dropped_rows, training.notices[0].count) == (18, 4, 4)
