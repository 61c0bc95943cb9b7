"""The formats of a reply, and the choice among them by `Accept`."""

import io
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from zipfile import ZipFile

import numpy as np
import orjson
from numpy.typing import NDArray

from model_core.notices import Notice, render
from service.caches import remembered
from service.registry import Version
from service.server.exchange import JSON, Header, Reply
from service.server.scheduler import Call

CSV = b"text/csv; charset=utf-8"
NPY = b"application/x-npy"
NPZ = b"application/x-npz"
NOTICE_HEADER_BYTES = 3400  # proxies refuse long headers


def wanted(call: Call, *others: bytes) -> bytes:
    """The format that the caller prefers: one of `others`, or else JSON."""
    return _negotiate(call.fields.get(b"accept", b""), others)


def json_reply(version: Version, fields: dict[str, Any], notices: Sequence[Notice] = ()) -> Reply:
    document = {"model": version.name, "version": version.number, **fields}
    if notices:
        document |= render(notices)
    body = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
    return Reply(body, model=version.name, version=version.number)


def packed_reply(version: Version, fields: dict[str, Any], notices: Sequence[Notice] = ()) -> Reply:
    """The JSON reply as an .npz file: its arrays as they are, and the rest as `reply.json`."""
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    rest = {name: value for name, value in fields.items() if name not in arrays}
    with ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("reply.json", json_reply(version, rest, notices).body)
        for name, array in arrays.items():
            archive.writestr(f"{name}.npy", write_npy(array))
    return file_reply(version, file.getvalue(), NPZ)


def file_reply(version: Version, body: bytes, kind: bytes, notices: Sequence[Notice] = ()) -> Reply:
    """A file has no room for the version or the notices, so headers carry them."""
    headers: list[Header] = [
        (b"softmax-model", version.name.encode()),
        (b"softmax-version", b"%d" % version.number),
        (b"x-content-type-options", b"nosniff"),
    ]
    if notices:
        headers += _notice_headers(notices)
    return Reply(body, kind, headers, model=version.name, version=version.number)


def _notice_headers(notices: Sequence[Notice]) -> list[Header]:
    """As many as fit. A header holds only ASCII, in which other letters take six bytes or more."""

    def clipped(text: str) -> str:
        return text[: 400 if text.isascii() else 120]

    shown = [
        replace(n, message=clipped(n.message), column=n.column and clipped(n.column))
        for n in notices
    ]
    lists, n_others = render(shown), 0
    while len(json.dumps(lists)) > NOTICE_HEADER_BYTES and len(shown) > 1:
        last = shown.pop()
        n_others += last.count if last.code == "more_notices" else 1
        lists = render([*shown, Notice.of_others(n_others)])
    return [
        (f"softmax-{name}".encode(), json.dumps(items).replace("\x7f", "\\u007f").encode())
        for name, items in lists.items()
    ]


def write_npy(array: NDArray[Any]) -> bytes:
    return b"".join((_npy_header(array.shape, array.dtype), np.ascontiguousarray(array).data))


@remembered
def _npy_header(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


@remembered
def _negotiate(accept: bytes, others: tuple[bytes, ...]) -> bytes:
    offered = {kind.partition(b";")[0]: kind for kind in (JSON, *others)}
    offered |= {b"*/*": JSON, b"application/*": JSON}
    best, best_quality = JSON, 0.0
    for choice in accept.lower().split(b","):
        kind = offered.get(choice.partition(b";")[0].strip())
        given = re.search(rb";\s*q=([01](\.\d*)?)", choice)
        quality = float(given[1]) if given else 1.0
        quality -= 1e-4 * choice.count(b"*")  # in a tie, the exact type wins
        if kind and quality > best_quality:
            best, best_quality = kind, quality
    return best
