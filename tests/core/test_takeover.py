"""A step is delivered again while its first worker is slow, not dead."""

from datetime import UTC, datetime
from uuid import uuid4

import pytest

from handloom import Agent
from handloom.core.drafting import Stamp, draft, draft_owed
from handloom.core.guards import SupersededError, admit
from handloom.core.thread import Proposal, Thread
from handloom.teams.app import App
from handloom_contracts import facts
from handloom_contracts.messages import Message, ToolCall

PATH = "clerk/clerk#1"


def after(thread, proposal):
    admit(thread, proposal, datetime.now(UTC))
    stamp = Stamp("thread", "test", datetime.now(UTC), lambda: uuid4().hex)
    first, owed = draft(thread, proposal, stamp)
    return [first, *draft_owed(first.after, stamp, owed)][-1].after


def test_a_takeover_that_missed_a_tools_start_cannot_start_it_again():
    team = App("app", [Agent("clerk", "gpt-6-luna")]).teams["clerk"]
    request = facts.RunRequested(app="app", team=team, message=Message(role="user"), max_steps=9)
    reply = Message(role="assistant", calls=(ToolCall(id="1", name="charge"),))
    thread = after(Thread(), Proposal("run", "clerk", request))
    thread = after(thread, Proposal("run", PATH, facts.ModelReplied(message=reply), 1, "slow"))
    [call] = thread.run.node(PATH).calls
    start = facts.ToolStarted(call=call, tool="charge")
    takeover = Proposal("run", PATH, start, 2, "new", since=thread.position)
    admit(thread, takeover, datetime.now(UTC))

    thread = after(thread, Proposal("run", PATH, start, 1, "slow"))
    with pytest.raises(SupersededError):
        admit(thread, takeover, datetime.now(UTC))
