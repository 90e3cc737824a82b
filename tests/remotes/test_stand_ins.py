"""A project tries its team with none of the other projects at hand."""

import subprocess
import sys

import pytest

from handloom import Agent, Graph, Remote, Swarm, node
from handloom.errors import UsageError
from handloom.teams.loading import load
from handloom.testing import Call, Harness

TEAM = """
from handloom import Agent, Remote, Swarm
from handloom.testing import Call

billing, tech = Remote("billing"), Remote("tech", url="http://127.0.0.1:1")
team = Swarm("desk", [Agent("triage", "gpt-6-luna"), billing, tech])
script = {
    "triage": [Call("transfer_to_tech")],
    "tech": [Call("transfer_to_billing")],
    "billing": ["It is paid."],
}
"""


def test_the_script_answers_for_a_remote_in_a_harness():
    desk = Swarm("desk", [Agent("triage", "gpt-6-luna"), Remote("billing")])
    script = {
        "triage": [Call("transfer_to_billing"), "All done."],
        "billing": [Call("transfer_to_triage")],
    }
    with Harness(desk, script) as harness:
        assert harness.run("Help.").output == "All done."


def test_a_harness_serves_the_members_that_it_is_given_at_any_depth():
    billing = Graph("billing", [Remote("ledger")])
    ledger = node(name="ledger")(lambda ctx: ctx.namespace)
    with Harness(Graph("desk", [Remote("billing")]), remotes=[ledger, billing]) as harness:
        assert harness.run("Help.").output == "desk/billing"


def test_a_harness_stands_in_for_a_remote_with_a_url():
    desk = Graph("desk", [Remote("tech", url="http://127.0.0.1:1", token_env="TECH_TOKEN")])
    with Harness(desk, remotes=[node(name="tech")(lambda ctx: "Restart it.")]) as harness:
        assert harness.run("Help.").output == "Restart it."


def test_a_stand_in_that_nothing_names_is_refused():
    with pytest.raises(UsageError, match=r"has no Remote\('biling'\)"):
        Harness(Graph("desk", [Remote("billing")]), remotes=[Agent("biling", "gpt-6-luna")])


def test_a_remote_in_a_variable_is_not_one_of_the_files_teams(tmp_path):
    (tmp_path / "clerk.py").write_text(
        "from handloom import *\n"
        "triage = Remote('triage')\n"
        "clerk = Agent('clerk', 'gpt-6-luna', tools=[handoff(triage)])\n"
    )
    assert list(load(str(tmp_path / "clerk.py")).app.teams) == ["clerk"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--processes"]])
def test_the_script_answers_for_a_remote_under_scripted(tmp_path, flags):
    (tmp_path / "team.py").write_text(TEAM)
    command = [sys.executable, "-m", "handloom", "run", "team.py", "Help.", "--scripted", *flags]

    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert ran.returncode == 0, ran.stderr
    assert "It is paid." in ran.stdout
