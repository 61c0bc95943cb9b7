"""What a caller should know about an answer that was given all the same."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from model_core.errors import quote

MOST_NAMED_ROWS = 10  # in one notice

# What a model may doubt about some cells of a column, by code.
DOUBTS = {
    "gap": "a gap where training had none, so a typical value was assumed",
    "unseen": "a category that training never saw, or saw too rarely to learn from",
    "far": "a value far outside the training data, so the confidence means little",
    "not_data": "a note, a header or a total, which is read as a gap",
    "no_words": "no word that the model knows",
}


@dataclass(frozen=True)
class Notice:
    """`message` is for people, and nothing reads it back. The other fields are for programs."""

    code: str
    message: str
    column: str | None = None
    rows: tuple[int, ...] = ()  # the first few that it concerns, as the caller counts, from 1
    count: int = 0  # of all the rows that it concerns

    @classmethod
    def of_doubt(cls, code: str, column: str, rows: Sequence[int], count: int) -> Self:
        """Its message follows from its fields, so the doubts of several batches can be joined."""
        first = tuple(rows[:MOST_NAMED_ROWS])
        more = f" and {count - len(first):,} more" if count > len(first) else ""
        place = f"Row{'s' * (count > 1)} {', '.join(map(str, first))}{more}"
        return cls(code, f"{place}, column {column[:60]!r}: {DOUBTS[code]}.", column, first, count)

    @classmethod
    def of_column(cls, code: str, column: str, text: str) -> Self:
        return cls(code, f"Column {quote(column)}: {text}", column)

    @classmethod
    def of_others(cls, count: int) -> Self:
        """It ends a list that was cut short, and counts warnings where the rest count rows."""
        return cls("more_notices", f"There are {count:,} more warnings.", count=count)

    def fields(self) -> dict[str, Any]:
        return {"code": self.code, "column": self.column, "rows": self.rows, "count": self.count}


def render(notices: Sequence[Notice]) -> dict[str, list[Any]]:
    """The two lists of a reply, in one order."""
    return {
        "warnings": [notice.message for notice in notices],
        "notices": [notice.fields() for notice in notices],
    }


def notices_in(reply: Mapping[str, Any]) -> list[Notice]:
    """The inverse of `render`."""
    said = zip(reply.get("warnings", ()), reply.get("notices", ()), strict=False)
    return [Notice(n["code"], text, n["column"], tuple(n["rows"]), n["count"]) for text, n in said]


def joined(notices: Iterable[Notice]) -> list[Notice]:
    """Those of several batches, each once. A doubt gathers the rows of them all."""
    found: dict[object, Notice] = {}
    for notice in notices:
        key = notice.code, notice.column
        if notice.code in DOUBTS and notice.column and (earlier := found.get(key)):
            rows, count = [*earlier.rows, *notice.rows], earlier.count + notice.count
            notice = Notice.of_doubt(notice.code, notice.column, rows, count)
        found[key] = notice
    return list(found.values())
