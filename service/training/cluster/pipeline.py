"""From a pattern of Parquet files to a version that is ready to publish."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from model_core.errors import InvalidData, quote_some
from model_core.reports import Progress
from model_core.training import train_on
from service.columns import Layout, names
from service.columns.labelled import unlabelled
from service.limits import Limits
from service.registry import Draft, TrainingReport
from service.training.cluster.examples import ClusterExamples
from service.training.cluster.partitions import cut, describe, find_files, require_alike
from service.training.cluster.sample import Roles, read_sample
from service.training.cluster.shards import Reading
from service.training.cluster.workers import Workers
from service.training.pipeline import budget
from service.training.request import TrainRequest


def run(
    workers: Workers,
    pattern: str,
    request: TrainRequest,
    limits: Limits,
    progress: Callable[[Progress], None] = lambda progress: None,
) -> Draft:
    require_covered(request)
    progress(Progress("encoding"))
    bounds, options = budget(limits), request.train_options()
    paths = workers.one(find_files, str(Path(pattern).absolute()))
    files = workers.joined(describe, paths)
    require_alike(files)
    partitions, roles = cut(files), Roles.of(list(files[0].types), request)
    data, stands_for = read_sample(workers, files, partitions, roles, request, bounds)
    _refuse_text(data.layout)
    reading = Reading(roles, data.layout, request, data.dataset.classes)
    examples = ClusterExamples(workers, partitions, reading, data.dataset, stands_for, options)
    model, fitted = train_on(examples, options, bounds, progress)

    notices = data.notices
    if n_unlabelled := examples.n_unlabelled:
        notices = [*notices, unlabelled(roles.target, n_unlabelled)]
    counts = {"files": len(files), "partitions": len(partitions), "sample_rows": len(data.dataset)}
    data = replace(data, notices=notices, dropped_rows=n_unlabelled, source=data.source | counts)
    given = request.model_dump(mode="json", exclude_unset=True)
    return Draft.of(model, data.layout, TrainingReport.of_training(data, fitted, given))


def require_covered(request: TrainRequest) -> None:
    if request.solver == "sgd":
        raise _not_covered("solver=sgd", "Each batch would cost a round. Leave solver out.")
    if request.l2 == 0:
        raise _not_covered("l2=0", "Use l2 above 0, or train on one machine for standard errors.")
    if request.l1 or request.max_columns:
        raise _not_covered("l1 or max_columns", "Train on one machine.")
    if request.store_rows or request.extend:
        raise _not_covered("store_rows or extend", "Add a file to the folder, and train again.")
    if request.embed is True:
        raise _not_covered("embed=true", "Train on one machine.")
    if request.target and names.match([request.target], request.gaps):
        raise _not_covered("gaps in the target", "Make those labels null in the files.")
    if request.missing == "drop":
        raise _not_covered("missing=drop", "Leave it out, or drop those rows from the files.")
    if request.promote == "if_better":
        remedy = "Train with promote=false, and weigh the two versions with POST /compare."
        raise _not_covered("promote=if_better", remedy)


def _refuse_text(layout: Layout) -> None:
    if texts := [column.name for column in layout.columns if column.type == "text"]:
        remedy = "Ignore it, set its type to category, or embed it as a vector."
        raise _not_covered(f"text, as in column {quote_some(texts, len(texts))}", remedy)


def _not_covered(what: str, remedy: str) -> InvalidData:
    return InvalidData(f"Training on a cluster does not cover {what}. {remedy}", "not_on_cluster")
