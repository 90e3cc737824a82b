"""Where an image gets Handloom, which no package index holds."""

import json
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from handloom.errors import UsageError


class Source(NamedTuple):
    url: str
    """What pip installs in a build, where the project is at /project."""
    path: Path | None = None
    """The part of the project that it needs for that."""


def for_image(source: str | None, out: Path) -> Source:
    """What a build could not reach, or only with a credential, becomes a wheel in `out`."""
    source = source or _installed_from()
    parts = urlsplit(source)
    if parts.scheme in ("https", "git+https") and "@" not in parts.netloc:
        return Source(source)
    if parts.scheme == "file":
        source = url2pathname(parts.path)
    if parts.scheme in ("", "file"):
        if not Path(source).exists():
            raise UsageError(
                f"There is no {source}. Give Handloom's wheel, checkout or git+ URL with --source."
            )
        if Path(source).resolve() == Path.cwd():
            return Source("file:///project", Path())
        source = str(Path(source).resolve())
    with TemporaryDirectory() as scratch:
        wheel = Path(source) if Path(source).is_file() else _build(source, Path(scratch))
        if not wheel.match("handloom-*.whl"):
            raise UsageError(f"{wheel.name} is not Handloom's wheel. Correct --source.")
        kept = out / wheel.name
        if wheel != kept.resolve():
            out.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(wheel, kept)
    return Source((Path("/project") / kept).as_uri(), kept)


def _installed_from() -> str:
    if not (record := metadata.distribution("handloom").read_text("direct_url.json")):
        raise UsageError("Give Handloom's wheel, checkout or git+ URL with --source.")
    origin = json.loads(record)
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return str(origin["url"])


def _build(source: str, folder: Path) -> Path:
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", str(folder)]
    if subprocess.run([*pip, "--", source]).returncode:
        raise UsageError("pip could not build Handloom's wheel. Give one with --source.")
    return next(folder.iterdir())
