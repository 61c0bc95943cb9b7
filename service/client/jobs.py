"""Starting a training job, and following it to its end."""

import secrets
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from model_core.errors import SoftmaxError
from service.client.addresses import Query, path_of
from service.client.source import Source
from service.errors import Unavailable

if TYPE_CHECKING:
    from service.client.connection import Service

LEAST_PAUSE = 0.1  # seconds between polls, should something on the way ignore `Prefer`


def submit(
    service: "Service",
    data: Source,
    validation: Source | None,
    query: Query,
    idempotency_key: str | None = None,
) -> Any:
    """The job. Its key lets a request that got no reply be sent again, and still train once."""
    body = data.as_body()
    if validation:
        body = {"files": {"file": data.as_part(), "validation": validation.as_part()}}
    key = {"idempotency-key": idempotency_key or secrets.token_hex(16)}
    body["headers"] = body.get("headers", {}) | key
    return service.call("POST", "/train", params=query | {"wait": ["false"]}, **body)


def follow(service: "Service", job_id: str, show: Callable[[str], None]) -> Any:
    """The job's report. An interrupt cancels the job."""
    path = path_of("jobs", job_id)
    try:
        while True:
            next_poll = time.monotonic() + LEAST_PAUSE
            job = service.call("GET", path, headers={"prefer": "wait=1"})
            if job["state"] not in ("queued", "running"):
                break
            is_queued = job["state"] == "queued"
            show("Waiting for another job" if is_queued else stage_of(job["progress"]))
            time.sleep(max(next_poll - time.monotonic(), 0))
    except KeyboardInterrupt:
        service.call("DELETE", path)
        raise KeyboardInterrupt("The job was cancelled, and stored nothing.") from None
    if error := job["error"]:
        kinds = {kind.__name__: kind for kind in SoftmaxError.__subclasses__()}
        raise kinds.get(error["kind"], Unavailable)(error["error"], error["code"], error["details"])
    return job["result"]


def stage_of(progress: dict[str, Any] | None) -> str:
    match progress:
        case {"stage": "embedding", "iteration": done, "total": total}:
            return f"Embedding: {done:,} of {total:,} texts"
        case {"stage": "searching", "iteration": tried, "objective": float(best)}:
            return f"Choosing λ: {tried:,} tried, best log-loss {best:.4f}"
        case {"stage": "searching"}:
            return "Choosing λ"
        case {"stage": "fitting", "iteration": iteration}:
            return f"Fitting: iteration {iteration:,}"
        case {"stage": str(stage)} if stage != "encoding":
            return stage.capitalize()
    return "Reading the data"
