"""Runs every example and every page's code. It is slow, so it is `make test-examples`."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "docs/examples"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

# For each file: its stop reason, who spoke in which order, and how its output ends.
EXPECTED = {
    "agents_as_tools": (
        "finished",
        "translator translator manager",
        "{'french': 'Bienvenue', 'german': 'Willkommen'}",
    ),
    "coder_executor": ("text_mention", "coder executor coder", "ANSWER 1366"),
    "company": (
        "finished",
        "market rivals research:synthesiser designer tester designer tester",
        "both sides of a conflict.",
    ),
    "graph": ("finished", "draft review draft review publish", "The pool reopens on 3 May."),
    "group_chat": ("text_mention", "chair engineer accountant chair", "we install them."),
    "handoffs": ("finished", "escalate", "order 1042: charged twice"),
    "map_reduce": ("finished", "judge judge judge tally", "2 of 3 comments are good."),
    "parallel_review": ("finished", r"((security|speed|style) ){3}editor", "rename `n`."),
    "plan_execute": ("finished", "analyst analyst writer", "no server to install."),
    "router": ("finished", "intake forum", "Posted to the forum."),
    "supervisor": ("finished", "researcher coder reviewer", "calendar.isleap(year)"),
    "swarm": ("finished", "writer", "Monday to Saturday."),
    "trip_planner": ("finished", "trip:plan trip:reflect trip:plan trip:reflect", "240 euros."),
    "writer_critic": ("text_mention", "writer critic writer critic", "so is the dough."),
}


def run_example(processes, name, *options):
    file = EXAMPLES / f"{name}.py"
    task = runpy.run_path(file)["task"]
    done = processes.run("run", file, task, "--scripted", "--processes", "--json", *options)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def python_in(page):
    """The page's blocks as one script, each on its own lines so that a traceback fits the page."""
    text, script = page.read_text(), ""
    for block in re.finditer(r"^```python\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n")) + block[1]
    return script


@pytest.mark.parametrize("name", EXPECTED)
def test_an_example_runs_with_a_process_for_each_agent(processes, name):
    reason, speakers, ending = EXPECTED[name]
    result = run_example(processes, name)
    assert (result["status"], result["stop_reason"]) == ("completed", reason)
    assert re.fullmatch(speakers, " ".join(m["agent"] for m in result["messages"][1:]))
    assert str(result["output"]).endswith(ending)


def test_config_steers_the_router(processes):
    result = run_example(processes, "router", "--config", "plan=pro")
    assert result["output"] == "Sent to the engineer on call."


def test_no_example_with_a_task_is_left_out():
    files = [file for file in EXAMPLES.glob("*.py") if "\ntask = " in file.read_text()]
    # The refund desk waits for a person, and has a test of its own.
    assert {file.stem for file in files if "refund_desk" not in file.stem} == EXPECTED.keys()


@pytest.mark.parametrize("page", list(filter(python_in, PAGES)), ids=lambda page: page.name)
def test_a_pages_code_runs(page, tmp_path):
    script = tmp_path / f"{page.stem.replace('-', '_')}_page.py"
    script.write_text(python_in(page))
    commands = [[script]]
    if "\ndef test_" in script.read_text():
        commands.append(["-m", "pytest", script])
    for command in commands:
        done = subprocess.run(
            [sys.executable, *command], cwd=tmp_path, capture_output=True, text=True, timeout=100
        )
        assert done.returncode == 0, done.stdout + done.stderr
