"""`projector`, `threads` and `rebuild`."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

import click

from handloom.cli import options, parsing
from handloom.cli.terminal.text import one_line, print_json, print_table, say

if TYPE_CHECKING:
    from handloom.client import Client
    from handloom_contracts.messages import Usage
    from handloom_contracts.queries import Page, ThreadSummary


@click.command()
@options.health_host
@options.health_port
def projector(health_host: str, health_port: int | None) -> None:
    """Keep the list of threads, and answer queries on it."""
    from handloom.cli.processes.event_loop import forever, run_service
    from handloom.cli.processes.health import Probes
    from handloom.projector import hosting
    from handloom.settings import Settings

    settings = Settings.read()

    async def body() -> None:
        async with Probes(health_host, health_port) as probes, hosting(settings) as hosted:
            probes.ready = lambda: hosted.ready
            await forever(hosted.bus.watch)

    run_service(settings, body)


@click.command()
@click.option(
    "--status",
    type=click.Choice(["running", "waiting", "completed", "incomplete", "failed", "cancelled"]),
)
@click.option("--team", metavar="NAME", help="The team of the thread's latest run.")
@click.option("--search", metavar="TEXT", help="Text in the title or the id.")
@click.option("--forked-from", metavar="THREAD", help="Threads that hold copies of this one.")
@click.option("--user", metavar="ID", help="The threads' owner.")
@options.label
@click.option("--limit", type=int, default=50, show_default=True, help="Threads on a page.")
@click.option("--cursor", help="Where the last page ended.")
@options.as_json
def threads(as_json: bool, label: tuple[str, ...], **query: Any) -> None:
    """List threads, newest first."""
    from handloom.cli.processes.event_loop import with_client

    query["labels"] = parsing.labels_of(label)

    async def body(client: "Client") -> "Page[ThreadSummary]":
        async with projected(client):
            return await client.threads(**query)

    page = with_client(body)
    if as_json:
        print_json(page)
        return
    if page.items:
        print_table(["THREAD", "STATUS", "TEAM", "UPDATED", "COST", "TITLE"], map(_row, page.items))
    else:
        say("No threads found.")
    if page.cursor:
        say(f"There are more. Add --cursor {page.cursor}", err=True)


@click.command()
def rebuild() -> None:
    """Build the projector's database again from the log. No model or tool is called."""
    from handloom import projector
    from handloom.cli.processes.event_loop import with_bus

    with_bus(projector.rebuild)
    say("Rebuilt from the log.")


def _row(thread: "ThreadSummary") -> Sequence[str]:
    updated = f"{thread.updated.astimezone():%Y-%m-%d %H:%M}"
    title = one_line(thread.title, 60)
    return thread.thread_id, thread.status, thread.team, updated, _cost(thread.usage), title


def _cost(usage: "Usage") -> str:
    parts = [f"${usage.cost:.4f}"] if usage.model_calls > usage.unpriced_calls else []
    if usage.unpriced_calls:
        parts.append(f"{usage.unpriced_calls} unpriced")
    return " + ".join(parts) or "-"


@asynccontextmanager
async def projected(client: "Client") -> AsyncIterator[None]:
    """Runs a projector for the local server. A deployment's threads are not copied here."""
    from handloom.bus.bus import open_bus
    from handloom.projector import projecting
    from handloom.settings import Settings

    if Settings.read().nats_url:
        yield
        return
    async with open_bus(client.settings) as bus, projecting(bus):
        yield


COMMANDS = [projector, threads, rebuild]
