"""The path that every route and protocol shares: decode, find the version, parse, score."""

from typing import TypeVar

import numpy as np

from model_core.arrays import Indices, Matrix
from model_core.errors import InvalidData
from model_core.notices import Notice
from model_core.table import Label, Table
from service.api.parameters import RowOptions
from service.columns import parse
from service.formats import RawMatrix, RawTable, Upload, decode
from service.registry import Version
from service.server.query import combine, from_query
from service.server.scheduler import Call, Place

Given = TypeVar("Given", bound=RowOptions)

LABEL_CHARACTERS = 20  # a label counts as one value of a reply for each this many


def read_request(
    upload: Upload, call: Call, place: Place, shape: type[Given]
) -> tuple[RawTable | RawMatrix, Given]:
    options = from_query(shape, call.query)
    payload = call.once(decode, upload, place.room(call), options)
    if payload.options:
        options = combine(shape, call.query, payload.options)
    if payload.validation is not None:
        raise InvalidData("Only /train takes validation rows. Leave them out.", "invalid_body")
    return payload.data, options


def read_rows(data: RawTable | RawMatrix, version: Version, options: RowOptions) -> Table:
    return parse(data, version.layout, options, absent=options.absent, model=title(version))


def score(
    data: RawTable | RawMatrix,
    version: Version,
    options: RowOptions,
    place: Place,
    *,
    numbers: int,
    labels: int,
) -> tuple[Matrix, list[Notice]]:
    """Probabilities and notices, for a reply with this many numbers and labels in each row."""
    n_rows, classes = len(data), version.model.classes
    if labels and n_rows > 1:
        labels *= label_size(classes)
    place.admit(reply_values=n_rows * (numbers + labels), effort=n_rows * (len(classes) + labels))
    return version.model.score(read_rows(data, version, options))


def tally(winners: Indices, classes: list[Label]) -> dict[Label, int]:
    if len(winners) == 1:
        return {classes[winners.item()]: 1}
    return {classes[k]: rows for k, rows in enumerate(np.bincount(winners).tolist()) if rows}


def label_size(labels: list[Label] | list[str]) -> int:
    return 1 + max(map(len, map(str, labels))) // LABEL_CHARACTERS


def title(version: Version) -> str:
    return f"model '{version.name}' version {version.number}"
