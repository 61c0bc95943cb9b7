"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from service.client import addresses

DEFAULT_URL = addresses.DEFAULT_URL
SERVER = "Server"

Url: TypeAlias = Annotated[
    str, typer.Option(envvar="SOFTMAX_URL", help="The service.", rich_help_panel=SERVER)
]
Key: TypeAlias = Annotated[
    str | None,
    typer.Option(
        envvar=["SOFTMAX_API_KEY", "SOFTMAX_PREDICT_KEY"],
        help="Its key, if it has one.",
        rich_help_panel=SERVER,
    ),
]
ModelsDir: TypeAlias = Annotated[
    str | None,
    typer.Option(
        help="Use no server, and read the model from this folder or s3://bucket/prefix.",
        rich_help_panel=SERVER,
    ),
]
AsJson: TypeAlias = Annotated[
    bool, typer.Option("--json", help="Print the server's reply as JSON.")
]
Model: TypeAlias = Annotated[str, typer.Option("--model", "-m", help="The model's name.")]
Version: TypeAlias = Annotated[int | None, typer.Option(help="By default, the live version.")]
ExpectLive: TypeAlias = Annotated[
    int | None, typer.Option(metavar="VERSION", help="Refuse unless it is live; 0 means none.")
]
Cost: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CLASS:COST", help="What missing a class costs, if not 1. May be repeated."
    ),
]
File: TypeAlias = Annotated[
    Path,
    typer.Argument(
        exists=True,
        dir_okay=False,
        allow_dash=True,
        show_default=False,
        help="CSV, xlsx, Parquet, Arrow, JSON, JSON Lines or NumPy; - for standard input.",
    ),
]
Encoding: TypeAlias = Annotated[
    str | None, typer.Option(help="A text file's encoding, such as cp1250. By default, detected.")
]
More: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        "-s",
        metavar="NAME=VALUE",
        help="Any other option of the API, such as decimal=, or sheet=2024. May be repeated.",
    ),
]

Query: TypeAlias = addresses.Query


def query_of(more: list[str] | None, **named: object) -> Query:
    query = addresses.query_of(named)
    for pair in more or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise typer.BadParameter(f"write {pair!r} as NAME=VALUE.", param_hint="--set")
        query.setdefault(name, []).append(value)
    return query
