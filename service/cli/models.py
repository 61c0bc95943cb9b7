"""`softmax models`, `softmax promote` and `softmax rollback`."""

from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from service.cli.arguments import DEFAULT_URL, AsJson, ExpectLive, Key, Url, query_of
from service.cli.connection import connect
from service.cli.summary import decimals, percent, show_report
from service.cli.terminal import say, say_json, table, warn
from service.client.addresses import model_path
from service.errors import Conflict, NotFound

if TYPE_CHECKING:
    from service.client.connection import Service

Name: TypeAlias = Annotated[str, typer.Argument(help="The model's name.")]


def models(
    model: Annotated[str | None, typer.Argument(help="Show this model's versions.")] = None,
    version: Annotated[int | None, typer.Argument(help="Show this version's report.")] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    key: Key = None,
) -> None:
    """List the models, one model's versions, or one version's report."""
    path = "/models" if model is None else model_path(model)
    with connect(url, key) as service:
        reply = service.call("GET", path if version is None else f"{path}/versions/{version}")
        if as_json:
            say_json(reply)
        elif model is None:
            _show_models(reply["models"])
        elif version is None:
            header = ["Version", "", "Trained (UTC)", "Rows", "Accuracy", "Log-loss", "Warnings"]
            table(header, (_version_row(service, model, n) for n in reply["versions"]), "><<>>>>")
        else:
            show_report(reply)
            warn(reply["warnings"])


def promote(
    model: Name,
    version: Annotated[int, typer.Argument(help="The version to make live.")],
    expect_live: ExpectLive = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    key: Key = None,
) -> None:
    """Make a version live."""
    with connect(url, key) as service:
        query = query_of(None, version=version, expect_live=expect_live)
        reply = service.call("POST", f"{model_path(model)}/promote", params=query)
        (say_json if as_json else _show_live)(reply)


def rollback(
    model: Name,
    expect_live: ExpectLive = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    key: Key = None,
) -> None:
    """Return to the version that was live before."""
    with connect(url, key) as service:
        query = query_of(None, expect_live=expect_live)
        reply = service.call("POST", f"{model_path(model)}/rollback", params=query)
        (say_json if as_json else _show_live)(reply)


def _show_models(found: list[dict[str, Any]]) -> None:
    if not found:
        say("There are no models yet. Train one: softmax train FILE --target COLUMN")
        return
    rows = ([m["model"], m["live_version"] or "-", len(m["versions"])] for m in found)
    table(["Model", "Live", "Versions"], rows, "<>>")
    warn(m["error"] for m in found if m.get("error"))


def _version_row(service: "Service", model: str, number: int) -> list[object]:
    try:
        report = service.call("GET", f"{model_path(model)}/versions/{number}")
    except (Conflict, NotFound) as error:  # one damaged version must not hide the others
        warn([error.message])
        return [number, "unreadable", *"-----"]
    metrics = report["metrics"] or {}
    return [
        number,
        "live" if report["live"] else "",
        report["created"][:16].replace("T", " "),
        f"{report['n_rows']:,}",
        percent(metrics.get("accuracy")),
        decimals(metrics.get("log_loss")),
        len(report["warnings"]),
    ]


def _show_live(reply: dict[str, Any]) -> None:
    say(f"{reply['model']} version {reply['live_version']} is live.")
