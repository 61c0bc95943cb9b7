"""The options that say what each column is for."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from model_core.table import ColumnType
from service.formats import ReadOptions


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


def _as_map(given: Any) -> Any:
    items = _as_list(given)
    if not isinstance(items, list):
        return given
    if not all(isinstance(item, str) and ":" in item for item in items):
        raise ValueError("write each as column:type, such as zip:category")
    return {name: kind.strip() for name, _, kind in (item.rpartition(":") for item in items)}


class ColumnOptions(ReadOptions):
    target: str | None = Field(None, description="The column that holds the labels.")
    features: Annotated[list[str] | None, BeforeValidator(_as_list)] = Field(
        None, description="The only columns to learn from. By default, all that can help."
    )
    ignore: Annotated[list[str], BeforeValidator(_as_list)] = Field(
        [], description="Columns to leave out."
    )
    types: Annotated[
        dict[str, ColumnType],
        BeforeValidator(_as_map, json_schema_input_type=list[str] | dict[str, ColumnType]),
    ] = Field(
        {},
        description="Types that replace the inferred ones, each as `zip:category`, or as a map. "
        "The types are number, category, text, date and vector.",
    )
    missing: Literal["impute", "drop"] = Field(
        "impute", description="Fill gaps in and flag them, or train on complete rows only."
    )
    weight: str | None = Field(
        None, description="A column of row weights. A weight of 2 is a repeated row."
    )
