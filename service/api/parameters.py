"""The options of each route."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from model_core.options import NonNegative, Repeatable, pairs
from service.formats import ReadOptions
from service.registry.promotion import ExpectLive

VersionNumber = Annotated[int, Field(ge=1, lt=2**63)]
LabelOption = str | int | bool | None


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class RowOptions(ReadOptions, Options):
    model: str = Field("default", description="The model's name.")
    absent: Literal["error", "impute"] = Field(
        "error", description="Refuse rows that lack one of the model's columns, or impute it."
    )

    @property
    def reading_version(self) -> int | None:
        """The one whose code page applies to the body."""
        return None


class VersionOptions(RowOptions):
    version: VersionNumber | None = Field(None, description="By default, the live version.")

    @property
    def reading_version(self) -> int | None:
        return self.version


class LayoutOptions(Options):
    model: str = Field("default", description="The model's name.")
    version: VersionNumber | None = Field(None, description="By default, the live version.")


class ProbabilityOptions(VersionOptions):
    top_k: int | None = Field(
        None, ge=1, description="Give each row's most probable classes, this many, best first."
    )
    keep: Annotated[list[str], Repeatable] = Field(
        [], description="Columns to copy, unchanged, beside each answer; `*` for all."
    )


class CostOptions(Options):
    cost: Annotated[dict[str, NonNegative], pairs("fraud:50")] = Field(
        {},
        description="Answer with the least expected cost. With `fraud:50`, missing that class "
        "costs 50, and missing any other 1. May be repeated, or a map.",
    )


class PredictOptions(CostOptions, ProbabilityOptions):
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


class EvaluateOptions(CostOptions, LabelOptions, VersionOptions):
    pass


class CompareOptions(LabelOptions):
    versions: Annotated[list[VersionNumber], Repeatable] = Field(
        [], description="The two versions. Differences are the second minus the first."
    )

    @property
    def reading_version(self) -> int | None:
        return self.versions[-1] if self.versions else None


class RollbackOptions(Options):
    expect_live: ExpectLive = None


class PromoteOptions(RollbackOptions):
    version: VersionNumber = Field(description="The version to make live.")
