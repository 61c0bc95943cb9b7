"""`softmax predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from service.cli.answers import Answers
from service.cli.arguments import (
    DEFAULT_URL,
    Cost,
    Encoding,
    File,
    Key,
    Model,
    ModelsDir,
    More,
    Query,
    Url,
    Version,
    query_of,
)
from service.cli.connection import reach
from service.cli.failures import Exit, Failure
from service.cli.output import written
from service.cli.pieces import Piece
from service.cli.source import opened
from service.cli.terminal import progress_bar, warn
from service.client.source import Source

PACKED_SHARE = 100  # a compressed file may unpack to about this many times its size


def predict(
    file: File = Path("-"),
    model: Model = "default",
    version: Version = None,
    proba: Annotated[bool, typer.Option("--proba", help="Give every class's probability.")] = False,
    top_k: Annotated[
        int | None, typer.Option(help="Give this many of the most probable classes.")
    ] = None,
    cost: Cost = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(help="A column to copy beside each answer, or '*' for all. May be repeated."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", dir_okay=False, help="Write here, and only if every row is answered."
        ),
    ] = None,
    chunk_bytes: Annotated[
        int | None, typer.Option(min=1, help="About how much to send in one request.")
    ] = None,
    encoding: Encoding = None,
    more: More = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write JSON Lines, not CSV.")] = False,
    url: Url = DEFAULT_URL,
    key: Key = None,
    models_dir: ModelsDir = None,
) -> None:
    """Answer each row of a file of any length, in order, as CSV."""
    query = query_of(more, model=model, version=version, top_k=top_k, cost=cost, keep=keep)
    route = "/predict_proba" if proba else "/predict"
    with reach(url, key, models_dir, model, version) as service, opened(file, encoding) as source:
        if output and output.exists() and file.exists() and output.samefile(file):
            raise Failure("--output is the input file. Name another.", Exit.USAGE)
        with written(output) as stream, progress_bar(wanted=not stream.isatty()) as bar:
            answers, n_rows = Answers(service, route, query, stream, as_json=as_json), 0
            task = bar.add_task("Reading the file", total=None)
            for piece in _pieces(source, query, chunk_bytes or service.piece_bytes, answers):
                answers.of_piece(piece)
                n_rows += piece.n_rows
                bar.update(task, description=f"{n_rows:,} rows answered")
            if not n_rows:
                answers.of_file(source)
        warn(answers.warnings)


def _pieces(source: Source, query: Query, size: int, answers: Answers) -> Iterator[Piece]:
    if source.size * PACKED_SHARE > size:  # a short file need not wait for polars to load
        from service.cli.pieces.cutting import cut

        yield from cut(source, query, size, answers.ask_layout)
