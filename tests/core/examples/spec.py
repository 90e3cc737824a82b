"""Given, when, then: examples of the core's rules, with no server, clock or user code.

    given(pair).when(replies("a")).then("a replied -> b")

`given` starts a run. `when` proposes facts as a client or a worker would, and `then` lists every
event that they led to. A line names the task, the event's type, any ending, and who is next.
"""

from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from handloom import Agent
from handloom.core import actions
from handloom.core.drafting import Stamp, draft, draft_owed
from handloom.core.fold import evolve, fold
from handloom.core.forking import calls_in_doubt
from handloom.core.guards import admit
from handloom.core.shared_state import value_of
from handloom.core.step import Findings, NodeTraits, Step, ToolTraits, next_action
from handloom.core.tasks import NodeTask, TeamTask, parent_path
from handloom.core.thread import Proposal, Thread
from handloom.teams.app import App
from handloom_contracts import facts
from handloom_contracts.events import decode
from handloom_contracts.messages import Message, ToolCall

MODEL = "gpt-6-luna"
a, b, c, clerk = (Agent(name, MODEL) for name in ("a", "b", "c", "clerk"))


def given(team, *history, **request):
    story = Story(App("app", [team]).teams[team.name])
    return story.given(requests(**request), *history)


class Story:
    def __init__(self, team):
        self.team, self.thread, self.events, self.checked = team, Thread(), [], 0
        self.id, self.now = "thread", datetime(2030, 1, 1, tzinfo=UTC)
        self._ids = (f"{number:032x}" for number in count(1))

    def given(self, *history):
        self.when(*history)
        self.checked = len(self.events)
        return self

    def when(self, *happenings):
        for happening in happenings:
            happening(self)
        return self

    def then(self, *lines):
        appended = tuple(map(line_of, self.events[self.checked :]))
        assert appended == lines, f"appended {appended}"
        return self.given()

    def refuses(self, happening, error, match=None):
        before = self.thread
        with pytest.raises(error, match=match):
            happening(self)
        assert self.thread == before
        return self

    def propose(self, proposal, *, attended=True):
        """Unless it is `attended`, no worker is there to append what it makes owed."""
        admit(self.thread, proposal, self.now)
        first, owed = draft(self.thread, proposal, self._stamp())
        self._append([first])
        if attended:
            self.attend(owed)

    def attend(self, owed=None):
        self._append(draft_owed(self.thread, self._stamp(), owed))

    def node(self, name):
        """The first open step of that node."""
        tasks = sorted(self.thread.run.tasks.items())
        return next(t for _, t in tasks if isinstance(t, NodeTask) and t.spec.name == name)

    def call(self, tool):
        """The first open call of that tool, and its step."""
        nodes = (task for task in self.thread.run.tasks.values() if isinstance(task, NodeTask))
        return next((n, c) for n in nodes for c in n.calls.values() if c.name == tool)

    def step(self, name, traits, call=None, findings=Findings()):  # noqa: B008
        node = self.node(name)
        parent = self.thread.run.tasks[parent_path(node.path)]
        team = parent if isinstance(parent, TeamTask) else None
        return Step(self.thread, node, team, traits, call, findings)

    def next_for(self, name, kind="agent", **traits):
        """What that node's step does next."""
        traits = {"max_turns": 50, "max_repairs": 2} | traits
        return next_action(self.step(name, NodeTraits(kind, **traits)))

    def next_for_call(self, tool, name="pay", others=(), **findings):
        """What is done next about a call. `tool` is None if today's code has no such tool."""
        node, call = self.call(name)
        traits = NodeTraits("agent", dict(others) | ({name: tool} if tool else {}))
        found = Findings(**{"checked": True, "arguments": {"amount": 900}} | findings)
        return next_action(self.step(node.spec.name, traits, call.key, found))

    def last(self, kind):
        return next(e.data for e in reversed(self.events) if isinstance(e.data, kind))

    @property
    def output(self):
        return (message := self.last(facts.RunEnded).message) and message.content

    @property
    def progress(self):
        return self.thread.run.root.progress if self.thread.run else self.thread.carryover.progress

    @property
    def state(self):
        return {name: value_of(name, updates) for name, updates in self.progress.state.items()}

    @property
    def heard(self):
        return [message.content for message in self.progress.conversation.messages]

    def _stamp(self):
        return Stamp(self.id, "test", self.now, self._ids.__next__)

    def _append(self, drafts):
        for each in list(drafts):
            self.events.append(event := decode(each.event.encode()))
            self.thread = evolve(self.thread, event)


def line_of(event):
    fact = event.data
    words = [event.task.rpartition("/")[2].partition("#")[0], fact.type]
    if isinstance(fact, facts.TeamEnded | facts.Halted):
        words.append(f"{fact.status} ({fact.reason})")
    elif isinstance(fact, facts.Failed):
        words.append(f"({fact.reason})")
    if fact.next:
        words.append(f"-> {fact.next.member}")
    return " ".join(filter(None, words))


def said(text="", **fields):
    return Message(role="assistant", text=text, **fields)


def effect(**traits):
    return ToolTraits("effect", **traits)


# What clients do.


def requests(text="Begin.", run="run", *, team=None, max_steps=100, attended=True, **fields):
    def happen(story):
        spec, message = team or story.team, Message(role="user", text=text)
        fact = facts.RunRequested(
            app="app", team=spec, message=message, max_steps=max_steps, **fields
        )
        story.propose(Proposal(run, spec.name, fact), attended=attended)

    return happen


def tells(fact, run="run", *, attended=True):
    return lambda story: story.propose(Proposal(run, story.team.name, fact), attended=attended)


def signals(name="parcel", id="1", text=None, **options):
    message = Message(role="user", text=text) if text else None
    return tells(facts.Signalled(name=name, id=id, message=message), **options)


def cancels(run="run", **options):
    return tells(facts.CancelRequested(), run, **options)


def stops():
    return tells(facts.StopRequested())


def retries(**fields):
    return tells(facts.RetryRequested(**fields))


def answers(decision, text=None, *, edit=None, role="staff"):
    """Answers the latest request."""

    def happen(story):
        asked = next(e for e in reversed(story.events) if isinstance(e.data, facts.Asked))
        message = Message(role="user", text=text or "", data=edit) if text or edit else None
        fact = facts.Answered(
            request=asked.data.request, decision=decision, by="ana", role=role, message=message
        )
        story.propose(Proposal(asked.run, asked.task, fact))

    return happen


def approves(**options):
    return answers("approve", **options)


def copies(position=None):
    """From here on, the story is about a copy of the thread's first events."""

    def happen(story):
        mark = {"origin": story.id, "thread": f"copy of {story.id}"}
        story.id, story.events = mark["thread"], story.events[:position]
        story.events = [event.model_copy(update=mark) for event in story.events]
        story.thread, story.checked = fold(story.events), len(story.events)

    return happen


def forks(position=None, *, effects=False):
    def happen(story):
        in_doubt = calls_in_doubt(story.events, position or len(story.events))
        story.when(copies(position), tells(facts.Forked(in_doubt=in_doubt, ask_first=not effects)))

    return happen


def passes(seconds, *, attended=True):
    def happen(story):
        story.now += timedelta(seconds=seconds)
        if attended:
            story.attend()

    return happen


# What workers do.


def writes(name, fact, *, attempt=None, worker="first", **fence):
    def happen(story):
        node = story.node(name)
        number = attempt or node.attempt + (node.worker != worker)
        story.propose(Proposal(story.thread.run.id, node.path, fact, number, worker, **fence))

    return happen


def replies(name, text=None, *, stop=False, **state):
    """Unless it is given, the text is new each time. Other keywords are writes to the state."""

    def happen(story):
        update = facts.Update(fields=dict.fromkeys(state, "set"), values=state) if state else None
        message = said(text or f"{name} at {story.thread.position}")
        story.when(writes(name, facts.Replied(message=message, stop=stop, update=update)))

    return happen


def fails(name, reason="error"):
    return writes(name, facts.Failed(reason=reason, detail="It broke."))


def hands_off(name, target, **fields):
    return writes(name, facts.HandedOff(handoff=facts.Handoff(target=target, **fields)))


def routes(name, *targets, **fields):
    choices = [facts.Choice(target=each) if isinstance(each, str) else each for each in targets]
    return writes(name, facts.Routed(choices=tuple(choices), **fields))


def calls_model(name="clerk", reserve=None, **options):
    return writes(name, facts.ModelStarted(model=MODEL, provider="p", reserve=reserve), **options)


def wants(*tools, by="clerk"):
    """The model's reply calls these tools."""
    calls = tuple(ToolCall(id=f"call_{n}", name=name) for n, name in enumerate(tools))
    return writes(by, facts.ModelReplied(message=said(calls=calls)))


def _about(tool, fact_of, **options):
    def happen(story):
        node, call = story.call(tool)
        story.when(writes(node.spec.name, fact_of(call), **options))

    return happen


def starts(tool="pay", **options):
    return _about(tool, lambda call: facts.ToolStarted(call=call.key, tool=tool), **options)


def finishes(tool="pay", *, failed=False, **options):
    result = Message(role="tool", text="Done.", failed=failed)
    return _about(
        tool, lambda call: facts.ToolFinished(call=call.key, tool=tool, message=result), **options
    )


def delegates(member):
    brief = Message(role="user", text="Do it.")
    return _about(member, lambda call: facts.Delegated(call=call.key, member=member, message=brief))


def suspends(name="clerk", seconds=None):
    return writes(name, facts.Suspended(seconds=seconds))


def asks(tool, name="pay", **findings):
    """The step makes the request that the rules call for, and lets go of its worker."""

    def happen(story):
        action, node = story.next_for_call(tool, name, **findings), story.call(name)[0].spec.name
        assert isinstance(action, actions.Ask), action
        story.when(writes(node, action.request), suspends(node))

    return happen
