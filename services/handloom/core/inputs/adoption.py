"""How one app's part of a run passes to another release of that app."""

from collections.abc import Iterator, Mapping

from handloom.core.run import Run
from handloom.core.tasks import NodeTask, Task, TeamTask
from handloom_contracts.facts import Adopted
from handloom_contracts.releases import Release
from handloom_contracts.topology import NodeSpec, Spec, StateShape, TeamSpec, rebuilt

_KINDS = {
    "code": "a function",
    "calling": "a tool caller",
    "agent": "an agent",
    "human": "a person",
}


def difference(run: Run, step: NodeTask, release: Release) -> str | None:
    """Why the release cannot safely take the run over for this step, if it cannot."""
    if step.spec.name not in release.nodes:
        return f"it has no node {step.spec.name!r}"
    shapes = state_shapes(release)
    for task in run.tasks.values():
        found = _of_step(task, release) if isinstance(task, NodeTask) else _of_team(task, shapes)
        if found and task.start.app == release.app:
            return found
    for team in _teams(run.root.spec, run.root.start.app, release.app):
        if team.state and team.name not in shapes and release.nodes.keys() & team.children:
            return f"it has no team {team.name!r}, whose state the run keeps"
    return None


def _of_step(step: NodeTask, release: Release) -> str | None:
    """A step that has begun its journal needs a node of the kind that can read it."""
    kind = release.nodes.get(step.spec.name)
    if not kind or not (step.calls or step.steps or step.model_call):
        return None
    was = "agent" if step.model or step.model_call or step.spec.model else "calling"
    was = "human" if step.start.key in step.calls else was
    if kind == was:
        return None
    return f"its {step.spec.name!r} is {_KINDS[kind]}, and the step was begun by {_KINDS[was]}"


def _of_team(team: TeamTask, shapes: Mapping[str, StateShape | None]) -> str | None:
    """A write that is yet to count must mean the same to the new code as to the old."""
    old, new = team.spec.state, shapes.get(team.spec.name, team.spec.state)
    if old == new or not old:
        return None
    turns = team.wave.turns() if team.wave else ()
    made = (turn.outcome.update for turn in turns if turn.outcome and turn.outcome.update)
    for update in (*team.progress.unmerged, *made):
        for field in update.fields:
            if (field in old.reduced) != (gains := bool(new and field in new.reduced)):
                return (
                    f"field {field!r} of the state of {team.spec.name!r} has "
                    f"{'gained' if gains else 'lost'} its reducer, and a write to it is unmerged"
                )
    if team.progress.unmerged and not (new and new.reducer):
        return f"it cannot check the writes to the state of {team.spec.name!r} that are waiting"
    return None


def adopted(run: Run, release: Release) -> Adopted:
    """The event by which the release takes its app's part of the run."""
    shapes = state_shapes(release)
    states = {
        team.name: shapes[team.name]
        for team in _teams(run.root.spec, run.root.start.app, release.app)
        if shapes.get(team.name, team.state) != team.state
    }
    previous = run.releases.get(release.app)
    return Adopted(app=release.app, release=release.name, previous=previous, states=states)


def open_steps(run: Run, app: str) -> Iterator[NodeTask]:
    """The app's steps that a worker is running, or may start at any moment."""
    for task in run.tasks.values():
        if isinstance(task, NodeTask) and task.start.app == app and not task.suspended:
            yield task


def state_shapes(release: Release) -> dict[str, StateShape | None]:
    """Of each of its teams, at any depth."""
    teams = (team for root in release.teams for team in _teams(root, release.app, release.app))
    return {team.name: team.state for team in teams}


def _teams(spec: Spec, within: str, app: str) -> Iterator[TeamSpec]:
    """The app's teams in `spec`, which stands in a part of the app `within`."""
    within = spec.app or within
    if isinstance(spec, TeamSpec) and within == app:
        yield spec
    for child in spec.children.values():
        yield from _teams(child, within, app)


def adopt(run: Run, fact: Adopted) -> Run:
    """The run keeps its shape, but for the state, which must fit the code that will write it."""
    unfinished = run.unfinished
    for path, task in unfinished.items():
        unfinished = unfinished.insert(path, _adopted(task, fact))
    run = run._replace(releases={**run.releases, fact.app: fact.release}, unfinished=unfinished)
    for task in list(run.tasks.values()):
        run = run.put(_adopted(task, fact))
    return run


def _adopted(task: Task, fact: Adopted) -> Task:
    if fact.states:
        task = task._replace(spec=_with_states(task.spec, task.start.app, fact))  # type: ignore[arg-type]
    if isinstance(task, NodeTask) and task.start.app == fact.app and not task.suspended:
        # Its work item was for the other release, so it needs a new one.
        return task._replace(work_item=0)
    return task


def _with_states(spec: Spec, app: str, fact: Adopted) -> Spec:
    app = spec.app or app
    members = tuple(_with_states(member, app, fact) for member in spec.members)
    if not isinstance(spec, TeamSpec):
        return rebuilt(spec, members=members)
    helpers = tuple(_with_states(helper, app, fact) for helper in spec.helpers)
    state = fact.states.get(spec.name, spec.state) if app == fact.app else spec.state
    if state and state.reducer and state.reducer not in spec.children:
        helpers += (NodeSpec(kind="node", name=state.reducer),)
    return rebuilt(spec, members=members, helpers=helpers, state=state)
