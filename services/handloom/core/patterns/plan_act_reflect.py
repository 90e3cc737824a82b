"""One member plans and acts; the other reflects, and says when the work is done."""

from handloom.core.conversation import Turn
from handloom.core.patterns.moves import End, Move, give
from handloom.core.tasks import TeamTask
from handloom_contracts.facts import Replied
from handloom_contracts.topology import PlanActReflectSpec, TeamSpec


def move(_: PlanActReflectSpec, team: TeamTask) -> Move:
    if any(map(_says_done, team.progress.replies)):
        return End("finished")
    if team.exhausted:
        return End("max_iterations")
    return give(team.spec.names[team.turns % 2])


def is_critique(spec: TeamSpec, turn: Turn) -> bool:
    reflects = isinstance(spec.pattern, PlanActReflectSpec) and turn.member == spec.names[1]
    return reflects and not _says_done(turn)


def _says_done(turn: Turn) -> bool:
    return isinstance(turn.outcome, Replied) and turn.outcome.stop
