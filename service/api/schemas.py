"""The shapes of JSON replies, for the OpenAPI document. Tests hold the real replies to them."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from model_core.reports import Difference, Disagreement, Explanation, Metrics
from model_core.table import Label
from service.columns import Layout
from service.registry.report import NoticeFields


class Answer(BaseModel):
    model: str
    version: int
    warnings: list[str] = Field([], description="Present when there are any.")
    notices: list[NoticeFields] = Field([], description="One for each of `warnings`, as data.")


class VersionLayout(BaseModel):
    model: str
    version: int
    layout: Layout

    @property
    def title(self) -> str:
        return f"model '{self.model}' version {self.version}"


class Ranked(Answer):
    kept: dict[str, list[Any]] = Field({}, description="With `keep`: those cells, by column.")
    top_classes: list[list[Label]] = Field([], description="With `top_k`: best first, by row.")
    top_probabilities: list[list[float]] = Field([], description="With `top_k`.")


class ClassThreshold(BaseModel):
    label: Label
    threshold: float | None = Field(description="`null` if the class is never answered.")


class Predictions(Ranked):
    predictions: list[Label | None] = Field(description="`null` where the model abstains.")
    confidence: list[float] = Field(description="The probability of that class.")
    threshold: float | None = Field(None, description="When abstaining: the least confidence.")
    class_thresholds: list[ClassThreshold] = Field(
        [], description="With `min_precision`: the classes that would miss it at `threshold`."
    )


class Probabilities(Ranked):
    classes: list[Label] = Field([], description="Left out with `top_k`.")
    probabilities: list[list[float]] = Field([], description="By row, in the order of `classes`.")


class Explanations(Answer):
    explanations: list[Explanation]


class Evaluation(Answer):
    metrics: Metrics
    cost: float | None = Field(None, description="With `cost`: the answers' mean cost for a row.")
    cost_of_most_probable: float | None = Field(None, description="The same, had it been ignored.")
    dropped_rows: int = Field(description="Rows with no label.")


class Differences(BaseModel):
    """The second version minus the first, with paired 95% intervals."""

    accuracy: Difference | None
    log_loss: Difference | None
    brier: Difference | None


class VersionComparison(BaseModel):
    model: str
    versions: list[int]
    metrics: list[Metrics] = Field(description="In the order of `versions`.")
    differences: Differences
    unfair: str | None = Field(description="Why the log-losses cannot be compared, if so.")
    n_disagreements: int
    disagreements: list[Disagreement] = Field(description="The first 1,000.")
    dropped_rows: int
    warnings: list[str] = Field([], description="Present only when there are any.")
    notices: list[NoticeFields] = Field([], description="One for each of `warnings`, as data.")


class Shape(BaseModel):
    """A function of one column: straight between knots and flat beyond them, or by level."""

    column: str
    knots: list[float] = Field([], description="Of a number. A date's are days since 1970.")
    levels: list[str] = Field([], description="Of a category.")
    values: list[float] = Field(description="At each knot or level.")
    gap: float
    other: float | None = Field(None, description="At any other level.")


class Theta(Answer):
    classes: list[Label]
    features: list[str]
    theta: list[list[float]] = Field(description="Features × classes, in the caller's units.")
    intercept: list[float]
    shapes: dict[str, Shape] = Field({}, description="With curves or pairs: each shape, by name.")
    products: dict[str, list[str]] = Field(
        {}, description="With curves or pairs: the shapes whose product each of their features is."
    )


class LiveVersion(BaseModel):
    model: str
    live_version: int | None


class ModelSummary(LiveVersion):
    versions: list[int]
    error: str | None = Field(None, description="Why the model cannot be read, if so.")


class ModelList(BaseModel):
    models: list[ModelSummary]


class Change(BaseModel):
    action: str = Field(description="publish, promote, rollback or delete.")
    version: int | None
    at: datetime
    live: bool = Field(description="Whether it made this version live.")
    reason: str | None


class ModelHistory(LiveVersion):
    rollback_version: int | None = Field(description="The version that a rollback returns to.")
    versions: list[int]
    history: list[Change]
