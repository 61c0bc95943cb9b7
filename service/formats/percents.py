"""Which cells of a sheet are shown as percentages. calamine gives only their values."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

_BUILT_IN = {"9", "10"}  # the ids of the formats 0% and 0.00%
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # a % in these does not multiply by 100


def percent_cells(styles: bytes, sheet: bytes) -> Iterator[tuple[bytes, int]]:
    """The column letters and the row number of each."""
    root = ElementTree.fromstring(styles)
    formats = _BUILT_IN | {
        format.get("numFmtId")
        for format in root.iterfind("{*}numFmts/{*}numFmt")
        if "%" in _LITERAL.sub("", format.get("formatCode", ""))
    }
    kinds = enumerate(root.iterfind("{*}cellXfs/{*}xf"))
    wanted = {b"%d" % at for at, style in kinds if style.get("numFmtId") in formats}
    cells = re.finditer(rb'[<:]c r="([A-Z]+)(\d+)"(?: t="n")? s="(\d+)"', sheet) if wanted else ()
    return ((cell[1], int(cell[2])) for cell in cells if cell[3] in wanted)
