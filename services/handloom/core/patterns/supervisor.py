"""A chooser names each worker in turn, until it says that the work is done."""

from handloom.core.patterns.moves import End, Give, Move, give, routing
from handloom.core.tasks import TeamTask
from handloom_contracts.facts import Order
from handloom_contracts.topology import SupervisorSpec


def move(pattern: SupervisorSpec, team: TeamTask) -> Move:
    if team.exhausted:
        return _finish(pattern, team, "max_rounds")
    routed = routing(team.progress.verdicts, pattern.chooser)
    if routed is None:
        return give(pattern.chooser)
    turn, decision = routed
    if not decision.choices:
        return _finish(pattern, team, "finished")
    worker = decision.choices[0].target
    return Give([Order(member=worker, source=turn.number, private=pattern.private)])


def _finish(pattern: SupervisorSpec, team: TeamTask, reason: str) -> Move:
    asked = {turn.member for turn in team.progress.verdicts}
    if pattern.synthesiser and pattern.synthesiser not in asked:
        return give(pattern.synthesiser)
    return End(reason)
