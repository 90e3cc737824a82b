"""The steps that the Dockerfile runs. The project may have changed since `deploy` listed it."""

import os
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import click
import yaml

from handloom.cli.deploy.contents import holds_threads
from handloom.cli.deploy.ignoring import IgnoreRules
from handloom.cli.deploy.imports import outside_imports
from handloom.cli.deploy.requirements import REQUIREMENTS, from_pyproject
from handloom.errors import UsageError
from handloom_contracts.values import Value

RECORD = "image.yaml"


class Record(Value):
    """What `deploy` knew of the project, and a build cannot find out."""

    team_file: Path
    tracked_despite_rules: list[Path]
    outside_imports: list[str]


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("out", type=Path)
@click.argument("destination", type=Path)
def select(out: Path, destination: Path) -> None:
    """Copy this folder's files, but for what git ignores, backups and exports."""
    record, rules = _read(out), IgnoreRules(Path.cwd())
    for path in _files(Path()):
        if path.is_relative_to(out) or path.name == ".gitignore":
            continue
        if holds_threads(path) or (
            rules.ignores(path) and path not in record.tracked_despite_rules
        ):
            click.echo(f"Left out: {path}")
            continue
        (destination / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, destination / path, follow_symlinks=False)


@main.command()
def require() -> None:
    """Write requirements.txt from pyproject.toml, unless the project has one."""
    if not REQUIREMENTS.exists():
        try:
            REQUIREMENTS.write_text("\n".join(from_pyproject(Path.cwd())), "utf-8")
        except UsageError as error:
            raise click.ClickException(str(error)) from None


@main.command()
@click.argument("out", type=Path)
@click.argument("selected", type=Path)
def verify(out: Path, selected: Path) -> None:
    """Fail if the code has come to import a module that the image lacks."""
    record, files = _read(out), set(_files(selected))
    remedy = (
        "If it is yours, see that git does not ignore it, and run `handloom deploy` again. If it "
        "is a library, add it to requirements.txt or pyproject.toml."
    )
    if record.team_file not in files:
        raise click.ClickException(f"The image would lack {record.team_file}. {remedy}")
    os.chdir(selected)
    for name, file in outside_imports(Path.cwd(), record.team_file, files).items():
        package = name.partition(".")[0]
        if name not in record.outside_imports and not (package and find_spec(package)):
            raise click.ClickException(f"{file} imports {name}, which the image lacks. {remedy}")


def _read(out: Path) -> Record:
    return Record.model_validate(yaml.safe_load((out / RECORD).read_bytes()))


def _files(folder: Path) -> Iterator[Path]:
    found = (path for path in folder.rglob("*") if path.is_file() or path.is_symlink())
    return (path.relative_to(folder) for path in found)


if __name__ == "__main__":
    main()
