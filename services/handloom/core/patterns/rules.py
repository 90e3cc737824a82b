"""A team's next move: the rules that every pattern shares, around the pattern's own."""

from collections.abc import Sequence

from handloom.core.conversation import Turn
from handloom.core.patterns import RULES
from handloom.core.patterns.moves import Arrow, End, Give, Move, at_limit, fail, give
from handloom.core.run import Run
from handloom.core.tasks import TeamTask
from handloom.core.teams import stop
from handloom.core.tree import progress_so_far
from handloom_contracts.facts import HandedOff, Replied, TeamEnded
from handloom_contracts.messages import Message
from handloom_contracts.topology import TeamSpec

MAX_FAN_OUT = 5_000


def too_wide(name: str, count: int) -> str:
    return f"{name!r} asked for {count} tasks at once, and the limit is {MAX_FAN_OUT}. Batch them."


def next_move(run: Run, team: TeamTask) -> Move:
    """Called between two waves."""
    spec, progress = team.spec, team.progress
    if problem := _bad_write(team):
        return problem
    if (shape := spec.state) and shape.reducer:
        missing = not progress.results and not progress.state.keys() >= set(shape.generated)
        if progress.unmerged or missing:
            return give(shape.reducer)
    if ending := _handoff_ending(team):
        return ending
    if reason := stop.reason_to_stop(run, team):
        return End(reason)
    if checks := stop.unchecked(team):
        return Give(checks)

    move = _diversion(team) or RULES[spec.pattern.kind].move(spec.pattern, team)
    if not isinstance(move, Give) or move.orders[0].member not in spec.names:
        return move
    if team.exhausted:
        return at_limit(team, "max_turns")
    if len(move.orders) > MAX_FAN_OUT:
        return fail("fan_out_limit", too_wide(spec.name, len(move.orders)))
    if stop.is_looping(team, move.orders):
        detail = (
            f"In {spec.name!r}, the same turns came round {spec.max_repeats} times, unchanged. "
            "Retry to go on, or give it max_repeats=None if it is meant to repeat itself."
        )
        return End("loop", detail, "completed" if spec.on_limit == "finish" else "incomplete")
    return move


def is_cut_off(run: Run, team: TeamTask) -> bool:
    """Whether a limit would end the team before it did anything more."""
    move = None if team.wave else next_move(run, team)
    return isinstance(move, End) and move.status == "incomplete"


def _bad_write(team: TeamTask) -> End | None:
    shape = team.spec.state
    writers: dict[str, str | None] = {}
    for turn in team.progress.replies:
        for field in turn.outcome.update.fields if turn.outcome and turn.outcome.update else ():
            if not shape or field not in shape.fields:
                return fail(
                    "unknown_state_field",
                    f"{turn.member!r} wrote {field!r}, which the state of {team.spec.name!r} "
                    "does not have. Declare it in the team's `state=`.",
                )
            if field in writers and field not in shape.reduced:
                return fail(
                    "conflicting_writes",
                    f"{writers[field]!r} and {turn.member!r} wrote {field!r} in parallel. "
                    "Give the field a reducer, as in Annotated[list, operator.add].",
                )
            writers[field] = turn.member
    return None


def _handoff_ending(team: TeamTask) -> End | None:
    """A handoff ends the team if it leaves for the team above, or is not allowed."""
    for turn in team.progress.replies:
        if not (handoff := turn.handoff):
            continue
        if handoff.scope == "parent" and "/" in team.path:
            return End("handoff", handoff=handoff.model_copy(update={"scope": "team"}))
        allowed = team.spec.handoffs.get(turn.member or "", ())
        if handoff.scope == "parent" or handoff.target not in allowed:
            return fail(
                "invalid_handoff",
                f"{turn.member!r} handed to {handoff.target!r}, but in {team.spec.name!r} it may "
                f"hand to: {', '.join(allowed) or 'nobody'}.",
            )
    return None


def _diversion(team: TeamTask) -> Move | None:
    """A wait that timed out hands to whoever runs in place of what would follow.

    If that is a member, the pattern goes on from there. Otherwise the team ends with its turn.
    """
    handoff = next(filter(None, (turn.handoff for turn in team.progress.replies)), None)
    if not handoff:
        return None
    ended = {turn.member: turn for turn in team.progress.verdicts}
    while turn := ended.pop(handoff.target, None):
        if not (handoff := turn.handoff):
            return End("finished")
    followed = RULES[team.spec.pattern.kind].follows_handoffs and handoff.target in team.spec.names
    return None if followed else give(handoff.target)


def leading_to(team: TeamTask, name: str) -> Sequence[Turn]:
    """The turns that a member or helper follows on from."""
    return RULES[team.spec.pattern.kind].leading_to(team.spec.pattern, team, name)


def arrows(team: TeamSpec) -> list[Arrow]:
    """Between the team's own members and helpers."""
    handoffs = [Arrow(a, b, "handoff") for a, targets in team.handoffs.items() for b in targets]
    return RULES[team.pattern.kind].arrows(team.pattern, team) + handoffs


def output(team: TeamTask) -> Message | None:
    """A team's answer: the last finished reply that is more than a verdict on another."""
    spec, fallback = team.spec, None
    judges = RULES[spec.pattern.kind].is_verdict
    for turn in reversed(progress_so_far(team).results):
        if not turn.message or not isinstance(turn.outcome, Replied | HandedOff | TeamEnded):
            continue
        is_verdict = stop.is_bare_phrase(spec, turn.message) or judges(spec.pattern, spec, turn)
        if turn.member == spec.answer_from or not (spec.answer_from or is_verdict):
            return turn.message
        fallback = fallback or turn.message
    return fallback
