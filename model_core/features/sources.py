"""Where an encoder's values lie in a table: in a column, or in a part of a date."""

from typing import NamedTuple

from model_core.arrays import Vector
from model_core.features import dates
from model_core.table import Categories, Schema, Table

TREND = "days"


class Source(NamedTuple):
    column: str
    part: str = ""  # of a date: `TREND`, or a key of `dates.CYCLES`

    @property
    def name(self) -> str:
        return f"{self.column}.{self.part}" if self.part else self.column

    def numbers(self, table: Table) -> Vector:
        if self.part:
            return table.dates[self.column]
        return table.numbers[:, table.schema.spans[self.column].start]

    def categories(self, table: Table) -> Categories:
        if self.part:
            return dates.CYCLES[self.part](table.local_dates(self.column))
        return table.categories[self.column]


def sources_of(schema: Schema) -> dict[Source, bool]:
    """Every single number or category that the columns give, and whether it is a number."""
    sources = {}
    for column in schema.columns:
        if column.type == "date":
            sources[Source(column.name, TREND)] = True
            sources |= {Source(column.name, cycle): False for cycle in dates.CYCLES}
        elif column.type in ("number", "category"):
            sources[Source(column.name)] = column.type == "number"
    return sources
