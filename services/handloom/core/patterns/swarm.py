"""Members hand to each other until one answers. A thread's next run starts with that one."""

from handloom.core.patterns.moves import (
    End,
    Give,
    Move,
    Rule,
    give,
    handed,
)
from handloom.core.tasks import TeamTask
from handloom_contracts.topology import SwarmSpec


def move(pattern: SwarmSpec, team: TeamTask) -> Move:
    previous = team.progress.previous
    if previous is None:
        return give(pattern.entry)
    if team.turns:
        order = handed(previous)
        return Give([order]) if order else End("finished")
    active = previous.handoff.target if previous.handoff else previous.member
    return give(active if active and active in team.spec.names else pattern.entry)


# Its only arrows are handoffs, which any team may have.
RULE = Rule(move, arrows=lambda *_: [], follows_handoffs=True)
