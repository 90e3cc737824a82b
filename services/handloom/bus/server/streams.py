"""A tenant's streams. They are created if missing, and never changed: they are the operator's."""

import asyncio
from typing import Any

from handloom.bus.jetstream import JetStream, OutageError, RefusedError
from handloom.bus.nats_internals import is_clustered
from handloom.errors import UsageError
from handloom_contracts.subjects import Subjects

_NOT_FOUND, _NAME_IN_USE, _NO_PEERS = 10059, 10058, 10005


def configs(subjects: Subjects) -> list[dict[str, Any]]:
    under, blobs = subjects.under, subjects.store("blobs")
    return [
        {
            "name": subjects.store("events"),
            "subjects": [subjects.event(None)],
            "allow_atomic": True,
            "deny_purge": True,
            "max_consumers": 1_000_000,
            "republish": {"src": under("event", ">"), "dest": under("live", ">")},
        },
        {
            "name": f"OBJ_{blobs}",
            "subjects": [f"$O.{blobs}.C.>", f"$O.{blobs}.M.>"],
            "allow_rollup_hdrs": True,
        },
        {
            "name": subjects.store("timers"),
            "subjects": [under("timer", ">"), under("due", ">")],
            "retention": "workqueue",
            "allow_msg_schedules": True,
            "allow_rollup_hdrs": True,
            "discard": "old",
        },
        {
            "name": subjects.store("parked"),
            "subjects": [under("parked", ">")],
        },
        {
            "name": subjects.store("registry"),
            "subjects": [under("registry", ">")],
            "max_msgs_per_subject": 1,
            "allow_msg_ttl": True,
        },
    ]


async def ensure(js: JetStream, subjects: Subjects, replicas: int | None) -> None:
    replicas = replicas or (3 if is_clustered(js.nats) else 1)
    # A full stream must refuse new messages, and not drop old ones.
    shared = {"storage": "file", "discard": "new", "allow_direct": True, "num_replicas": replicas}
    await asyncio.gather(*(_ensure(js, shared | config) for config in configs(subjects)))


async def _ensure(js: JetStream, config: dict[str, Any]) -> None:
    name = config["name"]
    try:
        existing = (await js.api(f"STREAM.INFO.{name}"))["config"]
    except RefusedError as error:
        if error.code != _NOT_FOUND:
            raise
        await js.persist(lambda: _create(js, config))
        return
    needed = [key for key in config if key.startswith("allow_") or key == "republish"]
    if missing := [key for key in needed if not existing.get(key)]:
        raise UsageError(f"Stream {name} exists without {', '.join(missing)}. Turn that on.")


async def _create(js: JetStream, config: dict[str, Any]) -> None:
    try:
        await js.api(f"STREAM.CREATE.{config['name']}", config)
    except RefusedError as error:
        if error.code == _NO_PEERS:
            raise OutageError("too few servers are up for HANDLOOM_REPLICAS") from None
        if error.code != _NAME_IN_USE:
            raise
