import sys
from pathlib import Path

import pytest

from handloom.teams.loading import load
from tests.containers.engine import output


def test_the_starter_passes_its_own_test(command):
    assert command("init", "shop").exit_code == 0
    assert "1 passed" in output(sys.executable, "-m", "pytest", "-q", cwd="shop")


def test_nothing_is_overwritten(command):
    Path(".gitignore").write_text("mine\n")
    assert "kept  .gitignore. It should list: .env" in command("init").output
    Path("team.py").write_text("mine\n")
    again = command("init")
    assert (again.exit_code, "team.py exists" in again.output) == (2, True)
    assert Path("team.py").read_text() == Path(".gitignore").read_text() == "mine\n"


@pytest.mark.parametrize(
    ("folder", "app"), [("shop", "shop"), ('my "shop"', "my--shop"), ("商店", "商店")]
)
def test_the_app_is_named_after_the_project(command, folder, app):
    command("init", folder)
    assert load(f"{folder}/team.py").app.name == app
    assert load(f"{folder}/team.py", "given").app.name == "given"
