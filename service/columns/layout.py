"""What a model remembers of its training file, in order to read later rows the same way."""

from functools import cached_property

from pydantic import BaseModel

from model_core.table import Column, Schema
from service.formats.encodings import CodePage


class Layout(BaseModel):
    columns: list[Column]
    named: bool = True  # false for a bare matrix, whose names are ours
    target: str | None = None
    weight: str | None = None
    # The columns of an X as wide as the training data, where those differ from the inputs.
    positions: list[str] = []
    decimal: str | None = None  # None if the training data never showed one
    date_order: str | None = None
    delimiter: str | None = None
    units: dict[str, str] = {}  # such as "kg" or "$", where the numbers were written with one
    aliases: dict[str, dict[str, str]] = {}  # for each category: see `spellings.respell`
    gaps: dict[str, list[str]] = {}  # the values that stand for a missing one
    code_page: CodePage | None = None  # None if the training data was Unicode
    local_times: bool = True  # whether a date's month, weekday and hour are those written, or UTC's

    @cached_property
    def table_schema(self) -> Schema:
        return Schema(tuple(self.columns), self.named)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def only_numbers(self) -> bool:
        return len(self.table_schema.spans) == len(self.columns)
