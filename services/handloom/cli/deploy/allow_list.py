"""Writes `Dockerfile.dockerignore`, which keeps from a build all that it does not allow.

Data files are allowed one by one, so a secret or an export that is made later stays out. Modules
are also allowed by a pattern, so one that is added later gets in, unless git ignores it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from handloom.cli.deploy.contents import CLUTTER, Contents
from handloom.cli.deploy.ignoring import is_anchored, outer_rules, own_rules
from handloom.cli.deploy.requirements import PYPROJECT, REQUIREMENTS

_HEADING = """\
# Images hold only what is allowed here. Run `handloom deploy` again when you add a data file.
*"""


def for_project(top: Path, contents: Contents, out: Path, for_build: Sequence[Path]) -> str:
    rules = list(_translated(Path(), outer_rules(top)))
    for folder in contents.folders:
        rules += _translated(folder, own_rules(top / folder))
    return _text(
        "\n# Modules, but for those that git ignores.",
        "!**/*.py",
        *dict.fromkeys([*rules, *_translated(Path(), CLUTTER), "build", "dist"]),
        "\n# For the build, which checks the files against git's rules as they are then.",
        "!**/.gitignore",
        _literal(out),
        *_allowed([REQUIREMENTS, PYPROJECT, *for_build]),
        "\n# The project's files.",
        *_allowed(contents.files),
    )


def only(paths: Sequence[Path]) -> str:
    """With no pattern for modules: for the platform, or a project that is Handloom's checkout."""
    return _text(*_allowed(paths), "**/__pycache__")


def _translated(folder: Path, rules: Iterable[str]) -> Iterator[str]:
    """Those of a folder's rules that could match a module, in Docker's syntax."""
    for rule in rules:
        pattern = rule.removeprefix("!")
        for_modules = pattern.endswith(".py")
        # Any other negation would let in more than modules.
        if (rule != pattern or re.search(r"[^/]\.\w+$", pattern)) and not for_modules:
            continue
        depth = "" if is_anchored(pattern) or pattern.startswith("**/") else "**/"
        base = f"{_literal(folder)}/" if folder.parts else ""
        pattern = re.sub(r"(?<!\\)([(){}|+$])", r"\\\1", pattern.strip("/")).replace("[!", "[^")
        yield f"{'!' * rule.startswith('!')}{base}{depth}{pattern}"


def _allowed(paths: Iterable[Path]) -> list[str]:
    return [f"!{_literal(path)}" for path in paths]


def _literal(path: Path) -> str:
    return re.sub(r"([\\*?\[\](){}|+^$#!])", r"\\\1", path.as_posix())


def _text(*lines: str) -> str:
    return "\n".join([_HEADING, *lines, ""])
