"""Loads a user's team file."""

import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from handloom.errors import NotFoundError, UsageError
from handloom.teams.app import App
from handloom.teams.member import Member
from handloom.teams.team import Team
from handloom.user_code.calling import describe


class TeamFile(NamedTuple):
    path: Path
    module: ModuleType
    app: App
    chosen: str | None
    """The team that was named, or the one in the variable `team`, or the only one."""

    def team(self) -> str:
        if self.chosen is None:
            raise UsageError(
                f"{self.path.name} has several teams: {', '.join(self.app.teams)}. Put one in a "
                f"variable named `team`, or name it, as in {self.path.name}:NAME."
            )
        return self.chosen


def load(target: str, app: str | None = None) -> TeamFile:
    """`target` is `FILE` or `FILE:NAME`, where NAME is a variable or a member's name."""
    file, colon, name = target.rpartition(":")
    if not colon or Path(target).exists():
        file, name = target, ""
    path = Path(file)
    if not path.is_file() or path.suffix != ".py":
        raise NotFoundError(f"There is no Python file {file}. Give the path of your team's file.")
    module = _import(path.resolve())
    declared = {key: value for key, value in vars(module).items() if isinstance(value, Member)}
    if not declared:
        raise UsageError(f"{path} declares no team. Add one, as in `team = Agent(...)`.")

    chosen = declared.get(name or "team")
    if name and not chosen:
        parts = {part.name: part for member in declared.values() for part in member.walk()}
        if not (chosen := parts.get(name)):
            raise NotFoundError(f"{path} has no team {name!r}. It has: {', '.join(declared)}.")
    inner = {part for member in declared.values() for part in member.walk() if part is not member}
    roots = [member for member in dict.fromkeys(declared.values()) if member not in inner]
    # A spare agent beside a team is not offered: its name would be claimed from every other app.
    roots = [root for root in roots if isinstance(root, Team)] or roots
    chosen = chosen or (roots[0] if len(roots) == 1 else None)
    members = dict.fromkeys([*([chosen] if chosen else []), *roots])
    return TeamFile(path, module, App(app or path.stem, members), chosen.name if chosen else None)


def _import(path: Path) -> ModuleType:
    # As `python FILE` does, so that the file can import its neighbours.
    sys.path.insert(0, str(path.parent))
    name = f"_team_{path.stem}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    assert spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path.name}, line {lines[-1]}" if lines else path.name
        raise UsageError(f"{where}: {describe(error)}") from error
    return module
