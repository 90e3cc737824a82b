"""`init`: a starter project."""

import shlex
from pathlib import Path

import click

from handloom.cli.terminal.text import say
from handloom.errors import UsageError
from handloom.user_code.options import is_name_character
from handloom_contracts.subjects import token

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
    """Write a starter team that needs no keys, and its test."""
    if taken := [name for name in ("team.py", "test_team.py") if (folder / name).exists()]:
        raise UsageError(f"{folder / taken[0]} exists. Name a new folder: handloom init FOLDER")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, template in _FILES.items():
            path, text = folder / name, (_STARTER / template).read_text()
            text = text.replace('HANDLOOM_APP = "starter"', f'HANDLOOM_APP = "{_app_name(folder)}"')
            if path.exists():
                hint = f". It should list: {' '.join(text.split())}" if name == ".gitignore" else ""
                say(f"kept  {path}{hint}")
            else:
                path.write_text(text, "utf-8")
                say(f"wrote {path}")
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename}: {error.strerror}.") from None
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    say(f'\nTry it: {enter}handloom run team.py "Where is order 1042?" --scripted')


def _app_name(folder: Path) -> str:
    """The folder's name. Only so much of it is kept as fits a subject in any script."""
    name = "".join(c if is_name_character(c) else "-" for c in folder.resolve().name)
    while len(token(name)) > 80:
        name = name[:-1]
    return name.strip("-") or "app"


COMMANDS = [init]
