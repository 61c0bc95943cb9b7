"""`keep`: the caller's own cells come back beside the answers."""

import csv
import datetime as dt
import io
from decimal import Decimal

import polars as pl
import pytest

from tests.support.calls import ok, post, refusal, train

CSV = {"accept": "text/csv"}
IDS = ["007", " 1.50", "", "-1,5", 'two\n\n"lines"', "NA"]


@pytest.fixture(scope="module")
def model(client):
    return train(client, "kept", b"x,y\n1,a\n2,a\n8,b\n9,b\n", target="y", l2=1)["model"]


def table(response):
    return list(csv.reader(io.StringIO(response.text)))


@pytest.mark.parametrize("copies", [1, 200])
@pytest.mark.parametrize(
    ("route", "options"),
    [("/predict", {}), ("/predict_proba", {}), ("/predict_proba", {"top_k": 1})],
)
def test_cells_of_a_file_come_back_as_written(client, model, route, options, copies):
    csv.writer(text := io.StringIO()).writerows([["id", "x"], *([id, "01"] for id in IDS * copies)])
    body, options = (
        text.getvalue().replace("\r\n", "\r\n\r\n", 2).encode(),
        options | {"model": model},
    )
    assert ok(post(client, route, body, keep="id", **options))["kept"] == {"id": IDS * copies}
    rows = table(post(client, route, body, CSV, keep="*", **options))
    assert [row[:2] for row in rows] == [["id", "x"], *([id, "01"] for id in IDS * copies)]
    assert [row[2:] for row in rows] == table(post(client, route, body, CSV, **options))


def test_json_keeps_its_types_and_no_cell_becomes_a_formula(client, model):
    ids = [10**30, "=A1", None, {"a": [1]}, True]
    body = {"rows": [{"id": id, "x": 1} for id in ids], "keep": "id", "model": model}
    assert ok(post(client, "/predict", body))["kept"] == {"id": ids}
    written = [row[0] for row in table(post(client, "/predict", body, CSV))]
    assert written == ["id", str(10**30), "'=A1", "", '{"a":[1]}', "true"]


def test_typed_columns_lose_nothing(client, model):
    columns = {
        "id": pl.Series([Decimal(10**30 + 1)], dtype=pl.Decimal(38, 0)),
        "price": [Decimal("1.50")],
        "at": pl.Series([dt.datetime(2024, 1, 31, 1)]).dt.replace_time_zone("Europe/Paris"),
        "day": [dt.date(2024, 1, 31)],
        "uuid": [b"\x01\xff"],
        "tags": [["a"]],
        "x": [1],
    }
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    cells = [10**30 + 1, "1.50", "2024-01-31 01:00:00.000000+01:00", "2024-01-31", "01ff", ["a"], 1]
    reply = ok(post(client, "/predict", file.getvalue(), model=model, keep="*"))
    assert reply["kept"] == {name: [cell] for name, cell in zip(columns, cells, strict=True)}
    written = table(post(client, "/predict", file.getvalue(), CSV, model=model, keep="*"))[1]
    assert written[:6] == [*map(str, cells[:5]), '["a"]']


def test_what_cannot_be_kept_is_refused(client, model):
    rows, npy = [{"x": 1}], {"accept": "application/x-npy"}
    assert (
        refusal(post(client, "/predict", rows, model=model, keep="id"), 422)["code"]
        == "unknown_column"
    )
    assert (
        refusal(post(client, "/predict", rows, npy, model=model, keep="x"), 422)["code"]
        == "invalid_option"
    )


@pytest.mark.parametrize(("route", "ours"), [("/predict", "prediction"), ("/predict_proba", "a")])
def test_a_file_that_was_scored_before_gets_no_name_twice(client, model, route, ours):
    body = f"x,{ours},kept_{ours}\n1,old,older\n".encode()
    header, row = table(post(client, route, body, CSV, model=model, keep="*"))
    assert header[:4] == ["x", f"kept_kept_{ours}", f"kept_{ours}", ours]
    assert row[:3] == ["1", "old", "older"]
