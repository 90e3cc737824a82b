"""The files that say how images are built."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from handloom.cli.deploy import allow_list
from handloom.cli.deploy.building import RECORD, Record
from handloom.cli.deploy.contents import Contents
from handloom.cli.deploy.imports import outside_imports
from handloom.cli.deploy.requirements import PYPROJECT, from_pyproject
from handloom.cli.deploy.shared import as_yaml, template
from handloom.cli.deploy.source import Source
from handloom.errors import UsageError
from handloom.teams.loading import import_root

_PACKAGES = [Path("services/handloom"), Path("contracts/handloom_contracts")]
_CHECKOUT = [PYPROJECT, Path("README.md"), *_PACKAGES]
_MOST_LISTED = 20


def platform_files(source: Source, python: str) -> dict[str, str]:
    """For images that hold Handloom alone, whatever else is in this folder."""
    needed = _CHECKOUT if source.path == Path() else list(filter(None, [source.path]))
    return {
        "Dockerfile": _dockerfile(source, python, ""),
        "Dockerfile.dockerignore": allow_list.only(needed),
    }


class Image:
    def __init__(self, team_file: Path, out: Path) -> None:
        self._team_file, self._out, self._top = team_file, out, Path.cwd()
        # The build reads this again. A mistake is better told now.
        from_pyproject(self._top)
        self._contents = Contents.of(self._top, team_file, out)
        if team_file not in self._contents.files:
            raise UsageError(
                f"Images leave out {out}, hidden files and what git ignores. Move "
                f"{team_file} elsewhere, or add it to git."
            )
        outside = outside_imports(self._top, team_file, self._contents.files)
        in_a_package = not import_root(self._top / team_file).is_relative_to(self._top)
        if in_a_package and self._top.name in {name.partition(".")[0] for name in outside}:
            raise UsageError(
                f"This folder is the package {self._top.name}, which the team imports. Run the "
                "command in the folder above it."
            )

    def files(self, source: Source, python: str) -> dict[str, str]:
        top, team_file, out = self._top, self._team_file, self._out
        if source.path == Path():
            self._keep_to_the_teams_folder()
            build = [Path(".gitignore"), *_CHECKOUT, out / RECORD]
            allowed = allow_list.only([*build, *self._contents.files])
        else:
            build = [out / RECORD, *filter(None, [source.path])]
            allowed = allow_list.for_project(top, self._contents, out, build)
        record = Record(
            team_file=team_file,
            tracked_despite_rules=self._contents.tracked_despite_rules,
            outside_imports=sorted(outside_imports(top, team_file, self._contents.files)),
        )
        steps = template("Dockerfile.project", OUT=f"./{out.as_posix()}")
        return {
            "Dockerfile": _dockerfile(source, python, steps),
            "Dockerfile.dockerignore": allowed,
            RECORD: as_yaml("The Dockerfile reads this.", record.model_dump(mode="json")),
        }

    def notes(self) -> Iterator[str]:
        """Tells the user what images hold besides modules, and what they may miss there."""
        if data := [str(path) for path in self._contents.files if path.suffix != ".py"]:
            yield f"Images hold the project's modules, and: {_listed(data)}"
        by_reason: dict[str, list[str]] = {}
        for path, reason in (self._ignored_modules() | self._contents.left_out).items():
            by_reason.setdefault(reason, []).append(str(path))
        for reason, paths in by_reason.items():
            yield f"Left out of images, as {reason}: {_listed(paths)}"

    def _ignored_modules(self) -> dict[Path, str]:
        """The project's own modules that loading the team file imported, and images lack."""
        loaded = (vars(module).get("__file__") for module in list(sys.modules.values()) if module)
        paths = {Path(file) for file in loaded if isinstance(file, str) and file.endswith(".py")}
        own = {path.relative_to(self._top) for path in paths if path.is_relative_to(self._top)}
        return {
            path: "git ignores it, though the team imports it"
            for path in sorted(own - set(self._contents.files))
            if "site-packages" not in path.parts and not _is_handlooms(path)
        }

    def _keep_to_the_teams_folder(self) -> None:
        """Of Handloom's checkout, the rest is its own source, tests and docs."""

        def wanted(path: Path) -> bool:
            near = path.is_relative_to(team_file.parent) and not _is_handlooms(path)
            return near or path == team_file

        team_file, whole = self._team_file, self._contents
        self._contents = Contents(
            list(filter(wanted, whole.files)),
            {path: reason for path, reason in whole.left_out.items() if wanted(path)},
            list(filter(wanted, whole.tracked_despite_rules)),
            whole.folders,
        )


def _dockerfile(source: Source, python: str, project_steps: str) -> str:
    return template(
        "Dockerfile",
        PYTHON=python,
        SOURCE=json.dumps(source.url).replace("$", r"\$"),
        COPY=f"COPY {json.dumps([source.path.as_posix()] * 2)}\n" if source.path else "",
        PROJECT=project_steps,
    )


def _is_handlooms(path: Path) -> bool:
    return any(map(path.is_relative_to, _PACKAGES))


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more
