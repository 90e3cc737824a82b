"""The published schemas, and the check of every stored event against them."""

import json
from functools import cache
from pathlib import Path

import jsonschema_rs

from handloom.bus.jetstream import JetStream
from handloom.bus.server import connection
from handloom.settings import Settings

CONTRACTS = Path(__file__).parents[2] / "contracts"
EVENTS = "handloom_events_"


@cache
def validator(name):
    schema = json.loads((CONTRACTS / "schemas" / f"{name}.json").read_text())
    return jsonschema_rs.validator_for(schema, validate_formats=True)


def is_event(body):
    try:
        return validator("event").is_valid(json.loads(body))
    except ValueError:
        return False


async def invalid_events(url, wanted):
    """The first bad message of each tenant for which `wanted(tenant)` holds."""
    nats = await connection.connect(Settings(NATS_URL=url))
    try:
        js, streams, found = JetStream(nats, 20), [], {}
        await js.listen()
        while page := (await js.api("STREAM.NAMES", {"offset": len(streams)}))["streams"]:
            streams += page
        for tenant in (name.removeprefix(EVENTS) for name in streams if name.startswith(EVENTS)):
            if wanted(tenant):
                async for stored in js.scan(EVENTS + tenant, ">"):
                    if not is_event(stored.body):
                        found.setdefault(tenant, f"{stored.subject} {stored.body[:500]!r}")
        return found
    finally:
        await connection.disconnect(nats)
