"""Runs an exported thread against today's code, with no server and no provider.

The log is followed as it stands. Before each event, today's code is asked what it would have
written there: `decide` with today's topology, or a node from the state at that point. What the
world did is taken as given: models' replies, tools' results, people's answers, time and crashes.
"""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any, TypeVar, cast

from anyio.from_thread import start_blocking_portal

from handloom.agents.prompt_records import parts_in
from handloom.client.history.exports import Export, Source, read_export
from handloom.core import fold
from handloom.core.decide import decide
from handloom.core.thread import Thread
from handloom.errors import MisfitEventError, NotFoundError
from handloom.redaction import protect_environment
from handloom.teams.app import App
from handloom.teams.member import Member
from handloom.testing.divergence import DivergenceError, compare
from handloom.testing.rehearsal import loaded, rehearse
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact
from handloom_contracts.topology import NodeSpec, TeamSpec
from handloom_contracts.values import Value

S = TypeVar("S", bound=TeamSpec | NodeSpec)


class Replayed(Value):
    """A replay that found no divergence."""

    thread_id: str
    events: int
    steps: int
    """How many times a node's code was run and compared."""


def replay(source: Source, *teams: Member, allow_changed_prompts: bool = False) -> Replayed:
    """Raises `DivergenceError`, an `AssertionError`, where `teams` first differ from the export.

    Tools and models are not called. Function nodes, hooks and routers are. A changed prompt
    is a divergence, unless `allow_changed_prompts` is true.
    """
    with start_blocking_portal() as portal:
        return portal.call(
            replay_in, App("replay", teams), read_export(source), allow_changed_prompts
        )


async def replay_async(
    source: Source, *teams: Member, allow_changed_prompts: bool = False
) -> Replayed:
    """`replay`, on the caller's event loop."""
    return await replay_in(App("replay", teams), read_export(source), allow_changed_prompts)


async def replay_in(app: App, export: Export, allow_changed_prompts: bool = False) -> Replayed:
    protect_environment()
    events = [_as_today(app, event) for event in export.events]
    replies = _replies(events)
    thread, steps = Thread(), 0
    parts: dict[str, Any] = {}
    compared = None if allow_changed_prompts else parts
    first: DivergenceError | None = None
    async with AsyncExitStack() as stack:
        for node in app.nodes.values():
            stack.push_async_callback(node.close)
        for event in events:
            # A model's reply is judged with its announcement, so one further on may be known.
            if first and first.position <= event.position:
                break
            if isinstance(event.data, facts.ModelStarted) and event.data.parts:
                parts |= parts_in(loaded(export, event.data.parts))
            try:
                if not _was_owed(thread, event):
                    reply = replies.get(event.position)
                    steps += await rehearse(app, export, thread, event, reply, compared)
            except DivergenceError as found:
                first = min(first or found, found, key=lambda each: each.position)
                if found.position == event.position:
                    break
            try:
                thread = _follow(thread, event)
            except DivergenceError as found:
                first = found
    if first:
        raise first
    return Replayed(thread_id=events[0].thread, events=len(events), steps=steps)


def _was_owed(thread: Thread, event: Event[Fact]) -> bool:
    """Whether `decide` made the event. Only an input can come before what is owed."""
    if isinstance(event.data, facts.Input) or not (owed := _owed(thread, event)):
        return False
    compare(event, event.data, owed, routing=isinstance(event.data, facts.Assigned))
    return True


def _follow(thread: Thread, event: Event[Fact]) -> Thread:
    """Folds the event, unless today's team would not go on as the log does."""
    try:
        thread = fold.apply(thread, event)
    except MisfitEventError:
        raise DivergenceError(event, f"today's team has no place for {event.data.type}") from None
    if event.data.next and not isinstance(event.data, facts.Assigned):
        compare(event, facts.Assigned(next=event.data.next), _owed(thread, event), routing=True)
    try:
        return fold.follow(thread, event)
    except MisfitEventError:
        raise DivergenceError(event, "today's team has no such task to give") from None


def _owed(thread: Thread, event: Event[Fact]) -> Fact | None:
    try:
        return next((proposal.fact for proposal in decide(thread)), None)
    except LookupError as error:
        raise DivergenceError(event, f"today's team has no member {error}") from None


def _replies(events: Sequence[Event[Fact]]) -> dict[int, Event[Fact]]:
    """The outcome of each model call, by the position of its announcement."""
    replies, announced = {}, {}
    for event in events:
        if isinstance(event.data, facts.ModelStarted):
            announced[event.run, event.task] = event.position
        elif (
            isinstance(event.data, facts.Metered)
            and event.data.usage
            and event.data.type != facts.Reported.type
        ):
            replies[announced[event.run, event.task]] = event
    return replies


def _as_today(app: App, event: Event[Fact]) -> Event[Fact]:
    """With today's topology, and no longer marked as a copy."""
    fact = event.data
    if isinstance(fact, facts.RunRequested) and not fact.resumes:
        if not (team := app.teams.get(fact.team.name)):
            raise NotFoundError(
                f"The export is of team {fact.team.name!r}, and today's code has only: "
                f"{', '.join(app.teams) or 'none'}. Give that team."
            )
        fact = fact.model_copy(update={"team": _with_limits(team, fact.team)})
    return event.model_copy(update={"data": fact, "origin": None, "ancestors": None})


def _with_limits(today: S, recorded: TeamSpec | NodeSpec | None) -> S:
    """A caller may set these for one run, so the recorded ones hold. So does a remote's shape."""
    if recorded and isinstance(today, NodeSpec) and today.remote:
        return cast("S", recorded)
    if type(recorded) is not type(today) or recorded is None:
        return today
    fields: dict[str, Any] = {name: getattr(today, name) for name in type(today).model_fields}
    fields |= {name: getattr(recorded, name) for name in ("max_turns", "budget") if name in fields}
    for kind in fields.keys() & {"members", "helpers"}:
        fields[kind] = [_with_limits(m, recorded.children.get(m.name)) for m in fields[kind]]
    return type(today)(**fields)
