"""Probes and metrics."""

from fastapi import Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from service.server.routing import Router
from service.server.services import Running

router = Router("Operate")


class Health(BaseModel):
    live: bool = True
    ready: bool = True


@router.get("/health/live")
@router.get("/v2/health/live", name="v2_live")
async def live() -> Health:
    """The process answers."""
    return Health()


@router.get("/health/ready")
@router.get("/v2/health/ready", name="v2_ready")
async def ready() -> Health:
    """The store was opened. An empty store is ready, and so is one with a damaged model."""
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(services: Running) -> Response:
    """Prometheus metrics, summed over the workers."""
    return Response(services.metrics.render(), media_type="text/plain; version=0.0.4")
