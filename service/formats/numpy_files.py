"""NumPy's .npy and .npz files. Nothing is unpickled, and no header's shape is taken on trust."""

import io
import math
import warnings
from functools import lru_cache
from typing import Any
from zipfile import ZipFile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from model_core.errors import InvalidData, quote_some
from service.formats.damage import reading
from service.formats.raw import Cells, RawMatrix, pack


def read_npy(body: bytes, rows_before: int) -> RawMatrix:
    with reading(".npy file"):
        array = _view(body, "X")
    return RawMatrix(array, source={"format": "npy"}, rows_before=rows_before)


def read_npz(archive: ZipFile) -> RawMatrix:
    names = [name.removesuffix(".npy") for name in archive.namelist()]
    if "X" not in names:
        raise InvalidData(
            f"The .npz file holds {quote_some(names, len(names))}, but no array named 'X'. "
            "Save it with numpy.savez(file, X=X, y=y).",
            "invalid_body",
        )

    def array(name: str) -> NDArray[Any]:
        return _view(archive.read(f"{name}.npy"), name)

    y, titles, weights = (
        _cells(array(name), name) if name in names else None
        for name in ("y", "feature_names", "sample_weight")
    )
    feature_names = None if titles is None else [str(title) for title in titles]
    return RawMatrix(array("X"), y, feature_names, weights, {"format": "npz"})


def _view(file: bytes, name: str) -> NDArray[Any]:
    length_bytes = 2 if file[6] == 1 else 4
    start = 8 + length_bytes + int.from_bytes(file[8 : 8 + length_bytes], "little")
    shape, by_column, dtype = _header(file[: min(start, 4096)])
    if dtype.hasobject:
        raise InvalidData(
            f"{name} holds pickled Python objects, which are never loaded. "
            f"Save {name}.astype(float) or {name}.astype(str).",
            "pickled_array",
        )
    if len(file) - start != math.prod(shape) * dtype.itemsize:
        raise ValueError(f"the header's shape {shape} does not match the size of the file")
    return np.frombuffer(file, dtype, offset=start).reshape(shape, order="F" if by_column else "C")


@lru_cache(maxsize=256)  # NumPy compiles the header as Python, which outlasts a prediction
def _header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    stream = io.BytesIO(header)
    with warnings.catch_warnings(action="ignore"):
        if np.lib.format.read_magic(stream) == (1, 0):
            return np.lib.format.read_array_header_1_0(stream)
        return np.lib.format.read_array_header_2_0(stream)


def _cells(array: NDArray[Any], name: str) -> Cells:
    if array.shape[1:] not in ((), (1,)) or not array.ndim or array.dtype.kind not in "biufUS":
        raise InvalidData(
            f"{name} has shape {array.shape} and type {array.dtype.name}; "
            "it must be one list of strings, numbers or booleans.",
            "wrong_shape",
        )
    array = array.ravel()
    if array.dtype.kind in "US":
        texts = array.tolist() if array.dtype.kind == "S" else np.char.encode(array).tolist()
        return pack([text.decode() for text in texts])
    return pl.Series(array.astype(float if array.dtype.kind == "f" else array.dtype.name))
