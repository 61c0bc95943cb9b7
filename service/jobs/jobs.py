"""One serving process's training queue. Other processes follow its jobs through `Records`."""

import asyncio
import hashlib
import json
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from model_core.errors import SoftmaxError
from model_core.reports import Progress
from service.embedding import Source
from service.errors import Busy, Conflict, Unavailable
from service.jobs.process import WorkerProcess
from service.jobs.records import Claim, Job, JobSummary, Outcome, Records, refusal
from service.jobs.spool import Spool
from service.limits import Limits
from service.registry import Draft, Registry, VersionReport
from service.training import memory, pipeline
from service.training.request import TrainRequest

logger = logging.getLogger(__name__)

BEAT_SECONDS = 0.25  # progress is shared, and a cancellation noticed, this often
QUEUED_BEAT_SECONDS = 2.0
PRUNE_SECONDS = 600.0
QUEUED_BODIES = 2  # the queue holds as many bytes as this many of the largest


@dataclass
class _Task:
    """A job of this process. Its lock orders the changes to `job` and the writes of its record."""

    job: Job
    upload: Spool
    request: TrainRequest
    since: int
    claim: Claim | None
    training: bool = False
    outcome: Outcome | None = None  # as this process knows it, should the store take no writes
    saved: float = field(default_factory=time.monotonic)
    lock: threading.RLock = field(default_factory=threading.RLock)
    ended: Future[Job] = field(default_factory=Future)


class Jobs:
    def __init__(
        self,
        registry: Registry,
        limits: Limits,
        on_end: Callable[[Job], None] = lambda job: None,
        embedder: Source | None = None,
    ) -> None:
        self._registry = registry
        self._limits = Limits(**{name: getattr(limits, name) for name in Limits.model_fields})
        self._on_end = on_end
        self._embedder = embedder
        self._records = Records(registry)
        self._trainer = WorkerProcess(pipeline.__name__)
        self._runner = ThreadPoolExecutor(1, thread_name_prefix="jobs")
        self._places: dict[str, int] = {}  # the size of each unfinished job's upload
        self._admitting = threading.Lock()
        self._tasks: dict[str, _Task] = {}
        self._unsaved: dict[str, _Task] = {}  # those whose record the store last refused
        self._stopping = threading.Event()

    async def start(self) -> None:
        self._trainer.start()
        for chore in self._keep_beating, self._keep_pruning:
            threading.Thread(target=chore, daemon=True).start()

    async def stop(self) -> None:
        """Fail the unfinished jobs, saying why. One that is already saving is let finish."""
        self._stopping.set()
        await asyncio.to_thread(self._trainer.close)
        await asyncio.to_thread(self._runner.shutdown)

    async def submit(
        self, upload: Spool, request: TrainRequest, idempotency_key: str | None = None
    ) -> Job:
        """Queue a job, or return the one that holds the key. Takes charge of closing `upload`."""
        return await asyncio.to_thread(self._submit, upload, request, idempotency_key)

    async def require_room(self, n_bytes: int, model: str, idempotency_key: str | None) -> None:
        """Refuse before the upload what `submit` would refuse after it."""
        self.require_memory(n_bytes)
        if not self._has_room(n_bytes):
            key, look_up = idempotency_key, self._records.look_up
            holder = await asyncio.to_thread(look_up, model, key, None) if key else None
            if not isinstance(holder, Job):  # a retry needs no room
                raise self._full()

    def require_memory(self, n_bytes: int, start: bytes = b"") -> None:
        if allowed := self._limits.max_train_memory:  # what is spare may differ by the job's turn
            memory.require_room_for_body(n_bytes, allowed, start)

    async def wait(self, job_id: str) -> VersionReport:
        """A job's result. Raises its refusal if it failed or was cancelled."""
        if task := self._tasks.get(job_id):
            job = await asyncio.shield(asyncio.wrap_future(task.ended))
        else:
            while not (job := await self.get(job_id)).done:
                await asyncio.sleep(BEAT_SECONDS)
        if job.error:
            raise job.error.exception()
        assert job.result
        return job.result

    async def get(self, job_id: str) -> Job:
        return await asyncio.to_thread(self._get, job_id)

    async def list(self, limit: int = 100) -> list[JobSummary]:
        """The jobs of every process, newest first."""
        jobs, unsaved = await asyncio.to_thread(self._records.newest, limit), dict(self._unsaved)
        return [unsaved[job.id].job.summary() if job.id in unsaved else job for job in jobs]

    async def cancel(self, job_id: str) -> Job:
        return await asyncio.to_thread(self._cancel, job_id)

    @property
    def unfinished(self) -> int:
        return len(self._tasks)

    def _submit(self, upload: Spool, request: TrainRequest, idempotency_key: str | None) -> Job:
        task = None
        try:
            job, claim = Job.new(request.model), None
            fingerprint = _fingerprint(upload, request) if idempotency_key else ""
            while task is None:
                if idempotency_key:
                    found = self._records.look_up(request.model, idempotency_key, fingerprint)
                    if isinstance(found, Job):
                        return found
                    claim = found
                # After the key, since a retry finds live the version that its first attempt made.
                since = self._registry.prepare(request.model, request.expect_live)
                if self._admit(job, claim, upload.size):
                    task = self._tasks[job.id] = _Task(job, upload, request, since, claim)
        finally:
            if task is None:
                upload.close()
        self._runner.submit(self._run, task)
        return job

    def _admit(self, job: Job, claim: Claim | None, n_bytes: int) -> bool:
        with self._admitting:
            if not self._has_room(n_bytes):
                raise self._full()
            self._places[job.id] = n_bytes
        admitted = False
        try:
            admitted = self._records.add(job, claim)
        finally:
            if not admitted:
                del self._places[job.id]
        return admitted

    def _has_room(self, n_bytes: int) -> bool:
        sizes, most = list(self._places.values()), QUEUED_BODIES * self._limits.max_train_bytes
        is_within = not sizes or sum(sizes) + n_bytes <= most
        return is_within and len(sizes) < self._limits.max_queued_jobs

    def _full(self) -> Busy:
        return Busy(
            f"The training queue is full: it holds {self._limits.max_queued_jobs} jobs, or "
            f"{QUEUED_BODIES * self._limits.max_train_bytes:,} bytes of their data. Try again "
            "shortly, or raise SOFTMAX_MAX_QUEUED_JOBS or SOFTMAX_MAX_TRAIN_BYTES.",
            "queue_full",
        )

    def _get(self, job_id: str) -> Job:
        task = self._unsaved.get(job_id)
        return task.job if task else self._records.get(job_id)

    def _cancel(self, job_id: str) -> Job:
        job, task = self._get(job_id), self._tasks.get(job_id)
        if job.state == "cancelled":
            return job
        settle = partial(self._settle, task) if task else partial(self._records.settle, job_id)
        if job.done or settle("cancelled") != "cancelled":
            raise Conflict(
                f"Job {job_id} has already finished, so it cannot be cancelled. "
                "If it stored a version, delete that.",
                "job_finished",
            )
        if task:
            self._abort(task, "cancelled")
        return job.end(refusal("cancelled"))

    def _run(self, task: _Task) -> None:
        try:
            self._end(task, self._train_and_publish(task))
        except SoftmaxError as error:
            self._end(task, error)
        except Exception:
            logger.exception("Job %s failed on a fault of ours.", task.job.id)
            message = "The job failed on a fault of ours. The server's log has it under its id."
            self._end(task, Unavailable(message, "internal_fault"))

    def _train_and_publish(self, task: _Task) -> VersionReport:
        try:
            draft = self._train(task)
        except SoftmaxError:
            if self._stopping.is_set():
                raise refusal("interrupted") from None
            self._claim_ending(task)
            raise
        self._claim_ending(task)
        request = task.request
        return self._registry.publish(
            request.model,
            draft,
            promote=request.promote,
            since=task.since,
            job=task.job.id,
            expect_live=request.expect_live,
        )

    def _train(self, task: _Task) -> Draft:
        def show(progress: Progress) -> None:
            task.job.progress = progress
            watch.begin(self._trainer.pid, task.upload.size)  # by now it has done its imports

        request = task.request
        watch = memory.Watch(self._limits.max_train_memory, self._trainer.kill)
        memory.require_room_for_body(task.upload.size, watch.allowed, task.upload.start().body)
        limits = self._limits.model_copy(update={"max_train_memory": watch.allowed})
        with task.lock:
            if task.job.done or self._stopping.is_set():
                raise refusal("interrupted")
            update = {"state": "running", "started": datetime.now(UTC)}
            task.job, task.training = task.job.model_copy(update=update), True
            self._save(task)
        try:
            registry, name = self._registry, request.model
            live = registry.live_files(name) if request.promote == "if_better" else None
            parent = registry.parent(name, request.extend) if request.extend else None
            given = request, limits, live, parent, self._embedder
            with watch:
                return self._trainer.call(pipeline.run, task.upload, *given, progress=show)
        finally:
            with task.lock:
                task.training = False

    def _claim_ending(self, task: _Task) -> None:
        """From here on nobody can cancel the job, unless someone already has."""
        if (outcome := self._settle(task, "finished")) != "finished":
            raise refusal(outcome)

    def _settle(self, task: _Task, proposal: Outcome) -> Outcome:
        with task.lock:
            try:
                task.outcome = task.outcome or self._records.settle(task.job.id, proposal)
            except Unavailable:
                if proposal != "cancelled":  # only the owner can publish, so it alone need know
                    raise
                task.outcome = proposal
            return task.outcome

    def _abort(self, task: _Task, outcome: Outcome) -> None:
        with task.lock:
            task.outcome = outcome
            if task.training:
                self._trainer.kill()  # `_run` then ends the job
            elif task.job.state == "queued":
                self._end(task, refusal(outcome))

    def _end(self, task: _Task, ending: VersionReport | SoftmaxError) -> None:
        with task.lock:
            if task.job.done:
                return
            task.job = task.job.end(ending)
            task.upload.close()
            self._save(task)
            del self._tasks[task.job.id]
        del self._places[task.job.id]
        task.ended.set_result(task.job)
        self._on_end(task.job)

    def _save(self, task: _Task) -> None:
        with task.lock:
            task.saved = time.monotonic()
            try:
                self._records.save(task.job, task.claim)
                self._unsaved.pop(task.job.id, None)
            except Unavailable:
                self._unsaved[task.job.id] = task

    def _keep_beating(self) -> None:
        while not self._stopping.wait(BEAT_SECONDS):
            for task in (self._tasks | self._unsaved).values():
                if task.job.done and task.job.id not in self._unsaved:
                    continue  # its last record is being written, and may be slow
                queued = task.job.state == "queued"
                if queued and time.monotonic() < task.saved + QUEUED_BEAT_SECONDS:
                    continue
                self._save(task)
                with suppress(Unavailable):
                    if (outcome := self._records.outcome(task.job.id)) and outcome != "finished":
                        self._abort(task, outcome)

    def _keep_pruning(self) -> None:
        self._records.prune()
        while not self._stopping.wait(PRUNE_SECONDS):
            self._records.prune()


def _fingerprint(upload: Spool, request: TrainRequest) -> str:
    """What two requests share if they ask for the same version, however they wait for it."""
    options = request.model_dump(mode="json", exclude={"wait"}, exclude_defaults=True)
    whole = json.dumps([upload.digest(), options], sort_keys=True)
    return hashlib.sha256(whole.encode()).hexdigest()
