"""One member plans and acts; the other reflects, and says when the work is done."""

from handloom.core.moves import End, Move, give
from handloom.core.tasks import TeamTask
from handloom_contracts.facts import Replied
from handloom_contracts.topology import Reflection


def move(_: Reflection, team: TeamTask) -> Move:
    if any(isinstance(t.outcome, Replied) and t.outcome.stop for t in team.progress.replies):
        return End("finished")
    if team.exhausted:
        return End("max_iterations")
    return give(team.spec.names[team.turns % 2])
