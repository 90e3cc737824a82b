"""What a finished wave adds to its team: turns, state, and stop conditions met."""

from collections.abc import Sequence

from handloom.core.conversation import Conversation, Turn
from handloom.core.shared_state import changed
from handloom.core.tasks import Progress
from handloom.core.teams import stop
from handloom_contracts.facts import HandedOff, Merged, Replied, TeamEnded
from handloom_contracts.messages import Message
from handloom_contracts.topology import TeamSpec


def advance(spec: TeamSpec, before: Progress, turns: Sequence[Turn], goal: Message) -> Progress:
    conversation, state, previous, results, waves, verdicts, unmerged, held, messages, met = before
    if turns[0].member in spec.names:
        conversation = conversation.plus(turns)
        previous, waves, verdicts = turns[-1], waves.plus([turns]), ()
        messages += sum(turn.message is not None for turn in turns)
    else:
        verdicts = (*verdicts, *turns)
        if isinstance(turns[0].outcome, Replied | HandedOff | TeamEnded):
            conversation = conversation.plus(turns)

    shape = spec.state
    reduced = (shape.fields if shape.checked else shape.reduced) if shape else ()
    to_merge = []
    for turn in turns:
        if (handoff := turn.handoff) and handoff.hide_history:
            conversation = Conversation().plus([Turn(handoff.payload or goal)])
        if isinstance(turn.outcome, Merged):
            unmerged = ()
        if not turn.outcome or not (update := turn.outcome.update):
            continue
        direct = [f for f in update.fields if f not in reduced or isinstance(turn.outcome, Merged)]
        state = changed(state, update, direct)
        if len(direct) < len(update.fields):
            to_merge.append(update)

    if spec.stop:
        met |= stop.newly_met(spec, turns)
    results, unmerged = results.plus(turns), (*unmerged, *to_merge)
    return Progress(
        conversation, state, previous, results, waves, verdicts, unmerged, held, messages, met
    )
