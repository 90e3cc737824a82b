"""Where each named subscription has got to, so that a restore neither skips nor resends history."""

from typing import Any

from handloom.bus.bus import Bus
from handloom.client.backups.file import Cursor

_KEPT = ("ack_policy", "deliver_policy", "max_ack_pending")


async def read(bus: Bus) -> list[Cursor]:
    lanes: dict[str, list[dict[str, Any]]] = {}
    for consumer in await _consumers(bus):
        if consumer["name"].startswith("subscription~"):
            lanes.setdefault(consumer["name"].rpartition("~")[0], []).append(consumer)
    return [_cursor(bus, name, consumers) for name, consumers in lanes.items()]


async def place(bus: Bus, cursor: Cursor, start: int) -> None:
    """Makes the first lane. The subscriber makes the others, which begin where that one does."""
    filters = [bus.subjects.under(each) for each in cursor.config["filter_subjects"]]
    config = cursor.config | {
        "durable_name": f"{cursor.name}~0",
        "filter_subjects": filters,
        "opt_start_seq": start,
    }
    await bus.js.put_consumer(bus.log.stream, config)


def _cursor(bus: Bus, name: str, lanes: list[dict[str, Any]]) -> Cursor:
    config, prefix = lanes[0]["config"], bus.subjects.under("")
    floor = min(lane["ack_floor"]["stream_seq"] for lane in lanes)
    return Cursor(
        name=name,
        handled=max(floor, config["opt_start_seq"] - 1),
        config={key: config[key] for key in _KEPT}
        | {
            "filter_subjects": [each.removeprefix(prefix) for each in config["filter_subjects"]],
            "metadata": {"lanes": config["metadata"]["lanes"]},
        },
    )


async def _consumers(bus: Bus) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    while page := (await bus.js.api(f"CONSUMER.LIST.{bus.log.stream}", {"offset": len(found)}))[
        "consumers"
    ]:
        found += page
    return found
