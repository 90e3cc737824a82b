"""Folded state is plain data, and a log that does not fit is refused. SEEDS=60 looks further."""

import io
import os
import pickle
from collections import Counter
from random import Random

import pytest

from handloom.core.decide import decide
from handloom.core.fold import evolve, fold
from handloom.core.thread import Thread
from handloom.errors import MisfitEventError
from handloom.user_code import calling
from handloom_contracts.events import Event, decode, event_class
from tests.core.test_random_teams import inline, simulate
from tests.history.common import sample_logs

SEEDS = int(os.environ.get("SEEDS", 9))
LONGEST = 90
"""Events of each log. A copy at every position takes time by the square of this."""


@pytest.fixture
async def logs(monkeypatch):
    monkeypatch.setattr(calling, "in_background", inline)
    random = [await simulate(seed, mishaps=0.03, cancel_at=40 + seed) for seed in range(SEEDS)]
    return [events[:LONGEST] for events in (*(each.events for each in random), *sample_logs())]


class Copier(pickle.Pickler):
    def reducer_override(self, value):
        """Pickle cannot find a class such as `Event[Asked]` by its name."""
        if isinstance(value, Event):
            return decode, (value.encode(),)
        return NotImplemented


def unshared(thread):
    """A copy in which no object is the original's, and none occurs twice."""
    pickler = Copier(file := io.BytesIO())
    pickler.fast = True
    pickler.dump(thread)
    return pickle.loads(file.getvalue())


@pytest.mark.timeout(120 + SEEDS)
def test_a_copy_taken_at_any_position_folds_on_and_decides_the_same(logs):
    for events in logs:
        thread = copy = Thread()
        for event in events:
            thread, copy = evolve(thread, event), evolve(unshared(copy), event)
            assert copy == thread
            assert decide(copy) == decide(thread)


def mutated(events, dice):
    """The log with one event dropped, repeated, moved, or given a part of another."""
    events, at = list(events), dice.randrange(len(events))
    event, other = events[at], dice.choice(events)
    match dice.choice(["drop", "repeat", "move", "envelope", "fact", "field"]):
        case "drop":
            del events[at]
        case "repeat":
            events.insert(dice.randrange(at, len(events)), event)
        case "move":
            events.insert(dice.randrange(len(events)), events.pop(at))
        case "envelope":
            name = dice.choice(["task", "run", "id"])
            events[at] = event.model_copy(update={name: dice.choice([getattr(other, name), ""])})
        case "fact":
            moved = dict(event) | {"type": other.type, "data": other.data}
            events[at] = event_class(other.data.type).model_construct(**moved)
        case "field":
            twin = dice.choice([each for each in events if each.type == event.type]).data
            name = dice.choice(list(type(twin).model_fields))
            fact = event.data.model_copy(update={name: getattr(twin, name)})
            events[at] = event.model_copy(update={"data": fact})
    return [each.model_copy(update={"position": n}) for n, each in enumerate(events, 1)]


@pytest.mark.timeout(120 + SEEDS)
def test_a_mutated_log_either_folds_or_is_refused_as_a_misfit(logs):
    counts = Counter()
    for number, events in enumerate(logs):
        dice = Random(number)
        for _ in range(5 * SEEDS):
            try:
                fold(mutated(events, dice))
                counts["folded"] += 1
            except MisfitEventError:
                counts["refused"] += 1
    assert min(counts["folded"], counts["refused"]) > counts.total() / 10


def test_a_gap_is_a_misfit(logs):
    with pytest.raises(MisfitEventError, match="position 2 is missing"):
        fold([logs[0][0], logs[0][2]])
