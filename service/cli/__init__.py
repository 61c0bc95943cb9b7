"""The `softmax` command. Commands import what is heavy when they run, so `--help` is quick."""

import typer

from service.cli.serve import serve

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(serve)


@app.callback()
def softmax() -> None:
    """Train, version and serve softmax regression."""
