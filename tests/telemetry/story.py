"""Writes a thread's events by hand, as workers would, and keeps the drafts."""

import random
from datetime import UTC, datetime, timedelta

from handloom.core.drafting import Stamp, draft, draft_owed
from handloom.core.thread import Proposal, Thread
from handloom_contracts import facts
from handloom_contracts.messages import Message, ToolCall, Usage
from handloom_contracts.topology import NodeSpec, RoundRobinSpec, TeamSpec

CALLER = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
USAGE = Usage(model_calls=1, input_tokens=100, output_tokens=20, cost=0.25)


def node(name, *members):
    return NodeSpec(kind="node", name=name, members=members)


def team(name, *members):
    pattern = RoundRobinSpec(kind="round_robin")
    return TeamSpec(
        kind="team", name=name, pattern=pattern, members=members, max_turns=len(members)
    )


class Story:
    """Each fact is told one second after the one before."""

    def __init__(self, spec, *, task="Write it.", traceparent=None, thread="t-1", seed=0):
        self.thread, self.drafts = Thread(), []
        ids = random.Random(seed)
        start = datetime(2027, 1, 1, tzinfo=UTC)
        self.stamp = Stamp(thread, "test", start, lambda: ids.randbytes(16).hex())
        self.request(spec, "r-1", task, traceparent)

    def request(self, spec, run, task="Write it.", traceparent=None):
        message = Message(role="user", text=task)
        fact = facts.RunRequested(app="app", team=spec, message=message, max_steps=100)
        self.propose(Proposal(run, spec.name, fact, traceparent=traceparent))

    def propose(self, proposal):
        self.stamp = self.stamp._replace(now=self.stamp.now + timedelta(seconds=1))
        first, owed = draft(self.thread, proposal, self.stamp)
        self.drafts += [first, *draft_owed(first.after, self.stamp, owed)]
        self.thread = self.drafts[-1].after

    @property
    def step(self):
        """The innermost open task."""
        return self.thread.run.tasks[max(self.thread.run.tasks.keys(), key=len)]

    def tell(self, fact):
        """Appends a fact about the step under way."""
        self.propose(Proposal("r-1", self.step.path, fact, 1, "worker"))

    def control(self, fact, run="r-1"):
        self.propose(Proposal(run, self.drafts[0].event.task, fact))

    def reply(self, text="Done.", usage=None):
        self.tell(facts.Replied(message=Message(role="assistant", text=text), usage=usage))

    def call_model(self):
        self.tell(facts.ModelStarted(model="gpt-6-luna", provider="openai"))

    def choose_tool(self, name, arguments="{}"):
        """A model call whose reply is one tool call. Returns that call's key."""
        self.call_model()
        calls = (ToolCall(id="call_1", name=name, arguments=arguments),)
        self.tell(facts.ModelReplied(message=Message(role="assistant", calls=calls), usage=USAGE))
        [key] = self.step.calls
        return key

    def run_tool(self, key, text="Found.", failed=False):
        name = self.step.calls[key].name
        self.tell(facts.ToolStarted(call=key, tool=name))
        result = Message(role="tool", text=text, call_id="call_1", failed=failed)
        self.tell(facts.ToolFinished(call=key, tool=name, message=result))

    def ask_approval(self, key):
        asked = Message(role="assistant", text="{}")
        self.tell(facts.Asked(request="q-1", kind="approval", call=key, message=asked))
        self.tell(facts.Suspended())
