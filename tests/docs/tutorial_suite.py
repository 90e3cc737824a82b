"""Follows the tutorial as a reader does: saves each file, runs each command and reads its output.

A block's first line says what to do with it:

    python title="FILE"   Save it.
    sh                    Run it. With `exit=N`, it must end with that status.
    sh background         Run it in another terminal, until the page ends.
    sh skip               Leave it out. `SKIPPED` lists these.
    text                  The commands above print these lines, in order. "…" is any text.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.ports import free_port
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
PAGES = sorted((ROOT / "docs/tutorial").glob("*.md"))
COMPOSE = ROOT / ".tools/compose/bin/docker-compose"

SKIPPED = {
    "pip install": "`make test-install` installs Handloom into new virtual environments.",
    "handloom check": "It needs a provider's key.",
    "docker compose up": "`make test-containers` starts a platform and its projects.",
}


def blocks(page):
    return re.findall(r"^```(\w+) ?([^\n]*)\n(.*?)^```$", page.read_text(), re.M | re.S)


def shows(output, expected):
    pieces = [piece.strip() for piece in re.split("[…\n]", expected)]
    return re.search(".*?".join(map(re.escape, filter(None, pieces))), output, re.S)


class Reader:
    def __init__(self, home):
        self._home, self._folder = home, home
        self._ports = {port: str(free_port()) for port in ("4010", "8080")}
        self._logs, self._background = [], None
        self._environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        }
        del self._environment["HANDLOOM_DATA"]

    async def follow(self, page):
        with ExitStack() as terminals:
            for language, option, written in blocks(page):
                text = re.sub("|".join(self._ports), lambda port: self._ports[port[0]], written)
                if language == "python":
                    (self._folder / shlex.split(option)[0].removeprefix("title=")).write_text(text)
                elif language == "text":
                    await self._expect(text)
                elif option == "background":
                    self._background = self._start(f"exec {text}")
                    terminals.callback(self._interrupt, self._background)
                elif option != "skip":
                    self._run(text, int(option.removeprefix("exit=") or 0))

    def _start(self, commands):
        log = self._home / f"output-{len(self._logs)}.log"
        self._logs.append(log)
        docker = f'docker() {{ [ "$1" = compose ] && {shlex.quote(str(COMPOSE))} "${{@:2}}"; }}'
        with log.open("wb") as output:
            return subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", f"{docker}\n{commands}"],
                cwd=self._folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    def _run(self, commands, status):
        if "REQUEST" in commands:
            printed = "".join(log.read_text() for log in self._logs)
            request = re.findall(r"handloom approve \S+ (\w+)", printed)[-1]
            commands = commands.replace("REQUEST", request)
        where = self._home / "folder"
        process = self._start(f"{commands}pwd >{shlex.quote(str(where))}")
        try:
            ended = process.wait(timeout=150)
        finally:
            process.kill()
            print(f"$ {commands}{self._logs[-1].read_text()}")
        assert ended == status, commands
        self._folder, self._background = Path(where.read_text().strip()), None

    async def _expect(self, expected):
        log, process = self._logs[-1], self._background
        if process:
            await until(lambda: shows(log.read_text(), expected) or process.poll() is not None)
            print(log.read_text())
        assert shows(log.read_text(), expected), expected

    def _interrupt(self, process):
        process.send_signal(signal.SIGINT)
        try:
            process.wait(timeout=60)
        finally:
            process.kill()


@pytest.mark.timeout(600)
async def test_the_tutorial_can_be_followed(tmp_path):
    reader = Reader(tmp_path)
    for page in PAGES:
        await reader.follow(page)

    # The tests of the fourth page still pass on the finished project.
    subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path / "shop/support", check=True)


def test_only_the_listed_commands_are_skipped():
    skipped = [text for page in PAGES for _, option, text in blocks(page) if option == "skip"]
    for text, command in zip(skipped, SKIPPED, strict=True):
        assert command in text
