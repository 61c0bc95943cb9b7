"""What callers rely on that no error would tell them had changed."""

import hashlib
import json
from typing import Self

from pydantic import BaseModel

from model_core.table import Label
from service.columns import Layout
from service.columns.labels import meaning_of


class Interface(BaseModel, frozen=True):
    """It is kept in the log, so lists are digests."""

    orders: dict[int, str] = {}  # the names in order, for each width of row read by position
    date_order: str | None = None
    meanings: str = ""  # of the classes, however they are written
    classes: str = ""

    @classmethod
    def of(cls, layout: Layout, classes: list[Label]) -> Self:
        orders = {
            len(layout.positions): layout.positions,
            sum(column.width for column in layout.columns): layout.names,
        }
        return cls(
            orders={width: _digest(names) for width, names in orders.items() if names},
            date_order=layout.date_order,
            meanings=_digest(sorted(map(meaning_of, classes))),
            classes=_digest(classes),
        )

    def surprise_after(self, live: Self, number: int) -> str | None:
        """How the callers of a live version would be misled by this one."""
        if any(live.orders.get(width, names) != names for width, names in self.orders.items()):
            return (
                f"It takes as many inputs as live version {number}, but under other names or in "
                "another order, so callers who send rows by position would be silently misread."
            )
        if self.date_order and live.date_order not in (None, self.date_order):
            return (
                f"It reads dates as {self.date_order} and live version {number} as "
                f"{live.date_order}, so callers who send 01/02/2024 would be silently misread."
            )
        if self.meanings == live.meanings and self.classes != live.classes:
            return (
                f"It has the classes of live version {number}, but writes them in another way, as "
                'with "1.0" for 1, so callers who compare its answers would silently go wrong.'
            )
        return None


def _digest(values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
