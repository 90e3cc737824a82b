"""A tenant's streams. They are created if missing, and never changed: they are the operator's."""

import asyncio
from collections.abc import Callable
from functools import partial

from handloom.bus.jetstream import JetStream
from handloom.bus.jetstream.channel import OutageError, RefusedError, tolerating
from handloom.bus.server.requirements import Config, Problem, stream_problems, timer_problems
from handloom.errors import UsageError
from handloom_contracts.subjects import Subjects

_NOT_FOUND, _NAME_IN_USE, _NO_PEERS, _NOT_CLUSTERED = 10059, 10058, 10005, 10074
_MOST_CONSUMERS = 1_000_000
_USUAL_ROOM = 1 << 30
_SHARES = (0.48, 0.32, 0.16, 0.02, 0.02)
"""Each stream's part of a tenant's room, in the order of `configs`."""


def configs(subjects: Subjects) -> list[Config]:
    under, blobs = subjects.under, subjects.store("blobs")
    own: list[Config] = [
        {
            "name": subjects.store("events"),
            "subjects": [subjects.event(None)],
            "allow_atomic": True,
            "deny_purge": True,
            "max_consumers": _MOST_CONSUMERS,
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
    # A full stream must refuse new messages, and not drop old ones.
    return [{"storage": "file", "discard": "new", "allow_direct": True} | each for each in own]


async def ensure(
    js: JetStream, subjects: Subjects, replicas: int | None, megabytes: int | None = None
) -> list[Problem]:
    """Creates the streams that are missing. Gives what is wrong with those that were there."""
    found = await existing(js, subjects)
    if len(found) < len(_SHARES):
        copies, tier = plan(await js.api("INFO"), replicas)
        await asyncio.gather(
            *(
                _create(js, partial(_fitted, config, tier, megabytes, share), copies, replicas)
                for config, share in zip(configs(subjects), _SHARES, strict=True)
                if config["name"] not in found
            )
        )
        found = await existing(js, subjects)
    return problems(js, subjects, found)


async def existing(js: JetStream, subjects: Subjects) -> dict[str, Config]:
    """The server's description of each of the tenant's streams that it has, by name."""
    found = {}

    async def look_up(name: str) -> None:
        with tolerating(_NOT_FOUND):
            found[name] = await js.api(f"STREAM.INFO.{name}")

    await asyncio.gather(*(look_up(config["name"]) for config in configs(subjects)))
    return found


def problems(js: JetStream, subjects: Subjects, infos: dict[str, Config]) -> list[Problem]:
    found = {name: info["config"] for name, info in infos.items()}
    problems = [
        problem
        for wanted in configs(subjects)
        if wanted["name"] in found
        for problem in stream_problems(wanted, found[wanted["name"]], js.largest_message)
    ]
    timers, events = (found.get(subjects.store(kind)) for kind in ("timers", "events"))
    return [*problems, *(timer_problems(timers, events) if timers and events else ())]


def plan(account: Config, replicas: int | None) -> tuple[int, Config]:
    """How many copies to ask for, and the account's limits and use for streams with that many."""
    if not (tiers := account.get("tiers")):
        return replicas or 3, account
    copies = replicas or (3 if "R3" in tiers else int(min(tiers)[1:]))
    if f"R{copies}" not in tiers:
        raise UsageError(
            f"The NATS account allows only streams of {' or '.join(tiers)}. "
            "Correct HANDLOOM_REPLICAS."
        )
    return copies, tiers[f"R{copies}"]


def _usual_room(tier: Config, copies: int) -> int:
    """Half of what the account has not promised to other streams, so that others still fit."""
    if (allowed := tier["limits"]["max_storage"]) <= 0:
        return _USUAL_ROOM
    # Only an account with no tiers, whose description has `api`, is charged for each copy.
    free: int = allowed - tier.get("reserved_storage", 0)
    return max(free // (2 * copies if "api" in tier else 2), 1 << 20)


def _fitted(
    config: Config, tier: Config, megabytes: int | None, share: float, copies: int
) -> Config:
    """The stream's settings, within the account's limits."""
    config, limits = config | {"num_replicas": copies}, tier["limits"]
    room = megabytes << 20 if megabytes else _usual_room(tier, copies)
    if "max_consumers" in config and limits["max_consumers"] > 0:
        config = config | {"max_consumers": limits["max_consumers"]}
    if (largest := limits["storage_max_stream_bytes"]) > 0:
        room = min(room, int(largest / max(_SHARES)))
    return config | {"max_bytes": int(room * share)} if limits["max_bytes_required"] else config


async def _create(
    js: JetStream, fitted: Callable[[int], Config], copies: int, asked: int | None
) -> None:
    """Unless a number of copies was `asked` for, a server that is in no cluster keeps one."""

    async def attempt(copies: int) -> None:
        config = fitted(copies)
        try:
            await js.api(f"STREAM.CREATE.{config['name']}", config)
        except RefusedError as error:
            if error.code == _NOT_CLUSTERED and not asked:
                await attempt(1)
            elif error.code == _NO_PEERS:
                raise OutageError("too few servers are up for HANDLOOM_REPLICAS") from None
            elif error.code != _NAME_IN_USE:
                raise UsageError(
                    f"NATS refused to create stream {config['name']}: {error.description}. Raise "
                    "the account's limit, or lower HANDLOOM_STORE_MB or HANDLOOM_REPLICAS."
                ) from None

    await js.persist(lambda: attempt(copies))
