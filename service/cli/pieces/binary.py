"""Cutting .npy and Parquet files, whose cells declare their types."""

import io
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl
from numpy.lib import format as npy

from service.cli.pieces import MAX_ROWS, Piece
from service.formats.damage import reading


def cut_npy(file: IO[bytes], size: int) -> Iterator[Piece]:
    with reading(".npy file"):
        first = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(file)
    if len(shape) != 2 or dtype.kind not in "biuf" or not all(shape):
        return  # the server says what is wrong with it
    (n_rows, width), start = shape, file.tell()

    def values(first: int, count: int) -> bytes:
        file.seek(start + first * dtype.itemsize)
        if len(found := file.read(count * dtype.itemsize)) < count * dtype.itemsize:
            raise EOFError("it has fewer values than its header says")
        return found

    step = _rows_per_piece(size, width * dtype.itemsize)
    for row in range(0, n_rows, step):
        count = min(step, n_rows - row)
        if by_column:  # as pandas' to_numpy gives them
            data = b"".join(values(column * n_rows + row, count) for column in range(width))
        else:
            data = values(row * width, count * width)
        rows = np.frombuffer(data, dtype).reshape((count, width), order="F" if by_column else "C")
        np.save(body := io.BytesIO(), rows)
        yield Piece(body.getvalue(), "application/x-npy", count, {"rows_before": row})


def cut_parquet(file: IO[bytes], size: int) -> Iterator[Piece]:
    table = pl.scan_parquet(file)
    top = table.head(100).collect()
    step = _rows_per_piece(size, top.estimated_size() / max(top.height, 1))
    for row in range(0, table.select(pl.len()).collect().item(), step):
        rows = table.slice(row, step).collect()
        rows.write_parquet(body := io.BytesIO(), compression="uncompressed", statistics=False)
        place = {"rows_before": row}
        yield Piece(body.getvalue(), "application/vnd.apache.parquet", rows.height, place)


def _rows_per_piece(size: int, row_bytes: float) -> int:
    return min(max(int(size / max(row_bytes, 1)), 1), MAX_ROWS)
