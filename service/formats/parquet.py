"""Parquet. The footer and the page headers tell the unpacked size before anything is unpacked."""

from io import BytesIO
from typing import Any

import polars as pl

from service.formats import frames
from service.formats.damage import reading
from service.formats.limits import require_within
from service.formats.raw import RawTable

VALUE_BYTES = 4  # a run of equal values takes no room in the file, but each does in memory


def read(body: bytes, max_bytes: int) -> RawTable:
    with reading("Parquet file"):
        require_within(_unpacked_size(body), max_bytes)
        return frames.to_table(frames.read(pl.read_parquet, body), "parquet", max_bytes)


def _unpacked_size(body: bytes) -> int:
    """The numbers in brackets are field ids in parquet.thrift."""
    if not body.endswith(b"PAR1"):
        raise EOFError("the footer is missing")
    file = BytesIO(body)
    file.seek(len(body) - 8 - int.from_bytes(body[-8:-4], "little"))
    footer = _struct(file)
    n_rows, row_groups = footer[3], footer[4]
    if n_rows != sum(group[3] for group in row_groups):
        raise ValueError("the footer's row counts disagree")
    size = 0
    for group in row_groups:
        for chunk in group[1]:
            column = chunk[3]
            start, n_bytes, n_values = column.get(11) or column[9], 0, 0
            file.seek(start)
            while file.tell() < start + column[7]:
                page = _struct(file)
                values = page.get(5) or page.get(8) or page.get(7) or {1: 0}
                if min(page[2], page[3], values[1], group[3]) < 0:
                    raise ValueError("a page has a negative size")
                n_bytes, n_values = n_bytes + page[2], n_values + values[1]
                file.seek(page[3], 1)
            size += max(n_bytes, VALUE_BYTES * max(n_values, column[5], group[3]))
    return size


def _struct(file: BytesIO) -> dict[int, Any]:
    """A struct in Thrift's compact protocol, by field id."""
    fields, field_id = {}, 0
    while head := file.read(1)[0]:
        step, kind = divmod(head, 16)
        field_id = field_id + step if step else _value(file, 4)
        fields[field_id] = kind == 1 if kind in (1, 2) else _value(file, kind)
    return fields


def _value(file: BytesIO, kind: int) -> Any:
    match kind:
        case 1 | 2 | 3:
            return file.read(1)[0]
        case 4 | 5 | 6:
            zigzag = _varint(file)
            return (zigzag >> 1) ^ -(zigzag & 1)
        case 7:
            return file.read(8)[7]  # a double, which no size depends on
        case 8:
            return file.read(_varint(file))
        case 9 | 10:
            length, item_kind = divmod(file.read(1)[0], 16)
            return [
                _value(file, item_kind) for _ in range(length if length < 15 else _varint(file))
            ]
        case 12:
            return _struct(file)
    raise ValueError(f"unknown Thrift type {kind}")


def _varint(file: BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("an integer is too long")
