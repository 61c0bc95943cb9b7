"""`softmax export`."""

from pathlib import Path
from typing import Annotated

import typer

from service.cli.arguments import DEFAULT_URL, Key, Model, ModelsDir, Url, Version
from service.cli.connection import reach
from service.cli.output import written
from service.cli.terminal import plain


def export(
    model: Model = "default",
    version: Version = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, help="By default, MODEL-VERSION.onnx."),
    ] = None,
    url: Url = DEFAULT_URL,
    key: Key = None,
    models_dir: ModelsDir = None,
) -> None:
    """Write a version as an ONNX file."""
    from service.client.connection import version_path

    with reach(url, key, models_dir, model, version) as service:
        response = service.send("GET", f"{version_path(service, model, version)}/onnx")
        if not (number := response.headers.get("softmax-version", "")).isdecimal():
            raise service.stranger(response)
        with written(output := output or Path(f"{model}-{number}.onnx")) as stream:
            stream.write(response.content)
        typer.echo(plain(f"Wrote {model} version {number} to {output}."), err=True)
