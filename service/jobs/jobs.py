"""One serving process's training queue. Other processes follow its jobs through `Records`."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from model_core.errors import SoftmaxError
from model_core.reports import Progress
from service.errors import Busy, Conflict, Unavailable
from service.jobs.process import WorkerProcess
from service.jobs.records import Job, Outcome, Records, refusal
from service.jobs.spool import Spool
from service.limits import Limits
from service.registry import Draft, Registry, VersionReport
from service.training import pipeline
from service.training.request import TrainRequest

logger = logging.getLogger(__name__)

BEAT_SECONDS = 0.25  # progress is shared, and a cancellation noticed, this often
QUEUED_BEAT_SECONDS = 2.0
PRUNE_SECONDS = 600.0


@dataclass
class _Task:
    """A job of this process. Its lock orders the changes to `job` and the writes of its record."""

    job: Job
    upload: Spool
    request: TrainRequest
    since: int
    key: str | None
    training: bool = False
    saved: float = field(default_factory=time.monotonic)
    lock: threading.RLock = field(default_factory=threading.RLock)
    ended: Future[Job] = field(default_factory=Future)


class Jobs:
    def __init__(
        self, registry: Registry, limits: Limits, on_end: Callable[[Job], None] = lambda job: None
    ) -> None:
        self._registry = registry
        self._limits = Limits(**{name: getattr(limits, name) for name in Limits.model_fields})
        self._on_end = on_end
        self._records = Records(registry)
        self._trainer = WorkerProcess(pipeline.__name__)
        self._runner = ThreadPoolExecutor(1, thread_name_prefix="jobs")
        self._places = threading.Semaphore(limits.max_queued_jobs)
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
        return await asyncio.to_thread(self._records.get, job_id)

    async def list(self, limit: int = 100) -> list[Job]:
        """The jobs of every process, newest first."""
        return await asyncio.to_thread(self._records.newest, limit)

    async def cancel(self, job_id: str) -> Job:
        return await asyncio.to_thread(self._cancel, job_id)

    @property
    def unfinished(self) -> int:
        return len(self._tasks)

    def _submit(self, upload: Spool, request: TrainRequest, idempotency_key: str | None) -> Job:
        task = None
        try:
            since = self._registry.prepare(request.model)
            job, key = Job.new(request.model), None
            while task is None:
                if idempotency_key:
                    found = self._records.look_up(request.model, idempotency_key)
                    if isinstance(found, Job):
                        return found
                    key = found
                if self._admit(job, key):
                    task = self._tasks[job.id] = _Task(job, upload, request, since, key)
        finally:
            if task is None:
                upload.close()
        self._runner.submit(self._run, task)
        return job

    def _admit(self, job: Job, key: str | None) -> bool:
        if not self._places.acquire(blocking=False):
            raise Busy(
                f"The training queue is full, with {self._limits.max_queued_jobs} jobs. "
                "Try again shortly, or raise SOFTMAX_MAX_QUEUED_JOBS.",
                "queue_full",
            )
        admitted = False
        try:
            admitted = self._records.add(job, key)
        finally:
            if not admitted:
                self._places.release()
        return admitted

    def _cancel(self, job_id: str) -> Job:
        job = self._records.get(job_id)
        if job.state == "cancelled":
            return job
        if job.done or self._records.settle(job_id, "cancelled") != "cancelled":
            raise Conflict(
                f"Job {job_id} has already finished, so it cannot be cancelled. "
                "If it stored a version, delete that.",
                "job_finished",
            )
        if task := self._tasks.get(job_id):
            self._abort(task, "cancelled")
        return self._records.get(job_id)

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
            request.model, draft, promote=request.promote, since=task.since, job=task.job.id
        )

    def _train(self, task: _Task) -> Draft:
        def show(progress: Progress) -> None:
            task.job.progress = progress

        request = task.request
        with task.lock:
            if task.job.done or self._stopping.is_set():
                raise refusal("interrupted")
            update = {"state": "running", "started": datetime.now(UTC)}
            task.job, task.training = task.job.model_copy(update=update), True
            self._save(task)
        try:
            compared = request.promote == "if_better"
            live = self._registry.live_files(request.model) if compared else None
            return self._trainer.call(
                pipeline.run, task.upload, request, self._limits, live, progress=show
            )
        finally:
            with task.lock:
                task.training = False

    def _claim_ending(self, task: _Task) -> None:
        """From here on nobody can cancel the job, unless someone already has."""
        if (outcome := self._records.settle(task.job.id, "finished")) != "finished":
            raise refusal(outcome)

    def _abort(self, task: _Task, outcome: Outcome) -> None:
        with task.lock:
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
        self._places.release()
        task.ended.set_result(task.job)
        self._on_end(task.job)

    def _save(self, task: _Task) -> None:
        with task.lock:
            task.saved = time.monotonic()
            try:
                self._records.save(task.job, task.key)
                self._unsaved.pop(task.job.id, None)
            except Unavailable:
                self._unsaved[task.job.id] = task

    def _keep_beating(self) -> None:
        while not self._stopping.wait(BEAT_SECONDS):
            for task in (self._tasks | self._unsaved).values():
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
