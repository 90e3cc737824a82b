"""`init`: a starter project."""

import shlex
from pathlib import Path

import click

from handloom.cli.terminal.text import say
from handloom.errors import UsageError

_STARTER = Path(__file__).parent.with_name("starter")
_FILES = {
    "team.py": "team.py",
    "test_team.py": "test_team.py.in",
    "README.md": "README.md",
    ".env.example": "env.example",
    ".gitignore": "gitignore",
}


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def init(folder: Path) -> None:
    """Write a starter project: a team that runs with no keys, and its test."""
    if taken := [name for name in ("team.py", "test_team.py") if (folder / name).exists()]:
        raise UsageError(f"{folder / taken[0]} exists. Name a new folder: handloom init FOLDER")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, template in _FILES.items():
            path, text = folder / name, (_STARTER / template).read_text()
            if path.exists():
                hint = f". It should list: {' '.join(text.split())}" if name == ".gitignore" else ""
                say(f"kept  {path}{hint}")
            else:
                path.write_text(text)
                say(f"wrote {path}")
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename}: {error.strerror}.") from None
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    say(f'\nTry it: {enter}handloom run team.py "Where is order 1042?" --scripted')


COMMANDS = [init]
