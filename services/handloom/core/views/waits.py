"""Says what a thread is waiting for."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal, Protocol

from handloom.core.decide import decide
from handloom.core.run import Run
from handloom.core.tasks import NodeTask, TeamTask, parent_path
from handloom.core.thread import Thread
from handloom.core.views.requests import fork_source, fork_warning
from handloom_contracts.values import Value

Kind = Literal[
    "approval",
    "question",
    "outcome_unknown",
    "no_replica",
    "back_off",
    "model_call",
    "tool_call",
    "step",
    "join",
    "queued",
    "unfinished_copy",
]

_ASKS = {
    "approval": "{agent} needs approval to call {tool}. Approve or reject request {request}.",
    "question": "{agent} waits for an answer. Resolve or reject request {request}.",
    "outcome_unknown": "{agent}'s call to {tool} was cut off, and its outcome is unknown. "
    "Find out what happened, and resolve request {request}.",
}


class Replica(Protocol):
    """A live worker."""

    @property
    def app(self) -> str: ...
    @property
    def nodes(self) -> Collection[str]: ...


class Wait(Value):
    kind: Kind
    task: str
    text: str
    request: str | None = None


def waits(thread: Thread, replicas: Sequence[Replica]) -> Iterator[Wait]:
    if thread.copying:
        text = "A fork or an import was cut off. Repeat it."
        yield Wait(kind="unfinished_copy", task="", text=text)
        return
    if not replicas and decide(thread):
        text = "No worker is live to take the run further. Start one with `handloom serve FILE`."
        yield Wait(kind="no_replica", task="", text=text)
    if run := thread.run:
        app = run.request.data.app
        live = {node for replica in replicas if replica.app == app for node in replica.nodes}
        for _, task in sorted(run.tasks.items(), key=lambda item: item[0]):
            yield from (
                _of_node(task, app, live) if isinstance(task, NodeTask) else _joins(run, task)
            )
    for request in thread.queue:
        yield Wait(kind="queued", task=request.task, text=f"Run {request.run} is queued.")


def _of_node(node: NodeTask, app: str, live: set[str]) -> Iterator[Wait]:
    name, path = node.spec.name, node.path
    for event in (call.request for call in node.calls.values() if call.request):
        asked = event.data
        text = _ASKS[asked.kind].format(agent=name, tool=asked.tool, request=asked.request)
        if source := fork_source(event):
            text += f" {fork_warning(source)}"
        yield Wait(kind=asked.kind, task=path, text=text, request=asked.request)
    if name not in live:
        text = f"{name} of app {app!r} has no live replica. Serve a file that declares it."
        yield Wait(kind="no_replica", task=path, text=text)
    elif node.suspended and node.alarm:
        cause = f" after: {node.model_failures[-1].detail}" if node.model_failures else "."
        text = f"{name} backs off until {node.alarm:%H:%M:%S} UTC{cause}"
        yield Wait(kind="back_off", task=path, text=text)
    elif node.model_call:
        text = f"{name} is calling {node.model_call.data.model}."
        yield Wait(kind="model_call", task=path, text=text)
    elif running := [call.name for call in node.calls.values() if call.running]:
        yield Wait(kind="tool_call", task=path, text=f"{name} is calling {', '.join(running)}.")
    elif not node.suspended:
        yield Wait(kind="step", task=path, text=f"{name} is running, or about to.")


def _joins(run: Run, team: TeamTask) -> Iterator[Wait]:
    if team.wave and (len(team.wave.orders) > 1 or team.progress.held):
        open_ = sorted(
            path.rpartition("/")[2] for path in run.tasks if parent_path(path) == team.path
        )
        names = ", ".join(open_[:10]) + (", ..." if len(open_) > 10 else "")
        done = f"{len(team.wave.done)} of {len(team.wave.orders)} branches have ended"
        yield Wait(kind="join", task=team.path, text=f"{team.spec.name} waits for {names}: {done}.")
