"""Options, from the query string or from beside the data. One model checks both."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qs

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from model_core.errors import InvalidData, quote
from model_core.options import Repeatable
from model_core.options import refusal_of as refusal_of
from model_core.options import unknown_option as unknown_option
from service.formats import ReadOptions

Given = TypeVar("Given", bound=BaseModel)

VersionNumber = Annotated[int, Field(ge=1, lt=2**63)]
LabelOption = str | int | bool | None


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class RowOptions(ReadOptions, Options):
    model: str = Field("default", description="The model's name.")
    absent: Literal["error", "impute"] = Field(
        "error", description="Refuse rows that lack one of the model's columns, or impute it."
    )


class VersionOptions(RowOptions):
    version: VersionNumber | None = Field(None, description="By default, the live version.")


class ProbabilityOptions(VersionOptions):
    top_k: int | None = Field(
        None, ge=1, description="Give each row's most probable classes, this many, best first."
    )


class PredictOptions(ProbabilityOptions):
    min_confidence: float | None = Field(
        None, ge=0, le=1, description="Answer `null` for rows with less confidence than this."
    )
    min_precision: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Answer `null` for as many unsure rows as it takes for the rest to be right "
        "this often, judged by a 95% lower bound on held-out rows.",
    )


class ExplainOptions(VersionOptions):
    against: LabelOption = Field(
        None,
        description="A losing class to weigh the winner against. By default, the runner-up.",
    )
    top_words: int = Field(10, ge=0, le=1000, description="Words to list for each text column.")


class LabelOptions(RowOptions):
    target: str | None = Field(None, description="The column of labels. By default, as trained.")
    weight: str | None = Field(None, description="A column of row weights.")


class EvaluateOptions(LabelOptions, VersionOptions):
    pass


class CompareOptions(LabelOptions):
    versions: Annotated[list[VersionNumber], Repeatable] = Field(
        [], description="The two versions. Differences are the second minus the first."
    )


class CoefficientOptions(Options):
    reference: str | None = Field(
        None, description="The class that the others are set against. By default, the first."
    )
    baseline: Annotated[list[str], Repeatable] = Field(
        [], description="A category's baseline level, as `ses:low`. By default, its first."
    )
    offset: int = Field(0, ge=0, lt=2**63, description="Coefficients to skip.")
    limit: int | None = Field(
        None, ge=1, lt=2**63, description="Coefficients to give: by default 10,000, or as CSV, all."
    )


class PromoteOptions(Options):
    version: VersionNumber = Field(description="The version to make live.")


@lru_cache(maxsize=1024)
def from_query(shape: type[Given], query: bytes) -> Given:
    return validate(shape, split_query(query))


def combine(shape: type[Given], query: bytes, beside_data: Mapping[str, Any]) -> Given:
    in_query = split_query(query) if query else {}
    options = validate(shape, {**in_query, **beside_data})
    for name in in_query.keys() & beside_data.keys():
        if validate(shape, {**in_query, **beside_data, name: in_query[name]}) != options:
            raise InvalidData(
                f"Option {name} is {quote(in_query[name])} in the query, but "
                f"{quote(beside_data[name])} in the body. Give it once.",
                "invalid_option",
            )
    return options


def split_query(query: bytes) -> dict[str, str | list[str]]:
    lists = parse_qs(query.decode(errors="replace"), keep_blank_values=True)
    return {name: values if len(values) > 1 else values[0] for name, values in lists.items()}


def validate(shape: type[Given], given: Mapping[str, Any]) -> Given:
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        known = [field.alias or name for name, field in shape.model_fields.items()]
        raise refusal_of(error.errors(include_url=False), known) from None
