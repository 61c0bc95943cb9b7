"""`/train`, and the jobs that it starts."""

import asyncio
import re
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Header, Query
from pydantic import BaseModel

from model_core.errors import SoftmaxError
from service.api import examples
from service.formats import (
    MEDIA_TYPES,
    MatrixData,
    RowsData,
    Upload,
    body_options,
    shows_no_options,
)
from service.jobs import Job, JobSummary, Spool
from service.registry import VersionReport
from service.server.exchange import Exchange, Reply
from service.server.openapi import data_body, object_of
from service.server.query import combine, split_query, validate
from service.server.routing import Router
from service.server.scheduler import Call, Place, spooled
from service.server.services import Running
from service.training.request import TrainRequest

router = Router("Train")

LONGEST_WAIT = 30  # seconds
SHAPES = MatrixData, RowsData
VALIDATION = {
    "anyOf": [object_of(data) for data in SHAPES],
    "description": "Labelled rows that are kept out of training, as `promote=if_better` needs.",
}
WITHOUT_OPTIONS = {kind for kind, format in MEDIA_TYPES.items() if format not in ("json", "form")}


class JobList(BaseModel):
    jobs: list[JobSummary]


@router.direct(
    "POST",
    "/train",
    options=TrainRequest,
    body=data_body(
        *(object_of(data, TrainRequest, validation=VALIDATION) for data in SHAPES),
        examples=examples.LABELLED,
        csv=examples.LABELLED_CSV,
        files=("file", "validation"),
    ),
    headers={"Idempotency-Key": "A request repeated with its key gets the first job's result."},
    reply=VersionReport,
    status=201,
    responses={202: {"model": Job, "description": "With `wait=false`: the job to follow."}},
)
async def train(exchange: Exchange) -> Reply:
    """Train a new version of a model on labelled rows. A table needs the option `target`."""
    services, jobs = exchange.services, exchange.services.jobs
    call = exchange.call(services.settings.max_train_bytes)
    request = validate(TrainRequest, split_query(call.query))  # before a long upload
    key = exchange.field(b"idempotency-key") or None
    may_hold_options = exchange.field(b"content-type").partition(";")[0] not in WITHOUT_OPTIONS
    if not (key and may_hold_options) or "model" in request.model_fields_set:
        await jobs.require_room(exchange.declared_bytes, request.model, key)
    body = await exchange.read(call.max_bytes)
    try:
        if isinstance(body, Spool):  # looking for options would read all of it into memory
            jobs.require_memory(body.size, (start := body.start()).body)
            may_hold_options = may_hold_options and not shows_no_options(start)
        if may_hold_options:
            beside_data = await services.scheduler.run(_options_in, body, call)
            request = combine(TrainRequest, call.query, beside_data)
    except BaseException:
        if isinstance(body, Spool):
            body.close()
        raise
    body = spooled(body)
    job = await jobs.submit(body, request, key)
    services.budget.release(exchange)  # the queue has a bound of its own
    services.metrics.note_unfinished_jobs(jobs.unfinished)
    if not request.wait:
        return _located(exchange, 202, job, f"/jobs/{job.id}")
    report = await jobs.wait(job.id)
    reply = _located(exchange, 201, report, f"/models/{report.model}/versions/{report.version}")
    reply.model, reply.version = report.model, report.version
    return reply


@router.get("/jobs")
async def list_jobs(
    services: Running, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> JobList:
    """The jobs of every worker, newest first. A job's full report is at `/jobs/{job}`."""
    return JobList(jobs=await services.jobs.list(limit))


@router.get("/jobs/{job}")
async def get_job(job: str, services: Running, prefer: Annotated[str, Header()] = "") -> Job:
    """A job's state and progress, then its result or its error.

    With `Prefer: wait=5`, the answer comes as soon as the job ends, or else after those seconds.
    """
    if patience := re.search(r"\bwait=([0-9]{1,9})", prefer):
        with suppress(TimeoutError, SoftmaxError):
            await asyncio.wait_for(services.jobs.wait(job), min(int(patience[1]), LONGEST_WAIT))
    return await services.jobs.get(job)


@router.delete("/jobs/{job}")
async def cancel_job(job: str, services: Running) -> Job:
    """Stop a job that is queued or running. It stores nothing."""
    return await services.jobs.cancel(job)


def _options_in(upload: Upload, call: Call, place: Place) -> dict[str, Any]:
    return body_options(upload, place.room(call))


def _located(exchange: Exchange, status: int, document: BaseModel, path: str) -> Reply:
    location = (b"location", (exchange.scope.get("root_path", "") + path).encode())
    body = document.model_dump_json(by_alias=True).encode()
    return Reply(body, headers=[location], status=status)
