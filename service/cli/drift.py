"""`softmax drift`."""

from typing import Annotated, Any

import typer

from service.cli.arguments import (
    DEFAULT_URL,
    AsJson,
    Encoding,
    File,
    Key,
    Model,
    ModelsDir,
    More,
    Url,
    Version,
    query_of,
)
from service.cli.connection import reach
from service.cli.failures import Exit
from service.cli.source import opened
from service.cli.summary import MOST_ROWS
from service.cli.terminal import counted, say, say_json, table, warn


def drift(
    file: File,
    model: Model = "default",
    version: Version = None,
    check: Annotated[
        bool, typer.Option("--check", help=f"Exit with {Exit.DRIFTED:d} if the rows have drifted.")
    ] = False,
    encoding: Encoding = None,
    more: More = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    key: Key = None,
    models_dir: ModelsDir = None,
) -> None:
    """Tell whether unlabelled rows differ from the training rows."""
    query = query_of(more, model=model, version=version)
    with reach(url, key, models_dir, model, version) as service, opened(file, encoding) as data:
        reply = service.call("POST", "/drift", params=query, **data.as_body())
        (say_json if as_json else _show)(reply)
        warn(reply.get("warnings", ()))
    if check and reply["drifted"]:
        raise typer.Exit(Exit.DRIFTED)


def _show(reply: dict[str, Any]) -> None:
    verdict = "Drift" if reply["drifted"] else "No drift"
    rows = counted(reply["n_rows"], "row")
    say(f"{verdict} in {rows}, against {reply['model']} version {reply['version']}.", bold=True)
    columns = sorted(reply["columns"], key=lambda c: (c["drifted"], c["distance"]), reverse=True)
    parts = [(column["column"], column) for column in columns[:MOST_ROWS]]
    parts += [(f"({name})", reply[name]) for name in ("confidence", "classes") if reply[name]]
    say()
    table(
        ["Column", "Distance", ""],
        ([name, f"{part['distance']:.2f}", "drifted" * part["drifted"]] for name, part in parts),
        "<><",
    )
    if len(columns) > MOST_ROWS:
        say(f"These are the furthest of {len(columns):,} columns.")
