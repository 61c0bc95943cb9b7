import datetime as dt
import gzip
import io
import zlib
from decimal import Decimal
from pathlib import Path

import httpx
import numpy as np
import openpyxl
import polars as pl
import pytest

from model_core.errors import InvalidData, SoftmaxError, TooLarge
from service.errors import UnknownFormat, Unreadable
from service.formats import Upload, body_options, decode, decompress
from service.formats.raw import as_list

LIMIT = 1 << 20
CSV = b"a,b\n1,x\n2,y\n"


def saved(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def read(body, **options):
    return decode(Upload(body), LIMIT, options).data


def cells(table):
    return {name: as_list(column) for name, column in table.columns.items()}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def form(files, fields=None):
    request = httpx.Request("POST", "http://127.0.0.1/", files=files, data=fields)
    return Upload(request.read(), request.headers["content-type"])


@pytest.mark.parametrize(
    ("body", "coding"),
    [
        (gzip.compress(CSV), ""),
        (gzip.compress(CSV[:5]) + gzip.compress(CSV[5:]), "gzip"),
        (gzip.compress(gzip.compress(CSV)), "gzip"),
        (zlib.compress(CSV), "deflate"),
        (zlib.compress(CSV, wbits=-15), "deflate"),
    ],
    ids=["magic", "two members", "a .gz file sent with gzip", "zlib", "bare deflate"],
)
def test_compression_is_undone(body, coding):
    assert decompress(Upload(body, content_encoding=coding), LIMIT) == CSV


def stray_cell():
    book = workbook(data=[["a"], [1]])
    book["data"]["XFD1048576"] = 1
    return saved(book.save)


ZEROS = pl.DataFrame({"a": np.zeros(1_000_000)})
LONG_TEXT = pl.DataFrame({"a": ["x" * 10_000] * 1000})
BOMBS = {
    "gzip": lambda: gzip.compress(b"0" * (LIMIT + 1)),
    "npz": lambda: saved(np.savez_compressed, X=np.zeros((1000, 1000))),
    "xlsx": stray_cell,
    "parquet run": lambda: saved(ZEROS.write_parquet),
    "parquet page": lambda: saved(pl.DataFrame({"a": ["x" * 2 * LIMIT]}).write_parquet),
    "parquet dictionary": lambda: saved(LONG_TEXT.write_parquet),
    "arrow file": lambda: saved(ZEROS.write_ipc, compression="zstd"),
    "arrow stream": lambda: saved(ZEROS.write_ipc_stream, compression="lz4"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_the_limit_counts_the_unpacked_size(name):
    body = BOMBS[name]()
    assert len(body) < LIMIT
    with pytest.raises(TooLarge):
        read(body)


FILES = {
    "gzip": lambda: gzip.compress(CSV),
    "npy": lambda: saved(np.save, np.ones((9, 9))),
    "npz": lambda: saved(np.savez, X=np.ones((9, 9))),
    "xlsx": lambda: saved(workbook(data=[["a"], [1]]).save),
    "parquet": lambda: saved(ZEROS[:99].write_parquet),
    "arrow file": lambda: saved(ZEROS[:99].write_ipc),
    "arrow stream": lambda: saved(ZEROS[:99].write_ipc_stream),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_cut_short_is_refused(name):
    body = FILES[name]()
    assert len(read(body)) > 0
    with pytest.raises(Unreadable):
        read(body[:-16])


@pytest.mark.parametrize(
    "upload",
    [Upload(CSV, "application/xml"), Upload(CSV, "text/csv", "br"), Upload(bytes(range(256)))],
    ids=["type", "coding", "binary"],
)
def test_what_we_do_not_read_is_an_unknown_format(upload):
    with pytest.raises(UnknownFormat):
        decode(upload, LIMIT)


def test_a_form_carries_files_and_options():
    upload = form(
        {"file": ("t.csv.gz", gzip.compress(b"a:b\n1:x\n")), "validation": ("v", b'[{"a": 2}]')},
        {"delimiter": ":", "ignore": ["p", "é"]},
    )
    payload = decode(upload, LIMIT, {"delimiter": ","})
    assert (cells(payload.data), cells(payload.validation)) == (
        {"a": ["1"], "b": ["x"]},
        {"a": [2]},
    )
    assert payload.options == {"delimiter": ":", "ignore": ["p", "é"]}
    assert body_options(upload, LIMIT) == payload.options


def test_options_are_found_without_unpacking_a_table():
    assert body_options(Upload(gzip.compress(CSV * LIMIT)), LIMIT) == {}
    assert body_options(Upload(b'{"a": 1}\n{"a": 2}'), LIMIT) == {}
    assert body_options(Upload(gzip.compress(b'{"rows": [], "l2": 1}')), LIMIT) == {"l2": 1}


def test_a_form_needs_its_file_and_its_end():
    with pytest.raises(InvalidData, match="'file'"):
        decode(form({"data": ("t.csv", CSV)}), LIMIT)
    whole = form({"file": ("t.csv", CSV)})
    with pytest.raises(Unreadable):
        decode(Upload(whole.body[:-45], whole.content_type), LIMIT)


def test_float32_is_not_copied():
    body = saved(np.save, np.asfortranarray([[1, 2], [3, np.nan]], dtype=np.float32))
    matrix = read(body).X
    np.testing.assert_array_equal(matrix, [[1, 2], [3, np.nan]])
    assert np.shares_memory(matrix, np.frombuffer(body, np.uint8))


@pytest.mark.parametrize(
    ("value", "stored", "read_as"),
    [(255, "u1", "f4"), (7, "i8", "f4"), (2**24 + 1, "i4", "f8"), (0.1, ">f8", "f8")],
)
def test_numbers_take_the_smallest_float_that_holds_them(value, stored, read_as):
    matrix = read(saved(np.save, np.array([[value]], stored))).X
    assert (matrix.dtype, matrix.item()) == (np.dtype(read_as), value)


def test_an_npz_holds_labels_names_and_weights():
    body = saved(
        np.savez, X=np.eye(2), y=["a", "退"], feature_names=["p", "q"], sample_weight=[1, 2]
    )
    data = read(body)
    assert (data.y, data.feature_names, list(data.sample_weight)) == (
        ["a", "退"],
        ["p", "q"],
        [1, 2],
    )


def test_nothing_is_unpickled():
    with pytest.raises(InvalidData, match="pickled"):
        read(saved(np.savez, X=np.eye(1), y=np.array([{}], dtype=object)))


@pytest.mark.parametrize("write", ["write_parquet", "write_ipc", "write_ipc_stream"])
def test_typed_columns_become_plain_cells(write):
    frame = pl.DataFrame(
        {
            "kind": pl.Series(["a"], dtype=pl.Categorical),
            "price": [Decimal("1.50")],
            "day": [dt.date(2024, 1, 31)],
            "at": pl.Series([dt.datetime(2024, 1, 31, 1)]).dt.replace_time_zone("Europe/Paris"),
            "vector": pl.Series([[1, 2]], dtype=pl.Array(pl.Float32, 2)),
        }
    )
    assert cells(read(saved(getattr(frame, write)))) == {
        "kind": ["a"],
        "price": [1.5],
        "day": ["2024-01-31"],
        "at": ["2024-01-31 00:00:00"],
        "vector": [[1, 2]],
    }


def test_a_sheet_keeps_each_cell_exactly():
    row = [1.25e-12, "007", 3, True, dt.date(2024, 1, 31)]
    book = workbook(
        notes=[["Read me"], ["first"]], data=[["Title"], [], [None, *"abcde"], [None, *row]]
    )
    table = read(saved(book.save))
    assert cells(table) == {
        "a": [1.25e-12],
        "b": ["007"],
        "c": [3],
        "d": [True],
        "e": [dt.date(2024, 1, 31)],
    }
    assert table.source == {"format": "xlsx", "sheet": "data", "header_row": 3}


def test_two_tables_in_a_workbook_need_a_choice():
    body = saved(workbook(old=[["a", "b"], [1, 2]], new=[["a", "b"], [3, 4]]).save)
    with pytest.raises(InvalidData, match="option sheet"):
        read(body)
    assert cells(read(body, sheet="new")) == {"a": [3], "b": [4]}


def test_formulas_that_were_never_worked_out_are_not_taken_for_gaps():
    rows = [["a", "b"], [1, 2], [3, 4]]
    assert len(read(saved(workbook(data=[*rows, ["=SUM(A2:A3)", "=SUM(B2:B3)"]]).save))) == 2
    with pytest.raises(InvalidData, match="Cell B5 has a formula but no saved value"):
        read(saved(workbook(data=[*rows, [5, "=A4+1"], [7, "=A5+1"]]).save))


def test_an_extension_type_is_read_as_what_it_stores():
    column = pl.Series("month", [648]).ext.to(pl.Extension("pandas.period", pl.Int64, "{}"))
    assert cells(read(saved(column.to_frame().write_parquet))) == {"month": [648]}


def test_a_time_zone_of_half_hours_is_read():
    moment = pl.Series("at", [dt.datetime(2024, 1, 1, 10)]).dt.replace_time_zone("Iceland")
    body = saved(moment.to_frame().write_ipc_stream).replace(
        b"\7\0\0\0Iceland", b"\6\0\0\0+05:30\0"
    )
    assert b"+05:30" in body
    assert cells(read(body)) == {"at": ["2024-01-01 10:00:00"]}


def test_cells_merged_down_a_column_hold_their_value_in_every_row():
    book = workbook(data=[["region", "n"], ["north", 1], [None, 2], [None, 3], [None, 4]])
    book["data"].merge_cells("A2:A4")
    assert cells(read(saved(book.save)))["region"] == ["north", "north", "north", None]


def test_a_duration_is_in_days_in_every_format():
    wait = dt.timedelta(hours=36)
    frame, book = pl.DataFrame({"wait": [wait]}), workbook(data=[["wait"], [wait]])
    for write in (frame.write_parquet, frame.write_ipc, book.save):
        assert cells(read(saved(write))) == {"wait": [1.5]}


def test_a_pandas_category_with_a_gap_is_named():
    body = Path(__file__).with_name("pandas_category.feather").read_bytes()
    with pytest.raises(Unreadable, match="category with gaps"):
        read(body)


@pytest.mark.parametrize("write", ["write_ipc", "write_ipc_stream", "write_parquet"])
def test_a_damaged_typed_file_is_read_or_refused_and_never_ends_the_process(write):
    whole = saved(getattr(pl.DataFrame({"a": [1.5, None], "b": ["x", "y"]}), write))
    n_refused = 0
    for place in range(0, len(whole), 3):
        try:
            read(whole[:place] + b"\x7f" + whole[place + 1 :])
        except SoftmaxError:
            n_refused += 1
    assert n_refused > 10


def test_a_record_merged_over_several_rows_is_not_copied():
    book = workbook(data=[["region", "n"], ["north", 1], [], ["south", 2]])
    book["data"].merge_cells("A2:A3")
    book["data"].merge_cells("B2:B3")
    assert cells(read(saved(book.save)))["region"] == ["north", None, "south"]


@pytest.mark.parametrize(("first", "kind"), [(2**53, int), (10**30, str)])
def test_long_decimals_stay_exact(first, kind):
    ids = pl.Series("id", [Decimal(first), Decimal(first + 1)], pl.Decimal(38, 0))
    assert cells(read(saved(ids.to_frame().write_parquet))) == {
        "id": [kind(first), kind(first + 1)]
    }


@pytest.mark.parametrize("file", ["decimal256.parquet", "decimal256.feather", "interval.parquet"])
def test_a_column_that_cannot_be_read_is_named(file):
    with pytest.raises(InvalidData, match="'odd'") as refusal:
        read(Path(__file__).with_name(file).read_bytes())
    assert refusal.value.code == "unsupported_column"


def test_a_sheet_may_skip_rows_too():
    body = saved(workbook(data=[["a", "b"], ["kg", "m"], [1, 2], [], ["Source: us"]]).save)
    assert cells(read(body, skip_rows=1, skip_footer=2)) == {"a": [1], "b": [2]}
