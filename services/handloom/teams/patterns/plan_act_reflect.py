"""A team that plans, acts and reflects, and its two agents."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Unpack

from handloom.core.step import Step
from handloom.errors import UsageError
from handloom.models import Model, as_model
from handloom.teams.agent import Agent
from handloom.teams.member import Results
from handloom.teams.team import Team, TeamOptions
from handloom.tools.base import BaseTool, Toolset
from handloom.user_code.options import Generated, checked_count, checked_name
from handloom_contracts.facts import Outcome, Replied
from handloom_contracts.messages import Message
from handloom_contracts.topology import PlanActReflectSpec

_DONE = re.compile(r"\**\[DONE\]\**", re.IGNORECASE)
_NOT_DONE = re.compile(
    r"(not|n't|never)( (yet|quite|be|say|write|mark|it|this|as))* \W?\W?\[DONE\]", re.IGNORECASE
)
_PLAN = "Work on the task: call the tools that it needs next, or answer. Heed any critique."
_REFLECT = (
    "Judge the work so far. If it completes the task, write the final answer for the user, and "
    "end with [DONE]. Otherwise say what is missing or wrong, and do not write that marker."
)


class _Planner(Agent):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.traits = self.traits._replace(ends_after_calls=True)

    def conclude_calls(self, step: Step, reply: Message, results: Results) -> Outcome:
        """Acting needs no model: the results are the turn's reply."""
        lines = [
            f"{call.name}({call.arguments}) {'failed' if result.failed else 'gave'}: "
            + result.content[: self.longest_result]
            for call, result in results
        ]
        text = "\n".join([reply.text, *lines]).strip()
        said = Message(role="assistant", text=text, user_text=reply.text, model=reply.model)
        return Replied(message=step.task.sign(said))


class _Reflector(Agent):
    def conclude(self, step: Step, reply: Message) -> Outcome:
        if not _DONE.search(reply.text) or _NOT_DONE.search(reply.text):
            return super().conclude(step, reply)
        text = _DONE.sub("", reply.text).strip()
        answer = reply.model_copy(update={"text": text, "native": None})
        return Replied(message=answer if text else None, stop=True)


class PlanActReflect(Team):
    """One model chooses tool calls, they run, and another says `[DONE]` or sends back a critique.

    `model` serves whichever phase has none of its own. Give a `Model` for an endpoint per phase.
    """

    def __init__(
        self,
        name: str,
        model: str | Model | None = None,
        *,
        plan_model: str | Model | None = None,
        reflect_model: str | Model | None = None,
        tools: Sequence[BaseTool | Toolset | Callable[..., Any]] = (),
        instructions: str = "",
        max_iterations: int = 5,
        base_url: str | None = None,
        api_key_env: str | None = None,
        **options: Unpack[TeamOptions],
    ) -> None:
        shared = as_model(model, base_url, api_key_env) if model else None
        plan_model, reflect_model = plan_model or shared, reflect_model or shared
        if not plan_model or not reflect_model:
            raise UsageError(f"Give {name!r} a model=, or both plan_model= and reflect_model=.")
        if not model and (base_url or api_key_env):
            raise UsageError(f"In {name!r}, base_url belongs to model=. Give each phase a Model.")
        plan, reflect = (Generated(f"{checked_name(name)}:{role}") for role in ("plan", "reflect"))
        members = [
            _Planner(plan, plan_model, description=_PLAN, instructions=instructions, tools=tools),
            _Reflector(reflect, reflect_model, description=_REFLECT, instructions=instructions),
        ]
        turns = 2 * checked_count(name, "max_iterations", max_iterations)
        super().__init__(name, members, turns, options)

    def pattern(self) -> PlanActReflectSpec:
        return PlanActReflectSpec(kind="plan_act_reflect")
