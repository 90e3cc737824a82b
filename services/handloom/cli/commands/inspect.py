"""Commands that inspect a thread or a deployment. They read the log, and need no projector."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from handloom.cli import options
from handloom.cli.terminal.text import one_line, print_json, print_table, reserve_stdout, say

if TYPE_CHECKING:
    from handloom.client import Client


@click.command()
@click.argument("thread")
@click.option("--at", type=int, metavar="POSITION", help="As it was just after that event.")
@options.as_json
def show(thread: str, at: int | None, as_json: bool) -> None:
    """Show a thread's conversation, state and open requests."""
    from handloom.cli.processes.event_loop import with_client
    from handloom.cli.terminal import transcript
    from handloom.cli.terminal.display import Screen

    snapshot = with_client(lambda client: client.snapshot(thread, at))
    if as_json:
        print_json(snapshot)
    else:
        Screen().show(transcript.overview(snapshot))


@click.command()
@click.argument("thread")
@click.option("--after", type=int, default=0, metavar="POSITION", help="Leave out earlier ones.")
@click.option("--follow", "-f", is_flag=True, help="Go on with new events, until Ctrl-C.")
@options.as_json
def events(thread: str, after: int, follow: bool, as_json: bool) -> None:
    """List a thread's events, one a line."""
    from handloom.cli.processes.event_loop import run_service, with_client
    from handloom.client.connecting import open_client
    from handloom.settings import Settings
    from handloom_contracts.events import Event

    async def print_events(client: "Client") -> None:
        async for event in (client.follow if follow else client.events)(thread, after):
            if not isinstance(event, Event):
                continue
            if as_json:
                print_json(event.model_dump(mode="json", by_alias=True, exclude_defaults=True))
                continue
            fact = event.data
            fields = fact.model_dump_json(exclude_defaults=True, exclude=_UNLISTED)  # type: ignore[arg-type]
            fields = "" if fields == "{}" else one_line(fields, 120)
            to = f"→ {fact.next.member}" if fact.next else ""
            rest = "  ".join(filter(None, [one_line(event.task), to, fields]))
            say(f"{event.position:>4}  {event.time:%H:%M:%S}  {fact.type:<16}  {rest}")

    async def following() -> None:
        async with open_client(Settings.read()) as client:
            await print_events(client)

    run_service(Settings.read(), following) if follow else with_client(print_events)


_UNLISTED = {
    **dict.fromkeys(["next", "team", "usage", "reserve", "call"], True),
    "message": {"role", "native", "media", "call_id", "agent", "namespace", "model"},
}


@click.command()
@click.argument("thread")
@options.as_json
def why(thread: str, as_json: bool) -> None:
    """Say what a thread is waiting for."""
    from handloom.cli.processes.event_loop import with_client

    waits = with_client(lambda client: client.why(thread))
    if as_json:
        print_json(waits)
    else:
        say("\n".join(one_line(wait.text) for wait in waits) or "Nothing: it has no run under way.")


@click.command()
@options.as_json
def agents(as_json: bool) -> None:
    """List each deployed node with its replicas and backlog."""
    from handloom.cli.processes.event_loop import with_client

    found = with_client(lambda client: client.agents())
    if as_json:
        print_json(found)
    elif found:
        rows = [
            (a.app, a.name, a.model or "-", a.replicas, a.working, a.backlog, a.release or "-")
            for a in found
        ]
        print_table(["APP", "NODE", "MODEL", "REPLICAS", "WORKING", "BACKLOG", "RELEASE"], rows)
    else:
        say("No team is deployed. Start one with `handloom serve FILE`.")


@click.command()
@click.argument("team", metavar="FILE[:NAME]|TEAM")
@options.as_json
def graph(team: str, as_json: bool) -> None:
    """Print a file's team, or a deployed one, as Mermaid. With --json, as its topology."""
    from handloom.cli.processes.event_loop import with_client
    from handloom.teams.diagram import mermaid
    from handloom.teams.loading import load

    output = reserve_stdout()
    if ".py" in team or Path(team).name != team:
        file = load(team)
        spec = file.app.teams[file.team()]
    else:
        spec = with_client(lambda client: client.team(team)).team
    print_json(spec, output) if as_json else click.echo(mermaid(spec), output)


COMMANDS = [show, events, why, agents, graph]
