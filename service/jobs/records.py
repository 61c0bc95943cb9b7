"""Jobs as every process sees them, under `.jobs/` in the store.

.jobs/<id>                 the record, which only the job's owner writes
.jobs/outcomes/<id>        created once, by whoever ends the job first
.jobs/cancels/<id>         says that an empty outcome is a cancellation, and not a power cut
.jobs/summaries/<id>       a job that has succeeded, without its report, for lists
.jobs/keys/<hash>-<n>      the id of the nth job that was sent with one Idempotency-Key
"""

import hashlib
import os
import re
import secrets
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypeAlias, cast

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from model_core.errors import InvalidData, SoftmaxError, quote
from model_core.export.state import FORMAT
from model_core.reports import Progress
from service.errors import Conflict, NotFound, Unavailable
from service.registry import Registry, VersionReport
from service.registry.migrations import job_from_format_1
from service.registry.report import Standing

SILENCE_SECONDS = 15.0  # with no heartbeat for this long, a job's owner counts as dead
KEEP_SECONDS = 7 * 24 * 3600
KEEP_JOBS = 10_000

State: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Outcome: TypeAlias = Literal["finished", "cancelled", "interrupted"]


class JobError(BaseModel):
    error: str
    code: str
    details: list[str]
    kind: str = Field(description="The kind of refusal, which decides its HTTP status.")

    def exception(self) -> SoftmaxError:
        kinds = {kind.__name__: kind for kind in SoftmaxError.__subclasses__()}
        return kinds.get(self.kind, Unavailable)(self.error, self.code, self.details)


class JobSummary(BaseModel):
    id: str
    model: str
    state: State = "queued"
    created: datetime
    started: datetime | None = None
    finished: datetime | None = None
    progress: Progress | None = None
    result: Standing | None = None
    error: JobError | None = None


class Job(JobSummary):
    result: VersionReport | None = None

    def summary(self) -> JobSummary:
        return JobSummary(**dict(self) | {"result": self.result and Standing(**dict(self.result))})

    @classmethod
    def new(cls, model: str) -> Self:
        # Ids sort by time, so listing and pruning need not read every record.
        unique = f"{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"
        return cls(id=unique, model=model, created=datetime.now(UTC))

    @property
    def done(self) -> bool:
        return self.state not in ("queued", "running")

    def end(self, ending: VersionReport | SoftmaxError, at: datetime | None = None) -> Self:
        job = self.model_copy(update={"finished": at or datetime.now(UTC)})
        if isinstance(ending, SoftmaxError):
            job.state = "cancelled" if ending.code == "job_cancelled" else "failed"
            kind = next(k for k in type(ending).__mro__ if SoftmaxError in k.__bases__).__name__
            job.error = JobError(
                error=ending.message, code=ending.code, details=ending.details, kind=kind
            )
        else:
            job.state, job.result = "succeeded", ending
        return job


class Record(BaseModel):
    format: int = FORMAT
    job: Job
    heartbeat: datetime
    machine: str
    pid: int
    key: str | None = None  # the entry under .jobs/keys that names this job
    fingerprint: str | None = None  # of the request that came with that key

    @property
    def owner_has_exited(self) -> bool:
        if self.machine == _machine():
            try:
                os.kill(self.pid, 0)  # signal 0 only asks
            except ProcessLookupError:
                return True
            except PermissionError:
                pass
        return False

    @property
    def orphaned(self) -> bool:
        return self.owner_has_exited or self.heartbeat.timestamp() < time.time() - SILENCE_SECONDS


class Claim(NamedTuple):
    """A job's hold on an Idempotency-Key."""

    entry: str  # under .jobs/keys
    fingerprint: str | None  # of the body and the options


class Records:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._store = registry.store

    def save(self, job: Job, claim: Claim | None) -> None:
        record = Record(job=job, heartbeat=datetime.now(UTC), machine=_machine(), pid=os.getpid())
        if claim:
            record.key, record.fingerprint = claim
        self._store.put(f".jobs/{job.id}", record.model_dump_json(by_alias=True).encode())
        if job.result:
            self._store.put(f".jobs/summaries/{job.id}", job.summary().model_dump_json().encode())

    def get(self, job_id: str) -> Job:
        if record := self._read(job_id):
            return self._as_it_stands(record)
        raise NotFound(f"There is no job {quote(job_id)}. GET /jobs lists them.", "job_not_found")

    def newest(self, limit: int) -> list[JobSummary]:
        with ThreadPoolExecutor(4) as threads:  # each is a round trip to a remote store
            return list(filter(None, threads.map(self._summary, self._ids()[:limit])))

    def outcome(self, job_id: str) -> Outcome | None:
        data = self._store.read(f".jobs/outcomes/{job_id}")
        if data == b"":
            is_marked = self._store.read(f".jobs/cancels/{job_id}") is not None
            return "cancelled" if is_marked else "interrupted"
        return cast(Outcome | None, data and data.decode())

    def settle(self, job_id: str, outcome: Outcome) -> Outcome:
        """Propose how a job ends. The first proposal stands, and is returned."""
        data = outcome.encode()
        if outcome == "cancelled":  # written as empty files, for which a full disk has room
            self._store.put(f".jobs/cancels/{job_id}", data := b"")
        won = self._store.create(f".jobs/outcomes/{job_id}", data, durable=False)
        return outcome if won else self.outcome(job_id) or outcome

    def look_up(self, model: str, idempotency_key: str, fingerprint: str | None) -> Job | Claim:
        """The job that holds a key, or else a claim for `add`.

        A key is free again once its job has failed or its version has been deleted.
        """
        digest = hashlib.sha256(ascii((model, idempotency_key)).encode()).hexdigest()
        attempts = (f".jobs/keys/{digest}-{attempt}" for attempt in count(1))
        while (holder := self._store.read(key := next(attempts))) is not None:
            if not (record := self._read(holder.decode())):
                continue
            job = self._as_it_stands(record)
            if job.error or (job.result and not self._registry.has(model, job.result.version)):
                continue
            if fingerprint and record.fingerprint not in (None, fingerprint):
                raise InvalidData(
                    f"The Idempotency-Key {quote(idempotency_key)} was first sent with another "
                    f"body or other options, as job {job.id}. Use a new key for a new request.",
                    "idempotency_key_reused",
                )
            return job
        return Claim(key, fingerprint)

    def add(self, job: Job, claim: Claim | None) -> bool:
        """Save a new job, unless another has just taken its key."""
        self.save(job, claim)
        if claim and not self._store.create(claim.entry, job.id.encode(), durable=False):
            self._store.delete(f".jobs/{job.id}")
            return False
        return True

    def prune(self) -> None:
        oldest_kept = f"{int((time.time() - KEEP_SECONDS) * 1e6):014x}"
        with suppress(Unavailable):
            for rank, job_id in enumerate(self._ids()):
                if rank >= KEEP_JOBS or job_id < oldest_kept:
                    self._forget(job_id)

    def _forget(self, job_id: str) -> None:
        record = self._read(job_id)
        if record and not (record.job.done or record.orphaned):
            return
        if record and record.key:
            self._store.delete(record.key)
        for folder in "outcomes/", "cancels/", "summaries/", "":
            self._store.delete(f".jobs/{folder}{job_id}")

    def _summary(self, job_id: str) -> JobSummary | None:
        with suppress(ValidationError):
            return JobSummary.model_validate_json(
                self._store.read(f".jobs/summaries/{job_id}") or ""
            )
        record = self._read(job_id)
        return self._as_it_stands(record).summary() if record else None

    def _as_it_stands(self, record: Record) -> Job:
        job = record.job
        if job.done:
            return job
        outcome, orphaned = self.outcome(job.id), record.orphaned
        if orphaned and not outcome:
            try:
                outcome = self.settle(job.id, "interrupted")
            except Unavailable:  # then its owner cannot write either, and silence says nothing
                outcome = "interrupted" if record.owner_has_exited else None
        if outcome == "finished" and orphaned:
            return job.end(self._recover(job), record.heartbeat)
        if outcome in (None, "finished"):
            return job
        return job.end(refusal(outcome), record.heartbeat)

    def _recover(self, job: Job) -> VersionReport | SoftmaxError:
        """Its owner died while saving: the model's log says whether the version made it."""
        with suppress(NotFound, Conflict):
            if number := self._registry.version_of_job(job.model, job.id):
                return self._registry.report(job.model, number)
        return refusal("interrupted")

    def _read(self, job_id: str) -> Record | None:
        if _is_id(job_id) and (data := self._store.read(f".jobs/{job_id}")):
            with suppress(ValueError):  # records are not synced, so a power cut may cut one
                fields = from_json(data)
                return Record(**fields if "format" in fields else job_from_format_1(fields))
        return None

    def _ids(self) -> list[str]:
        return sorted(filter(_is_id, self._store.list(".jobs")), reverse=True)


def refusal(outcome: Outcome | None) -> SoftmaxError:
    if outcome == "cancelled":
        return Conflict("The job was cancelled.", "job_cancelled")
    return Unavailable(
        "The server that had this job stopped before it finished. Send the request again.",
        "job_interrupted",
    )


def _is_id(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{24}", text) is not None


@cache
def _machine() -> str:
    """Processes that agree on this can see each other's ids. Containers may share a host name."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.is_symlink() else ''}"
