"""The examples of 0.1, and the Python in its pages, run on this code."""

import json
import re
import runpy

import pytest

PAGES = [
    "README",
    "agents",
    "backup",
    "code-execution",
    "graphs",
    "history",
    "mcp",
    "models",
    "observability",
    "patterns",
    "projector",
    "runs",
    "subscriptions",
    "testing",
]
EXAMPLES = [
    "agents_as_tools",
    "coder_executor",
    "company",
    "graph",
    "group_chat",
    "handoffs",
    "map_reduce",
    "parallel_review",
    "plan_execute",
    "router",
    "supervisor",
    "swarm",
    "trip_planner",
    "writer_critic",
]


@pytest.fixture(scope="module")
def checks(released):
    """What 0.1's own tests expected of its docs."""
    return runpy.run_path(str(released / "tests/docs/examples.py"))


def test_nothing_is_left_out(checks):
    assert {page.stem for page in checks["PAGES"] if checks["python_in"](page)} == set(PAGES)
    assert checks["EXPECTED"].keys() == set(EXAMPLES)


@pytest.mark.parametrize("name", PAGES)
def test_a_pages_code_runs(checks, name, tmp_path):
    [page] = (page for page in checks["PAGES"] if page.stem == name)
    checks["test_a_pages_code_runs"](page, tmp_path)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(checks, name, processes):
    file = checks["EXAMPLES"] / f"{name}.py"
    done = processes.run("run", file, runpy.run_path(file)["task"], "--scripted", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    result, (reason, speakers, ending) = json.loads(done.stdout), checks["EXPECTED"][name]
    assert (result["status"], result["stop_reason"]) == ("completed", reason)
    assert re.fullmatch(speakers, " ".join(m["agent"] for m in result["messages"][1:]))
    assert str(result["output"]).endswith(ending)
