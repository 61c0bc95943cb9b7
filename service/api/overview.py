"""A version at a glance, however large it is: what it takes, and what moves each class most."""

import numpy as np
from pydantic import BaseModel, Field

from model_core.effects import learned_sizes
from model_core.features.encoder import LEARNED
from model_core.table import ColumnType, Label, position_of
from service.api.models import options_and_version
from service.api.parameters import Options
from service.api.schemas import Answer
from service.formats import Upload
from service.server.exchange import Reply
from service.server.replies import json_reply
from service.server.routing import Router
from service.server.scheduler import LOOP_EFFORT, Call, Place

router = Router("Models")

ILLEGIBLE = "fragment", "embedding", *LEARNED


class Input(BaseModel):
    name: str
    type: ColumnType
    unit: str | None = Field(description="What training's numbers were written with, as `kg`.")
    mean: float | list[float] | str | None = Field(None, description="Of numbers, vectors, dates.")
    step: float | list[float] | None = Field(None, description="What training scaled to 1.")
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
    columns: list[str] = Field(
        [], description="Of a curve or a pair, whose `effect` is a size with no sign. See /effects."
    )


class Strongest(Answer):
    label: Label = Field(alias="class")
    terms: list[Term] = Field(description="The largest `effect` first, whatever its sign.")


@router.work("GET", "/models/{model}/versions/{version}/inputs", reply=Inputs)
def get_inputs(upload: Upload, call: Call, place: Place) -> Reply:
    """The columns that a version takes, with their training means and known categories."""
    _, version = options_and_version(call, place, Options)
    place.admit(reply_values=version.report.n_features, effort=version.report.n_features)
    layout, learnt = version.layout, {}
    for encoder, _ in version.model.encoders.parts:
        learnt.update(encoder.inputs())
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
    options, version = options_and_version(call, place, StrongestOptions)
    place.admit(reply_values=4 * options.limit, effort=LOOP_EFFORT + version.report.n_features)
    model, encoders = version.model, version.model.encoders
    k = 0 if options.label is None else position_of(options.label, model.classes, "class")
    estimates = model.theta[:, k]
    scales = encoders.scales[encoders.intercept :]
    steps = np.divide(1, scales, out=np.zeros(len(scales)), where=scales > 0)  # 0 for a constant
    # A dozen fragments would stand for each word. A curve or a pair is one term, listed below.
    is_legible = [f.kind not in ILLEGIBLE for f in encoders.features[encoders.intercept :]]
    effects, names = estimates * steps * is_legible, model.feature_names
    terms = [
        {"term": names[at], "estimate": estimates[at], "step": steps[at], "effect": effects[at]}
        for at in np.argsort(-np.abs(effects), kind="stable")[: options.limit]
        if effects[at]
    ]
    for columns, sizes in learned_sizes(model).items():
        term = " × ".join(columns) + " (curve)" * (len(columns) == 1)
        terms.append(
            {"term": term, "estimate": sizes[k], "step": 1, "effect": sizes[k], "columns": columns}
        )
    terms.sort(key=lambda term: -abs(term["effect"]))
    return json_reply(version, {"class": model.classes[k], "terms": terms[: options.limit]})
