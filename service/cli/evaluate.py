"""`softmax evaluate`."""

from typing import Annotated

import typer

from service.cli.arguments import (
    DEFAULT_URL,
    AsJson,
    Cost,
    Encoding,
    File,
    Key,
    Model,
    More,
    Url,
    Version,
    query_of,
)
from service.cli.connection import connect
from service.cli.source import opened
from service.cli.summary import show_metrics
from service.cli.terminal import counted, say, say_json, warn


def evaluate(
    file: File,
    model: Model = "default",
    version: Version = None,
    target: Annotated[
        str | None,
        typer.Option("--target", "-t", help="The column of labels. By default, as trained."),
    ] = None,
    cost: Cost = None,
    encoding: Encoding = None,
    more: More = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    key: Key = None,
) -> None:
    """Measure a version on labelled rows."""
    query = query_of(more, model=model, version=version, target=target, cost=cost)
    with connect(url, key) as service, opened(file, encoding) as data:
        reply = service.call("POST", "/evaluate", params=query, **data.as_body())
        if as_json:
            say_json(reply)
        else:
            say(f"{reply['model']} version {reply['version']}")
            show_metrics(reply["metrics"], counted(reply["metrics"]["n_rows"], "row"))
            if "cost" in reply:
                say()
                say(
                    f"A row costs {reply['cost']:.4g} on average, against "
                    f"{reply['cost_of_most_probable']:.4g} with the most probable class."
                )
        if dropped := reply["dropped_rows"]:
            warn([f"Left out {counted(dropped, 'row')} with no label."])
        warn(reply.get("warnings", ()))
