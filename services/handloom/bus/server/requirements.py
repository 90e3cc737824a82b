"""The stream settings under which Handloom would lose data, or could not work."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from handloom.bus import versions

Config = dict[str, Any]

SMALLEST_PAYLOAD = 256 << 10
_ROOM_FOR_ANY_TIMERS = 256 << 20
_LIMITS = ("max_age", "max_msgs_per_subject")
_FORBIDDEN = {
    "no_ack": "never confirms a write",
    "sealed": "takes no writes",
    "deny_delete": "cannot erase a thread",
    "subject_transform": "changes the subjects that guard each thread",
    "sources": "takes writes that no guard checks",
}


class Problem(NamedTuple):
    text: str
    fix: str


def stream_problems(wanted: Config, found: Config, payload: int) -> Iterator[Problem]:
    """What is wrong with the stream `found`, which Handloom would have created as `wanted`."""

    def problem(text: str, fix: str) -> Problem:
        return Problem(f"Stream {wanted['name']} {text}.", fix)

    needed = [key for key in wanted if key.startswith("allow_") or key == "republish"]
    if missing := [key for key in needed if not found.get(key)]:
        yield problem(f"exists without {', '.join(missing)}", "Turn that on.")
    elif (republish := wanted.get("republish")) and found["republish"] != republish:
        yield problem("has another republish", f"Set it to {republish}.")
    if lacking := set(wanted["subjects"]) - set(found.get("subjects") or ()):
        yield problem(f"does not store {', '.join(sorted(lacking))}", "Add that to its subjects.")
    for key in _LIMITS:
        if key not in wanted and found.get(key, 0) > 0:
            yield problem(
                f"has {key}, so NATS would delete data that runs still need",
                f"Remove {key}. To expire finished threads, set HANDLOOM_RETENTION_DAYS.",
            )
    if found["discard"] == "old":
        # The timers' stream must discard, so `timer_problems` judges its size.
        for key in ("max_msgs", "max_bytes") if wanted["discard"] == "new" else ("max_msgs",):
            if found.get(key, 0) > 0:
                yield problem(
                    f"has {key} with discard: old, so NATS would delete data when it is full",
                    "Set discard: new." if wanted["discard"] == "new" else f"Remove {key}.",
                )
    for key, usual in (("storage", "file"), ("retention", "limits"), ("persist_mode", "default")):
        if found.get(key, usual) != (right := wanted.get(key, usual)):
            yield problem(
                f"has {key}: {found[key]}, which loses data",
                f"Make a backup, create the stream again with {key}: {right}, and restore.",
            )
    for key, effect in _FORBIDDEN.items():
        if found.get(key):
            yield problem(f"has {key}, so it {effect}", f"Create it without {key}.")
    if 0 < found.get("max_msg_size", 0) < payload:
        yield problem("has a max_msg_size that some messages exceed", "Remove max_msg_size.")
    # Behind a leaf node, this is the only sign of the version of the server that stores the data.
    version = (found.get("metadata") or {}).get("_nats.ver")
    if version and not versions.is_supported(version):
        yield problem(f"is on NATS {version}", f"Upgrade it to {versions.NEEDED}.")


def timer_problems(timers: Config, events: Config) -> Iterator[Problem]:
    """NATS lets a stream of schedules only drop its oldest, so the log must be the first to fill.

    A timer takes less than a quarter of the room of the events that come with it.
    """
    log = events["max_bytes"]
    least = min(log // 4, _ROOM_FOR_ANY_TIMERS) if log > 0 else _ROOM_FOR_ANY_TIMERS
    if 0 < timers["max_bytes"] < least:
        yield Problem(
            f"Stream {timers['name']} has a max_bytes under which NATS could delete timers.",
            f"Remove it, or raise it to {least} or more.",
        )
