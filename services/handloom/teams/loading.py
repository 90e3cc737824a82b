"""Loads a user's team file."""

import importlib
import importlib.util
import os
import re
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import NamedTuple
from zlib import crc32

from handloom.errors import NotFoundError, UsageError
from handloom.models.endpoint import SCRIPTED
from handloom.teams.app import App
from handloom.teams.member import Member
from handloom.teams.remote import Remote
from handloom.teams.schedule import schedules_in
from handloom.teams.stand_ins import SCRIPTED_SUFFIX, stand_in_for_all
from handloom.teams.team import Team
from handloom.user_code.calling import describe

APP_VARIABLE = "HANDLOOM_APP"
"""A team file may name its app in a variable of this name. The setting comes first."""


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
    declared = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, Member) and not isinstance(value, Remote)
    }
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
    if not isinstance(own := getattr(module, APP_VARIABLE, path.stem), str):
        raise UsageError(
            f'In {path}, {APP_VARIABLE} must be a name, as in {APP_VARIABLE} = "shop".'
        )
    loaded = App(app or own, members, schedules_in(vars(module).values()))
    # This is how the workers that `dev` and `run` start under --scripted come to the same app.
    if loaded.name.endswith(SCRIPTED_SUFFIX) and os.environ.get(SCRIPTED):
        stand_in_for_all(loaded)
    return TeamFile(path, module, loaded, chosen.name if chosen else None)


def _import(path: Path) -> ModuleType:
    """Runs the file once, under the name by which the rest of its project would import it."""
    root = import_root(path)
    parts = path.relative_to(root).with_suffix("").parts
    name = ".".join(parts).removesuffix(".__init__")
    # Its neighbours can be imported, as under `python FILE`. Inside a package they come last, so
    # that a `shop/email.py` does not hide the standard library's.
    here = Path.cwd()
    for folder in (path.parent, here / "src", here):
        if folder != root and folder.is_dir() and str(folder) not in sys.path:
            sys.path.append(str(folder))
    if sys.path[:1] != [str(root)]:
        sys.path.insert(0, str(root))
    importlib.invalidate_caches()
    try:
        if _leads_to(name, path):
            return importlib.import_module(name)
        return _import_under_spare_name(path, root, name)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path.name}, line {lines[-1]}" if lines else path.name
        raise UsageError(f"{where}: {describe(error)}") from error


def import_root(path: Path) -> Path:
    """The folder above the file's outermost package, or the file's own if it is in none."""
    root, here = path.parent, Path.cwd()
    # A package needs no `__init__.py`, and then only a relative import shows that it is one.
    dots = re.findall(rb"^\s*from (\.+)[\w.]* import ", path.read_bytes(), re.MULTILINE)
    levels = max(map(len, dots), default=0)
    for level, folder in enumerate(path.parents):
        is_package = level < levels or (folder / "__init__.py").is_file()
        if is_package and "." not in folder.name:
            root = folder.parent
        elif folder == here or not folder.is_relative_to(here):
            break
    return root


def _leads_to(name: str, path: Path) -> bool:
    """Whether importing `name` gives this file. Another module may have the name already."""
    try:
        spec = None if "." in path.stem else importlib.util.find_spec(name)
    except (ModuleNotFoundError, ValueError):
        return False
    return bool(spec and spec.origin and Path(spec.origin).resolve() == path)


def _import_under_spare_name(path: Path, root: Path, name: str) -> ModuleType:
    spare = f"_team_{crc32(bytes(path)):x}"
    if root != path.parent:
        # A package that stands for the root lets relative imports work.
        package = sys.modules.setdefault(spare, ModuleType(spare))
        package.__path__ = [str(root)]
        return importlib.import_module(f"{spare}.{name}")
    if spare not in sys.modules:
        loader = SourceFileLoader(spare, str(path))
        module = sys.modules[spare] = ModuleType(spare)
        module.__file__ = str(path)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[spare]
            raise
    return sys.modules[spare]
