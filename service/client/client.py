"""`Client`: every route of the service as a method, with typed results."""

import os
from contextlib import ExitStack
from typing import Any, Self

from service.api import schemas
from service.api.inspection import Inspection
from service.client import bodies
from service.client.addresses import DEFAULT_URL, Query, model_path, path_of, query_of
from service.client.bodies import Data
from service.client.connection import Connection
from service.client.jobs import follow, submit
from service.client.progress import Progress, showing
from service.client.queries import Queries
from service.client.source import Source
from service.jobs import Job, JobSummary
from service.registry import VersionReport


class Client(Queries):
    """A running service. One client may be shared by threads.

    `url` and `key` default to the variables that the command line reads. `timeout` is the longest
    silence to bear, in seconds; by default there is none, since a large request may wait its turn.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        retries: int = 2,
        timeout: float | None = None,
    ) -> None:
        url = url or os.getenv("SOFTMAX_URL") or DEFAULT_URL
        key = key or os.getenv("SOFTMAX_API_KEY") or os.getenv("SOFTMAX_PREDICT_KEY")
        self._connection = Connection(url, key, retries=retries, timeout=timeout)
        super().__init__(self._connection)

    def train(
        self,
        data: Data,
        y: Any = None,
        sample_weight: Any = None,
        *,
        progress: Progress = True,
        **options: Any,
    ) -> VersionReport:
        """Train a new version, and wait for its report. An interrupt cancels the job."""
        return self.wait(self.submit(data, y, sample_weight, **options), progress=progress)

    def submit(
        self,
        data: Data,
        y: Any = None,
        sample_weight: Any = None,
        *,
        validation: Data = None,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Job:
        """Start training. `validation` is labelled data of its own, or a pair (X, y)."""
        with ExitStack() as stack:

            def opened(data: Data, **beside: Any) -> Source:
                return stack.enter_context(bodies.labelled(data, options, **beside))

            source = opened(data, y=y, sample_weight=sample_weight)
            rows, labels = validation if isinstance(validation, tuple) else (validation, None)
            held_out = None if rows is None else opened(rows, y=labels)
            query = _with_types(data, options)
            job = submit(self._service, source, held_out, query, idempotency_key)
        return Job.model_validate(job)

    def wait(self, job: JobSummary | str, *, progress: Progress = True) -> VersionReport:
        """A job's report, or its error. `progress` may be a function that takes a line of text."""
        with showing(progress) as show:
            return VersionReport.model_validate(follow(self._service, _id_of(job), show))

    def job(self, job: JobSummary | str) -> Job:
        return Job.model_validate(self._service.call("GET", path_of("jobs", _id_of(job))))

    def jobs(self, **options: Any) -> list[JobSummary]:
        """The newest first."""
        reply = self._service.call("GET", "/jobs", params=query_of(options))
        return list(map(JobSummary.model_validate, reply["jobs"]))

    def cancel(self, job: JobSummary | str) -> Job:
        return Job.model_validate(self._service.call("DELETE", path_of("jobs", _id_of(job))))

    def inspect(
        self, data: Data, y: Any = None, sample_weight: Any = None, **options: Any
    ) -> Inspection:
        """How `train` would read the data."""
        with bodies.labelled(data, options, y=y, sample_weight=sample_weight) as source:
            query = _with_types(data, options) if "target" in options else options
            return Inspection.model_validate(self._post("/inspect", source, query))

    def compare(
        self, data: Data, y: Any = None, sample_weight: Any = None, **options: Any
    ) -> schemas.VersionComparison:
        """Two `versions` on the same labelled rows."""
        with bodies.labelled(data, options, y=y, sample_weight=sample_weight) as source:
            return schemas.VersionComparison.model_validate(self._post("/compare", source, options))

    def models(self) -> list[schemas.ModelSummary]:
        return schemas.ModelList.model_validate(self._service.call("GET", "/models")).models

    def history(self, model: str = "default") -> schemas.ModelHistory:
        return schemas.ModelHistory.model_validate(self._service.call("GET", model_path(model)))

    def report(self, model: str = "default", version: int | None = None) -> VersionReport:
        return self._of_version("", VersionReport, {"model": model, "version": version})

    def promote(self, model: str, version: int, **options: Any) -> schemas.LiveVersion:
        return self._change(model, "promote", {"version": version, **options})

    def rollback(self, model: str, **options: Any) -> schemas.LiveVersion:
        return self._change(model, "rollback", options)

    def delete_version(self, model: str, version: int) -> None:
        self._service.send("DELETE", f"{model_path(model)}/versions/{int(version)}")

    def delete_model(self, model: str) -> None:
        self._service.send("DELETE", model_path(model))

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({str(self._connection)!r})"

    def _change(self, model: str, action: str, options: dict[str, Any]) -> schemas.LiveVersion:
        reply = self._service.call(
            "POST", f"{model_path(model)}/{action}", params=query_of(options)
        )
        return schemas.LiveVersion.model_validate(reply)


def _with_types(data: Data, options: dict[str, Any]) -> Query:
    """The options, with a frame's categorical columns declared, unless `types` says otherwise."""
    query = query_of(options)
    given = query.get("types", [])
    named = {pair.rpartition(":")[0] for pair in given}
    declared = [f"{name}:category" for name in bodies.categories_in(data) if name not in named]
    return query | query_of({"types": declared + given})


def _id_of(job: JobSummary | str) -> str:
    return job if isinstance(job, str) else job.id
