"""Finds what a team file imports, at any depth and inside functions, without running it."""

import ast
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from handloom.teams.loading import import_root


def outside_imports(top: Path, team_file: Path, files: Collection[Path]) -> dict[str, Path]:
    """Each imported name that is neither standard nor among `files`, with a file that imports it.

    Paths are given from `top`.
    """
    present = {top / path for file in files for path in (file, *file.parents)}
    searched = [import_root(top / team_file), (top / team_file).parent, top / "src", top]
    roots = [folder for folder in searched if folder.is_relative_to(top)]
    outside: dict[str, Path] = {}
    pending, seen = [top / team_file], set[Path]()

    def find(base: Path, parts: list[str]) -> bool:
        """Whether the module is there. It and the packages around it are queued to be read."""
        for part in parts:
            pending.append(base / "__init__.py")
            base /= part
        pending.extend(candidates := [base.parent / f"{base.name}.py", base / "__init__.py"])
        return not present.isdisjoint([base, *candidates])

    while pending:
        if (file := pending.pop()) in seen or file not in present:
            continue
        seen.add(file)
        for level, parts, member in _imports_in(file):
            if not level and parts[0] in (
                *sys.stdlib_module_names,
                "handloom",
                "handloom_contracts",
            ):
                continue
            bases = file.parents[level - 1 : level] if level else roots
            base = next((base for base in bases if find(base, parts)), None)
            if base and member and _is_submodule(base.joinpath(*parts), member):
                parts = [*parts, member]
                base = base if find(base, parts) else None
            elif base and member:
                find(base, [*parts, member])
            if not base:
                outside.setdefault("." * level + ".".join(parts), file.relative_to(top))
    return outside


def _imports_in(file: Path) -> Iterator[tuple[int, list[str], str | None]]:
    """For each import: its leading dots, the module's parts, and the name that is taken from it."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((0, alias.name.split("."), None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                parts = node.module.split(".") if node.module else []
                yield from ((node.level, parts, alias.name) for alias in node.names)


def _is_submodule(package: Path, name: str) -> bool:
    """Whether `from package import name` can only mean a module, since nothing else defines it."""
    init = package / "__init__.py"
    source = init.read_bytes() if init.is_file() else b""
    may_define = (name.encode(), b"import *", b"__getattr__")
    return package.is_dir() and name != "*" and not any(text in source for text in may_define)
