"""Writes generated files, and loses no edit and no secret.

A file's first line holds a digest of what was generated, which tells an edit from an old version.
"""

import os
from collections.abc import Mapping, Sequence
from hashlib import sha256
from io import StringIO
from pathlib import Path
from typing import Literal

from dotenv import dotenv_values

from handloom.cli.deploy import variables
from handloom.cli.parsing import decoded
from handloom.errors import UsageError

Outcome = Literal["wrote", "unchanged", "kept", "conflict"]


def write(path: Path, text: str, *, force: bool) -> Outcome:
    """An edited file is kept. If it is also out of date, the new text goes beside it."""
    beside, stamp = path.with_name(f"{path.name}.new"), _stamp(text)
    outcome: Outcome = "wrote"
    if path.exists():
        old_stamp, _, old = decoded(path.read_bytes(), "replace").partition("\n")
        if (old_stamp, old) == (stamp, text):
            outcome = "unchanged"
        elif old_stamp != _stamp(old) and not force:
            outcome = "kept" if old_stamp == stamp else "conflict"
    beside.unlink(missing_ok=True)
    if outcome in ("wrote", "conflict"):
        path.parent.mkdir(parents=True, exist_ok=True)
        (path if outcome == "wrote" else beside).write_text(f"{stamp}\n{text}", "utf-8")
    return outcome


def complete_secrets(path: Path, generated: Sequence[str], keys: Sequence[str]) -> dict[str, str]:
    """Appends the variables that the file lacks, `keys` as blanks. Returns those with a value."""
    with open(path, "a+", encoding="utf-8", opener=_private) as file:
        file.seek(0)
        try:
            text = file.read().removeprefix("\ufeff")
        except UnicodeError:
            raise UsageError(
                f"Compose and Kustomize cannot read {path}. Save it as UTF-8."
            ) from None
        given = dotenv_values(stream=StringIO(text), interpolate=False)
        if blank := [name for name in generated if name in given and not given[name]]:
            raise UsageError(
                f"{blank[0]} is blank in {path}. Delete its line, and one is generated."
            )
        lines = []
        for name in (name for name in (*generated, *keys) if name not in given):
            given[name] = variables.generated(name, given, path) if name in generated else ""
            lines.append(f"{name}={given[name]}")
        if lines:
            print(*([""] if text and not text.endswith("\n") else []), *lines, sep="\n", file=file)
    return {name: value for name, value in given.items() if value}


def write_secrets(path: Path, values: Mapping[str, str]) -> None:
    with open(path, "w", encoding="utf-8", opener=_private) as file:
        file.writelines(f"{name}={value}\n" for name, value in values.items())


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _stamp(text: str) -> str:
    digest = sha256(text.encode()).hexdigest()[:12]
    return f"# Written by `handloom deploy` ({digest}), which does not overwrite your edits."
