from types import SimpleNamespace

import pytest

from handloom import Parallel
from handloom.core.fold import fold
from handloom.core.views.status import activity_of
from handloom.core.views.waits import waits
from handloom_contracts import facts
from handloom_contracts.messages import ToolCall
from tests.projector.logs import Script, echo, spec
from tests.projector.test_fold import left
from tests.views.given import ONE_CALL, said

LIVE = [SimpleNamespace(app="app", release=None, threads=None, nodes=["echo", "left"])]
CALLING = facts.ModelStarted(model="m", provider="p")


@pytest.fixture
def script():
    return Script("t").request("Begin.", spec())


def texts(thread, replicas=LIVE):
    return [wait.text for wait in waits(thread, replicas)]


def test_a_thread_runs_waits_and_is_idle(script):
    assert activity_of(script.state) == "running"
    assert activity_of(script.ask("Which?").state) == "waiting"
    done = Script("t").request("Begin.", spec()).reply("Done.").state
    assert (activity_of(done), texts(done)) == ("idle", [])


def test_a_step_its_model_call_and_its_tool_call(script):
    assert texts(script.state) == ["echo is running, or about to."]
    assert texts(script.step(CALLING).state) == ["echo is calling m."]
    reply = said(calls=(ToolCall(id="1", name="pay"),))
    [key] = script.step(facts.ModelReplied(message=reply, usage=ONE_CALL)).nodes[0].calls
    script.step(facts.ToolStarted(call=key, tool="pay"))
    assert texts(script.state) == ["echo is calling pay."]


def test_a_back_off_names_its_cause(script):
    failed = facts.ModelFailed(model="m", reason="busy", detail="Busy.", usage=ONE_CALL)
    script.step(CALLING).step(failed).step(facts.Suspended(seconds=60))
    [wait] = waits(script.state, LIVE)
    assert (wait.kind, wait.text.endswith("after: Busy.")) == ("back_off", True)


def test_missing_workers_and_queued_runs(script):
    assert [wait.kind for wait in waits(script.state, [])] == ["no_replica"]
    unstarted = Script("t").request("Begin.", spec(), with_owed=False).state
    assert [wait.kind for wait in waits(unstarted, [])] == ["no_replica", "queued"]


def test_a_join_names_the_branches_that_are_open():
    script = Script("t").request("Begin.", Parallel("pair", [echo, left]).spec()).reply("Done.")
    assert "pair waits for left#2: 1 of 2 branches have ended." in texts(script.state)


def test_a_request_in_a_fork_says_so(script):
    [original] = texts(script.ask("Which?").state)
    fork = Script("fork")
    fork.state = fold(e.model_copy(update={"thread": "fork", "origin": "t"}) for e in script.events)
    assert [wait.kind for wait in waits(fork.state, LIVE)] == ["unfinished_copy"]
    [text] = texts(fork.add("run1", "relay", facts.Forked()).state)
    assert "fork" not in original
    assert text.startswith(f"{original} This thread is a fork of t,")
