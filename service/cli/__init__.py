"""The `softmax` command. Commands import what is heavy when they run, so `--help` is quick."""

import typer

from service.cli.coefficients import coefficients
from service.cli.drift import drift
from service.cli.evaluate import evaluate
from service.cli.export import export
from service.cli.models import models, promote, rollback
from service.cli.predict import predict
from service.cli.serve import serve
from service.cli.train import train

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    serve,
    train,
    predict,
    evaluate,
    drift,
    coefficients,
    export,
    models,
    promote,
    rollback,
):
    app.command()(command)


@app.callback()
def softmax() -> None:
    """Train, version and serve softmax regression."""
