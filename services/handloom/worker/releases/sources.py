"""Finds a project's source files from its modules, by reading their imports."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

_STANDARD = sysconfig.get_path("stdlib")
_INSTALLED = frozenset({"site-packages", "dist-packages"})


def is_handloom(module: str) -> bool:
    return module.partition(".")[0] in ("handloom", "handloom_contracts")


def is_library(module: str) -> bool:
    if not (file := _file(module)):
        return module != "__main__"
    return is_handloom(module) or _is_installed(Path(file))


def _is_installed(path: Path) -> bool:
    return path.is_relative_to(_STANDARD) or not _INSTALLED.isdisjoint(path.parts)


def _file(module: str) -> str:
    return getattr(sys.modules.get(module), "__file__", None) or ""


def source_hashes(modules: set[str]) -> Iterator[str]:
    """A hash of each module's file, and of each file of its project that it imports."""
    pending = [(Path(_file(name)), _roots(name)) for name in sorted(modules) if _file(name)]
    seen: set[Path] = set()
    while pending:
        file, roots = pending.pop()
        if not file.is_file() or (file := file.resolve()) in seen:
            continue
        seen.add(file)
        yield sha256(source := file.read_bytes()).hexdigest()
        for level, parts in _imports(source):
            for root in file.parents[level - 1 : level] if level else roots:
                # Of installed packages, only the project's own counts.
                is_other = root.name in _INSTALLED and not file.is_relative_to(root / parts[0])
                if is_other or (not level and is_handloom(parts[0])):
                    continue
                for end in range(1, len(parts) + 1):
                    path = root.joinpath(*parts[:end])
                    pending += [(path / "__init__.py", roots), (Path(f"{path}.py"), roots)]


def _roots(module: str) -> list[Path]:
    """The folders in which the module's project has its other modules."""
    file = Path(_file(module)).resolve()
    depth = module.count(".") + (file.stem == "__init__")
    return [*dict.fromkeys([file.parent, *file.parents[depth : depth + 1]])]


def _imports(source: bytes) -> Iterator[tuple[int, list[str]]]:
    """Each import's leading dots and its dotted name, also from inside functions."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from ((0, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                package = node.module.split(".") if node.module else []
                yield from ((node.level, [*package, alias.name]) for alias in node.names)
