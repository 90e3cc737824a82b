"""How a run's tasks open, close and halt."""

from datetime import datetime, timedelta

from handloom.core.calls import Trigger
from handloom.core.conversation import Conversation, Turn
from handloom.core.journal import with_call
from handloom.core.run import Run
from handloom.core.shared_state import changed
from handloom.core.tasks import (
    Halt,
    NodeTask,
    Progress,
    Start,
    Task,
    TeamTask,
    Wave,
    deadline_of,
    key_of,
    parent_path,
)
from handloom.core.teams.progress import advance
from handloom.core.thread import Carryover
from handloom.errors import MisfitEventError
from handloom_contracts.events import Event
from handloom_contracts.facts import (
    Assignment,
    Fact,
    FannedOut,
    Halted,
    Outcome,
    RunRequested,
    Update,
)
from handloom_contracts.messages import Message
from handloom_contracts.topology import NodeSpec

TIME_TO_REPORT = timedelta(seconds=3)
"""How long an interrupted step has to record its partial text and close its calls."""


def start_run(request: Event[RunRequested], last: Carryover, unheard: tuple[Message, ...]) -> Run:
    """A new run, whose only task is its team's."""
    spec, message = request.data.team, request.data.message
    progress = Progress(last.progress.conversation.plus([*map(Turn, unheard), Turn(message)]))
    if own := last.progress if last.team == spec.name else last.others.get(spec.name):
        progress = progress._replace(state=own.state, unmerged=own.unmerged, previous=own.previous)
    assignment = Assignment(member=spec.name, task=spec.name)
    start = Start(
        assignment, key_of(request.id), request.time, spec.name, request.data.app, message
    )
    root = TeamTask(spec.name, spec, start, progress, alarm=deadline_of(spec, request.time))
    return Run(request, request.data.max_steps, releases=request.data.releases).put(root)


def end_run(run: Run, last: Carryover) -> Carryover:
    """What the run leaves to the thread's next one."""
    root, progress = run.root, progress_so_far(run.root)
    failed = root.wave.failed if root.wave else None
    by_reducer = failed and root.spec.state and failed.member == root.spec.state.reducer
    if by_reducer and not root.halt:
        # Writes that a reducer refused would fail every later run too.
        progress = progress._replace(unmerged=())
    others, before = last.others, last.progress
    if last.team != root.spec.name and (before.state or before.unmerged):
        kept = Progress(Conversation(), before.state, unmerged=before.unmerged)
        others = {**others, last.team: kept}
    return Carryover(root.spec.name, progress, others)


def fan_out(run: Run, path: str, fact: FannedOut) -> Run:
    team = run.team(path)
    if not fact.orders or team.wave:
        raise MisfitEventError(f"{path} cannot begin this wave")
    progress = team.progress._replace(held=fact.held)
    if fact.orders[0].member not in team.spec.names:
        progress = team.progress
    return run.put(team._replace(wave=Wave(fact.orders), progress=progress))


def assign(run: Run, assignment: Assignment, event: Event[Fact]) -> Run:
    path = assignment.task
    if path in run.tasks:
        resumed = run.node(path)._replace(work_item=event.position, suspended=False, alarm=None)
        return run.put(resumed)

    parent = run.task(parent_path(path))
    if not (spec := parent.spec.children.get(assignment.member)):
        raise MisfitEventError(f"{parent.path} has no member {assignment.member!r}")
    if isinstance(parent, TeamTask):
        parent, brief = _open_in_team(parent, assignment)
        conversation = Conversation() if assignment.private else parent.progress.conversation
    else:
        parent, brief = _open_as_tool(parent, assignment)
        conversation = Conversation()

    goal = brief or parent.start.goal
    app = spec.app or parent.start.app
    namespace, key = parent.start.namespace, key_of(event.id, path)
    if isinstance(spec, NodeSpec):
        start = Start(assignment, key, event.time, namespace, app, goal, brief)
        child: Task = NodeTask(path, spec, start, event.position, halt=parent.halt)
    else:
        start = Start(assignment, key, event.time, f"{namespace}/{spec.name}", app, goal, brief)
        if brief or not conversation.turns:
            conversation = conversation.plus([Turn(goal)])
        deadline = deadline_of(spec, event.time)
        child = TeamTask(path, spec, start, Progress(conversation), None, alarm=deadline)
        child = child._replace(halt=parent.halt)
    return run.put(parent).put(child)


def _open_in_team(team: TeamTask, order: Assignment) -> tuple[TeamTask, Message | None]:
    progress = team.progress
    if team.wave:
        if team.wave.opened == len(team.wave.orders):
            raise MisfitEventError(f"{order.task} is one task more than its wave has")
        wave = team.wave._replace(opened=team.wave.opened + 1)
    else:
        wave = Wave((order,), 1)
        if progress.held and order.member in team.spec.names:
            progress = progress._replace(held=())
    return team._replace(wave=wave, progress=progress), _brief(progress, order)


def _brief(progress: Progress, order: Assignment) -> Message | None:
    if not order.source:
        return None
    if not 0 < order.source <= len(progress.results):
        raise MisfitEventError(f"{order.task} takes its brief from a task that has not ended")
    brief = progress.results[order.source - 1].passed_on
    if not brief or order.item is None:
        return brief
    if not brief.blob and not (isinstance(brief.data, list) and 0 <= order.item < len(brief.data)):
        raise MisfitEventError(f"{order.task} takes an input that its brief does not have")
    return brief.item(order.item)


def _open_as_tool(node: NodeTask, order: Assignment) -> tuple[NodeTask, Message | None]:
    call = node.call(order.call).moved(Trigger.START_DELEGATE)
    node = with_call(node, call)._replace(children=node.children + 1, open=node.open + 1)
    return node, call.delegation.message if call.delegation else None


def close(run: Run, path: str, outcome: Outcome) -> Run:
    """Ends a task, and gives its turn to the task above."""
    task, parent = run.task(path), run.task(parent_path(path))
    start, number = task.start, path.rpartition("#")[2]
    if not number.isdecimal() or task.open:
        raise MisfitEventError(f"{path} cannot end")
    steps, summary = (task.steps, task.summary) if isinstance(task, NodeTask) else ((), None)
    order = start.assignment
    turn = Turn(
        outcome.message,
        order,
        outcome,
        int(number),
        start.brief,
        steps,
        summary,
        start.key,
        start.app,
    )
    run = run.without(path)
    if turn.failure:
        run = run._replace(unfinished=run.unfinished.insert(path, task))
    if isinstance(parent, TeamTask):
        return run.put(_take_turn(parent, turn, order))
    call = parent.call(order.call).moved(Trigger.END_DELEGATE, returned=turn)
    return run.put(with_call(parent, call)._replace(open=parent.open - 1))


def _take_turn(team: TeamTask, turn: Turn, order: Assignment) -> TeamTask:
    if not team.wave:
        raise MisfitEventError(f"{order.task} is in no wave")
    orders, opened, done, failed = team.wave
    if not failed and turn.failure and (team.halt or not (order.optional or turn.incomplete)):
        failed = turn
    wave = Wave(orders, opened, done.insert(turn.number, turn), failed)
    if failed or len(wave.done) < len(orders):
        return team._replace(wave=wave)
    turns = wave.turns()
    # An incomplete member cuts off none of its neighbours, so it counts only once all have ended.
    incomplete = [each for each in turns if each.incomplete]
    if incomplete and not team.spec.pattern.reviews_members:
        return team._replace(wave=wave._replace(failed=incomplete[0]))
    progress = advance(team.spec, team.progress, turns, team.start.goal)
    return team._replace(wave=None, progress=progress)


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
    task = run.task(path)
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
    if not node.halt:
        raise MisfitEventError(f"{path} was not halted")
    return run.put(node._replace(halt=node.halt._replace(abandoned=True), alarm=None))
