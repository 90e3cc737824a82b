"""A chooser names each worker in turn, until it says that the work is done."""

from handloom.core.patterns.moves import (
    Arrow,
    End,
    Give,
    Move,
    Rule,
    at_limit,
    give,
    hub,
    routing,
)
from handloom.core.tasks import TeamTask
from handloom_contracts.facts import Order
from handloom_contracts.topology import SupervisorSpec, TeamSpec


def move(pattern: SupervisorSpec, team: TeamTask) -> Move:
    if team.exhausted:
        return _finish(pattern, team, at_limit(team, "max_rounds"))
    routed = routing(team.progress.verdicts, pattern.chooser)
    if routed is None:
        return give(pattern.chooser)
    turn, decision = routed
    if not decision.choices:
        return _finish(pattern, team, End("finished"))
    worker = decision.choices[0].target
    return Give([Order(member=worker, source=turn.number, private=pattern.private)])


def _finish(pattern: SupervisorSpec, team: TeamTask, end: End) -> Move:
    asked = {turn.member for turn in team.progress.verdicts}
    if pattern.synthesiser and pattern.synthesiser not in asked:
        return give(pattern.synthesiser)
    return end


def arrows(pattern: SupervisorSpec, team: TeamSpec) -> list[Arrow]:
    last = [Arrow(pattern.chooser, pattern.synthesiser, "finish")] if pattern.synthesiser else []
    return hub(pattern.chooser, team, "route") + last


RULE = Rule(move, arrows)
