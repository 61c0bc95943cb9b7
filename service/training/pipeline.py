"""What a trainer does with an upload: read it, fit a model, and weigh it against the live one."""

from collections.abc import Callable
from dataclasses import replace

from model_core.errors import InvalidData
from model_core.evaluation import compare, compare_on_shared_classes, evaluate
from model_core.judging.overlap import RowPrints
from model_core.model import Model
from model_core.notices import Notice
from model_core.options import Budget
from model_core.reports import Progress
from model_core.table import Dataset, Label
from model_core.training import train
from service.columns import Layout, parse_labelled, read_training
from service.embedding import Source, read_source
from service.formats import RawMatrix, RawTable, Upload, decode
from service.formats.archive import pack_rows
from service.limits import MIB, Limits
from service.registry import Draft, TrainingReport
from service.registry.manifest import Files, Parent, Rows
from service.registry.report import Evidence
from service.runtime import reuse_freed_memory
from service.training.extension import extend
from service.training.memory import available_memory
from service.training.narrowing import narrow_data, narrow_rows
from service.training.request import TrainRequest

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
    rows, validation = _decode(upload, request, limits, parent)
    if parent:
        request, rows, data, extension = extend(parent, rows, request)
    else:
        data, extension = read_training(rows, request, request.split), None
    kept = Rows(pack_rows(rows), data.layout) if request.store_rows else None
    chosen = request.train_options()
    if isinstance(rows, RawMatrix):  # a design matrix, even if its columns have names
        chosen = replace(chosen, form=chosen.form or "linear")
    del rows  # the fit needs the room
    held_out = None
    if validation is not None:  # parsed before the fit, so that a fault in it wastes no time
        held_out = _parse(validation, data.layout, data.dataset.classes, request, "the new version")
    may_embed = request.embed and data.dataset.table.texts
    embedder = read_source(source) if source and may_embed else None
    bounds = budget(limits)
    reuse_freed_memory(min((bounds.max_memory or 0) // 16, 256 * MIB))
    model, fitted = train(data.dataset, chosen, bounds, progress, embedder)
    if model.schema != data.dataset.table.schema:
        data = narrow_data(data, model.schema)
        held_out = held_out and narrow_rows(held_out, model.schema)
    options = request.model_dump(mode="json", exclude_unset=True)
    report = TrainingReport.of_training(data, fitted, options)
    report.extension = extension
    if may_embed and not source and fitted.n_rows < _FEW_ROWS * len(fitted.classes):
        report.add([_NO_EMBEDDER])
    report.suspect_rows = [replace(row, id=data.id_of(row.row)) for row in report.suspect_rows]
    if validation is not None and held_out is not None:
        report.validation, notices = evaluate(model, held_out)
        report.add(replace(n, message=f"In the validation rows: {n.message}") for n in notices)
        prints = RowPrints.of(data.dataset, held_out.table.schema, most=None)
        if share := prints.share_of(held_out.table):
            overlap = f"{share:.0%} of the validation rows are also training rows."
            report.add([Notice("validation_overlap", f"{overlap} Their metrics are too good.")])
            report.comparison = Evidence(against=live.number, unfair=overlap) if live else None
        elif live:
            report.comparison = _compare(live, model, data.layout, validation, held_out, request)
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


def _parse(
    rows: Raw, layout: Layout, classes: list[Label], request: TrainRequest, model: str
) -> Dataset:
    try:
        return parse_labelled(
            rows,
            layout,
            request,
            target=None,
            weight=None,
            absent="error",
            model=model,
            classes=classes,
        )[0]
    except InvalidData as error:
        message = f"In the validation rows: {error.message}"
        raise InvalidData(message, error.code, error.details) from None


def _compare(
    files: Files, model: Model, layout: Layout, rows: Raw, held_out: Dataset, request: TrainRequest
) -> Evidence:
    live = files.load()
    # Each version reads the inputs in its own way, but both take the same labels and weights.
    live_layout = live.layout.model_copy(update=layout.model_dump(include={"target", "weight"}))
    try:
        live_rows = _parse(rows, live_layout, live.model.classes, request, "the live version")
        comparison = compare(live.model, live_rows, model, held_out)
        shared = compare_on_shared_classes(live.model, live_rows, model, held_out)
    except InvalidData as error:
        return Evidence(against=live.number, unfair=error.message)
    return Evidence(
        against=live.number,
        live_metrics=comparison.metrics[0],
        log_loss=(shared or comparison).log_loss,
        accuracy=comparison.accuracy,
        brier=comparison.brier,
        n_disagreements=comparison.n_disagreements,
        unfair=(shared or comparison).unfair,
        on_shared_classes=shared is not None,
    )
