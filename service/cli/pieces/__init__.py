"""A long file as several requests that, together, get the answers of one upload."""

import json
from dataclasses import dataclass, field
from typing import Any

from model_core.notices import Notice

MAX_ROWS = 20_000  # of a piece, so that every probability of 1,000 classes fits in a reply


@dataclass(frozen=True)
class Piece:
    body: bytes
    content_type: str
    n_rows: int
    place: dict[str, Any]  # a `PiecePlace`, by which the server's messages number the rows
    reading: dict[str, Any] = field(default_factory=dict)  # the options that the whole file settles
    notices: list[Notice] = field(default_factory=list)  # about the file, which no piece shows

    @property
    def options(self) -> dict[str, Any]:
        return self.reading | {"piece": json.dumps(self.place)}
