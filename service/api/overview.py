"""A version at a glance, however large it is: what it takes, and what moves each class most."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from model_core.arrays import Mask
from model_core.features.categories import CategoryEncoder
from model_core.features.encoders import Encoders, Part
from model_core.features.grams import FRAGMENT_MARK
from model_core.features.numbers import NumberEncoder
from model_core.features.text import TextEncoder
from model_core.table import ColumnType, Label, Schema, position_of
from service.api.models import named_version
from service.api.parameters import Options
from service.api.schemas import Answer
from service.formats import Upload
from service.server.exchange import Reply
from service.server.query import from_query
from service.server.replies import json_reply
from service.server.routing import Router
from service.server.scheduler import LOOP_EFFORT, Call, Place

router = Router("Models")


class Input(BaseModel):
    name: str
    type: ColumnType
    unit: str | None = Field(description="What training's numbers were written with, as `kg`.")
    mean: float | list[float] | str | None = Field(None, description="Of numbers, vectors, dates.")
    levels: list[str] | None = Field(None, description="The categories that the model knows.")


class Inputs(Answer):
    inputs: list[Input]


class StrongestOptions(Options):
    label: str | None = Field(None, alias="class", description="By default, the first class.")
    limit: int = Field(20, ge=1, le=1000, description="Terms to give.")


class Term(BaseModel):
    term: str
    estimate: float = Field(description="θ: log-odds against the average class, per unit.")
    step: float = Field(description="The units that training scaled to 1.")
    effect: float = Field(description="`estimate` × `step`, which is comparable between terms.")


class Strongest(Answer):
    label: Label = Field(alias="class")
    terms: list[Term] = Field(description="The largest `effect` first, whatever its sign.")


@router.work("GET", "/models/{model}/versions/{version}/inputs", reply=Inputs)
def get_inputs(upload: Upload, call: Call, place: Place) -> Reply:
    """The columns that a version takes, with their training means and known categories."""
    from_query(Options, call.query)
    version = named_version(call, place)
    place.admit(reply_values=version.report.n_features, effort=version.report.n_features)
    layout, learnt = version.layout, {}
    for part in version.model.encoders.parts:
        learnt.update(_learnt(part, layout.table_schema))
    inputs = [
        {"name": c.name, "type": c.type, "unit": layout.units.get(c.name), **learnt.get(c.name, {})}
        for c in layout.columns
    ]
    return json_reply(version, {"inputs": inputs})


@router.work(
    "GET", "/models/{model}/versions/{version}/strongest", options=StrongestOptions, reply=Strongest
)
def get_strongest(upload: Upload, call: Call, place: Place) -> Reply:
    """The terms that move one class most. Numbers are ranked per standard deviation."""
    options, version = from_query(StrongestOptions, call.query), named_version(call, place)
    place.admit(reply_values=4 * options.limit, effort=LOOP_EFFORT + version.report.n_features)
    model, encoders = version.model, version.model.encoders
    k = 0 if options.label is None else position_of(options.label, model.classes, "class")
    estimates = model.theta[:, k]
    scales = encoders.scales[encoders.intercept :]
    steps = np.divide(1, scales, out=np.zeros(len(scales)), where=scales > 0)  # 0 for a constant
    effects, names = estimates * steps * _is_legible(encoders), model.feature_names
    terms = [
        {"term": names[at], "estimate": estimates[at], "step": steps[at], "effect": effects[at]}
        for at in np.argsort(-np.abs(effects), kind="stable")[: options.limit]
        if effects[at]
    ]
    return json_reply(version, {"class": model.classes[k], "terms": terms})


def _is_legible(encoders: Encoders) -> Mask:
    """False for fragments of words, a dozen of which would stand for each word."""
    legible = np.ones(encoders.width, bool)
    for part, span in zip(encoders.parts, encoders.spans, strict=True):
        if isinstance(part.encoder, TextEncoder):
            legible[span] = [not term.startswith(FRAGMENT_MARK) for term in part.encoder.terms]
    return legible[encoders.intercept :]


def _learnt(part: Part, schema: Schema) -> dict[str, dict[str, Any]]:
    """What one encoder knows of its columns."""
    match part.source, part.encoder:
        case "category", CategoryEncoder(levels=levels):
            return {part.column: {"levels": levels}}
        case "trend", NumberEncoder(means=means):
            return {part.column: {"mean": str(np.datetime64(int(means[0]), "D"))}}
        case "numbers", NumberEncoder(means=means):
            vectors = {column.name for column in schema.columns if column.type == "vector"}
            return {
                name: {"mean": (means[span] if name in vectors else means[span.start]).tolist()}
                for name, span in schema.spans.items()
            }
    return {}
