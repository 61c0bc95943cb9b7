"""`softmax serve`."""

import gc
import os
from typing import Annotated

import typer

PORT = 8000
SHUTDOWN_SECONDS = 25  # for requests in flight; Kubernetes waits 30


def _port(given: str | int) -> int:
    if "://" in str(given):  # Kubernetes sets SOFTMAX_PORT=tcp://… for a Service named softmax
        return PORT
    if not (str(given).isdecimal() and int(given) <= 65535):
        raise typer.BadParameter(f"{given!r} is not a number from 0 to 65535.")
    return int(given)


def serve(
    host: Annotated[
        str, typer.Option(envvar="SOFTMAX_HOST", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="SOFTMAX_PORT", parser=_port, metavar="PORT", help="The port.")
    ] = PORT,
    models_dir: Annotated[
        str, typer.Option(envvar="SOFTMAX_MODELS_DIR", help="A folder, or s3://bucket/prefix.")
    ] = "models",
    workers: Annotated[
        int, typer.Option(envvar="SOFTMAX_WORKERS", min=1, help="Serving processes.")
    ] = 1,
) -> None:
    """Start the service. Other settings are SOFTMAX_* variables."""
    import uvicorn
    from pydantic import ValidationError

    from service.embedding import find_source
    from service.errors import Unavailable
    from service.monitoring.logs import JsonFormatter
    from service.settings import Settings

    os.environ["SOFTMAX_MODELS_DIR"] = models_dir  # each worker reads its own settings
    try:
        settings = Settings()
        if settings.embedder:
            find_source(settings.embedder)  # one download, and a plain message, for all the workers
    except Unavailable as error:
        typer.echo(error.message, err=True)
        raise typer.Exit(2) from None
    except ValidationError as error:
        for fault in error.errors():
            typer.echo(f"SOFTMAX_{str(fault['loc'][0]).upper()}: {fault['msg']}.", err=True)
        raise typer.Exit(2) from None
    if workers == 1:
        gc.disable()  # it takes an eighth of the imports' time; the app turns it on again
    uvicorn.run(
        "service.main:app",
        host=host,
        port=port,
        workers=workers,
        http="service.connection:Connection",
        ws="none",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than a load balancer's, so that it is the one to close
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=60,
        log_level=settings.log_level,
        log_config={
            "version": 1,
            "disable_existing_loggers": False,
            "formatters": {"json": {"()": JsonFormatter}},
            "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
            "loggers": {"uvicorn": {"handlers": ["stderr"], "propagate": False}},
        },
    )
