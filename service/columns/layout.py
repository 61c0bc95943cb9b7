"""What a model remembers of its training file, in order to read later rows the same way."""

from functools import cached_property

from pydantic import BaseModel

from model_core.table import Column, Schema
from service.columns.spellings import Speller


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
    spellings: dict[str, list[str]] = {}  # each category's levels that other spellings merge into
    flags: dict[str, list[str]] = {}  # the two levels of a category that means no or yes
    gap_words: dict[str, str] = {}  # such as "NA", for a category in which it is not a level

    @cached_property
    def table_schema(self) -> Schema:
        return Schema(tuple(self.columns), self.named)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def only_numbers(self) -> bool:
        return len(self.table_schema.spans) == len(self.columns)

    @cached_property
    def spellers(self) -> dict[str, Speller]:
        categories = (column.name for column in self.columns if column.type == "category")
        return {
            name: Speller(self.spellings.get(name, []), self.flags.get(name, []))
            for name in categories
        }
