"""A run's events as text for people. All that others wrote goes through `plain`."""

import shlex
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from itertools import cycle

from pydantic_core import to_json
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.text import Text

from handloom.cli.terminal.text import one_line, plain
from handloom.client.inspection import Snapshot
from handloom.core.views import items
from handloom.core.views.open_waits import OpenWait
from handloom.core.views.requests import Request, fork_warning
from handloom.core.views.results import Result
from handloom.core.views.transcript import Transcript
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Usage

_COLOURS = cycle(["magenta", "cyan", "green", "blue", "yellow"])
_MARKS = {
    "completed": ("✔", "green"),
    "incomplete": ("◐", "yellow"),
    "failed": ("✘", "red"),
    "cancelled": ("■", "yellow"),
    "waiting": ("◆", "yellow"),
}
_DECISIONS = {"approve": "approved", "reply": "answered", "reject": "rejected"}
_GLIMPSE = 160


class Quoted:
    """Text behind a gutter, so that none of its lines can pass for one of ours."""

    def __init__(self, text: str, agent: str | None = None, last: int | None = None) -> None:
        self._text, self._last = plain(text).strip("\n").expandtabs(4), last
        self._gutter = Text("│ ", _colour(agent))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if not console.is_terminal:
            yield Segment("│ " + self._text.replace("\n", "\n│ ") + "\n")
            return
        lines = Text(self._text).wrap(console, max(min(options.max_width, 100) - 2, 1))
        for line in lines[-self._last :] if self._last else lines:
            yield Text.assemble(self._gutter, line)


def name(agent: str | None) -> Text:
    return Text(one_line(agent or "you"), f"bold {_colour(agent)}")


def heading(agent: str | None, *notes: str | None) -> Text:
    about = one_line(" · ".join(filter(None, notes)))
    return Text.assemble("\n", name(agent), (f"  {about}".rstrip(), "dim"))


def said(
    text: str, agent: str | None, attachments: Iterable[str], cut_short: bool = False
) -> Iterator[RenderableType]:
    if text:
        yield Quoted(text, agent)
    for attachment in attachments:
        yield _step("+", "attached", attachment)
    if cut_short:
        yield _step("…", "cut short")


class Printer:
    """Puts what each step did under a heading, which it repeats when steps interleave."""

    def __init__(self) -> None:
        self._transcript = Transcript()
        self._models: dict[str, str] = {}
        self._headed: tuple[str, str | None] | None = None

    def add(self, event: Event[facts.Fact]) -> Iterator[RenderableType]:
        if event.model:
            self._models[event.task] = event.model
        model = self._models.get(event.task)
        if isinstance(event.data, facts.Outcome):
            self._models.pop(event.task, None)
        if not (parts := [part for item in self._transcript.add(event) for part in _told(item)]):
            return
        if self._headed != (event.task, model):
            self._headed = event.task, model
            nested = event.namespace if "/" in event.namespace else None
            team = event.namespace if isinstance(event.data, facts.TeamEnded) else None
            yield heading(team) if team else heading(event.agent, model, nested)
        yield from parts


def _told(item: items.Item) -> Iterator[RenderableType]:
    """A terminal cannot redraw what it has printed, so only news is told."""
    match content := item.content:
        case items.Task(queued=True):
            yield from said(content.text, None, content.attachments)
        case items.Reply():
            yield from said(content.text, item.agent, content.attachments, content.cut_short)
            yield from (_step("+", "made", file.name) for file in content.files)
        case items.ToolCall(result=str(result)):
            yield _step("✘" if content.failed else "←", content.tool, result)
            yield from (_step("+", "made", file.name) for file in content.files)
        case items.ToolCall():
            yield _step("⚙", content.tool, content.edited or content.arguments)
        case items.Team() if content.status != "running":
            yield _step(_MARKS[content.status][0], content.status, content.reason)
        case items.Note() if line := _noted(content):
            yield line


def _noted(note: items.Note) -> Text | None:
    match note.what:
        case "routed":
            targets = list(dict.fromkeys(note.names))
            to = Text(", ").join(map(name, targets)) or Text("finish")
            count = f" ({len(note.names)} tasks)" if len(note.names) > len(targets) else ""
            return _step("→", Text.assemble(to, count), note.detail)
        case "handed_off":
            return _step("→", Text.assemble("hands off to ", name(note.names[0])))
        case "refused":
            return _step("↻", "asked again", note.detail)
        case "model_failed" | "failed":
            return _step("✘" if note.what == "failed" else "!", note.reason, note.detail)
        case "compacted":
            return _step("≡", f"summarised {note.detail}")
        case "answered":
            return _step("◆", f"{_DECISIONS[note.reason]} by {note.names[0]}", note.detail)
        case "waiting":
            return _step("◆", _waiting(note.names[0] if note.names else None, note.until))
        case "signalled":
            return _step("◆", f"signal {note.names[0]}", note.detail)
        case "progress":
            return _step("…", note.detail)
        case "pending":
            return _step("◆", f"{note.names[0]} waits for approval in the background")
        case "withdrawn":
            return _step("◆", f"withdrawn by {note.names[0]}")
        case "resumed":
            return _step("◆", "a pending call has its answer")
        case "adopted":
            return _step("→", f"release {note.names[1]} of {note.names[0]} takes over")
        case _:
            return None


def _waiting(signal: str | None, until: datetime | None) -> str:
    what = f"waits for the signal {signal}" if signal else "sleeps"
    return f"{what} until {until.astimezone():%Y-%m-%d %H:%M:%S %Z}" if until else what


def overview(thread: Snapshot) -> Iterator[RenderableType]:
    about = f"team {thread.team} · {thread.status} · position {thread.position}"
    yield Text.assemble((one_line(thread.thread_id), "bold"), "  ", (one_line(about), "dim"))
    for message in thread.messages:
        yield heading(message.agent, message.model)
        attachments = [media.name or media.media_type for media in message.media]
        attachments += [file.name for file in message.files]
        yield from said(message.content, message.agent, attachments, message.failed)
    if thread.state:
        yield Text("\nstate", "bold")
        yield Quoted(to_json(thread.state, indent=2).decode())
    for label, names in ("Under way", thread.active), ("Queued runs", thread.queued):
        if names:
            yield Text(f"\n{label}: {one_line(', '.join(names))}")
    for request in thread.requests:
        yield from asked(request)
        yield from answers(request)
    yield from _waits(thread.thread_id, thread.waits)


def ending(result: Result) -> Iterator[RenderableType]:
    mark, colour = _MARKS[result.status]
    status = Text(f"\n{mark} {result.status}", f"bold {colour}")
    reason = f" · {one_line(result.stop_reason)}" if result.stop_reason != result.status else ""
    yield Text.assemble(status, reason)
    if result.detail:
        yield Quoted(result.detail)
    yield Text(f"  {spent(result.usage)}", "dim")
    yield Text(f"  thread {one_line(result.thread_id)}", "dim")
    yield from _waits(result.thread_id, result.waits)
    for file in result.files:
        yield Text(f"\nTo save {one_line(file.name)}:")
        yield command(shlex.join(["download", result.thread_id, file.id]))
    # A waiting run's command shows all of the thread's requests.
    for request in result.pending if result.status != "waiting" else ():
        yield from asked(request)
        yield from answers(request)


def _waits(thread_id: str, waits: Iterable[OpenWait]) -> Iterator[Text]:
    for wait in waits:
        yield Text.assemble(
            "\n", name(wait.agent), " ", one_line(_waiting(wait.signal, wait.until))
        )
        if wait.signal:
            yield command(shlex.join(["signal", thread_id, wait.signal]))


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
    if request.problem:
        yield Text(one_line(f"! {request.problem}"), "yellow")
    if request.forked_from:
        yield Text(one_line(f"! {fork_warning(request.forked_from)}"), "yellow")


def answers(request: Request) -> Iterator[Text]:
    """The commands that answer a request."""
    forms = {
        "approval": ["approve {}", "approve {} --arguments JSON", "reject {} REASON"],
        "question": ["resolve {} ANSWER", "reject {} REASON"],
        "outcome_unknown": ["resolve {} RESULT", "resolve {} --again", "resolve {} --fail"],
    }[request.kind]
    yield Text("Answer with one of:")
    ids = [request.thread_id, request.id]
    role = [] if request.approver in facts.AUDIENCES else ["--role", request.approver]
    for form in forms:
        yield command(form.format(shlex.join([*ids, *role])))
    if request.background:
        yield command(shlex.join(["withdraw", *ids]))


def command(arguments: str) -> Text:
    return Text(plain(f"  handloom {arguments}"), "bold")


def _step(mark: str, what: Text | str, detail: str = "") -> Text:
    label = one_line(what) if isinstance(what, str) else what
    glimpse = f"  {one_line(detail, _GLIMPSE)}".rstrip()
    return Text.assemble((f"{mark} ", "dim"), label, (glimpse, "dim"))


@cache
def _colour(agent: str | None) -> str:
    return next(_COLOURS) if agent else "default"
