"""The application: `uvicorn service.main:app`, or `softmax serve`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from service import console
from service.api import predictions
from service.api.routes import ROUTES
from service.monitoring.logs import log_as_json
from service.runtime import (
    allow_many_connections,
    keep_returning_memory,
    stop_with_supervisor,
    tune_for_serving,
)
from service.server.gateway import Gateway
from service.server.services import open_services
from service.settings import Settings

DESCRIPTION = """
Post labelled rows to `/train`, then new rows to `/predict` or `/predict_proba`.
The examples work in that order. Options go in the query, or beside the data in a JSON body.
"""


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, object]]:
        log_as_json("service", settings.log_level)
        async with open_services(settings, predictions.__name__) as services:
            tune_for_serving()
            allow_many_connections()
            keep_returning_memory()
            stop_with_supervisor()
            yield {"services": services, "gateway": gateway}

    app = FastAPIOffline(
        title="softmax-service",
        version=version("softmax-service"),
        description=DESCRIPTION,
        routes=ROUTES + console.routes,
        lifespan=lifespan,
        root_path=settings.root_path,
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    gateway = Gateway(app, settings)
    app.build_middleware_stack = gateway.behind_middleware  # type: ignore[method-assign]
    _describe_keys(app)
    return app


def _describe_keys(app: FastAPI) -> None:
    """The gateway checks keys, so FastAPI does not know of them. This gives /docs its button."""
    generate = app.openapi

    def openapi() -> dict[str, object]:
        document = generate()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{}, {"key": []}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]


app = create_app(Settings())
