"""What callers rely on in a version, and how another version would let them down."""

from dataclasses import dataclass

from model_core.errors import quote, quote_some
from model_core.table import Label
from service.columns import Layout, names
from service.columns.cells import SCALES
from service.columns.labels import meaning_of
from service.formats.raw import name_key


@dataclass(frozen=True)
class Interface:
    layout: Layout
    classes: list[Label]

    def surprise_after(self, live: "Interface", number: int) -> str | None:
        """How the callers of a live version would be misled by this one."""
        ours, theirs = self.layout, live.layout
        if ours.target and theirs.target and name_key(ours.target) != name_key(theirs.target):
            return (
                f"It predicts {quote(ours.target)}, but live version {number} predicts "
                f"{quote(theirs.target)}."
            )
        if any(live._orders.get(width, order) != order for width, order in self._orders.items()):
            return (
                f"It takes as many inputs as live version {number}, but under other names or in "
                "another order, so callers who send rows by position would be silently misread."
            )
        if ours.date_order and theirs.date_order not in (None, ours.date_order):
            return (
                f"It reads dates as {ours.date_order} and live version {number} as "
                f"{theirs.date_order}, so callers who send 01/02/2024 would be silently misread."
            )
        kept = set(map(repr, self.classes))  # True and 1 are equal in Python
        gone = [label for label in live.classes if repr(label) not in kept]
        meanings = set(map(meaning_of, self.classes))
        if lost := [label for label in gone if meaning_of(label) not in meanings]:
            return (
                f"It can never answer {quote_some(lost, len(lost), 20)}, as live version {number} "
                f"can: it lacks {len(lost):,} of its {len(live.classes):,} classes."
            )
        if gone:
            return (
                f"It has the classes of live version {number}, but writes them in another way, as "
                'with "1.0" for 1, so callers who compare its answers would silently go wrong.'
            )
        return None

    def demand_after(self, live: "Interface", number: int) -> str | None:
        """Why this version would refuse a request that a live version answers."""
        sent = {(name_key(column.name), column.width) for column in live.layout.columns}
        new = [c.name for c in self.layout.columns if (name_key(c.name), c.width) not in sent]
        if new:
            return (
                f"It needs the input {quote_some(new, len(new))}, which callers of live version "
                f"{number} need not send."
            )
        numbers = [column.name for column in self.layout.columns if column.type == "number"]
        for name, its in names.match(numbers, live.layout.names).items():
            unit, their_unit = self.layout.units.get(name), live.layout.units.get(its)
            # Callers may leave out any unit but a scale, so only a scale is a new demand.
            if unit != their_unit and (their_unit or unit in SCALES):
                return (
                    f"It reads {quote(name)} {_in(unit)} and live version {number} "
                    f"{_in(their_unit)}, so that version's callers would be refused or misread."
                )
        if not live.layout.named and (width := max(live._orders)) not in self._orders:
            return f"It does not take rows of {width:,} values, as live version {number} does."
        return None

    @property
    def _orders(self) -> dict[int, list[str]]:
        """The names in order, for each width of row that is read by position."""
        layout = self.layout
        orders = {
            len(layout.positions): layout.positions,
            sum(column.width for column in layout.columns): layout.names,
        }
        return {width: order for width, order in orders.items() if order}


def _in(unit: str | None) -> str:
    return f"in {quote(unit)}" if unit else "with no unit"
