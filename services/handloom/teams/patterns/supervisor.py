"""A team that a model leads."""

from collections.abc import Sequence
from typing import Unpack

from handloom.core.step import Step
from handloom.errors import UsageError
from handloom.models import Model, as_model
from handloom.teams.agent import Agent
from handloom.teams.choosers import FINISH, Chooser, roster
from handloom.teams.member import Member
from handloom.teams.team import Team, TeamOptions
from handloom_contracts.topology import SupervisorSpec

_SYNTHESISE = "Combine the workers' answers into one complete answer to the user's task."


class _Chooser(Chooser):
    fields = ("brief", "reason")

    def options(self, step: Step) -> list[str]:
        return [*step.own_team.spec.names, FINISH]

    def role(self, step: Step) -> str:
        return (
            f"You supervise these workers:\n{roster(step, step.own_team.spec.names)}\n"
            f"Do none of the work yourself. Name the worker who should act next, or {FINISH} once "
            "the last worker's answer completes the user's task. Answer with JSON alone: "
            '{"next": "<name>", "brief": "<what it should do>", "reason": "<why>"}'
        )


class Supervisor(Team):
    """A model names each worker in turn, with a brief, until it says that the task is done.

    The output is the last worker's answer, or with `synthesise` the model's own from them all.
    With `private`, a worker sees its brief and nothing else.
    """

    def __init__(
        self,
        name: str,
        model: str | Model,
        workers: Sequence[Member],
        *,
        instructions: str = "",
        max_rounds: int = 10,
        synthesise: bool = False,
        private: bool = False,
        base_url: str | None = None,
        api_key_env: str | None = None,
        fallbacks: Sequence[str | Model] = (),
        **options: Unpack[TeamOptions],
    ) -> None:
        super().__init__(name, workers, max_rounds, options)
        if FINISH in self.members:
            raise UsageError(f"In {name!r}, {FINISH} is the supervisor's own word. Rename it.")
        model = as_model(model, base_url, api_key_env)
        chooser, synthesiser = self.own("chooser"), self.own("synthesiser")
        self.helpers.append(
            _Chooser(chooser, model, instructions=instructions, fallbacks=fallbacks)
        )
        if synthesise:
            self.helpers.append(
                Agent(synthesiser, model, description=_SYNTHESISE, fallbacks=fallbacks)
            )
        self._pattern = SupervisorSpec(
            kind="supervisor",
            chooser=chooser,
            synthesiser=synthesiser if synthesise else None,
            private=private,
        )

    def pattern(self) -> SupervisorSpec:
        return self._pattern
