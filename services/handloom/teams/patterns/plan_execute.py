"""A team that runs a plan's tasks, and its planner."""

from collections.abc import Callable, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, Unpack

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from handloom.core.step import Step
from handloom.errors import UsageError
from handloom.models import Model, as_model
from handloom.teams import answers
from handloom.teams.agent import Agent
from handloom.teams.choosers import roster
from handloom.teams.hooks import Veto
from handloom.teams.member import Member
from handloom.teams.team import Team, TeamOptions
from handloom.user_code.calling import call
from handloom.user_code.context import Context
from handloom.user_code.options import checked_count
from handloom_contracts.facts import Choice, Outcome, Routed, Update
from handloom_contracts.messages import Message
from handloom_contracts.topology import PlanExecuteSpec, StateShape

MAX_TASKS = 100


class PlannedTask(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    executor: str
    task: str = Field(description="What the executor is to do.")
    depends_on: list[str] = Field(default=[], description="The ids of tasks that must come first.")


class Plan(BaseModel):
    tasks: list[PlannedTask] = Field(min_length=1, max_length=MAX_TASKS)


def _with_last_plan(instructions: str | Callable[[Context], Any]) -> Callable[[Context], Any]:
    """A plan is routing, so it is in nobody's conversation. A re-plan has to be shown it."""

    async def instruct(ctx: Context) -> str:
        own = str(await call(instructions, ctx) if callable(instructions) else instructions)
        if not ctx.failures:
            return own
        tasks = zip(ctx.state["plan"], ctx.state["status"], strict=True)
        lines = [f"- {status}: {task['executor']}: {task['task']}" for task, status in tasks]
        return "\n".join([own, "Your last plan failed. Plan only what remains of it:", *lines])

    return instruct


class _Planner(Agent):
    streams = False
    _plan = TypeAdapter(Plan)

    def role(self, step: Step) -> str:
        executors = roster(step, step.own_team.spec.names)
        return (
            f"You split the user's task among these executors:\n{executors}\n"
            "Tasks that do not depend on each other run in parallel, and the last one's reply is "
            "the answer. Answer with JSON: "
            '{"tasks": [{"id": "1", "executor": "<name>", "task": "<what>", "depends_on": []}]}'
        )

    def conclude(self, step: Step, reply: Message) -> Outcome:
        tasks, names = answers.parse(reply.text, self._plan).tasks, step.own_team.spec.names
        index = {task.id: number for number, task in enumerate(tasks)}
        if len(index) < len(tasks):
            raise Veto("Give each task an id of its own.")
        for task in tasks:
            if task.executor not in names:
                raise Veto(f"There is no executor {task.executor!r}. Use: {', '.join(names)}.")
            if unknown := set(task.depends_on) - index.keys():
                raise Veto(f"Task {task.id!r} depends on {min(unknown)!r}, which is not planned.")
        try:
            TopologicalSorter({task.id: task.depends_on for task in tasks}).prepare()
        except CycleError as error:
            raise Veto(f"These tasks depend on each other: {error.args[1]}.") from None
        return Routed(
            choices=tuple(
                Choice(target=task.executor, item=n, after=tuple(index[d] for d in task.depends_on))
                for n, task in enumerate(tasks)
            ),
            message=Message(role="user", data=[task.task for task in tasks]),
            update=Update(fields={"plan": "set"}, values={"plan": [t.model_dump() for t in tasks]}),
        )


class PlanExecute(Team):
    """A planner writes tasks with dependencies, and those that are ready run in parallel.

    `planner` is a model, or an agent whose models, instructions and tools plan. The team's state
    holds `plan` and `status`. After a failure, it plans again at most `max_replans` times.
    """

    def __init__(
        self,
        name: str,
        planner: Agent | Model | str,
        executors: Sequence[Member],
        *,
        max_replans: int = 2,
        base_url: str | None = None,
        api_key_env: str | None = None,
        **options: Unpack[TeamOptions],
    ) -> None:
        if options.get("state"):
            raise UsageError(f"The state of {name!r} is its plan. Leave out state=.")
        self._plans = checked_count(name, "max_replans", max_replans, 0) + 1
        options.setdefault("max_repeats", None)
        super().__init__(name, executors, self._plans * MAX_TASKS, options)
        if not isinstance(planner, Agent):
            planner = Agent("planner", as_model(planner, base_url, api_key_env))
        self.helpers.append(
            _Planner(
                self.own("planner"),
                planner.models[0],
                fallbacks=planner.models[1:],
                instructions=_with_last_plan(planner.instructions),
                tools=[*planner.tools.values(), *planner.toolsets],
                hooks=planner.hooks,
                output=Plan,
                max_turns=planner.max_turns,
                max_repairs=planner.max_repairs,
                timeout=planner.timeout,
            )
        )

    def state_shape(self) -> StateShape:
        """It has no state type, so executors can read the state and cannot write to it."""
        return StateShape(fields=("plan", "status"))

    def pattern(self) -> PlanExecuteSpec:
        return PlanExecuteSpec(
            kind="plan_execute", planner=self.own("planner"), max_plans=self._plans
        )
