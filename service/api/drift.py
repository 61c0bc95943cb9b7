"""`/drift`: whether unlabelled rows still look like those that a version was trained on."""

from pydantic import Field

from model_core.errors import InvalidData
from model_core.judging import drift as drifting
from model_core.judging.summaries import Answers
from service.api.parameters import VersionOptions
from service.api.predictions import unlabelled_body
from service.api.schemas import Answer
from service.api.scoring import read_request, score, title
from service.formats import Upload
from service.server.exchange import Reply
from service.server.replies import json_reply
from service.server.routing import Router
from service.server.scheduler import LOOP_EFFORT, Call, Place

router = Router("Understand")


class Drift(Answer):
    drifted: bool = Field(description="Whether any column, the confidence or the classes have.")
    n_rows: int
    columns: list[drifting.ColumnDrift] = Field(
        description="`distance` is the largest change in a share of the rows, from 0 to 1."
    )
    confidence: drifting.ConfidenceDrift | None = Field(description="`null` if not validated.")
    classes: drifting.ClassDrift | None = Field(description="Of the predictions.")


@router.work(
    "POST", "/drift", options=VersionOptions, body=unlabelled_body(VersionOptions), reply=Drift
)
def drift(upload: Upload, call: Call, place: Place) -> Reply:
    """Whether rows differ from the training rows, by more than chance and by enough to matter."""
    data, options = read_request(upload, call, place, VersionOptions)
    version = place.load(options.model, options.version)
    model = version.model
    if model.summaries is None:
        raise InvalidData(
            f"There are no summaries of the training rows of {title(version)}, since an earlier "
            "release trained it. Train it again to check for drift.",
            "no_summaries",
        )
    place.admit(reply_values=len(model.classes), effort=LOOP_EFFORT + len(data))
    scores = score(data, version, options, place, lambda probabilities: (), numbers=0, labels=0)
    answers = Answers.of(scores.winners, scores.confidence, len(model.classes))
    found = drifting.drift(model.summaries, scores.table, answers, model.classes)
    return json_reply(version, vars(found), scores.notices)
