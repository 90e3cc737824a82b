"""Says what a thread is waiting for."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Literal

from handloom.core.calls import State, expiry
from handloom.core.decide import decide
from handloom.core.drafting import app_in_charge
from handloom.core.inputs import adoption
from handloom.core.rollout import Replica, serving
from handloom.core.run import Run
from handloom.core.tasks import NodeTask, TeamTask, parent_path
from handloom.core.thread import Thread
from handloom.core.views.requests import fork_source, fork_warning
from handloom_contracts.events import Event
from handloom_contracts.facts import Asked
from handloom_contracts.releases import Release
from handloom_contracts.values import Value

Kind = Literal[
    "approval",
    "question",
    "outcome_unknown",
    "signal",
    "sleep",
    "no_replica",
    "release",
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


class Wait(Value):
    kind: Kind
    task: str
    text: str
    request: str | None = None


def waits(
    thread: Thread, replicas: Sequence[Replica], current: Mapping[str, Release | None] | None = None
) -> Iterator[Wait]:
    """`replicas` are the live workers, and `current` has each app's current release."""
    if thread.copying:
        text = "A fork or an import was cut off. Repeat it."
        yield Wait(kind="unfinished_copy", task="", text=text)
        return
    app = app_in_charge(thread)
    if decide(thread) and all(replica.app != app for replica in replicas):
        text = f"No worker of app {app!r} is live to take the run further. Start one with "
        yield Wait(kind="no_replica", task="", text=text + "`handloom serve FILE`.")
    if run := thread.run:
        for _, task in sorted(run.tasks.items(), key=lambda item: item[0]):
            if isinstance(task, TeamTask):
                yield from _joins(run, task)
                continue
            yield from _of_calls(task)
            release = (current or {}).get(task.start.app)
            if wait := _for_worker(run, task, replicas, release) or _of_step(task):
                yield wait
    for asked in filter(None, (pending.request for pending in thread.pending.values())):
        yield _request(asked, asked.agent or "", "In the background, ")
    for request in thread.queue:
        yield Wait(kind="queued", task=request.task, text=f"Run {request.run} is queued.")


def _request(event: Event[Asked], agent: str, opening: str = "") -> Wait:
    asked = event.data
    text = opening + _ASKS[asked.kind].format(agent=agent, tool=asked.tool, request=asked.request)
    if expires := expiry(event):
        text += f" It expires at {_moment(expires)}."
    if source := fork_source(event):
        text += f" {fork_warning(source)}"
    return Wait(kind=asked.kind, task=event.task, text=text, request=asked.request)


def _of_calls(node: NodeTask) -> Iterator[Wait]:
    name, path = node.spec.name, node.path
    for call in node.calls.values():
        if call.request:
            yield _request(call.request, name)
        elif call.state == State.AWAITING_SIGNAL and call.wait:
            until = f" until {_moment(call.expires)}" if call.expires else ""
            if signal := call.wait.data.signal:
                text = f"{name} waits for signal {signal!r}{until}. Send it with `handloom signal`."
                yield Wait(kind="signal", task=path, text=text)
            else:
                yield Wait(kind="sleep", task=path, text=f"{name} sleeps{until}.")


def _moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC"


def _for_worker(
    run: Run, node: NodeTask, replicas: Sequence[Replica], current: Release | None
) -> Wait | None:
    """What stands between the step and a worker, now or when it is next due."""
    name, app = node.spec.name, node.start.app
    pinned, live = run.releases.get(app), serving(replicas, app, name, run.request.thread)
    if pinned in live:
        return None
    kind: Kind = "no_replica"
    text = f"{name} of app {app!r} has no live replica."
    other = min(filter(None, live), default=None)
    old = f"release {pinned}" if pinned else "Handloom 0.1"
    if current and (found := adoption.difference(run, node, current)):
        if name in current.nodes:
            kind, text = "release", f"{name} of app {app!r} has no live replica on {old}."
        text += f" Release {current.name} cannot go on with the run: {found}."
        if pinned != current.name:
            text += f" Serve the code of {old} beside it until the run ends, or cancel the run."
        else:
            text += " Serve a release that can and `handloom promote` it, or cancel the run."
    elif current and current.name in live:
        if node.suspended:
            return None
        kind = "release"
        text = f"{name} has no live replica on {old}. Release {current.name} is to adopt the run."
    elif current and other:
        text = (
            f"{name} of app {app!r} has no live replica on release {current.name}, which is "
            f"current. Start one, or run `handloom promote {app} {other}`."
        )
    else:
        text += " Serve a file that declares it."
    return Wait(kind=kind, task=node.path, text=text)


def _of_step(node: NodeTask) -> Wait | None:
    name, path = node.spec.name, node.path
    if node.suspended and node.alarm:
        cause = f" after: {node.model_failures[-1].detail}" if node.model_failures else "."
        text = f"{name} backs off until {node.alarm:%H:%M:%S} UTC{cause}"
        return Wait(kind="back_off", task=path, text=text)
    if node.model_call:
        text = f"{name} is calling {node.model_call.data.model}."
        return Wait(kind="model_call", task=path, text=text)
    if running := [call.name for call in node.calls.values() if call.running]:
        return Wait(kind="tool_call", task=path, text=f"{name} is calling {', '.join(running)}.")
    if not node.suspended:
        return Wait(kind="step", task=path, text=f"{name} is running, or about to.")
    return None


def _joins(run: Run, team: TeamTask) -> Iterator[Wait]:
    if team.wave and (len(team.wave.orders) > 1 or team.progress.held):
        open_ = sorted(
            path.rpartition("/")[2] for path in run.tasks if parent_path(path) == team.path
        )
        names = ", ".join(open_[:10]) + (", ..." if len(open_) > 10 else "")
        done = f"{len(team.wave.done)} of {len(team.wave.orders)} branches have ended"
        yield Wait(kind="join", task=team.path, text=f"{team.spec.name} waits for {names}: {done}.")
