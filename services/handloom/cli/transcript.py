"""A run's events as text for people. All that others wrote goes through `plain`."""

import shlex
import zlib
from collections.abc import Iterator

from pydantic_core import to_json
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from handloom.cli.terminal import one_line, plain
from handloom.client.inspection import Snapshot
from handloom.client.results import Request, Result
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message, Usage

_COLOURS = ("cyan", "magenta", "green", "blue", "yellow")
_MARKS = {
    "completed": ("✔", "green"),
    "failed": ("✘", "red"),
    "cancelled": ("■", "yellow"),
    "waiting": ("◆", "yellow"),
}
_GLIMPSE = 160


class Quoted:
    """Text behind a gutter, so that none of its lines can pass for one of ours."""

    def __init__(self, text: str, agent: str | None = None, last: int | None = None) -> None:
        self._text, self._last = plain(text).strip("\n").expandtabs(4), last
        self._gutter = Text("│ ", _colour(agent))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        text = Text(self._text)
        width = max(min(options.max_width, 100) - 2, 1)
        lines = text.wrap(console, width) if console.is_terminal else text.split(allow_blank=True)
        for line in lines[-self._last :] if self._last else lines:
            yield Text.assemble(self._gutter, line)


def name(agent: str | None) -> Text:
    return Text(one_line(agent or "you"), f"bold {_colour(agent)}")


def heading(agent: str | None, *notes: str | None) -> Text:
    return Text.assemble(name(agent), "  ", (one_line(" · ".join(filter(None, notes))), "dim"))


def said(message: Message) -> Iterator[RenderableType]:
    nested = message.namespace if "/" in (message.namespace or "") else None
    cut = "cut short" if message.failed else None
    files = (media.name or media.media_type for media in message.media)
    yield Text.assemble("\n", heading(message.agent, message.model, nested, cut, *files))
    if message.content:
        yield Quoted(message.content, message.agent)


def told(event: Event[facts.Fact]) -> Iterator[RenderableType]:
    """What is worth showing of an event."""
    who = name(event.agent)
    match fact := event.data:
        case facts.RunRequested():
            yield from said(fact.message)
        case facts.Routed():
            targets = list(dict.fromkeys(choice.target for choice in fact.choices))
            to = Text(", ").join(map(name, targets)) or Text("finish", "bold")
            count = f" ({len(fact.choices)} tasks)" if len(fact.choices) > len(targets) else ""
            why = fact.message.text if fact.message and fact.message.text else fact.reason
            yield Text.assemble("\n", heading(event.agent, event.model))
            yield _step("→", Text.assemble(to, count), why)
        case facts.ModelReplied(feedback=str(feedback)):
            yield _step("↻", Text.assemble(who, " is asked again"), feedback)
        case facts.ModelReplied():
            if fact.message.text:
                yield from said(fact.message)
            for call in fact.message.calls:
                yield _step(
                    "⚙", Text.assemble(who, f" calls {one_line(call.name)}"), call.arguments
                )
        case facts.ToolFinished():
            verb = "failed" if fact.message.failed else "gave"
            yield _step("←", Text(f"{one_line(fact.tool)} {verb}"), fact.message.content)
        case facts.ModelFailed():
            yield _step("!", Text.assemble(who, f": {fact.reason}"), fact.detail)
        case facts.Compacted():
            yield _step("≡", Text.assemble(who, f" summarised {fact.turns} turns"))
        case facts.Answered():
            answer = fact.message.content if fact.message else ""
            yield _step("◆", Text(one_line(f"{fact.by}: {fact.decision}")), answer)
        case facts.Replied() | facts.HandedOff() | facts.Failed():
            if fact.message and (fact.message.content or fact.message.media):
                yield from said(fact.message)
            if isinstance(fact, facts.HandedOff):
                yield _step("→", Text.assemble(who, " hands off to ", name(fact.handoff.target)))
            elif isinstance(fact, facts.Failed):
                yield _step("✘", Text.assemble(who, one_line(f": {fact.reason}")), fact.detail)
        case facts.TeamEnded() if not isinstance(fact, facts.RunEnded):
            team = one_line(f"{event.namespace} {fact.status}")
            yield _step(_MARKS[fact.status][0], Text(team), fact.reason)


def overview(thread: Snapshot) -> Iterator[RenderableType]:
    about = f"team {thread.team} · {thread.status} · position {thread.position}"
    yield Text.assemble((one_line(thread.thread_id), "bold"), "  ", (one_line(about), "dim"))
    for message in thread.messages:
        yield from said(message)
    if thread.state:
        yield Text("\nstate", "bold")
        yield Quoted(to_json(thread.state, indent=2).decode())
    for label, items in ("Under way", thread.active), ("Queued runs", thread.queued):
        if items:
            yield Text(f"\n{label}: {one_line(', '.join(items))}")
    for request in thread.requests:
        yield from asked(request)
        yield from answers(request)


def ending(result: Result) -> Iterator[RenderableType]:
    mark, colour = _MARKS[result.status]
    status = Text(f"\n{mark} {result.status}", f"bold {colour}")
    yield Text.assemble(status, " · ", one_line(result.stop_reason))
    if result.detail:
        yield Quoted(result.detail)
    yield Text(f"  {spent(result.usage)}", "dim")
    yield Text(f"  thread {one_line(result.thread_id)}", "dim")


def spent(usage: Usage) -> str:
    if not usage.model_calls:
        return "no model calls"
    cost = f"${usage.cost:.4f}" if not 0 < usage.cost < 0.0001 else "under $0.0001"
    if usage.unpriced_calls and not usage.cost:
        cost = "unpriced"
    elif usage.unpriced_calls:
        cost += f" and {usage.unpriced_calls} unpriced"
    calls = f"{usage.model_calls} model call{'s' * (usage.model_calls != 1)}"
    return f"{calls} · {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out · {cost}"


def asked(request: Request) -> Iterator[RenderableType]:
    """Whole and exact, as a person decides on it."""
    what = {
        "approval": f"asks to call {request.tool}",
        "question": "asks",
        "outcome_unknown": f"was cut off in {request.tool}, and the outcome is unknown",
    }[request.kind]
    where = f"  {one_line(request.task)} · request {request.id}"
    yield Text.assemble("\n", name(request.agent), f" {one_line(what)}", (where, "dim"))
    yield Quoted(request.question or to_json(request.arguments).decode(), request.agent)


def answers(request: Request) -> Iterator[Text]:
    """The commands that answer a request."""
    forms = {
        "approval": ["approve {}", "approve {} --arguments JSON", "reject {} REASON"],
        "question": ["resolve {} ANSWER", "reject {} REASON"],
        "outcome_unknown": ["resolve {} RESULT", "resolve {} --again", "resolve {} --fail"],
    }[request.kind]
    yield Text("Answer with one of:")
    for form in forms:
        yield command(form.format(shlex.join([request.thread_id, request.id])))


def command(arguments: str) -> Text:
    return Text(plain(f"  handloom {arguments}"), "bold")


def _step(mark: str, what: Text, detail: str = "") -> Text:
    glimpse = f"  {one_line(detail, _GLIMPSE)}".rstrip()
    return Text.assemble((f"{mark} ", "dim"), what, (glimpse, "dim"))


def _colour(agent: str | None) -> str:
    return _COLOURS[zlib.crc32(agent.encode()) % len(_COLOURS)] if agent else "default"
