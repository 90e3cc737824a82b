"""How a run is taken up again: by a retry after it ended, or in a fork."""

from collections.abc import Collection
from datetime import datetime

from handloom.core import calls
from handloom.core.calls import Call
from handloom.core.run import Run
from handloom.core.tasks import NodeTask, Task, TeamTask, deadline_of
from handloom.core.teams.limits import with_limits
from handloom.series import Series
from handloom_contracts.facts import RetryRequested


def reopen(ended: Run, retry: RetryRequested, now: datetime) -> Run:
    """The run, with the tasks and calls that did not finish open again."""
    run = Run(
        ended.request,
        retry.max_steps or ended.max_steps,
        unfinished=ended.unfinished,
        releases=ended.releases,
        nested_team=ended.nested_team,
    )
    budgeted = retry.team or ended.root.spec.name
    tasks: list[Task] = [ended.root]
    while tasks:
        task = _reopened(tasks.pop(), now)
        if retry.limits:
            task = task._replace(spec=with_limits(task.spec, retry.limits))  # type: ignore[type-var, arg-type]
        if isinstance(task, NodeTask):
            task, beneath = _retried_node(task)
        else:
            if retry.budget and task.spec.name == budgeted:
                task = task._replace(spec=task.spec.model_copy(update={"budget": retry.budget}))
            task, beneath = _retried_team(task, now)
        run = run.put(task)
        tasks += (ended.unfinished[path] for path in beneath)
    return run._replace(steps=ended.steps)


def _retried_team(team: TeamTask, now: datetime) -> tuple[TeamTask, list[str]]:
    """The team, and the paths of the tasks that go on with it."""
    team = team._replace(halt=None, alarm=deadline_of(team.spec, now), retried_at=team.turns)
    if not (wave := team.wave):
        return team, []
    done, beneath = wave.done, []
    for turn in wave.turns():
        if turn.failure:
            done = done.remove(turn.number)
            beneath.append(turn.path)
    return team._replace(wave=wave._replace(done=done, failed=None)), beneath


def _retried_node(old: NodeTask) -> tuple[NodeTask, list[str]]:
    """The step, and the paths of the delegates that go on with it.

    A model that was told of their failure would make the calls anew, and so repeat their effects.
    """
    node = NodeTask(old.path, old.spec, old.start, 0, old.attempt, steps=old.steps)
    node = node._replace(summary=old.summary, children=old.children)
    interrupted = [call for call in old.finished_calls if call.interrupted_in]
    kept = len(old.steps) - len(old.finished_calls)
    # Results that a user's message or a summary has followed cannot be taken back.
    if (
        not interrupted
        or old.steps[-1].role != "tool"
        or (old.summary and old.summary.steps > kept)
    ):
        return node._replace(finished_calls=old.finished_calls), []
    delegates = [call.returned.path for call in interrupted if call.returned]
    again = {call.key: calls.retried(call) for call in old.finished_calls}
    steps = Series(old.steps[:kept])
    return node._replace(steps=steps, calls=again, replies=1, open=len(delegates)), delegates


def reissue(run: Run, now: datetime) -> Run:
    """After a fork, no worker holds the open steps, so each needs a new work item.

    Deadlines and requests' timeouts start again, or a fork of an old run would end at once.
    """
    for task in list(run.tasks.values()):
        if isinstance(task, NodeTask):
            again = {key: _asked_anew(call, now) for key, call in task.calls.items()}
            task = task._replace(calls=again, work_item=task.work_item if task.suspended else 0)
        elif task.alarm:
            task = task._replace(alarm=deadline_of(task.spec, now))
        run = run.put(_reopened(task, now))
    return run


def doubt(run: Run, keys: Collection[str]) -> Run:
    """Marks the open calls that another thread may have made."""
    for task in list(run.tasks.values()) if keys else ():
        if isinstance(task, NodeTask):
            marked = {k: c._replace(in_doubt=True) for k, c in task.calls.items() if k in keys}
            run = run.put(task._replace(calls={**task.calls, **marked}))
    return run


def _asked_anew(call: Call, now: datetime) -> Call:
    if call.request:
        return call._replace(asked=call.request.model_copy(update={"time": now}))
    return call._replace(wait=call.wait and call.wait.model_copy(update={"time": now}))


def _reopened(task: Task, now: datetime) -> Task:
    return task._replace(start=task.start._replace(reopened=now))
