"""`/predict` and `/predict_proba`."""

from functools import partial
from typing import Any

import numpy as np

from model_core.arrays import Matrix, Vector
from model_core.errors import InvalidData
from model_core.judging.abstaining import class_thresholds
from model_core.judging.costs import cheapest, costs_of
from model_core.table import Label, label_text
from service.api import examples
from service.api.parameters import LayoutOptions, PredictOptions, ProbabilityOptions, RowOptions
from service.api.schemas import Predictions, Probabilities, VersionLayout
from service.api.scoring import Kept, every_class, read_request, score
from service.columns.kept import as_json, csv_beside, kept_cells
from service.formats import MatrixData, RawMatrix, RawTable, RowsData, Upload
from service.formats.raw import Cells
from service.registry import Version
from service.server.exchange import JSON, Reply
from service.server.openapi import Schema, data_body, object_of
from service.server.query import from_query
from service.server.replies import (
    CSV,
    NPY,
    NPZ,
    file_reply,
    json_reply,
    packed_reply,
    wanted,
    write_npy,
)
from service.server.routing import Router
from service.server.scheduler import Call, Place

router = Router("Predict")

# A key for predictions opens /layout, which therefore shows no cell of the training data.
_FOR_CUTTING = {
    *("columns", "named", "positions", "units", "gaps"),
    *("decimal", "date_order", "delimiter", "code_page"),
}


def unlabelled_body(options: type[RowOptions]) -> Schema:
    shapes = (object_of(data, options) for data in (MatrixData, RowsData))
    return data_body(*shapes, examples=examples.UNLABELLED, csv=examples.UNLABELLED_CSV)


@router.work(
    "POST",
    "/predict",
    options=PredictOptions,
    body=unlabelled_body(PredictOptions),
    reply=Predictions,
    also=(CSV, NPY),
    at_once=True,
)
def predict(upload: Upload, call: Call, place: Place) -> Reply:
    """Each row's most probable class, or with `cost` the cheapest, and its probability."""
    data, options = read_request(upload, call, place, PredictOptions)
    version = place.load(options.model, options.version)
    classes, kind = version.model.classes, wanted(call, CSV, NPY)
    (threshold, raised), k = _thresholds(version, options), min(options.top_k or 0, len(classes))
    if kind == NPY and (k or threshold is not None or options.keep):
        raise _not_for_npy()
    own = _own_cells(data, options)
    keep = partial(_best, k)
    if options.cost:
        costs = costs_of(options.cost, classes)
        keep = partial(_best_and_cheapest, k, costs, version.model.class_weights)
    scores = score(data, version, options, place, keep, numbers=1 + k + len(own), labels=1 + k)
    if options.cost:
        *scores.kept, scores.winners, scores.confidence = scores.kept

    winners, confidence, notices = scores.winners, scores.confidence, scores.notices
    top = _top(scores.kept, classes)
    labels: list[Label | None] = [classes[winner] for winner in winners.tolist()]
    fields: dict[str, Any] = {"predictions": labels, "confidence": confidence}
    if threshold is not None:
        fields["threshold"] = threshold
        least = np.full(len(classes), threshold)
        for position, its in raised.items():
            least[position] = its = max(its, threshold)
            entry = {"label": classes[position], "threshold": its if its <= 1 else None}
            fields.setdefault("class_thresholds", []).append(entry)
        for row in np.flatnonzero(confidence < least[winners]).tolist():
            labels[row] = None
    if kind == JSON:
        reply = json_reply(version, _beside(own, fields | top), notices)
    elif kind == CSV:
        columns = {"prediction": labels, "confidence": confidence}
        reply = file_reply(version, _csv(own, columns, top), CSV, notices)
    else:
        reply = file_reply(version, write_npy(np.array(classes)[winners]), NPY, notices)
    reply.tally = scores.tally(classes)
    return reply


@router.work(
    "POST",
    "/predict_proba",
    options=ProbabilityOptions,
    body=unlabelled_body(ProbabilityOptions),
    reply=Probabilities,
    also=(CSV, NPY, NPZ),
    at_once=True,
)
def predict_proba(upload: Upload, call: Call, place: Place) -> Reply:
    """Each row's probability of every class."""
    data, options = read_request(upload, call, place, ProbabilityOptions)
    version = place.load(options.model, options.version)
    classes, kind = version.model.classes, wanted(call, CSV, NPY, NPZ)
    k = min(options.top_k, len(classes)) if options.top_k else 0
    if kind == NPY and (k or options.keep):
        raise _not_for_npy()
    keep = partial(_best, k) if k else every_class
    own = _own_cells(data, options)
    numbers = (k or len(classes)) + len(own)
    scores = score(data, version, options, place, keep, numbers=numbers, labels=k)
    probabilities, notices = scores.kept[-1], scores.notices

    if kind == NPY:
        reply = file_reply(version, write_npy(probabilities), NPY, notices)
    elif kind != CSV:
        every = {"classes": classes, "probabilities": probabilities}
        write = json_reply if kind == JSON else packed_reply
        reply = write(version, _beside(own, _top(scores.kept, classes) if k else every), notices)
    elif k:
        reply = file_reply(version, _csv(own, {}, _top(scores.kept, classes)), CSV, notices)
    else:
        body = csv_beside(own, list(map(label_text, classes)), list(probabilities.T))
        reply = file_reply(version, body, CSV, notices)
    reply.tally = scores.tally(classes)
    return reply


@router.work("GET", "/layout", options=LayoutOptions, reply=VersionLayout)
def get_layout(upload: Upload, call: Call, place: Place) -> Reply:
    """How a version reads a file. With it, a caller can settle a long file before cutting it."""
    options = from_query(LayoutOptions, call.query)
    version = place.load(options.model, options.version)
    place.admit(reply_values=len(version.layout.columns), effort=10 * len(version.layout.columns))
    layout = version.layout.model_dump(include=_FOR_CUTTING)
    return json_reply(version, {"layout": layout})


def _thresholds(version: Version, options: PredictOptions) -> tuple[float | None, dict[int, float]]:
    if options.min_precision is None:
        return options.min_confidence, {}
    if options.cost:
        raise InvalidData(
            "min_precision was measured for the most probable class, so it would not hold with "
            "cost. Choose min_confidence from the precision_coverage of /evaluate with that cost.",
            "invalid_option",
        )
    model = version.model
    threshold, raised = class_thresholds(model.curve, model.class_bounds, options.min_precision)
    return max(threshold, options.min_confidence or 0), raised


def _best(k: int, probabilities: Matrix) -> Kept:
    """The positions of each row's k most probable classes, and their probabilities."""
    if not k:
        return ()
    if len(probabilities) > 10 and 8 * k < probabilities.shape[1] and k <= 40:  # beats sorting
        rest, order = probabilities.copy(), np.empty((len(probabilities), k), np.intp)
        for rank in range(k):
            order[:, rank] = rest.argmax(axis=1)
            rest[np.arange(len(rest)), order[:, rank]] = -1
    else:  # a stable sort breaks ties as argmax does
        order = np.argsort(-probabilities, axis=1, kind="stable")[:, :k].copy()
    return order, np.ascontiguousarray(np.take_along_axis(probabilities, order, axis=1))


def _best_and_cheapest(k: int, costs: Vector, class_weights: Vector, probabilities: Matrix) -> Kept:
    return *_best(k, probabilities), *cheapest(probabilities, costs, class_weights)


def _top(best: Kept, classes: list[Label]) -> dict[str, Any]:
    if not best:
        return {}
    labels = np.array(classes, dtype=object)[best[0]].tolist()
    return {"top_classes": labels, "top_probabilities": best[1]}


def _own_cells(data: RawTable | RawMatrix, options: ProbabilityOptions) -> dict[str, Cells]:
    return kept_cells(data, options.keep, is_piece=bool(options.piece)) if options.keep else {}


def _beside(own: dict[str, Cells], fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"kept": as_json(own)} if own else fields


def _csv(own: dict[str, Cells], columns: dict[str, Any], top: dict[str, Any]) -> bytes:
    for rank, labels in enumerate(zip(*top.get("top_classes", ()), strict=True)):
        columns[f"class_{rank + 1}"] = labels
        columns[f"probability_{rank + 1}"] = top["top_probabilities"][:, rank]
    return csv_beside(own, list(columns), list(columns.values()))


def _not_for_npy() -> InvalidData:
    return InvalidData(
        "One .npy array cannot hold the answer to keep, top_k, min_confidence or min_precision. "
        "Accept JSON or CSV.",
        "invalid_option",
    )
