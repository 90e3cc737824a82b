"""Users' and models' text stays text in a terminal."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

import click

from handloom.redaction import redact_known

# Control characters but tab and newline, and the marks that reorder what is shown.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    text = redact_known(text).replace("\r\n", "\n")
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, longest: int | None = None) -> str:
    line = " ".join(plain(text).split())
    return line if longest is None or len(line) <= longest else f"{line[: longest - 1]}…"


def say(text: str, *, err: bool = False) -> None:
    click.echo(plain(text), err=err)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.cells import cell_len, set_cell_size

    cells = [[one_line(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(set_cell_size, row, widths)).rstrip())


def print_json(value: object, file: TextIO | None = None) -> None:
    """One line of ASCII, so that it is safe in a terminal too."""
    from pydantic_core import to_jsonable_python

    click.echo(json.dumps(to_jsonable_python(value)), file=file)


def reserve_stdout() -> TextIO:
    """Standard output, for the caller alone. All else that is printed goes to standard error."""
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    return reserved
