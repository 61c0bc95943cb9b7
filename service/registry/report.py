"""What is known of a version: the reply to `/train`, and to a later request for that version."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from model_core.errors import quote_some
from model_core.notices import Notice, render
from model_core.options import WeightKind
from model_core.reports import (
    Difference,
    EmbeddingStep,
    FitReport,
    FormStep,
    Metrics,
    PathPoint,
    Report,
    SearchPoint,
    SuspectRow,
)
from model_core.table import ColumnType, Label
from service.columns import TrainingData
from service.registry.log import ModelState


class ColumnReport(BaseModel):
    name: str
    type: ColumnType | Literal["ignored"]
    reason: str | None = None


class NoticeFields(BaseModel):
    code: str = Field(description="Stable, unlike the wording of the warning.")
    column: str | None = None
    rows: list[int] = Field([], description="The first few rows that it concerns, from 1.")
    count: int = Field(default=0, description="All the rows that it concerns; 0 if it names none.")


class Evidence(BaseModel):
    """The new version against the live one on the validation rows. Differences are new − live."""

    against: int = Field(description="The version that was live.")
    live_metrics: Metrics | None = None
    log_loss: Difference | None = None
    accuracy: Difference | None = None
    brier: Difference | None = None
    n_disagreements: int | None = None
    on_shared_classes: bool = Field(
        default=False, description="The classes differ, so `log_loss` is on those that both know."
    )
    unfair: str | None = Field(
        default=None, description="Why no fair comparison is possible, if so."
    )


class Extension(BaseModel):
    version: int = Field(description="The version whose stored rows this one began with.")
    added_rows: int
    replaced_rows: int = Field(description="Stored rows that gave way to a new row of their `id`.")


class TrainingReport(BaseModel):
    """The part of a report that never changes, and is stored in the manifest."""

    classes: list[Label]
    n_rows: int
    dropped_rows: int
    repeated_rows: int | None = Field(description="Copies of an earlier row, held out with it.")
    weight_kind: WeightKind
    n_features: int
    columns: list[ColumnReport]
    fit: FitReport
    metrics: Metrics | None = Field(description="On held-out rows; null with `validate=false`.")
    validation: Metrics | None = Field(
        default=None, description="On the `validation` rows, if any."
    )
    comparison: Evidence | None = None
    extension: Extension | None = None
    search: list[SearchPoint]
    path: list[PathPoint] = Field(description="With `l1=auto`: each value that was tried.")
    forms: list[FormStep] = Field(description="What each form that was tried gained.")
    embeddings: list[EmbeddingStep] = Field(
        [], description="What embedding each text column gained."
    )
    suspect_rows: list[SuspectRow] = Field(description="Labels that may be wrong, worst first.")
    source: dict[str, Any] = Field(description="The format of the data, and how it was read.")
    options: dict[str, Any] = Field(description="The options that the request gave or inherited.")
    warnings: list[str]
    notices: list[NoticeFields] = Field(description="One for each of `warnings`, as data.")

    def add(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            self.warnings.append(notice.message)
            self.notices.append(NoticeFields(**notice.fields()))

    @classmethod
    def of_training(cls, data: TrainingData, report: Report, options: dict[str, Any]) -> Self:
        columns = [ColumnReport(**column) for column in data.columns]
        constant = set(report.constant_columns)
        for column in columns:
            if column.name in constant:
                column.reason = "constant, so it has no effect"
        # The fit's own report gives every field that has the same name here.
        fields = vars(report) | render(data.notices + report.notices)
        return cls(
            **fields,
            dropped_rows=data.dropped_rows,
            columns=columns,
            source=data.source,
            options=options,
        )


class Standing(BaseModel):
    model: str
    version: int
    live: bool
    reason: str | None = Field(description="Why it did or did not go live when it was trained.")
    created: datetime


class VersionReport(TrainingReport, Standing):
    @classmethod
    def of(cls, state: ModelState, number: int, report: TrainingReport) -> Self:
        published = state.versions[number]
        whole = cls(
            model=state.name,
            version=number,
            live=state.live == number,
            reason=published.reason,
            created=published.at,
            **dict(report),
        )
        if rivals := published.rivals:
            message = (
                f"Version {quote_some(rivals, len(rivals))} also extends version "
                f"{published.extends}, and this one lacks the rows that it added. To have both, "
                "extend one with the other's new rows."
            )
            whole.add([Notice("rows_left_out", message)])
        return whole
