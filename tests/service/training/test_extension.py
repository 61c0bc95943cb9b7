"""Extending gives what training on all the rows gives."""

import io
import json
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from model_core.errors import InvalidData
from service.formats import Upload
from service.limits import Limits
from service.registry.manifest import Files, Parent
from service.training import pipeline
from service.training.request import TrainRequest


def tickets(n, start=0, **fixed):
    random = np.random.default_rng(start)
    frame = pd.DataFrame(
        {
            "key": [f"T{start + row}" for row in range(n)],
            "amount": random.normal(50, 20, n).round(3),
            "day": [date(2024, 1 + d % 12, 1 + d % 28) for d in random.integers(999, size=n)],
            "plan": random.choice(["free", "paid"], n),
            "channel": "mail",
            "text": [f"my {w} does not work at all" for w in random.choice(["card", "app"], n)],
            "y": random.integers(2, size=n),
        }
    )
    return frame.assign(**fixed)


def parquet(frame):
    pl.DataFrame(frame.to_dict("list")).write_parquet(file := io.BytesIO())
    return file.getvalue()


def xlsx(frame):
    frame.to_excel(file := io.BytesIO(), index=False)
    return file.getvalue()


def csv(frame, day="%Y-%m-%d", **options):
    return (
        frame.assign(day=[d.strftime(day) for d in frame.day])
        .to_csv(index=False, **options)
        .encode()
    )


FORMATS = {
    "csv": csv,
    "german": lambda frame: csv(frame, "%d/%m/%Y", sep=";", decimal=","),
    "american": lambda frame: csv(frame, "%m/%d/%Y"),
    "json": lambda frame: json.dumps({"rows": frame.to_dict("records")}, default=str).encode(),
    "parquet": parquet,
    "xlsx": xlsx,
}


def train(body, parent=None, **options):
    body = csv(body) if isinstance(body, pd.DataFrame) else body
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    if parent:
        parent = Parent(1, parent.report, parent.rows)
    else:
        options = {"target": "y", "l2": 1, "validate": False, "store_rows": True} | options
    return pipeline.run(Upload(body), TrainRequest(**options), Limits(), parent=parent)


def assert_same_model(ours, theirs):
    ours, theirs = (Files("m", 1, d.manifest, d.arrays).load().model for d in (ours, theirs))
    assert (ours.classes, ours.feature_names) == (theirs.classes, theirs.feature_names)
    assert_allclose(ours.weights, theirs.weights, atol=1e-6)


@pytest.mark.parametrize(
    ("first", "second", "n"),
    [
        ("csv", "csv", 40),
        ("csv", "json", 250),
        ("german", "json", 250),
        ("german", "american", 250),
        ("american", "german", 40),
        ("json", "german", 250),
        ("parquet", "csv", 250),
        ("csv", "parquet", 40),
        ("parquet", "parquet", 40),
        ("xlsx", "json", 40),
    ],
)
def test_new_classes_levels_and_words_appear_whatever_the_formats(first, second, n):
    old = tickets(n)
    new = tickets(30, n, y=7, plan="team", channel="chat", text="where is my parcel going today")
    extended = train(FORMATS[second](new.iloc[:, ::-1]), train(FORMATS[first](old), id="key"))
    assert_same_model(extended, train(pd.concat([old, new]), id="key"))


@pytest.mark.parametrize("gaps", [("NA", ""), ("", "NA")])
def test_a_gap_stays_one_however_each_part_writes_it(gaps):
    parts = [tickets(40, start).astype({"y": object}) for start in (0, 40)]
    for part in parts:
        part.loc[[1, 2], "plan"] = part.loc[3, "amount"] = part.loc[4, "y"] = None
    old, new = (csv(part, na_rep=gap) for part, gap in zip(parts, gaps, strict=True))
    assert_same_model(train(new, train(old, id="key")), train(pd.concat(parts), id="key"))


@pytest.mark.parametrize("sheet_is_first", [True, False])
def test_percentages_keep_their_scale_between_sheets_and_text(sheet_is_first):
    def sheet(frame):
        book = openpyxl.load_workbook(io.BytesIO(xlsx(frame.assign(amount=frame.amount / 100))))
        for cell in book.active["B"][1:]:
            cell.number_format = "0.000%"
        book.save(file := io.BytesIO())
        return file.getvalue()

    def text(frame):
        return csv(frame.assign(amount=[f"{amount}%" for amount in frame.amount]))

    parts = [tickets(40, start) for start in (0, 40, 80)]
    first, other = (sheet, text) if sheet_is_first else (text, sheet)
    last = train(other(parts[2]), train(other(parts[1]), train(first(parts[0]), id="key")))
    whole = train(first(pd.concat(parts)), id="key")
    assert_same_model(last, whole)
    assert last.interface.layout.units == whole.interface.layout.units != {}


def test_a_correction_takes_the_place_of_its_row_and_an_empty_label_withdraws_it():
    old = tickets(60, key=range(60))
    parent = train(old, id="key", l2="auto", form="linear")
    corrected = old.astype({"y": object})
    corrected.loc[[5, 9], "y"] = [1 - old.y[5], None]
    child = train(FORMATS["json"](corrected.iloc[[9, 5]]), parent)
    assert child.report.extension.model_dump() == {
        "version": 1,
        "added_rows": 2,
        "replaced_rows": 2,
    }
    whole = pd.concat([corrected, more := tickets(10, 60, key=range(60, 70))])
    assert_same_model(train(more, child), train(whole, id="key", l2="auto", form="linear"))


def test_options_and_types_carry_over_unless_given_again():
    old, new = tickets(40, plan=["1", "x"] * 20), tickets(400, 40, plan=["1", "2"] * 200)
    child = train(new, train(old, ignore="text", class_weight="balanced"), l2=3)
    whole = pd.concat([old, new])
    assert_same_model(
        child, train(whole, ignore="text", class_weight="balanced", l2=3, types="plan:category")
    )


def test_a_column_that_only_one_part_has_is_not_learnt_from():
    old, new = tickets(40), tickets(20, 40)
    child = train(
        new.drop(columns="channel").assign(reviewer=["al", "bo"] * 10), train(old, id="key")
    )
    assert ("new_column", "reviewer") in [(n.code, n.column) for n in child.report.notices]
    whole = pd.concat([old, new, more := tickets(5, 60)])
    assert_same_model(train(more, child), train(whole, id="key"))


def test_a_sparse_parent_passes_on_the_columns_that_it_left_out():
    old, new = tickets(60), tickets(60, 60)
    options = {"id": "key", "max_columns": 1}
    child = train(
        FORMATS["american"](new), train(FORMATS["german"](old), **options), max_columns=None
    )
    assert_same_model(child, train(pd.concat([old, new]), id="key"))


def test_matrices_are_joined_by_name_and_keep_their_weights():
    X, y = np.random.default_rng(0).normal(size=(9, 2)), [0, 1, 0, 1, 0, 1, 2, 2, 0]
    parent = train({"X": X[:6].tolist(), "y": y[:6], "feature_names": ["a", "b"]})
    new = {"X": X[6:, ::-1].tolist(), "y": y[6:], "feature_names": ["b", "a"]}
    whole = {"X": X.tolist(), "y": y, "feature_names": ["a", "b"]}
    assert_same_model(
        train(new | {"sample_weight": [2, 3, 4]}, parent),
        train(whole | {"sample_weight": [1] * 6 + [2, 3, 4]}),
    )


@pytest.mark.parametrize(
    ("new", "code", "row"),
    [
        (tickets(3).drop(columns="plan"), "missing_column", None),
        (tickets(3).drop(columns="key"), "missing_column", None),
        (tickets(3, key="T1"), "duplicate_id", None),
        (tickets(3, amount=[1, "much", 2]), "not_a_number", 2),
        ({"X": [[1]], "y": [0]}, "rows_differ", None),
    ],
)
def test_rows_that_do_not_fit_are_refused(new, code, row):
    with pytest.raises(InvalidData) as refusal:
        train(new, train(tickets(40), id="key"))
    assert (refusal.value.code, refusal.value.row) == (code, row)


@pytest.mark.parametrize("typed_is_first", [True, False])
def test_typed_times_keep_their_zone_beside_text(typed_is_first):
    def timed(start):
        hours = pd.date_range("2024-01-01", periods=40, freq="7h", tz="Asia/Tokyo")
        return tickets(40, start, at=[hour.isoformat() for hour in hours])

    def typed(frame):
        at = pl.col("at").str.to_datetime(time_zone="UTC").dt.convert_time_zone("Asia/Tokyo")
        pl.DataFrame(frame.to_dict("list")).with_columns(at).write_parquet(file := io.BytesIO())
        return file.getvalue()

    first, second = (typed, csv) if typed_is_first else (csv, typed)
    extended = train(second(timed(40)), train(first(timed(0)), id="key"))
    assert_same_model(extended, train(pd.concat([timed(0), timed(40)]), id="key"))


def test_another_way_to_write_yes_and_no_adds_no_level():
    old, new = tickets(40, member=["yes", "no"] * 20), tickets(4, 40, member=["yes", "no"] * 2)
    extended = train(FORMATS["json"](new.assign(member=new.member == "yes")), train(old, id="key"))
    assert_same_model(extended, train(pd.concat([old, new]), id="key"))


def test_an_id_that_a_data_frame_made_a_float_still_names_its_row():
    parent = train(tickets(40, key=range(40)), id="key")
    assert train(tickets(2, key=[3.0, 4.0]), parent).report.extension.replaced_rows == 2


def test_an_option_about_one_column_leaves_the_others_as_they_were():
    old, new = tickets(40, age=[30, 41, 52, -9999] * 10), tickets(4, 40, age=35)
    new = new.assign(amount=["refused", 1, 2, 3])
    parent = train(old, id="key", ignore=["plan", "day"], gaps={"age": -9999})
    extended = train(new, parent, ignore=["text"], types={"day": "date"}, gaps="amount:refused")
    gaps = {"age": -9999, "amount": "refused"}
    whole = train(pd.concat([old, new]), id="key", ignore=["plan", "text"], gaps=gaps)
    assert_same_model(extended, whole)


def test_new_rows_are_read_in_the_code_page_of_the_stored_ones():
    old, new = tickets(40, plan=["győr", "pécs"] * 20), tickets(2, 40, plan="győr")
    old_file, new_file = (csv(part).decode().encode("cp1250") for part in (old, new))
    extended = train(new_file, train(old_file, id="key", encoding="cp1250"))
    assert_same_model(extended, train(pd.concat([old, new]), id="key"))


def test_a_column_that_numbered_the_rows_is_no_input_once_its_numbers_repeat():
    parts = [tickets(40, start, line=range(40)).drop(columns="key") for start in (0, 40, 80)]
    extended = train(parts[2], train(parts[1], train(parts[0])))
    assert_same_model(extended, train(pd.concat(parts), ignore="line"))
