"""Jobs as every process sees them, under `.jobs/` in the store.

.jobs/<id>                 the record, which only the job's owner writes
.jobs/outcomes/<id>        created once, by whoever ends the job first
.jobs/keys/<hash>-<n>      the id of the nth job that was sent with one Idempotency-Key
"""

import hashlib
import os
import re
import secrets
import socket
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import count
from pathlib import Path
from typing import Literal, Self, TypeAlias, cast

from pydantic import BaseModel, Field, ValidationError

from model_core.errors import SoftmaxError, quote
from model_core.reports import Progress
from service.errors import Conflict, NotFound, Unavailable
from service.registry import Registry, VersionReport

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


class Job(BaseModel):
    id: str
    model: str
    state: State = "queued"
    created: datetime
    started: datetime | None = None
    finished: datetime | None = None
    progress: Progress | None = None
    result: VersionReport | None = None
    error: JobError | None = None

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
    job: Job
    heartbeat: datetime
    machine: str
    pid: int
    key: str | None = None  # the entry under .jobs/keys that names this job

    @property
    def orphaned(self) -> bool:
        if self.machine == _machine():
            try:
                os.kill(self.pid, 0)  # signal 0 only asks
            except ProcessLookupError:
                return True
            except PermissionError:
                pass
        return self.heartbeat.timestamp() < time.time() - SILENCE_SECONDS


class Records:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._store = registry.store

    def save(self, job: Job, key: str | None) -> None:
        record = Record(
            job=job, heartbeat=datetime.now(UTC), machine=_machine(), pid=os.getpid(), key=key
        )
        self._store.put(f".jobs/{job.id}", record.model_dump_json(by_alias=True).encode())

    def get(self, job_id: str) -> Job:
        if job := self._find(job_id):
            return job
        raise NotFound(f"There is no job {quote(job_id)}. GET /jobs lists them.", "job_not_found")

    def newest(self, limit: int) -> list[Job]:
        return [job for job_id in self._ids()[:limit] if (job := self._find(job_id))]

    def outcome(self, job_id: str) -> Outcome | None:
        data = self._store.read(f".jobs/outcomes/{job_id}")
        return None if data is None else cast(Outcome, data.decode() or "interrupted")

    def settle(self, job_id: str, outcome: Outcome) -> Outcome:
        """Propose how a job ends. The first proposal stands, and is returned."""
        won = self._store.create(f".jobs/outcomes/{job_id}", outcome.encode(), durable=False)
        return outcome if won else self.outcome(job_id) or outcome

    def look_up(self, model: str, idempotency_key: str) -> Job | str:
        """The job that holds a key, or else the free entry for `add`.

        A key is free again once its job has failed or its version has been deleted.
        """
        digest = hashlib.sha256(ascii((model, idempotency_key)).encode()).hexdigest()
        attempts = (f".jobs/keys/{digest}-{attempt}" for attempt in count(1))
        while (holder := self._store.read(key := next(attempts))) is not None:
            job = self._find(holder.decode())
            is_deleted = job and job.result and not self._registry.has(model, job.result.version)
            if job and not job.error and not is_deleted:
                return job
        return key

    def add(self, job: Job, key: str | None) -> bool:
        """Save a new job, unless another has just taken its key."""
        self.save(job, key)
        if key and not self._store.create(key, job.id.encode(), durable=False):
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
        for key in (record and record.key, f".jobs/outcomes/{job_id}", f".jobs/{job_id}"):
            if isinstance(key, str):
                self._store.delete(key)

    def _find(self, job_id: str) -> Job | None:
        if not (record := self._read(job_id)):
            return None
        job = record.job
        if job.done:
            return job
        orphaned = record.orphaned
        outcome = self.settle(job_id, "interrupted") if orphaned else self.outcome(job_id)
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
            with suppress(ValidationError):  # records are not synced, so a power cut may cut one
                return Record.model_validate_json(data)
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
