"""The work that every contestant does. Peers import this, so it needs only the standard library."""

import hashlib
import time
from collections.abc import Iterable

RING = ("first", "second", "third")

MODEL = "gpt-6-luna"
WORKERS = ("researcher", "writer")
ROUTING = f"You are supervisor. Name the next worker, of {WORKERS}, or FINISH."
QUESTION = "Brief me on electric cars."
BRIEF = "Electric cars are quiet."


def message(turn: int, speaker: str, size: int) -> str:
    """Tells who spoke and when. The rest is noise, which no store can compress away."""
    noise = hashlib.shake_128(b"%d" % turn).hexdigest(size // 2)
    return f"{turn} {speaker} {time.time():.6f} {noise}"[:size]


def reply(speaker: str, previous: str) -> str:
    return message(int(previous.partition(" ")[0]) + 1, speaker, len(previous))


def said_at(text: str) -> float:
    return float(text.split()[2])


def check_relay(replies: list[str], turns: int, size: int) -> None:
    found = [(*text.split()[:2], len(text)) for text in replies]
    wanted = [(str(turn + 1), RING[turn % len(RING)], size) for turn in range(turns)]
    expect("the relay's turns", found, wanted)


def merge(squares: Iterable[int]) -> int:
    """Changes if a branch is lost, repeated or out of order."""
    return sum(place * square for place, square in enumerate(squares))


def lookup(topic: str) -> str:
    """Look up a topic."""
    return f"Facts about {topic}."


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"Wrong result for {what}: {found!r:.400}, not {wanted!r:.400}.")
