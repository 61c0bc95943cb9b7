"""`softmax train`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from service.cli.arguments import (
    DEFAULT_URL,
    AsJson,
    Encoding,
    ExpectLive,
    Key,
    Model,
    More,
    Query,
    Url,
    query_of,
)
from service.cli.connection import connect
from service.cli.failures import Exit, Failure, reported
from service.cli.source import opened
from service.cli.summary import show_report
from service.cli.terminal import progress_bar, say_json, warn
from service.client.jobs import follow, stage_of, submit


def train(
    file: Annotated[
        Path,
        typer.Argument(
            allow_dash=True,
            show_default=False,
            help="CSV, xlsx, Parquet, Arrow, JSON, JSON Lines or NumPy; - for standard input. "
            "With --scheduler, a folder or a quoted pattern of Parquet files.",
        ),
    ],
    target: Annotated[
        str | None, typer.Option("--target", "-t", help="The column of labels.")
    ] = None,
    model: Model = "default",
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave it out. May be repeated.")
    ] = None,
    types: Annotated[
        list[str] | None,
        typer.Option(
            "--type",
            metavar="COLUMN:TYPE",
            help="number, category, text, date or vector. May be repeated.",
        ),
    ] = None,
    id: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="It names the rows, and is no input.")
    ] = None,
    store_rows: Annotated[
        bool | None,
        typer.Option(help="Keep the rows with the version, so that it can be extended."),
    ] = None,
    extend: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION",
            help="live, or a number: add FILE to its stored rows, and train with its options.",
        ),
    ] = None,
    l2: Annotated[
        float | None, typer.Option(help="The weight decay. By default, chosen on held-out rows.")
    ] = None,
    l1: Annotated[
        str | None, typer.Option(help="The lasso, which drops columns: a number, or auto.")
    ] = None,
    max_columns: Annotated[int | None, typer.Option(help="Use at most this many columns.")] = None,
    terms: Annotated[
        list[str] | None, typer.Option(help="A product, as ses:write or age^2. May be repeated.")
    ] = None,
    promote: Annotated[
        str | None, typer.Option(help="Whether it goes live: auto, true, false or if_better.")
    ] = None,
    expect_live: ExpectLive = None,
    validation: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Labelled rows to judge it by."),
    ] = None,
    encoding: Encoding = None,
    more: More = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    key: Key = None,
    scheduler: Annotated[
        str | None,
        typer.Option(help="Train on this Dask cluster, with no server.", rich_help_panel="Cluster"),
    ] = None,
    models_dir: Annotated[
        str,
        typer.Option(
            envvar="SOFTMAX_MODELS_DIR",
            help="With --scheduler, where to publish: a folder, or s3://bucket/prefix.",
            rich_help_panel="Cluster",
        ),
    ] = "models",
) -> None:
    """Train a new version of a model. Ctrl-C cancels the job."""
    query = query_of(
        more,
        target=target,
        model=model,
        ignore=ignore,
        types=types,
        id=id,
        store_rows=store_rows,
        extend=extend,
        l2=l2,
        l1=l1,
        max_columns=max_columns,
        terms=terms,
        promote=promote,
        expect_live=expect_live,
    )
    with reported():
        if scheduler:
            if validation:
                raise Failure("A cluster takes no --validation. Use `softmax evaluate` afterwards.")
            from service.cli.cluster import train_on_cluster

            with _status("Reading the data") as show:
                report = train_on_cluster(
                    scheduler, file, query, models_dir, lambda progress: show(stage_of(progress))
                )
        else:
            report = _train_on_server(url, key, file, validation, encoding, query)
        (say_json if as_json else show_report)(report)
        warn(report["warnings"])
    if not report["live"] and str(report["options"].get("promote")) != "false":
        raise typer.Exit(Exit.NOT_LIVE)


def _train_on_server(
    url: str,
    key: str | None,
    file: Path,
    validation: Path | None,
    encoding: str | None,
    query: Query,
) -> Any:
    if str(file) != "-" and (file.is_dir() or not file.exists()):
        raise typer.BadParameter(f"there is no file {str(file)!r}.", param_hint="FILE")
    with connect(url, key) as service, ExitStack() as stack:
        data = stack.enter_context(opened(file, encoding))
        held_out = stack.enter_context(opened(validation, encoding)) if validation else None
        with _status("Sending the data") as show:
            return follow(service, submit(service, data, held_out, query)["id"], show)


@contextmanager
def _status(first: str) -> Iterator[Callable[[str], None]]:
    with progress_bar() as bar:
        task = bar.add_task(first, total=None)
        yield lambda text: bar.update(task, description=text)
