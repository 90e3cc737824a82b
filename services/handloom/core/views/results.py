"""A run's result, read from its events."""

from collections.abc import Sequence
from typing import Any, Literal

from handloom.core.tasks import parent_path
from handloom.core.views.open_waits import OpenWait
from handloom.core.views.requests import Request
from handloom.core.views.usage import Meter
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import File, Message, Usage
from handloom_contracts.values import Value


class TeamResult(Value):
    namespace: str
    task: str
    status: Literal["completed", "incomplete", "failed", "cancelled", "waiting"]
    stop_reason: str
    detail: str
    output: Any
    """Text, or a structured value as JSON data. None if nobody answered."""
    outputs: dict[str, list[Any]]
    """Every answer of each member, in order."""
    rounds: int


class Result(TeamResult):
    """How a run ended, or where it waits, with all that it has produced."""

    thread_id: str
    run_id: str
    usage: Usage
    messages: list[Message]
    """The task, and what was said at every depth."""
    teams: list[TeamResult]
    """The result of each visit to a nested team."""
    files: Sequence[File] = ()
    """What its tools and functions made for the user, each file once."""
    state: dict[str, Any] | None = None
    requests: Sequence[Request] = ()
    """For a run that is waiting, the answers that it waits for."""
    waits: Sequence[OpenWait] = ()
    """For a run that is waiting, the signals and the times that it waits for."""
    pending: Sequence[Request] = ()
    """The thread's calls that wait for approval in the background, whichever run made them."""


def result_of(events: Sequence[Event[facts.Fact]]) -> Result:
    """`events` are one run's, with their large values loaded."""
    messages: list[Message] = []
    answers: dict[str, dict[int, tuple[str, Any]]] = {}
    teams: dict[str, TeamResult] = {}
    files: dict[str, File] = {}
    meter = Meter()
    for event in events:
        fact = event.data
        meter.count(fact)
        if said := spoken(fact):
            messages.append(said)
        for file in files_in(fact):
            files[file.id] = file
        if isinstance(fact, facts.TeamEnded):
            teams[event.task] = _team_result(event, fact, answers)
        # After a retry, a team that had ended may be at work again.
        above = fact.next.task if teams and fact.next else ""
        while above := parent_path(above):
            teams.pop(above, None)
        answered = isinstance(fact, facts.Replied | facts.HandedOff | facts.TeamEnded)
        if answered and "#" in event.task and (message := getattr(fact, "message", None)):
            name, _, number = event.task.rpartition("/")[2].partition("#")
            answers.setdefault(parent_path(event.task), {})[int(number)] = name, message.value

    first = events[0]
    root = teams.pop(first.task, None) or teams.pop("", None) or _unfinished(first, answers)
    return Result(
        **dict(root),
        thread_id=first.thread,
        run_id=first.run,
        usage=meter.usage,
        messages=messages,
        teams=list(teams.values()),
        files=list(files.values()),
    )


def files_in(fact: facts.Fact) -> tuple[File, ...]:
    """The files that the fact gives the user. One that is passed on comes again, with its id."""
    if isinstance(fact, facts.ToolFinished | facts.Replied | facts.HandedOff) and fact.message:
        return fact.message.files
    return ()


def said_in(fact: facts.Fact) -> Message | None:
    """The fact's part in the conversation. Routing, tool calls and refused replies have none."""
    match fact:
        case facts.ModelReplied(feedback=None) if fact.message.text or fact.message.blob:
            return fact.message
        case (
            facts.RunRequested(resumes=None) | facts.Replied() | facts.HandedOff() | facts.Failed()
        ):
            return fact.message
        case _:
            return None


def spoken(fact: facts.Fact) -> Message | None:
    """What the fact says, as plain text: without its tool calls or its provider's own form."""
    message = said_in(fact)
    if message and (message.native or message.calls or message.data is not None):
        return message.model_copy(update={"native": None, "calls": (), "text": message.content})
    return message


def _team_result(
    event: Event[facts.Fact], end: facts.TeamEnded, answers: dict[str, dict[int, tuple[str, Any]]]
) -> TeamResult:
    outputs: dict[str, list[Any]] = {}
    for _, (member, value) in sorted(answers.get(event.task, {}).items()):
        outputs.setdefault(member, []).append(value)
    return TeamResult(
        namespace=event.namespace,
        task=event.task,
        status=end.status,
        stop_reason=end.reason,
        detail=end.detail,
        output=end.message.value if end.message else None,
        outputs=outputs,
        rounds=end.turns,
    )


def _unfinished(
    request: Event[facts.Fact], answers: dict[str, dict[int, tuple[str, Any]]]
) -> TeamResult:
    so_far = _team_result(request, facts.TeamEnded(status="completed", reason="queued"), answers)
    return so_far.model_copy(update={"status": "waiting"})
