"""A long file as several requests that, together, get the answers of one upload."""

from dataclasses import dataclass, field

from model_core.notices import Notice

MAX_ROWS = 20_000  # of a piece, so that every probability of 1,000 classes fits in a reply


@dataclass(frozen=True)
class Piece:
    """A body that holds `n_rows` of the file, and after them any `witnesses`."""

    body: bytes
    content_type: str
    n_rows: int
    rows_before: int
    lines_before: int = 0
    witnesses: tuple[int, ...] = ()  # the number of each in the file
    witnesses_alone: bytes = b""  # a body of those only
    options: dict[str, str] = field(default_factory=dict)  # how to read it
    notices: list[Notice] = field(default_factory=list)  # about the file, which no piece shows

    def row_in_file(self, row: int) -> int:
        return (
            self.rows_before + row if row <= self.n_rows else self.witnesses[row - self.n_rows - 1]
        )
