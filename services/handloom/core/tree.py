"""How tasks open, close, halt and reopen."""

from datetime import datetime, timedelta

from handloom.core.conversation import Conversation, Turn, failure_in
from handloom.core.tasks import (
    Call,
    Halt,
    NodeTask,
    Progress,
    Start,
    Task,
    TeamTask,
    Wave,
    key_of,
    parent_path,
)
from handloom.core.teams.progress import advance
from handloom.core.teams.state import changed
from handloom.core.thread import Carryover, Run
from handloom.series import Series
from handloom_contracts.events import Event
from handloom_contracts.facts import (
    Assignment,
    Fact,
    FannedOut,
    Halted,
    Outcome,
    RetryRequested,
    RunRequested,
    Update,
)
from handloom_contracts.messages import Message
from handloom_contracts.topology import NodeSpec, TeamSpec

TIME_TO_REPORT = timedelta(seconds=3)
"""How long an interrupted step has to record its partial text and close its calls."""


def start_run(
    request: Event[RunRequested], carryover: Carryover, unheard: tuple[Message, ...]
) -> Run:
    """A new run, whose only task is its team's."""
    spec, message = request.data.team, request.data.message
    progress = Progress(carryover.progress.conversation.plus([*map(Turn, unheard), Turn(message)]))
    if carryover.team == spec.name:
        last = carryover.progress
        progress = progress._replace(
            state=last.state, unmerged=last.unmerged, previous=last.previous
        )
    assignment = Assignment(member=spec.name, task=spec.name)
    start = Start(assignment, key_of(request.id), request.time, spec.name, message)
    root = TeamTask(spec.name, spec, start, progress, alarm=_deadline(spec, request.time))
    return Run(request).put(root)


def _deadline(spec: TeamSpec, now: datetime) -> datetime | None:
    seconds = spec.budget.seconds if spec.budget else None
    return now + timedelta(seconds=seconds) if seconds else None


def fan_out(run: Run, path: str, fact: FannedOut) -> Run:
    team = run.team(path)
    progress = team.progress._replace(held=fact.held)
    if fact.orders[0].member not in team.spec.names:
        progress = team.progress
    return run.put(team._replace(wave=Wave(fact.orders), progress=progress))


def assign(run: Run, assignment: Assignment, event: Event[Fact]) -> Run:
    path = assignment.task
    if path in run.tasks:
        resumed = run.node(path)._replace(work_item=event.position, suspended=False, alarm=None)
        return run.put(resumed)

    parent = run.tasks[parent_path(path)]
    if isinstance(parent, TeamTask):
        parent, brief = _open_in_team(parent, assignment)
        conversation = Conversation() if assignment.private else parent.progress.conversation
    else:
        parent, brief = _open_as_tool(parent, assignment)
        conversation = Conversation()

    spec, goal = parent.spec.children[assignment.member], brief or parent.start.goal
    namespace, key = parent.start.namespace, key_of(event.id, path)
    if isinstance(spec, NodeSpec):
        start = Start(assignment, key, event.time, namespace, goal, brief)
        child: Task = NodeTask(path, spec, start, event.position, halt=parent.halt)
    else:
        start = Start(assignment, key, event.time, f"{namespace}/{spec.name}", goal, brief)
        if brief or not conversation.turns:
            conversation = conversation.plus([Turn(goal)])
        deadline = _deadline(spec, event.time)
        child = TeamTask(path, spec, start, Progress(conversation), None, alarm=deadline)
        child = child._replace(halt=parent.halt)
    return run.put(parent).put(child)


def _open_in_team(team: TeamTask, order: Assignment) -> tuple[TeamTask, Message | None]:
    progress = team.progress
    if team.wave:
        wave = team.wave._replace(opened=team.wave.opened + 1)
    else:
        wave = Wave((order,), 1)
        if progress.held and order.member in team.spec.names:
            progress = progress._replace(held=())
    brief = progress.results[order.source - 1].passed_on if order.source else None
    if brief and order.item is not None:
        brief = brief.item(order.item)
    return team._replace(wave=wave, progress=progress), brief


def _open_as_tool(node: NodeTask, order: Assignment) -> tuple[NodeTask, Message]:
    call = node.calls[order.call or ""]
    assert call.delegated, f"call {call.key} was not delegated"
    calls = {**node.calls, call.key: call._replace(child=order.task)}
    node = node._replace(calls=calls, children=node.children + 1, open=node.open + 1)
    return node, call.delegated.message


def close(run: Run, path: str, outcome: Outcome) -> Run:
    """Ends a task, and gives its turn to the task above."""
    task, parent = run.tasks[path], run.tasks[parent_path(path)]
    order, number = task.start.assignment, int(path.rpartition("#")[2])
    steps, summary = (task.steps, task.summary) if isinstance(task, NodeTask) else ((), None)
    unfinished = task if failure_in(outcome) else None
    turn = Turn(
        outcome.message, order, outcome, number, task.start.brief, steps, summary, unfinished
    )

    if isinstance(parent, NodeTask):
        call = parent.calls[order.call or ""]._replace(returned=turn)
        parent = parent._replace(calls={**parent.calls, call.key: call}, open=parent.open - 1)
        return run.without(path).put(parent)

    assert parent.wave, f"{path} is in no wave"
    orders, opened, done, failed = parent.wave
    if unfinished and not failed and (parent.halt or not order.optional):
        failed = turn
    wave = Wave(orders, opened, done.insert(number, turn), failed)
    if failed or len(wave.done) < len(orders):
        parent = parent._replace(wave=wave)
    else:
        progress = advance(parent.spec, parent.progress, wave.turns(), parent.start.goal)
        parent = parent._replace(wave=None, progress=progress)
    return run.without(path).put(parent)


def progress_so_far(team: TeamTask) -> Progress:
    """Counts the turns of a wave that will never finish, so that partial results are kept."""
    if not team.wave or not team.wave.done:
        return team.progress
    return advance(team.spec, team.progress, team.wave.turns(), team.start.goal)


def change_state(run: Run, path: str, update: Update) -> Run:
    team = run.team(path)
    state = changed(team.progress.state, update, update.fields)
    return run.put(team._replace(progress=team.progress._replace(state=state)))


def steer(run: Run, path: str, message: Message) -> Run:
    """Gives a user's message to the task that took it, and to the teams above."""
    task = run.tasks[path]
    teams = list(run.teams_above(path))
    if isinstance(task, TeamTask):
        teams.append(task)
    # A chooser reads its team's conversation, and its own turn never joins it.
    elif task.spec not in teams[0].spec.helpers:
        run = run.put(task._replace(steps=task.steps.plus([message])))
        # Its own team hears the message as part of its turn.
        teams = [team for team in teams if team.path != parent_path(path)]
    for team in teams:
        conversation = team.progress.conversation.plus([Turn(message)])
        run = run.put(team._replace(progress=team.progress._replace(conversation=conversation)))
    return run


def halt(run: Run, path: str, fact: Halted, now: datetime) -> Run:
    for task in run.subtree(path):
        if isinstance(task, NodeTask):
            alarm = now + TIME_TO_REPORT if fact.interrupt and task.in_flight else None
        else:
            # A team that only lets its calls finish still has its deadline.
            alarm = None if fact.interrupt else task.alarm
        if fact.interrupt or not task.halt:
            run = run.put(task._replace(halt=Halt(fact), alarm=alarm))
    return run


def abandon(run: Run, path: str) -> Run:
    node = run.node(path)
    assert node.halt, f"{path} was not halted"
    return run.put(node._replace(halt=node.halt._replace(abandoned=True), alarm=None))


def reopen(run: Run, retry: RetryRequested, now: datetime) -> Run:
    """A failed run, with the tasks and calls that failed or were halted open again."""
    tasks: list[Task] = [run.root]
    budgeted = retry.team or run.root.spec.name
    run = Run(run.request)
    while tasks:
        task = _reopened(tasks.pop(), now)
        if isinstance(task, NodeTask):
            node, delegates = _retried(task)
            run = run.put(node)
            tasks += delegates
            continue
        if retry.budget and task.spec.name == budgeted:
            task = task._replace(spec=task.spec.model_copy(update={"budget": retry.budget}))
        if wave := task.wave:
            done = wave.done
            for turn in wave.turns():
                if turn.unfinished:
                    tasks.append(turn.unfinished)
                    done = done.remove(turn.number)
            task = task._replace(wave=wave._replace(done=done, failed=None))
        run = run.put(task._replace(halt=None, alarm=_deadline(task.spec, now)))
    return run


def _retried(old: NodeTask) -> tuple[NodeTask, list[Task]]:
    """The step, and the delegates that go on with it.

    A model that was told of their failure would make the calls anew, and so repeat their effects.
    """
    node = NodeTask(old.path, old.spec, old.start, 0, old.attempt, steps=old.steps)
    node = node._replace(summary=old.summary, children=old.children)
    unfinished = [call.unfinished for call in old.last_calls if call.unfinished]
    if not unfinished or old.steps[-1] is not old.last_calls[-1].result:
        return node, []
    kept = len(old.steps) - len(old.last_calls)
    if old.summary and old.summary.steps > kept:
        return node, []
    calls = {
        call.key: _open_again(call.unfinished) if call.unfinished else call
        for call in old.last_calls
    }
    delegates = [c.returned.unfinished for c in unfinished if c.returned and c.returned.unfinished]
    return node._replace(
        steps=Series(old.steps[:kept]), calls=calls, open=len(delegates)
    ), delegates


def _open_again(call: Call) -> Call:
    """A request that nobody answered has lapsed, and is made anew."""
    unknown = call.request is not None and call.request.data.kind == "outcome_unknown"
    return call._replace(
        running=False,
        in_doubt=call.in_doubt or call.running or unknown,
        asked=None if call.request else call.asked,
        returned=None,
    )


def reissue(run: Run, in_doubt: frozenset[str], now: datetime) -> Run:
    """After a fork, no worker holds the open steps, so each needs a new work item.

    Deadlines and requests' timeouts start again, or a fork of an old run would end at once.
    """
    for task in list(run.tasks.values()):
        if isinstance(task, NodeTask):
            calls = {key: _inherited(c, key in in_doubt, now) for key, c in task.calls.items()}
            task = task._replace(calls=calls, work_item=task.work_item if task.suspended else 0)
        elif task.alarm:
            task = task._replace(alarm=_deadline(task.spec, now))
        run = run.put(_reopened(task, now))
    return run


def _inherited(call: Call, in_doubt: bool, now: datetime) -> Call:
    asked = call.request.model_copy(update={"time": now}) if call.request else call.asked
    return call._replace(asked=asked, in_doubt=call.in_doubt or in_doubt)


def _reopened(task: Task, now: datetime) -> Task:
    return task._replace(start=task.start._replace(reopened=now))
