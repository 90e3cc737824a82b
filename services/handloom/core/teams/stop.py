"""Stop conditions, and the guard against a cycle that repeats itself."""

from collections.abc import Iterator, Sequence
from itertools import count

from handloom.core.conversation import Turn
from handloom.core.run import Run
from handloom.core.tasks import TeamTask
from handloom.words import has_words, letters_of
from handloom_contracts.facts import Checked, Order, Replied
from handloom_contracts.messages import Message
from handloom_contracts.topology import Condition, TeamSpec, walk

LONGEST_CYCLE = 12

_REASONS = {
    "mention": "text_mention",
    "messages": "max_messages",
    "stop_message": "stop_message",
    "external": "stopped",
    "custom": "stop_condition",
}


def mentions(message: Message, phrase: str) -> bool:
    if message.blob:
        return phrase in message.blob.mentions
    return has_words(message.text, phrase)


def phrases(spec: TeamSpec, *, nested: bool = False) -> list[str]:
    teams = [team for team in walk(spec) if isinstance(team, TeamSpec)] if nested else [spec]
    leaves = [leaf for team in teams if team.stop for leaf in team.stop.leaves]
    return [leaf.text for leaf in leaves if leaf.kind == "mention"]


def is_bare_phrase(spec: TeamSpec, message: Message) -> bool:
    """Whether a reply says nothing but "APPROVE", which is a signal and not an answer."""
    return any(
        mentions(message, phrase)
        and set(letters_of(message.text).split()) <= set(letters_of(phrase).split())
        for phrase in phrases(spec)
        if not message.blob
    )


def newly_met(spec: TeamSpec, turns: Sequence[Turn]) -> set[int]:
    leaves = spec.stop.leaves if spec.stop else ()
    return {
        index
        for index, leaf in enumerate(leaves)
        if any(_meets(leaf, turn, spec) for turn in turns if not turn.failure)
    }


def _meets(leaf: Condition, turn: Turn, spec: TeamSpec) -> bool:
    match leaf.kind:
        case "mention" if turn.message and turn.member in (leaf.members or spec.names):
            return mentions(turn.message, leaf.text)
        case "stop_message":
            return isinstance(turn.outcome, Replied) and turn.outcome.stop
        case "custom" if turn.member == leaf.text:
            return isinstance(turn.outcome, Checked) and turn.outcome.met
    return False


def reason_to_stop(run: Run, team: TeamTask) -> str | None:
    if team.spec.stop and (reason := _reason(team.spec.stop, run, team, count())):
        return reason
    if not run.stop_requested:
        return None
    # A request to stop ends every team, unless the outermost one makes it part of a condition.
    root = run.root
    if root.spec.stop and any(leaf.kind == "external" for leaf in root.spec.stop.leaves):
        return "stopped" if _reason(root.spec.stop, run, root, count()) else None
    return "stopped"


def _reason(condition: Condition, run: Run, team: TeamTask, leaves: Iterator[int]) -> str | None:
    """`leaves` numbers the conditions that have no parts, in order."""
    if condition.of:
        reasons = [_reason(part, run, team, leaves) for part in condition.of]
        if condition.kind == "any":
            return next(filter(None, reasons), None)
        return " & ".join(filter(None, reasons)) if all(reasons) else None
    met = next(leaves) in team.progress.met
    if condition.kind == "external":
        met = run.stop_requested
    elif condition.kind == "messages":
        met = team.progress.messages >= condition.count
    return _REASONS[condition.kind] if met else None


def unchecked(team: TeamTask) -> list[Order]:
    """The custom conditions that have not judged the latest turn."""
    if not team.spec.stop or not team.turns:
        return []
    asked = {turn.member for turn in team.progress.verdicts}
    return [
        Order(member=leaf.text)
        for index, leaf in enumerate(team.spec.stop.leaves)
        if leaf.kind == "custom" and index not in team.progress.met and leaf.text not in asked
    ]


def is_looping(team: TeamTask, orders: Sequence[Order]) -> bool:
    """Whether `orders` would begin one more round of a cycle that keeps giving the same output."""
    waves, repeats = team.progress.waves, team.spec.max_repeats
    taken = len(waves) - team.retried_at
    if not repeats or taken < repeats:
        return False
    members = [order.member for order in orders]
    for length in range(1, min(LONGEST_CYCLE, taken // repeats) + 1):
        if (
            waves[-length][0].member == members[0]
            and _same(waves[-1], waves[-1 - length], team.spec)
            and [turn.member for turn in waves[-length]] == members
            and all(
                _same(waves[-back], waves[-back - length], team.spec)
                for back in range(2, length * (repeats - 1) + 1)
            )
        ):
            return True
    return False


def _same(one: Sequence[Turn], other: Sequence[Turn], spec: TeamSpec) -> bool:
    # Most turns differ in their text, which is much quicker to compare than all that they hold.
    last, earlier = one[-1].message, other[-1].message
    if last and earlier and last.text != earlier.text:
        return False
    return len(one) == len(other) and all(
        _gist(a, spec) == _gist(b, spec) for a, b in zip(one, other, strict=True)
    )


def _gist(turn: Turn, spec: TeamSpec) -> object:
    update = turn.outcome.update if turn.outcome else None
    if update and spec.state and any(field in spec.state.reduced for field in update.fields):
        # The same write to a reducer, such as "add 1", still changes the state.
        return turn.number
    messages = filter(None, (turn.brief, *turn.steps, turn.message, turn.passed_on))
    content = [
        (m.text, m.data, m.blob, [(call.name, call.arguments) for call in m.calls])
        for m in messages
    ]
    return turn.member, content, update
