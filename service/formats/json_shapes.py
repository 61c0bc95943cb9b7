"""The shapes of data in a JSON body. Any other key beside them is an option."""

from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

# Lists stop at their first fault, so that a million wrong cells do not become a million errors.
Numbers: TypeAlias = Annotated[list[float | None], Field(fail_fast=True)]


class MatrixData(BaseModel):
    """Rows of numbers."""

    model_config = ConfigDict(strict=True)

    X: list[Numbers] = Field(
        fail_fast=True, description="Rows of equal length. `null` is a missing value."
    )
    y: Annotated[list[str | int | bool | float | None], Field(fail_fast=True)] | None = Field(
        None, description="Each row's label: all strings, all integers or all booleans."
    )
    feature_names: Annotated[list[str], Field(fail_fast=True)] | None = Field(
        None, description="A name for each column of `X`. Named columns are matched by name."
    )
    sample_weight: Numbers | None = Field(
        None, description="Each row's weight, 0 or more. A weight of 2 is a repeated row."
    )


class RowsData(BaseModel):
    """Records with named fields."""

    model_config = ConfigDict(strict=True)

    rows: list[dict[str, Any]] = Field(
        fail_fast=True,
        description="One object for each row. A value is a number, a string, a boolean, "
        "an array of numbers, or `null` for a missing one.",
    )
