"""What a trainer does with an upload: read it, fit a model, and weigh it against the live one."""

from collections.abc import Callable
from dataclasses import replace

from model_core.errors import InvalidData
from model_core.judging.overlap import RowPrints
from model_core.notices import Notice
from model_core.options import Budget
from model_core.reports import Progress
from model_core.training import train
from service.columns import read_training
from service.embedding import Source, read_source
from service.formats import RawMatrix, RawTable, Upload, decode
from service.formats.archive import pack_rows
from service.limits import MIB, Limits
from service.registry import Draft, TrainingReport
from service.registry.manifest import Files, Parent, Rows
from service.runtime import reuse_freed_memory
from service.training.extension import extend
from service.training.memory import available_memory
from service.training.narrowing import narrow_data
from service.training.request import TrainRequest
from service.training.validation import Validation

Raw = RawTable | RawMatrix

_FEW_ROWS = 50  # for each class
_NO_EMBEDDER = Notice(
    "no_embedder",
    "With so few rows for each class, a pretrained embedder usually makes a text model much "
    "better. The operator can name one in SOFTMAX_EMBEDDER.",
)


def run(
    upload: Upload,
    request: TrainRequest,
    limits: Limits,
    live: Files | None = None,
    parent: Parent | None = None,
    source: Source | None = None,
    progress: Callable[[Progress], None] = lambda progress: None,
) -> Draft:
    progress(Progress("encoding"))
    rows, held_out = _decode(upload, request, limits, parent)
    if parent:
        request, rows, data, extension = extend(parent, rows, request)
    else:
        data, extension = read_training(rows, request, request.split), None
    kept = Rows(pack_rows(rows), data.layout) if request.store_rows else None
    chosen = request.train_options()
    if isinstance(rows, RawMatrix):  # a design matrix, even if its columns have names
        chosen = replace(chosen, form=chosen.form or "linear")
    del rows  # the fit needs the room
    validation = None if held_out is None else Validation(held_out, data, request)

    may_embed = request.embed and data.dataset.table.texts
    embedder = read_source(source) if source and may_embed else None
    bounds = budget(limits)
    reuse_freed_memory(min((bounds.max_memory or 0) // 16, 256 * MIB))
    model, fitted = train(data.dataset, chosen, bounds, progress, embedder)
    if model.schema != data.dataset.table.schema:
        data = narrow_data(data, model.schema)

    options = request.model_dump(mode="json", exclude_unset=True)
    report = TrainingReport.of_training(data, fitted, options)
    report.extension = extension
    if may_embed and not source and fitted.n_rows < _FEW_ROWS * len(fitted.classes):
        report.add([_NO_EMBEDDER])
    report.suspect_rows = [replace(row, id=data.id_of(row.row)) for row in report.suspect_rows]
    if validation:
        validation.add_to(report, model, data.dataset, live)
    return Draft.of(model, data.layout, report, RowPrints.of(data.dataset, model.schema), kept)


def budget(limits: Limits) -> Budget:
    return Budget(
        max_classes=limits.max_classes,
        max_parameters=limits.max_parameters,
        max_memory=limits.max_train_memory or available_memory(),
    )


def _decode(
    upload: Upload, request: TrainRequest, limits: Limits, parent: Parent | None
) -> tuple[Raw, Raw | None]:
    code_page = parent.rows.layout.code_page if parent else None
    payload = decode(upload, limits.max_train_bytes, request, lambda fields: code_page)
    if request.promote == "if_better" and payload.validation is None:
        raise InvalidData(
            "promote=if_better compares versions on rows that neither has seen. Send them as the "
            "JSON field `validation`, or as a second file in the form field `validation`.",
            "validation_required",
        )
    return payload.data, payload.validation
