"""Members speak in a fixed order. A thread's next run goes on with the next speaker."""

from handloom.core.patterns.moves import Move, Rule, give, ring
from handloom.core.tasks import TeamTask
from handloom_contracts.topology import RoundRobinSpec


def move(_: RoundRobinSpec, team: TeamTask) -> Move:
    names, previous = team.spec.names, team.progress.previous
    if previous is None or previous.member not in names:
        return give(names[0])
    # A member whose turn was cut short has not spoken yet.
    step = 0 if previous.failure else 1
    return give(names[(names.index(previous.member) + step) % len(names)])


RULE = Rule(move, ring)
