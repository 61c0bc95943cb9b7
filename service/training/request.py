"""Every option of `/train`, whether it came in the query or beside the data."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, create_model, field_validator

from model_core.options import TrainOptions
from service.columns import ColumnOptions
from service.registry.promotion import ExpectLive, Promote

# The library's options, as a model. `validate` becomes `validate_`, as pydantic has that name.
_SHAPING: dict[str, Any] = {
    name + "_" * hasattr(BaseModel, name): Annotated[field.annotation, field, Field(alias=name)]
    for name, field in TrainOptions.__pydantic_fields__.items()  # type: ignore[attr-defined]
}


class TrainRequest(create_model("Shaping", **_SHAPING), ColumnOptions):  # type: ignore[misc]
    model_config = ConfigDict(extra="forbid", serialize_by_alias=True, validate_default=True)

    model: str = Field("default", description="The model that gets a new version.")
    store_rows: bool = Field(False, description="Keep the training rows with the version.")
    extend: Literal["live"] | PositiveInt | None = Field(
        None,
        description="`live`, or a version that stored its rows: train on those and the body's, "
        "with its options unless they are given again. A row replaces any with its `id`.",
    )
    promote: Promote = Field(
        "auto", description="Whether the version goes live. `if_better` needs `validation` rows."
    )
    expect_live: ExpectLive = None
    wait: bool = Field(True, description="If false, answer 202 at once, with the job to follow.")

    @field_validator("promote", mode="before")
    @classmethod
    def _booleans_as_words(cls, given: Any) -> Any:
        return str(given).lower() if isinstance(given, bool | str) else given

    def train_options(self) -> TrainOptions:
        return TrainOptions(**self.model_dump(include=set(_SHAPING)))
