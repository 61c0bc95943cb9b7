"""`/inspect`: how `/train` would read some data, before anything is trained."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from model_core.notices import render
from model_core.table import ColumnType, Label
from service.api import examples
from service.columns import (
    ColumnOptions,
    TrainingData,
    cells,
    inference,
    labelled,
    read_training,
    strays,
)
from service.columns.reader import Reader
from service.formats import MatrixData, RawMatrix, RawTable, ReadOptions, RowsData, Upload, decode
from service.formats.raw import Cells, as_list
from service.registry.report import NoticeFields
from service.server.exchange import Exchange, Reply
from service.server.openapi import data_body, object_of
from service.server.query import combine, from_query
from service.server.routing import Router, run_on_body
from service.server.scheduler import LOOP_EFFORT, Call, Place, TooHeavy
from service.training.extension import extend
from service.training.request import TrainRequest

router = Router("Train")

SAMPLE_VALUES, SAMPLE_ROWS, SAMPLE_CHARACTERS = 5, 200, 80
ROLE_OPTIONS = ColumnOptions.model_fields.keys() - ReadOptions.model_fields.keys()


class InspectedColumn(BaseModel):
    name: str
    type: ColumnType | Literal["ignored", "target", "weight"]
    reason: str
    sample: list[str] = Field(description="A few distinct values, from the top to the bottom.")


class ClassCount(BaseModel):
    label: Label
    rows: int


class Inspection(BaseModel):
    n_rows: int = Field(description="With a target, the rows that training would keep.")
    source: dict[str, Any] = Field(description="The format of the data, and how it was read.")
    columns: list[InspectedColumn]
    classes: list[ClassCount] | None = Field(description="Null if there is no target.")
    warnings: list[str]
    notices: list[NoticeFields]


@router.direct(
    "POST",
    "/inspect",
    options=ColumnOptions,
    body=data_body(
        *(object_of(data, ColumnOptions) for data in (MatrixData, RowsData)),
        examples=examples.LABELLED,
        csv=examples.LABELLED_CSV,
    ),
    reply=Inspection,
)
async def inspect(exchange: Exchange) -> Reply:
    """Each column's type, the reason for it, and a few values. Nothing is stored.

    It takes any request that `/train` takes. With `target`, the data is read just as training
    reads it, refusals included. A table with no options about its columns needs no target: each
    is typed as if it were an input.
    """
    return await run_on_body(_inspect, exchange, exchange.services.settings.max_train_bytes)


def _inspect(upload: Upload, call: Call, place: Place) -> Reply:
    place.admit(reply_values=0, effort=LOOP_EFFORT + 1)  # inference is never for the event loop
    payload = call.once(decode, upload, place.room(call), from_query(TrainRequest, call.query))
    data, options = payload.data, combine(TrainRequest, call.query, payload.options)
    width = len(data.columns) if isinstance(data, RawTable) else data.X.shape[1]
    place.admit(reply_values=width * (SAMPLE_VALUES + 3), effort=width * SAMPLE_ROWS)
    if options.extend:
        if place.parent is None:  # the stored rows may be of any size
            raise TooHeavy
        parent = place.parent(options.model, options.extend)
        new = decode(upload, place.room(call), options, lambda fields: parent.rows.layout.code_page)
        extended = extend(parent, new.data, options)
        inspection = _as_training(extended.rows, extended.data)
    elif isinstance(data, RawTable) and ROLE_OPTIONS.isdisjoint(options.model_fields_set):
        inspection = _without_target(data, options)
    else:
        inspection = _as_training(data, read_training(data, options, options.split))
    return Reply(inspection.model_dump_json().encode())


def _without_target(data: RawTable, options: ColumnOptions) -> Inspection:
    table, notices = strays.only_examples(data)
    reader, columns = Reader(table, options, training=True), []
    for name, values in table.columns.items():
        # One of two columns will be the target, which leaves the other alone.
        found = inference.infer(reader, name, wanted=False, alone=len(table.columns) <= 2)
        columns.append(
            InspectedColumn(name=name, type=found.type, reason=found.reason, sample=_sample(values))
        )
    return Inspection(
        n_rows=len(table),
        source=data.source,
        columns=columns,
        classes=None,
        **render([*notices, *table.notices]),
    )


def _as_training(data: RawTable | RawMatrix, read: TrainingData) -> Inspection:
    dataset, layout = read.dataset, read.layout
    found = {column["name"]: column for column in read.columns}
    if isinstance(data, RawMatrix):
        table = labelled.as_table(data.X[_spread(len(data))], list(found), data.source)
    else:
        table = data
        for role, name in (("target", layout.target), ("weight", layout.weight)):
            found[name] = {"name": name, "type": role, "reason": f"named by the option {role}"}
    counts = np.bincount(dataset.targets, minlength=len(dataset.classes)).tolist()
    return Inspection(
        n_rows=len(dataset),
        source=read.source,
        columns=[InspectedColumn(**found[n], sample=_sample(c)) for n, c in table.columns.items()],
        classes=[ClassCount(label=c, rows=n) for c, n in zip(dataset.classes, counts, strict=True)],
        **render(read.notices),
    )


def _sample(column: Cells) -> list[str]:
    some = (cell for cell in as_list(column[_spread(len(column))]) if not cells.is_gap(cell))
    distinct = list(dict.fromkeys(map(_shown, some)))
    return distinct[:: max(len(distinct) // SAMPLE_VALUES, 1)][:SAMPLE_VALUES]


def _spread(n_rows: int) -> slice:
    """Rows from all over the data, since a sorted file's first rows are all alike."""
    return slice(None, None, n_rows // SAMPLE_ROWS + 1)


def _shown(cell: object) -> str:
    text = cells.read_text(cell) or str(cell)
    return text if len(text) <= SAMPLE_CHARACTERS else text[: SAMPLE_CHARACTERS - 1] + "…"
