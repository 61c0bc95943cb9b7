"""The options that say what each column is for."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from model_core.options import Repeatable, pairs
from model_core.table import ColumnType
from service.columns.gaps import as_map
from service.formats import ReadOptions


class ColumnOptions(ReadOptions):
    target: str | None = Field(None, description="The column that holds the labels.")
    features: Annotated[list[str] | None, Repeatable] = Field(
        None, description="The only columns to learn from. By default, all that can help."
    )
    ignore: Annotated[list[str], Repeatable] = Field([], description="Columns to leave out.")
    types: Annotated[dict[str, ColumnType], pairs("zip:category")] = Field(
        {},
        description="Types that replace the inferred ones, each as `zip:category`, or as a map. "
        "The types are number, category, text, date and vector.",
    )
    id: str | None = Field(None, description="A column that names the rows. It is never an input.")
    gaps: Annotated[dict[str, list[str]], BeforeValidator(as_map)] = Field(
        {},
        description="Values that stand for a missing one, now and when predicting: each as "
        "`age:-9999`, or as a map.",
    )
    missing: Literal["impute", "drop"] = Field(
        "impute", description="Fill gaps in and flag them, or train on complete rows only."
    )
    weight: str | None = Field(
        None, description="A column of row weights. A weight of 2 is a repeated row."
    )
