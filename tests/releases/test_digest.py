"""A release's default name follows its code, and nothing else."""

import os
import subprocess
import sys

import pytest

from handloom import Agent, node
from handloom.teams.app import App
from handloom.worker.releases.digest import digest_of
from handloom.worker.releases.sources import is_library

TEAM = """
import os, time
from handloom import Agent, Model, tool

def lookup(key):
    @tool
    def find(kind: str) -> str:
        "Find it."
        import rules
        return key if kind in {"a", "b", "c"} else rules.LIMIT
    return find

key = os.environ.get("SHOP_KEY")
team = Agent("shop", "gpt-6-luna", instructions=f"It is {time.time()}.", tools=[lookup(key)])
"""
PRINT = """
from handloom.teams.loading import load
from handloom.worker.releases.digest import digest_of
print(digest_of(load("team.py").app))
"""


@pytest.mark.slow
def test_it_is_the_same_in_every_container_of_a_build(tmp_path):
    def container(name, rules, **environment):
        (folder := tmp_path / name).mkdir()
        (folder / "team.py").write_text(TEAM)
        (folder / "rules.py").write_text(rules)
        (folder / "unused.py").write_text(f"name = {name!r}")
        command = [sys.executable, "-c", PRINT]
        return subprocess.check_output(command, cwd=folder, env=os.environ | environment)

    first = container("one", "LIMIT = 1", PYTHONHASHSEED="1", SHOP_KEY="a key")
    assert container("two", "LIMIT = 1", PYTHONHASHSEED="2") == first
    assert container("changed", "LIMIT = 2", PYTHONHASHSEED="1", SHOP_KEY="a key") != first


@pytest.mark.parametrize(
    "define",
    [
        lambda text: node(name="a")(lambda ctx: text),
        lambda text: Agent("a", "gpt-6-luna", instructions=text),
    ],
)
def test_two_definitions_in_one_process_differ(define):
    one, same, other = (digest_of(App("app", [define(text)])) for text in ("1", "1", "2"))
    assert one == same != other


def test_installed_packages_are_not_the_projects_own():
    assert [is_library(name) for name in ("json", "pydantic", __name__)] == [True, True, False]
