import os
import subprocess
import sys

import pytest

from handloom import Agent, UsageError, tool
from handloom.testing import Call, Harness


@tool(approval=True)
def refund(amount: int) -> str:
    """Refund an order."""
    return f"refunded {amount}"


clerk = Agent("clerk", "gpt-6-luna", tools=[refund])


def test_the_fixture_runs_a_team_through_an_approval(harness):
    desk = harness(clerk, {"clerk": [Call("refund", {"amount": 5}), lambda r: r.results[0]]})
    waiting = desk.run("Refund me.")
    desk.client.approve(waiting.thread_id, waiting.requests[0].id)
    assert desk.client.result(waiting.thread_id).output == "refunded 5"


def test_it_ignores_the_developers_deployment_and_reports_a_missing_answer(monkeypatch):
    monkeypatch.setenv("NATS_URL", "not a server")
    monkeypatch.setenv("NATS_TOKEN", "of-another-server")
    with Harness(clerk) as harness, pytest.raises(AssertionError, match="Unscripted"):
        harness.run("Hello.")
    assert os.environ["NATS_URL"] == "not a server"
    assert "HANDLOOM_SCRIPTED_PROVIDER" not in os.environ
    with pytest.raises(UsageError, match="not running"):
        harness.run("Hello.")


def test_the_plugin_and_a_scripts_answers_load_no_library():
    code = (
        "import sys, handloom.testing.plugin; from handloom.testing import Call, Fail, Say; "
        "print(sorted({'anyio', 'nats', 'pydantic', 'starlette', 'uvicorn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
