"""The files that a client reads and writes for its caller."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

from handloom.errors import UsageError


def reading(path: str | os.PathLike[str]) -> BinaryIO:
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Correct the path.") from None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that appears whole or not at all."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise UsageError(f"Cannot write {path}: it is not a regular file. Give another path.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".handloom-") as folder:
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            Path(file.name).replace(path)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Give another path.") from None
