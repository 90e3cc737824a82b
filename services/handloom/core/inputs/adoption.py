"""How one app's part of a run passes to another release of that app."""

from handloom.core.run import Run
from handloom.core.tasks import NodeTask, Task
from handloom_contracts.facts import Adopted
from handloom_contracts.topology import NodeSpec, Spec, TeamSpec, rebuilt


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
