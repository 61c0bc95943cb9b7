"""`/effects`: the curves and pairs that a version has learned, ready to plot."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from model_core.effects import EffectAxis, effect_of, learned_sizes
from model_core.features.dates import as_text
from model_core.options import Repeatable
from model_core.table import Label
from service.api.models import options_and_version
from service.api.parameters import Options
from service.api.schemas import Answer
from service.formats import Upload
from service.server.exchange import Reply
from service.server.replies import json_reply
from service.server.routing import Router
from service.server.scheduler import LOOP_EFFORT, Call, Place

router = Router("Models")

MOST_PAIR_POINTS = 65 * 65


class EffectOptions(Options):
    column: Annotated[list[str], Repeatable] = Field(
        [],
        description="A number, category or date, or a part of one such as `signup.month`. Two give "
        "their pair. With none, the reply lists what was learned.",
    )


class Axis(BaseModel):
    column: str
    type: Literal["number", "date", "category"]
    values: list[float | str | None] = Field(description="In order. A last `null` is a gap.")


class Learned(BaseModel):
    columns: list[str] = Field(description="One for a curve, and two for a pair.")
    size: float = Field(description="How far it moves a logit, as a root mean square.")


class Effects(Answer):
    classes: list[Label] = Field([])
    axes: list[Axis] = Field([], description="One for each `column`.")
    effects: list[list[float]] | list[list[list[float]]] = Field(
        [], description="What is added to the logit: by class, then along each axis."
    )
    learned: list[Learned] = Field([], description="With no `column`; the largest first.")


@router.work(
    "GET", "/models/{model}/versions/{version}/effects", options=EffectOptions, reply=Effects
)
def get_effects(upload: Upload, call: Call, place: Place) -> Reply:
    """A column's learned effect on each class, over its range or levels; or a pair's."""
    options, version = options_and_version(call, place, EffectOptions)
    names, model, n_features = options.column, version.model, version.report.n_features
    size = len(model.classes) * (MOST_PAIR_POINTS if len(names) > 1 else n_features * len(names))
    place.admit(reply_values=size, effort=LOOP_EFFORT + n_features + size)
    if not names:
        sizes = {
            columns: np.sqrt(np.mean(by_class**2))
            for columns, by_class in learned_sizes(model).items()
        }
        learned = [{"columns": c, "size": sizes[c]} for c in sorted(sizes, key=lambda c: -sizes[c])]
        return json_reply(version, {"learned": learned})
    effect = effect_of(model, names)
    axes = list(map(_as_sent, effect.axes))
    return json_reply(version, {"classes": model.classes, "axes": axes, "effects": effect.effects})


def _as_sent(axis: EffectAxis) -> dict[str, Any]:
    values = as_text(np.array(axis.values, float)) if axis.type == "date" else axis.values
    return {"column": axis.column, "type": axis.type, "values": values}
