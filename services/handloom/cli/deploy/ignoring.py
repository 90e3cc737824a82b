"""What git ignores. The rules are read from their files, so they hold where git is not."""

import os
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from handloom.cli.parsing import decoded


class IgnoreRules:
    """The `.gitignore` files in `top` and below it. Paths are given from `top`."""

    def __init__(self, top: Path) -> None:
        self._spec = cache(lambda folder: GitIgnoreSpec.from_lines(own_rules(top / folder)))

    def ignores(self, path: Path, *, is_folder: bool = False) -> bool:
        if path.parent != Path() and self.ignores(path.parent, is_folder=True):
            return True
        # The nearest file that has a rule for it decides.
        for folder in path.parents:
            name = path.relative_to(folder).as_posix() + "/" * is_folder
            if (ignored := self._spec(folder).check_file(name).include) is not None:
                return ignored
        return False


def own_rules(folder: Path) -> list[str]:
    return _rules_in(folder / ".gitignore")


def outer_rules(top: Path) -> Iterator[str]:
    """The rules that reach `top` from the user's settings and from its repository."""
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    personal = git(top, "config", "-z", "--path", "core.excludesFile")
    yield from _rules_in(personal[0] if personal else settings / "git/ignore")
    root = next((folder for folder in (top, *top.parents) if (folder / ".git").exists()), top)
    sources = [(root, root / ".git/info/exclude")]
    sources += [(f, f / ".gitignore") for f in reversed(top.parents) if f.is_relative_to(root)]
    for folder, file in sources:
        prefix = "".join(f"{part}/" for part in top.relative_to(folder).parts)
        for rule in _rules_in(file):
            negation, pattern = "!" * rule.startswith("!"), rule.removeprefix("!")
            if rule == "*":  # A repository that ignores the whole project has no say in it.
                continue
            if not is_anchored(pattern):
                yield rule
            elif (pattern := pattern.lstrip("/")).startswith(prefix) and pattern != prefix:
                yield f"{negation}/{pattern.removeprefix(prefix)}"


def is_anchored(pattern: str) -> bool:
    """Whether it matches only from its own folder, and not at any depth."""
    return "/" in pattern.rstrip("/") and not pattern.startswith("**/")


def git(top: Path, *arguments: str) -> list[Path]:
    """The paths that a command prints with `-z`. None without git, or outside a repository."""
    try:
        listed = subprocess.run(["git", *arguments], cwd=top, capture_output=True).stdout
    except FileNotFoundError:
        return []
    return [Path(os.fsdecode(name)) for name in listed.split(b"\0") if name]


def _rules_in(file: Path) -> list[str]:
    lines = decoded(file.read_bytes(), "replace").splitlines() if file.is_file() else []
    return [line.rstrip() for line in lines if line.strip() and not line.startswith("#")]
