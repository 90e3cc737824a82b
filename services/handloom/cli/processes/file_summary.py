"""Loads a team file in a process of its own, so that `dev` never holds the user's code."""

import os
import sys
from typing import Self

import anyio

from handloom.cli import env_file
from handloom.cli.processes.children import workers
from handloom.cli.team_file import load_to_host
from handloom.cli.terminal.text import reserve_stdout
from handloom.errors import HandloomError, UsageError
from handloom_contracts.values import Value

# Python would miss an edit that keeps a file's size within one second, and run its cached bytecode.
UNCACHED = {"PYTHONDONTWRITEBYTECODE": "1"}


class FileSummary(Value):
    app: str
    teams: list[str]
    workers: dict[str, list[str]]

    @classmethod
    async def of(cls, target: str, app: str | None, scripted: bool) -> Self:
        command = [sys.executable, "-P", "-m", __name__, target, app or "", "1" if scripted else ""]
        ended = await anyio.run_process(
            command, check=False, env=os.environ | UNCACHED, start_new_session=True
        )
        if ended.returncode or not ended.stdout:
            said = ended.stdout or ended.stderr.strip().rpartition(b"\n")[2]
            raise UsageError(said.decode(errors="replace") or f"{target} exits when it is loaded.")
        return cls.model_validate_json(ended.stdout)


def _summary(target: str, name: str, scripted: str) -> FileSummary:
    env_file.load()
    app = load_to_host(target, name or None, scripted=bool(scripted)).app
    return FileSummary(
        app=app.name, teams=list(app.teams), workers=workers(target, app, "--latest")
    )


if __name__ == "__main__":
    with reserve_stdout() as answer:
        try:
            answer.write(_summary(*sys.argv[1:]).model_dump_json())
        except HandloomError as error:
            answer.write(str(error))
            sys.exit(1)
