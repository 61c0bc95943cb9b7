"""A version as a statistician reads it: coefficients, marginal effects and tests."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated, Any

from pydantic import BaseModel, Field

from model_core import reports
from model_core.coefficients import Margin, TermTest, coefficient_table, margin_table, term_tests
from model_core.errors import InvalidData, quote
from model_core.notices import Notice
from model_core.options import Repeatable
from model_core.table import Label
from service.api.models import options_and_version
from service.api.parameters import Options
from service.api.schemas import Answer
from service.formats import Upload, write_csv
from service.registry import Version
from service.server.exchange import JSON, Reply
from service.server.replies import CSV, file_reply, json_reply, wanted
from service.server.routing import Router
from service.server.scheduler import LOOP_EFFORT, Call, Place

router = Router("Models")

VERSION = "/models/{model}/versions/{version}"
PAGE = 10_000


class MarginOptions(Options):
    baseline: Annotated[list[str], Repeatable] = Field(
        [], description="A category's baseline level, as `ses:low`. By default, its first."
    )


class CoefficientOptions(MarginOptions):
    reference: str | None = Field(
        None, description="The class that the others are set against. By default, the first."
    )
    offset: int = Field(0, ge=0, lt=2**63, description="Coefficients to skip.")
    limit: int | None = Field(
        None, ge=1, lt=2**63, description="Coefficients to give: by default 10,000, or as CSV, all."
    )


class Estimate(BaseModel):
    label: Label = Field(alias="class")
    term: str
    estimate: float
    std_error: float | None
    z: float | None
    p_value: float | None
    ci_low: float | None
    ci_high: float | None


class Coefficient(Estimate):
    estimate: float = Field(description="Log-odds against the reference class, per unit.")
    odds_ratio: float | None


class Coefficients(Answer):
    reference: Label
    baselines: dict[str, str]
    log_likelihood: float
    aic: float | None
    bic: float | None
    reason: str | None = Field(description="Why standard errors, AIC and BIC are null, if so.")
    total: int = Field(description="Coefficients on all pages.")
    next_offset: int | None = Field(description="The `offset` of the next page, if there is one.")
    coefficients: list[Coefficient]


class Margins(Answer):
    baselines: dict[str, str]
    margins: list[Estimate] = Field(description="Per unit of a number, or from a baseline level.")


class Tests(Answer):
    tests: list[TermTest]


@router.work(
    "GET", f"{VERSION}/coefficients", options=CoefficientOptions, reply=Coefficients, also=[CSV]
)
def get_coefficients(upload: Upload, call: Call, place: Place) -> Reply:
    """Log-odds against a reference class. With `l2=0`, standard errors and p-values too."""
    options, version = options_and_version(call, place, CoefficientOptions)
    is_json = wanted(call, CSV) == JSON
    at_most = (version.report.n_features + 1) * (len(version.model.classes) - 1)
    limit = min(options.limit or (PAGE if is_json else at_most), at_most)
    _admit(place, limit)
    baselines = _baselines(version, options)
    table = coefficient_table(version.model, options.reference, baselines, options.offset, limit)
    columns = _columns(reports.Coefficient, table.coefficients)
    if not is_json:
        return _csv_reply(version, columns, table.reason)
    end = options.offset + len(table.coefficients)
    page = {"next_offset": end if end < table.total else None, "coefficients": _rows(columns)}
    return json_reply(version, vars(table) | page)


@router.work("GET", f"{VERSION}/margins", options=MarginOptions, reply=Margins, also=[CSV])
def get_margins(upload: Upload, call: Call, place: Place) -> Reply:
    """With `l2=0`: how each input moves each class's probability, on average over training rows."""
    options, version = options_and_version(call, place, MarginOptions)
    margins = version.model.likelihood.margins
    _admit(place, margins.estimates.size if margins else 0)
    table = margin_table(version.model, _baselines(version, options))
    columns = _columns(Margin, table.margins)
    if wanted(call, CSV) == CSV:
        return _csv_reply(version, columns)
    return json_reply(version, {"baselines": table.baselines, "margins": _rows(columns)})


@router.work("GET", f"{VERSION}/tests", reply=Tests, also=[CSV])
def get_tests(upload: Upload, call: Call, place: Place) -> Reply:
    """With `l2=0`: for each column or product, whether the model would fit as well without it."""
    _, version = options_and_version(call, place, Options)
    _admit(place, len(version.model.likelihood.statistics or ()))
    columns = _columns(TermTest, term_tests(version.model))
    if wanted(call, CSV) == CSV:
        return _csv_reply(version, columns)
    return json_reply(version, {"tests": _rows(columns)})


def _admit(place: Place, n_rows: int) -> None:
    values = n_rows * len(Coefficient.model_fields)
    place.admit(reply_values=values, effort=LOOP_EFFORT + 4 * values)


def _columns(kind: type[Any], records: Sequence[Any]) -> dict[str, list[Any]]:
    names = (field.name for field in fields(kind))
    return {
        "class" if name == "label" else name: [getattr(record, name) for record in records]
        for name in names
    }


def _rows(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _csv_reply(version: Version, columns: dict[str, list[Any]], reason: str | None = None) -> Reply:
    """A saved file keeps no headers, so its first row also says why cells are empty."""
    if reason:
        columns["reason"] = [None if row else reason for row in range(len(columns["term"]))]
    notices = [Notice("no_standard_errors", reason)] if reason else []
    return file_reply(version, write_csv(list(columns), list(columns.values())), CSV, notices)


def _baselines(version: Version, options: MarginOptions) -> dict[str, str]:
    """A column's name and its level may both hold colons."""
    baselines = {}
    for pair in options.baseline:
        names = [name for name in version.layout.names if pair.startswith(f"{name}:")]
        name = max(names, key=len, default=pair.partition(":")[0])
        if name == pair:
            raise InvalidData(
                f"Option baseline is {quote(pair)}. Write it as column:level, such as ses:low.",
                "invalid_option",
            )
        baselines[name] = pair[len(name) + 1 :]
    return baselines
