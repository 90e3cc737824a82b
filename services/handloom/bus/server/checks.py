"""What `handloom check` says of the NATS server. It creates and changes nothing."""

import time
from collections.abc import AsyncIterator, Iterator
from typing import Literal, NamedTuple

from handloom.bus.jetstream import JetStream
from handloom.bus.server import connection, streams
from handloom.bus.server.requirements import Config
from handloom.errors import HandloomError
from handloom.settings import Settings
from handloom_contracts.subjects import Subjects

_FEW_CONSUMERS = 100
_FEW_PENDING = 1000
_NEARLY_FULL = 0.8


class Finding(NamedTuple):
    """Services refuse to start on an error, and run on a warning."""

    severity: Literal["ok", "warning", "error"]
    text: str
    fix: str = ""


async def findings(settings: Settings) -> list[Finding]:
    found: list[Finding] = []
    try:
        async for finding in _findings(settings):
            found.append(finding)
    except HandloomError as error:
        cause, _, remedy = str(error).partition(". ")
        found.append(Finding("error", f"{cause}." if remedy else cause, remedy))
    return found


async def _findings(settings: Settings) -> AsyncIterator[Finding]:
    subjects = Subjects(settings.tenant)
    async with connection.server(settings) as named, connection.session(named, 0, 5) as js:
        version = connection.version_of(js.nats)
        yield Finding("ok", f"NATS {version} takes messages of {js.nats.max_payload >> 10} KiB.")
        existing = await streams.existing(js, subjects)
        missing = len(streams.configs(subjects)) - len(existing)
        account = await js.api("INFO")
        for finding in _of_limits(streams.plan(account, settings.replicas)[1], missing):
            yield finding
        problems = streams.problems(js, subjects, existing)
        for problem in problems:
            yield Finding("error", *problem)
        if not problems:
            state = "will be created at first use" if missing else "have safe settings"
            yield Finding("ok", f"The streams of tenant {settings.tenant!r} {state}.")
        for finding in _of_use(js, existing):
            yield finding


def _of_limits(tier: Config, missing: int) -> Iterator[Finding]:
    limits = tier["limits"]
    if 0 < limits["max_streams"] < tier["streams"] + missing:
        yield Finding(
            "error",
            f"The account allows {limits['max_streams']} streams, and {missing} more are needed.",
            f"Raise max_streams to {tier['streams'] + missing}.",
        )
    if 0 < limits["max_consumers"] < _FEW_CONSUMERS:
        yield Finding(
            "warning",
            f"The account allows {limits['max_consumers']} consumers.",
            "Allow one for each node and each lane of a subscription, and two more.",
        )
    if 0 < limits["max_ack_pending"] < _FEW_PENDING:
        yield Finding(
            "warning",
            f"Only {limits['max_ack_pending']} steps of each node can run at once.",
            "Raise the account's max_ack_pending if you need more.",
        )


def _of_use(js: JetStream, existing: dict[str, Config]) -> Iterator[Finding]:
    for name, info in existing.items():
        used, room = info["state"]["bytes"], info["config"]["max_bytes"]
        if room > 0 and used > room * _NEARLY_FULL:
            text = f"Stream {name} is {used / room:.0%} full."
            yield Finding("warning", text, "Raise its max_bytes, or erase threads.")
    if abs(skew := time.time() - js.clock.now().timestamp()) > 5:
        yield Finding(
            "warning",
            f"This machine's clock is {abs(skew):.0f} s away from the server's.",
            "Handloom goes by the server's, so make sure that that one is right.",
        )
