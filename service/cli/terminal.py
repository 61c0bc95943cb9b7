"""Writing for people. Results go to standard output, and everything else to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def plain(value: object) -> str:
    """A name or a label from the data, which must not get to move the cursor."""
    text = json.dumps(value) if isinstance(value, bool) else str(value)
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def say(text: str = "", *, bold: bool = False) -> None:
    typer.secho(plain(text), bold=bold or None)


def say_json(document: object) -> None:
    typer.echo(json.dumps(document, indent=2))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        typer.echo(typer.style("Warning: ", "yellow", bold=True) + plain(warning), err=True)


def complain(message: str, details: Sequence[str] = ()) -> None:
    typer.echo(typer.style("Error: ", "red", bold=True) + plain(message), err=True)
    for detail in details:
        typer.echo(f"  {plain(detail)}", err=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> None:
    """`align` has < or > for each column. Nothing is wrapped or cut, so that grep finds it."""
    from rich.cells import cell_len

    lines = [list(map(plain, row)) for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (g + c if a == ">" else c + g for c, g, a in zip(line, gaps, align, strict=True))
        say("  ".join(cells).rstrip(), bold=number == 0)


def progress_bar(*, wanted: bool = True) -> "Progress":
    """A bar that shows only on a terminal, and leaves nothing behind."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    return Progress(
        BarColumn(20),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        "{task.description}",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not (wanted and sys.stderr.isatty()),
    )


def counted(number: float, noun: str, plural: str = "") -> str:
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"
