"""The long-lived parts of one serving process."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, TypeAlias

from fastapi import Depends, Request

from service.embedding import find_source
from service.jobs import Job, Jobs
from service.monitoring.metrics import Metrics
from service.registry import Registry
from service.server.budget import Budget
from service.server.deadlines import Deadlines
from service.server.scheduler import Scheduler
from service.settings import Settings

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Services:
    settings: Settings
    registry: Registry
    jobs: Jobs
    scheduler: Scheduler
    metrics: Metrics
    budget: Budget
    deadlines: Deadlines


@asynccontextmanager
async def open_services(settings: Settings, routes_module: str) -> AsyncIterator[Services]:
    def note_ending(job: Job) -> None:
        metrics.count_job(job.state)
        metrics.note_unfinished_jobs(jobs.unfinished)
        fields = {
            "job": job.id,
            "state": job.state,
            "code": job.error and job.error.code,
            "model": job.model,
            "version": job.result and job.result.version,
        }
        logger.info("job", extra={"fields": fields})

    def on_end(job: Job) -> None:
        loop.call_soon_threadsafe(note_ending, job)

    embedder = find_source(settings.embedder) if settings.embedder else None
    loop = asyncio.get_running_loop()
    budget = Budget(settings.max_waiting_bytes)
    async with AsyncExitStack() as stack:
        stack.callback((registry := Registry.open(settings)).close)
        stack.callback((metrics := Metrics()).close)
        stack.callback((scheduler := Scheduler(registry, settings, budget, routes_module)).close)
        stack.callback((deadlines := Deadlines()).close)
        await (jobs := Jobs(registry, settings, on_end, embedder)).start()
        stack.push_async_callback(jobs.stop)
        yield Services(settings, registry, jobs, scheduler, metrics, budget, deadlines)


async def _services(request: Request) -> Services:
    services: Services = request.state.services
    return services


Running: TypeAlias = Annotated[Services, Depends(_services)]
