"""The `validation` rows of a request: how the new version does on them, beside the live one."""

from dataclasses import replace

from model_core.errors import InvalidData
from model_core.evaluation import compare, compare_on_shared_classes, evaluate
from model_core.judging.overlap import RowPrints
from model_core.model import Model
from model_core.notices import Notice
from model_core.table import Dataset, Label
from service.columns import Layout, TrainingData, parse_labelled
from service.formats import RawMatrix, RawTable, ReadOptions
from service.registry.manifest import Files
from service.registry.report import Evidence, TrainingReport
from service.training.narrowing import narrow_rows

_WHERE = "In the validation rows:"


class Validation:
    """Made before the fit, so that a fault in the rows wastes no time."""

    def __init__(self, raw: RawTable | RawMatrix, data: TrainingData, options: ReadOptions) -> None:
        self._raw, self._options = raw, options
        self._roles = data.layout.model_dump(include={"target", "weight"})
        self._rows = self._read(data.layout, data.dataset.classes, "the new version")

    def add_to(
        self, report: TrainingReport, model: Model, trained: Dataset, live: Files | None
    ) -> None:
        rows = self._rows
        if model.schema != rows.table.schema:
            rows = narrow_rows(rows, model.schema)
        report.validation, notices = evaluate(model, rows)
        report.add(replace(n, message=f"{_WHERE} {n.message}") for n in notices)
        if share := RowPrints.of(trained, rows.table.schema, most=None).share_of(rows.table):
            overlap = f"{share:.0%} of the validation rows are also training rows."
            report.add([Notice("validation_overlap", f"{overlap} Their metrics are too good.")])
            report.comparison = Evidence(against=live.number, unfair=overlap) if live else None
        elif live:
            report.comparison = self._compare(live, model, rows)

    def _compare(self, files: Files, model: Model, rows: Dataset) -> Evidence:
        live = files.load()
        # Each version reads the inputs in its own way, but both take the same labels and weights.
        layout = live.layout.model_copy(update=self._roles)
        try:
            live_rows = self._read(layout, live.model.classes, "the live version")
            comparison = compare(live.model, live_rows, model, rows)
            shared = compare_on_shared_classes(live.model, live_rows, model, rows)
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

    def _read(self, layout: Layout, classes: list[Label], model: str) -> Dataset:
        try:
            rows, _ = parse_labelled(
                self._raw,
                layout,
                self._options,
                target=None,
                weight=None,
                absent="error",
                model=model,
                classes=classes,
            )
        except InvalidData as error:
            raise InvalidData(f"{_WHERE} {error.message}", error.code, error.details) from None
        return rows
