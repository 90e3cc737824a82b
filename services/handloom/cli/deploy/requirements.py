"""What an image installs for a project: its `requirements.txt`, or else its `pyproject.toml`."""

import re
import tomllib
from pathlib import Path

from handloom.errors import UsageError

REQUIREMENTS, PYPROJECT = Path("requirements.txt"), Path("pyproject.toml")

_EXPORT = f"Write the packages to {REQUIREMENTS}, as `uv export --no-emit-project` does."


def from_pyproject(top: Path) -> list[str]:
    """The project's dependencies but Handloom, which the image has already.

    There are none if it has a `requirements.txt`, as that is usually their lock.
    """
    if (top / REQUIREMENTS).exists() or not (top / PYPROJECT).exists():
        return []
    try:
        settings = tomllib.loads((top / PYPROJECT).read_text("utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"Correct {PYPROJECT}: {error}.") from None
    project, tools = settings.get("project", {}), settings.get("tool", {})
    poetry = tools.get("poetry", {}).get("dependencies", {}).keys() - {"python", "handloom"}
    if "dependencies" in project.get("dynamic", ()) or (poetry and "dependencies" not in project):
        raise UsageError(f"{PYPROJECT} lists no dependencies under [project]. {_EXPORT}")
    wanted = [each for each in project.get("dependencies", ()) if _name(each) != "handloom"]
    # pip would fetch whatever has the same name on the public index.
    elsewhere = map(_name, [*tools.get("uv", {}).get("sources", {}), *poetry])
    if private := set(elsewhere).intersection(map(_name, wanted)):
        raise UsageError(f"pip cannot tell where {PYPROJECT} gets {min(private)}. {_EXPORT}")
    return wanted


def _name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()
