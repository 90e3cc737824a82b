"""A planner writes tasks with dependencies. Those that are ready run side by side."""

from pydantic import JsonValue

from handloom.core.patterns.moves import (
    Arrow,
    End,
    Give,
    Move,
    Rule,
    fail,
    give,
)
from handloom.core.shared_state import value_of
from handloom.core.tasks import TeamTask
from handloom_contracts.facts import Order, Routed, Update
from handloom_contracts.topology import PlanExecuteSpec, TeamSpec


def move(pattern: PlanExecuteSpec, team: TeamTask) -> Move:
    results = team.progress.results
    plans = [turn for turn in results if turn.member == pattern.planner]
    if not plans:
        return give(pattern.planner)
    plan = plans[-1]
    tasks = plan.outcome.choices if isinstance(plan.outcome, Routed) else ()

    ended = {turn.order.item: turn for turn in results[plan.number :] if turn.order}
    failures = [turn.failure for turn in ended.values() if turn.failure]
    ready = [
        index
        for index, task in enumerate(tasks)
        if not failures and index not in ended and all(other in ended for other in task.after)
    ]

    def status_of(index: int) -> JsonValue:
        if index in ended:
            return "failed" if ended[index].failure else "done"
        return "running" if index in ready else "pending"

    status = [status_of(index) for index in range(len(tasks))]
    if status != value_of("status", team.progress.state.get("status", ())):
        return Update(fields={"status": "set"}, values={"status": status})
    if ready:
        return Give(
            [
                Order(member=tasks[i].target, source=plan.number, item=i, optional=True)
                for i in ready
            ]
        )
    if not failures:
        return End("finished")
    if len(plans) < pattern.max_plans:
        return give(pattern.planner)
    return fail("max_replans", f"All {len(plans)} plans failed. The last: {failures[0].detail}")


def arrows(pattern: PlanExecuteSpec, team: TeamSpec) -> list[Arrow]:
    return [Arrow(pattern.planner, name, "task") for name in team.names]


RULE = Rule(move, arrows)
