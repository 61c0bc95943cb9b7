"""`softmax train --scheduler`: this process drives the fit, and publishes with no server."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from pydantic import ValidationError

from service.cli.arguments import Query
from service.cli.failures import Exit, Failure
from service.registry import Registry
from service.server.query import from_query
from service.settings import Settings
from service.training.request import TrainRequest


def train_on_cluster(
    scheduler: str,
    files: Path,
    query: Query,
    models_dir: str,
    show: Callable[[dict[str, Any]], None],
) -> dict[str, Any]:
    """The report that `/train` would give. `show` gets the progress, as a job states it."""
    if not find_spec("distributed"):
        raise Failure("--scheduler needs Dask: pip install 'softmax-service[dask]'.", Exit.USAGE)
    if files.parts and files.parts[0].endswith(":") and not files.drive:
        raise Failure("A cluster reads paths that every worker sees, and no URLs.", Exit.USAGE)
    from service.training.cluster import pipeline, workers

    try:
        settings = Settings(models_dir=models_dir)
    except ValidationError as error:
        fault = error.errors()[0]
        name = f"SOFTMAX_{str(fault['loc'][0]).upper()}"
        raise Failure(f"{name}: {fault['msg']}.", Exit.USAGE) from None
    request = from_query(TrainRequest, urlencode(query, doseq=True).encode())
    pipeline.require_covered(request)
    with closing(Registry.open(settings)) as registry:
        since = registry.prepare(request.model, request.expect_live)
        with workers.connect(scheduler) as cluster:
            draft = pipeline.run(
                cluster, str(files), request, settings, lambda progress: show(asdict(progress))
            )
        report = registry.publish(
            request.model,
            draft,
            promote=request.promote,
            since=since,
            expect_live=request.expect_live,
        )
    return report.model_dump(mode="json", by_alias=True)
