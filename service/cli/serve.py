"""`softmax serve`."""

import os
from typing import Annotated

import typer

SHUTDOWN_SECONDS = 25  # for requests in flight; Kubernetes waits 30


def serve(
    host: Annotated[
        str, typer.Option(envvar="SOFTMAX_HOST", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="SOFTMAX_PORT", min=0, max=65535, help="The port.")
    ] = 8000,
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

    from service.monitoring.logs import JsonFormatter
    from service.settings import Settings

    os.environ["SOFTMAX_MODELS_DIR"] = models_dir  # each worker reads its own settings
    try:
        settings = Settings()
    except ValidationError as error:
        for fault in error.errors():
            typer.echo(f"SOFTMAX_{str(fault['loc'][0]).upper()}: {fault['msg']}.", err=True)
        raise typer.Exit(2) from None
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
