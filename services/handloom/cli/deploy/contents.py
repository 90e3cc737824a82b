"""Chooses the project's files that images may hold."""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pathspec import GitIgnoreSpec

from handloom.cli.deploy.ignoring import IgnoreRules, git, outer_rules
from handloom.cli.deploy.requirements import PYPROJECT, REQUIREMENTS

CLUTTER = (".*", "__pycache__", "node_modules", "site-packages", "venv")
"""Rules, in git's syntax, for what no service needs."""
_CLUTTER = GitIgnoreSpec.from_lines(CLUTTER)
_OUTPUT = GitIgnoreSpec.from_lines(["/build/", "/dist/", "*.egg-info/"])
_CREDENTIALS = GitIgnoreSpec.from_lines("*.env *.creds *.key *.pem *.p12 *.pfx".split())  # noqa: SIM905
_ARCHIVES = GitIgnoreSpec.from_lines("*.zip *.tar *.tgz *.gz *.xz *.zst *.bak *.log".split())  # noqa: SIM905
_THREADS = re.compile(rb'\W*\{[^\n]*"type":\s*"handloom\.(backup|export)"')
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*(PRIVATE KEY|NKEY SEED)-----")
_HEAD = 16 << 10


@dataclass(frozen=True)
class Contents:
    """Each path is given from the project's top folder."""

    files: list[Path]
    left_out: dict[Path, str]
    """Files that the user may expect in an image, with the reason why each is not."""
    tracked_despite_rules: list[Path]
    """Git does not ignore a file that it tracks, whatever `.gitignore` says."""
    folders: list[Path]
    """Those that were searched, even if they gave no file."""

    @classmethod
    def of(cls, top: Path, team_file: Path, out: Path) -> Self:
        rules, outer = IgnoreRules(top), GitIgnoreSpec.from_lines(outer_rules(top))
        tracked = set(git(top, "ls-files", "-z", "--recurse-submodules"))
        ignored = set(git(top, "ls-files", "-zoi", "--exclude-standard", "--directory"))

        def is_ignored(path: Path, is_folder: bool) -> bool:
            name = path.as_posix() + "/" * is_folder
            # Git also lists a folder whose own rules ignore all of it. Those rules must be found.
            return (
                (not is_folder and not ignored.isdisjoint([path, *path.parents[:-1]]))
                or rules.ignores(path, is_folder=is_folder)
                or outer.match_file(name)
                or _OUTPUT.match_file(name)
            )

        def walk(folder: Path) -> Iterator[Path]:
            folders.append(folder)
            for entry in os.scandir(top / folder):
                path, is_folder = folder / entry.name, entry.is_dir(follow_symlinks=False)
                if path == out or _CLUTTER.match_file(entry.name):
                    continue
                if path not in known_to_git and is_ignored(path, is_folder):
                    continue
                if not is_folder:
                    yield from [path] if entry.is_file() or entry.is_symlink() else []
                elif not _is_generated(top / path):
                    yield from walk(path)

        known_to_git = tracked | {folder for path in tracked for folder in path.parents}
        files, left_out, folders = [], {}, list[Path]()
        for path in sorted(walk(Path())):
            if reason := _reason_to_leave_out(top, path, tracked, team_file):
                left_out[path] = reason
            else:
                files.append(path)
        return cls(
            files, left_out, [path for path in files if rules.ignores(path)], sorted(folders)
        )


def holds_threads(file: Path) -> bool:
    """Whether it is a backup or an export, whatever its name."""
    head = _head(file)
    with suppress(zlib.error):
        head = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, _HEAD)
    # PowerShell saves what a command prints as UTF-16.
    return bool(_THREADS.match(head.replace(b"\0", b"")))


def _reason_to_leave_out(top: Path, path: Path, tracked: set[Path], team_file: Path) -> str | None:
    if not str(path).isprintable() or str(path) != str(path).strip():
        return "a build cannot name it, so rename it"
    if holds_threads(top / path):
        return "it is a backup or an export"
    if path.suffix == ".py" or path in (REQUIREMENTS, PYPROJECT):
        return None
    if _CREDENTIALS.match_file(path) or _PRIVATE_KEY.search(_head(top / path)):
        return "it looks like a credential"
    if path not in tracked and team_file in tracked:
        return "git does not track it"
    if path not in tracked and _ARCHIVES.match_file(path):
        return "it is an archive or a log"
    return None


def _is_generated(folder: Path) -> bool:
    """Whether it is a virtual environment, a NATS store, or part of any Handloom data folder."""
    marks = {
        "nats": ["token", "server.conf"],
        "projector": ["*.db"],
        "jetstream": ["*/streams"],
    }
    return any(any(folder.glob(mark)) for mark in ["pyvenv.cfg", *marks.get(folder.name, [])])


def _head(file: Path) -> bytes:
    if file.is_symlink():  # An image gets the link, and not what it points to.
        return b""
    with file.open("rb") as opened:
        return opened.read(_HEAD)
