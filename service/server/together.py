"""Requests of one row that wait at the same moment, as one request of several rows.

Nearly all the cost of a row is the fixed cost of the calls around it. The route runs once, on the
joined body, and its reply is cut by row. Each caller gets the bytes that it would get alone, or
else these functions decline.
"""

import re

import orjson

MOST_ROWS = 32
BY_ROW = frozenset(
    {"predictions", "confidence", "probabilities", "top_classes", "top_probabilities"}
)
SHARED = frozenset({"model", "version", "classes", "threshold", "class_thresholds"})

_SPACE = rb"[ \t\r\n]*"
MATRIX_START = re.compile(_SPACE.join([b"", rb"\{", b'"X"', b":", rb"\[", rb"\["]))
_AFTER = re.compile(_SPACE.join([rb"\]", rb"\]", rb"\}", b""]))
_RECORD = re.compile(
    _SPACE.join([b"", rb"\{", b'"rows"', b":", rb"\[", rb"(\{[^][{}\\]+\})", rb"\]", rb"\}", b""])
)


def row_of(body: bytes) -> bytes:
    """The one row of `{"X": [[…]]}` or `{"rows": [{…}]}`, if it is plain.

    It closes no bracket or string that it did not open, so it cannot reach another caller's row.
    """
    if (before := MATRIX_START.match(body)) and _AFTER.fullmatch(body, end := body.find(b"]")):
        return body[before.end() - 1 : end + 1]
    record = _RECORD.fullmatch(body)
    return record[1] if record and not record[1].count(b'"') % 2 else b""


def join(rows: list[bytes]) -> bytes:
    """The rows are all of one kind."""
    return b'{"%b":[%b]}' % (b"X" if rows[0].startswith(b"[") else b"rows", b",".join(rows))


def split(reply: bytes, n_rows: int) -> list[bytes] | None:
    """A reply with anything else in it, such as warnings, is not cut."""
    document = orjson.loads(reply)
    lists = [(name, values) for name, values in document.items() if name not in SHARED]
    if not all(name in BY_ROW and len(values) == n_rows for name, values in lists):
        return None
    bodies = []
    for row in range(n_rows):
        for name, values in lists:
            document[name] = [values[row]]
        bodies.append(orjson.dumps(document))
    return bodies
