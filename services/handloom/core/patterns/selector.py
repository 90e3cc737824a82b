"""Group chat: a function or a model picks each speaker."""

from handloom.core.patterns.moves import (
    Arrow,
    End,
    Move,
    Rule,
    at_limit,
    fail,
    give,
    hub,
    routing,
)
from handloom.core.tasks import TeamTask
from handloom_contracts.topology import SelectorSpec, TeamSpec

FINISHED = "finished"
"""The reason of a routing that names nobody in order to end the chat, and not to defer."""


def candidates(team: TeamTask) -> list[str]:
    """Whom the model may pick. The user's own function may pick anyone."""
    may_repeat = isinstance(team.spec.pattern, SelectorSpec) and team.spec.pattern.allow_repeat
    last = None if may_repeat or not team.turns else team.progress.replies[-1].member
    return [name for name in team.spec.names if name != last] or list(team.spec.names)


def move(pattern: SelectorSpec, team: TeamTask) -> Move:
    if team.exhausted:
        return at_limit(team, "max_turns")
    for chooser in pattern.choosers:
        if (routed := routing(team.progress.verdicts, chooser)) is None:
            return give(chooser)
        if choices := routed[1].choices:
            return give(choices[0].target)
        if routed[1].reason == FINISHED:
            return End(FINISHED)
    return fail("no_speaker", f"`select` of {team.spec.name!r} named nobody. Give it a model too.")


def arrows(pattern: SelectorSpec, team: TeamSpec) -> list[Arrow]:
    return [arrow for chooser in pattern.choosers for arrow in hub(chooser, team, "select")]


RULE = Rule(move, arrows)
