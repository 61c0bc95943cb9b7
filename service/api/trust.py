"""`/explain`, `/evaluate` and `/compare`: why a version answers as it does, and how well."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import orjson

from model_core import evaluation
from model_core.errors import InvalidData, quote
from model_core.explain import TOP_PAIRS, explain_blocks
from model_core.features.encoded import Notes
from model_core.judging.costs import costs_of, mean_cost
from model_core.notices import Notice, render
from model_core.table import Dataset
from service.api import examples, explanations
from service.api.parameters import CompareOptions, EvaluateOptions, ExplainOptions, LabelOptions
from service.api.predictions import unlabelled_body
from service.api.schemas import Evaluation, Explanations, VersionComparison
from service.api.scoring import label_size, read_request, read_rows, title, width_effort
from service.columns import parse_labelled
from service.formats import MatrixData, RawMatrix, RawTable, RowsData, Upload
from service.registry import Version
from service.server.exchange import Reply
from service.server.openapi import Schema, data_body, object_of
from service.server.replies import json_reply
from service.server.routing import Router
from service.server.scheduler import LOOP_EFFORT, Call, Place

router = Router("Understand")

PART_EFFORT = 20


def _labelled_body(options: type[LabelOptions], bodies: Mapping[str, Any]) -> Schema:
    shapes = (object_of(data, options) for data in (MatrixData, RowsData))
    return data_body(*shapes, examples=bodies, csv=examples.LABELLED_CSV)


@router.work(
    "POST",
    "/explain",
    options=ExplainOptions,
    body=unlabelled_body(ExplainOptions),
    reply=Explanations,
)
def explain(upload: Upload, call: Call, place: Place) -> Reply:
    """What each column adds to the winner's log-odds. With the baseline, they sum to it."""
    data, options = read_request(upload, call, place, ExplainOptions)
    version = place.load(options.model, options.version)
    model, columns = version.model, version.layout.columns
    words = options.top_words * sum(column.type == "text" for column in columns)
    pairs = TOP_PAIRS * (version.report.fit.form == "pairs")
    parts = len(data) * (len(columns) + words + pairs + 2)
    place.admit(
        reply_values=2 * parts * label_size([*version.layout.names, *map(str, model.classes)]),
        effort=PART_EFFORT * parts + len(data) * len(model.classes),
        width_effort=2 * width_effort(len(data), version, options),
    )
    rows, notes = read_rows(data, version, options, place), Notes()
    blocks = explain_blocks(model, rows, notes, options.against, options.top_words)
    written = explanations.write(blocks, model.classes)
    return json_reply(version, {"explanations": written}, notes.notices(rows))


@router.work(
    "POST",
    "/evaluate",
    options=EvaluateOptions,
    body=_labelled_body(EvaluateOptions, examples.LABELLED),
    reply=Evaluation,
)
def evaluate(upload: Upload, call: Call, place: Place) -> Reply:
    """A version's metrics on labelled rows."""
    data, options = read_request(upload, call, place, EvaluateOptions)
    version = place.load(options.model, options.version)
    rows, dropped = _labelled_rows(data, version, options, place)
    metrics, notices = evaluation.evaluate(version.model, rows)
    fields = {"metrics": metrics, "dropped_rows": dropped}
    if options.cost:
        costs = costs_of(options.cost, version.model.classes)
        fields["metrics"] = cheapest = evaluation.evaluate(version.model, rows, costs)[0]
        fields["cost"] = mean_cost(cheapest, costs)
        fields["cost_of_most_probable"] = mean_cost(metrics, costs)
    return json_reply(version, fields, notices)


@router.work(
    "POST",
    "/compare",
    options=CompareOptions,
    body=_labelled_body(CompareOptions, examples.COMPARED),
    reply=VersionComparison,
)
def compare(upload: Upload, call: Call, place: Place) -> Reply:
    """Two versions on the same labelled rows, with paired intervals for their differences."""
    data, options = read_request(upload, call, place, CompareOptions)
    if len(options.versions) != 2:
        raise InvalidData(
            f"Option versions is {quote(options.versions)}. Name two, as in versions=1&versions=2.",
            "invalid_option",
        )
    first, second = (place.load(options.model, number) for number in options.versions)
    # Both versions must be judged by the same labels and weights, whatever each was trained on.
    shared = {
        "target": second.layout.target or first.layout.target,
        "weight": second.layout.weight or first.layout.weight,
    }
    first, second = (replace(v, layout=v.layout.model_copy(update=shared)) for v in (first, second))
    first_rows, dropped = _labelled_rows(data, first, options, place)
    second_rows, _ = _labelled_rows(data, second, options, place)
    result = evaluation.compare(first.model, first_rows, second.model, second_rows)
    document: dict[str, object] = {
        "model": first.name,
        "versions": options.versions,
        "metrics": result.metrics,
        "differences": {name: getattr(result, name) for name in ("accuracy", "log_loss", "brier")},
        "unfair": result.unfair,
        "n_disagreements": result.n_disagreements,
        "disagreements": result.disagreements,
        "dropped_rows": dropped,
    }
    if notices := [*_overlap(first, first_rows), *_overlap(second, second_rows), *result.notices]:
        document |= render(notices)
    return Reply(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY), model=first.name)


def _overlap(version: Version, rows: Dataset) -> list[Notice]:
    if not (share := version.prints and version.prints.share_of(rows.table)):
        return []
    message = (
        f"About {share:.0%} of these rows are training rows of version {version.number}, which "
        "flatters it. Compare on rows that neither version has seen."
    )
    return [Notice("training_rows", message, count=round(share * len(rows)))]


def _labelled_rows(
    data: RawTable | RawMatrix, version: Version, options: LabelOptions, place: Place
) -> tuple[Dataset, int]:
    classes = version.model.classes
    place.admit(reply_values=len(classes), effort=LOOP_EFFORT + len(data) * len(classes))
    return parse_labelled(
        data,
        version.layout,
        options,
        target=options.target,
        weight=options.weight,
        absent=options.absent,
        model=title(version),
        classes=classes,
    )
