"""The path that every route and protocol shares: decode, find the version, parse, score."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from model_core.arrays import Indices, Matrix, Vector
from model_core.errors import InvalidData, SoftmaxError
from model_core.features.encoded import Notes
from model_core.notices import Notice
from model_core.softmax import softmax
from model_core.table import Label, Table
from service.api.parameters import RowOptions
from service.columns import parse
from service.formats import RawMatrix, RawTable, Upload, decode
from service.formats.encodings import CodePage
from service.monitoring.metrics import Tally
from service.registry import Version
from service.server.query import combine, from_query
from service.server.scheduler import LOOP_EFFORT, Call, Place, TooHeavy

Given = TypeVar("Given", bound=RowOptions)
Kept: TypeAlias = Sequence[NDArray[Any]]  # each has a row for each row

LABEL_CHARACTERS = 20  # a label counts as one value of a reply for each this many
MOST_UNPROMOTED = 3  # versions that are tried on a request which the one that it names refuses
VALUES_PER_EFFORT, COLUMN_EFFORT = 8, 200
TEXT_EFFORT = 5000  # of embedding one. It is far more, but holds no GIL


def read_request(
    upload: Upload, call: Call, place: Place, shape: type[Given]
) -> tuple[RawTable | RawMatrix, Given]:
    options = from_query(shape, call.query)
    trained = partial(_trained_code_page, call, place, shape)
    payload = call.once(decode, upload, place.room(call), options, trained)
    if payload.options:
        options = combine(shape, call.query, payload.options)
    if payload.validation is not None:
        raise InvalidData("Only /train takes validation rows. Leave them out.", "invalid_body")
    return payload.data, options


def _trained_code_page(
    call: Call, place: Place, shape: type[RowOptions], fields: dict[str, Any]
) -> CodePage | None:
    given = combine(shape, call.query, fields) if fields else from_query(shape, call.query)
    return place.load(given.model, given.reading_version).layout.code_page


def read_rows(
    data: RawTable | RawMatrix, version: Version, options: RowOptions, place: Place
) -> Table:
    admit_embedding(len(data), version, place)
    try:
        return parse(data, version.layout, options, absent=options.absent, model=title(version))
    except InvalidData as error:
        if number := _unpromoted_that_reads(data, version, options, place):
            error.message += (
                f" The data fits version {number}, which is stored but not live: "
                f"promote it, or send version={number}."
            )
        raise


def _unpromoted_that_reads(
    data: RawTable | RawMatrix, refuser: Version, options: RowOptions, place: Place
) -> int | None:
    for number in place.unpromoted(refuser.name)[:MOST_UNPROMOTED]:
        if number != refuser.number:
            with suppress(SoftmaxError):
                layout = place.load(refuser.name, number).layout
                parse(data, layout, options, absent=options.absent, model="")
                return number
    return None


@dataclass(slots=True)
class Scores:
    winners: Indices
    confidence: Vector
    kept: Kept
    notices: list[Notice]
    table: Table

    def tally(self, classes: list[Label]) -> Tally:
        return Tally.of(classes, self.winners, self.confidence, self.notices)


def score(
    data: RawTable | RawMatrix,
    version: Version,
    options: RowOptions,
    place: Place,
    keep: Callable[[Matrix], Kept],
    *,
    numbers: int,
    labels: int,
) -> Scores:
    """For a reply with this many numbers and labels in each row.

    Probabilities come in blocks of rows, and `keep` takes from each what the reply needs.
    """
    n_rows, model = len(data), version.model
    if place.apart and isinstance(data, RawTable) and (data.absent or _has_text(version)):
        raise TooHeavy  # rows with other keys, and texts, are not read as they would be alone
    if labels and n_rows > 1:
        labels *= label_size(model.classes)
    place.admit(
        reply_values=n_rows * (numbers + labels),
        effort=n_rows * (len(model.classes) + labels),
        width_effort=width_effort(n_rows, version, options),
    )
    table, notes, parts = read_rows(data, version, options, place), Notes(), []
    for logits in model.blocks(table, notes, place.apart):
        probabilities = softmax(logits)
        winners = places = probabilities.argmax(1)
        if n_rows > 1:
            places = winners + np.arange(0, probabilities.size, len(model.classes))
        parts.append((winners, probabilities.take(places), *keep(probabilities)))
    whole = parts[0] if len(parts) == 1 else [*map(np.concatenate, zip(*parts, strict=True))]
    return Scores(whole[0], whole[1], whole[2:], notes.notices(table), table)


def _has_text(version: Version) -> bool:
    return any(column.type == "text" for column in version.layout.columns)


def every_class(probabilities: Matrix) -> Kept:
    return (probabilities,)


def width_effort(n_rows: int, version: Version, options: RowOptions) -> int:
    """Of what a short body hides: the features that it becomes, and columns that it leaves out."""
    imputed = len(version.layout.columns) if options.absent == "impute" else 0
    encoded = n_rows * version.model.row_cost // VALUES_PER_EFFORT
    return encoded + imputed * (n_rows + COLUMN_EFFORT)


def admit_embedding(n_rows: int, version: Version, place: Place) -> None:
    """Even one text is too much for the event loop."""
    if version.model.embedder:
        place.admit(reply_values=0, effort=0, width_effort=LOOP_EFFORT + n_rows * TEXT_EFFORT)


def label_size(labels: list[Label] | list[str]) -> int:
    return 1 + max(map(len, map(str, labels))) // LABEL_CHARACTERS


def title(version: Version) -> str:
    return f"model '{version.name}' version {version.number}"
