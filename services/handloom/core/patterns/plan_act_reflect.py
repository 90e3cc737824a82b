"""One member plans and acts; the other reflects, and says when the work is done."""

from handloom.core.conversation import Turn
from handloom.core.patterns.moves import End, Move, Rule, at_limit, give, ring
from handloom.core.tasks import TeamTask
from handloom_contracts.facts import Replied
from handloom_contracts.topology import PlanActReflectSpec, TeamSpec


def move(_: PlanActReflectSpec, team: TeamTask) -> Move:
    if any(map(_says_done, team.progress.replies)):
        return End("finished")
    if team.exhausted:
        return at_limit(team, "max_iterations")
    return give(team.spec.names[team.turns % 2])


def is_critique(_: PlanActReflectSpec, team: TeamSpec, turn: Turn) -> bool:
    return turn.member == team.names[1] and not _says_done(turn)


def _says_done(turn: Turn) -> bool:
    return isinstance(turn.outcome, Replied) and turn.outcome.stop


RULE = Rule(move, ring, is_verdict=is_critique)
