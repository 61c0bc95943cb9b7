"""Named columns and text, from a file to a prediction."""

import csv
import io
import json

import polars as pl
import pytest
from numpy.testing import assert_allclose

from tests.support.calls import PENGUIN, PENGUINS, ok, post, probabilities, refusal, train


def test_the_penguins_file_trains_in_one_call(client, penguins):
    reply = ok(post(client, "/predict", {"rows": [PENGUIN]}, model=penguins))
    assert reply["predictions"] == ["Gentoo"]
    assert "warnings" not in reply


def test_every_format_gives_the_same_answer(client, penguins):
    frame = pl.DataFrame([PENGUIN])
    expected = probabilities(client, penguins, {"rows": [PENGUIN]})
    for write in frame.write_csv, frame.write_parquet, frame.write_ipc, frame.write_ndjson:
        write(file := io.BytesIO())
        form = {
            "files": {
                "file": ("rows.jsonl" if write == frame.write_ndjson else "rows", file.getvalue())
            },
            "data": {"model": penguins},
        }
        assert_allclose(ok(client.post("/predict_proba", **form))["probabilities"], expected)


def test_a_form_carries_the_file_and_the_options(client, name):
    fields = {"model": name, "target": "species", "l2": "1", "ignore": ["year", "sex"]}
    report = ok(client.post("/train", files={"file": ("p.csv", PENGUINS)}, data=fields))
    assert {c["name"] for c in report["columns"] if c["type"] == "ignored"} == {"year", "sex"}


def test_rows_that_end_early_are_answered_with_a_warning(client, penguins):
    header, first, *_ = PENGUINS.splitlines()
    rows = b"\n".join([header, first, *[first.rpartition(b",")[0]] * 2])
    reply = ok(post(client, "/predict", rows, model=penguins))
    assert reply["notices"][0] == {"code": "short_rows", "column": None, "rows": [], "count": 2}


def test_columns_match_by_name(client, penguins):
    shuffled = dict(reversed(PENGUIN.items())) | {"note": "extra", "year": "2008"}
    assert_allclose(
        probabilities(client, penguins, {"rows": [shuffled]}),
        probabilities(client, penguins, {"rows": [PENGUIN]}),
    )


def test_a_misspelt_column_is_refused_unless_absent_ones_are_imputed(client, penguins):
    body = {"rows": [{key.replace("island", "islnd"): cell for key, cell in PENGUIN.items()}]}
    error = refusal(post(client, "/predict", body, model=penguins), 422)["error"]
    assert "'islnd'" in error
    assert "'island'" in error
    assert ok(post(client, "/predict", body, model=penguins, absent="impute"))["predictions"] == [
        "Gentoo"
    ]


def test_an_unseen_category_is_answered_with_a_warning_in_any_format(client, penguins):
    body = {"rows": [PENGUIN, PENGUIN | {"island": "Île"}]}
    reply = ok(post(client, "/predict", body, model=penguins))
    assert reply["notices"] == [{"code": "unseen", "column": "island", "rows": [2], "count": 1}]
    assert reply["warnings"][0].startswith("Row 2, column 'island'")
    table = post(client, "/predict", body, {"accept": "text/csv"}, model=penguins)
    assert json.loads(table.headers["softmax-warnings"]) == reply["warnings"]
    assert json.loads(table.headers["softmax-notices"]) == reply["notices"]


def test_each_text_gets_its_own_result_in_order(client, name):
    texts = {"refund": "I want a refund for order", "delivery": "where is the parcel with order"}
    rows = [{"text": f"{text} {n}", "y": y} for y, text in texts.items() for n in range(10)]
    train(client, name, {"rows": rows}, target="y", types="text:text", l2=0.1)
    body = {"rows": [{"text": text} for text in ("refund", "", "two\nlines", "refund\n")]}
    reply = ok(post(client, "/predict", body, model=name))
    assert reply["predictions"][0] == "refund"
    assert reply["confidence"][0] == pytest.approx(reply["confidence"][3])
    assert len(reply["predictions"]) == 4
    assert reply["warnings"]


def test_a_label_never_becomes_a_formula(client, name):
    train(client, name, {"X": [[0], [1], [8], [9]], "y": ["=SUM(A1)"] * 2 + ["b"] * 2}, l2=1)
    for path in "/predict", "/predict_proba":
        table = post(client, path, {"X": [[0]]}, {"accept": "text/csv"}, model=name)
        assert "'=SUM(A1)" in [row[0] for row in csv.reader(table.iter_lines())]
