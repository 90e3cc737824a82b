"""`releases` and `promote`: which version of each app's code takes new runs."""

from typing import TYPE_CHECKING

import click

from handloom.cli import options
from handloom.cli.terminal.text import one_line, print_json, print_table, say

if TYPE_CHECKING:
    from handloom.client import Client
    from handloom.client.releases import ReleaseStatus


@click.command()
@click.argument("app", required=False)
@options.as_json
def releases(app: str | None, as_json: bool) -> None:
    """List each app's releases, with their replicas and open runs."""
    from handloom.bus.bus import open_bus
    from handloom.cli.processes.event_loop import with_client
    from handloom.projector import projecting
    from handloom.settings import Settings

    async def body(client: "Client") -> "list[ReleaseStatus]":
        if Settings.read().nats_url:
            return await client.releases(app)
        # The local server has no projector of its own to count open runs.
        async with open_bus(client.settings) as bus, projecting(bus):
            return await client.releases(app)

    found = with_client(body)
    if as_json:
        print_json(found)
    elif found:
        rows = [
            (
                each.app,
                each.name,
                "yes" if each.current else "",
                each.replicas,
                "?" if each.open_runs is None else each.open_runs,
                ", ".join(each.missing) if each.replicas else "",
            )
            for each in found
        ]
        print_table(["APP", "RELEASE", "CURRENT", "REPLICAS", "OPEN RUNS", "NOT SERVED"], rows)
    else:
        say("No release has been served. Start one with `handloom serve FILE`.")


@click.command()
@click.argument("app")
@click.argument("release")
def promote(app: str, release: str) -> None:
    """Send an app's new runs to this release."""
    from handloom.cli.processes.event_loop import with_client

    with_client(lambda client: client.promote(app, release))
    say(one_line(f"Release {release} of app {app} is current."))


COMMANDS = [releases, promote]
