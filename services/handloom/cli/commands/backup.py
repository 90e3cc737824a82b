"""`backup` and `restore`."""

from typing import TYPE_CHECKING

import click

from handloom.cli import options
from handloom.cli.terminal.text import print_json, say

if TYPE_CHECKING:
    from handloom.client.backups.file import Summary


@click.command()
@click.argument("file")
@options.as_json
def backup(file: str, as_json: bool) -> None:
    """Write the whole tenant to FILE. Runs go on meanwhile."""
    from handloom.cli.processes.event_loop import with_client

    _show("Saved", with_client(lambda client: client.backup(file)), as_json)


@click.command()
@click.argument("file")
@options.as_json
def restore(file: str, as_json: bool) -> None:
    """Fill an empty tenant from a backup. Start its workers afterwards."""
    from handloom.cli.processes.event_loop import with_client

    _show("Restored", with_client(lambda client: client.restore(file)), as_json)


def _show(verb: str, summary: "Summary", as_json: bool) -> None:
    when = f"{summary.time.astimezone():%Y-%m-%d %H:%M:%S %Z}"
    said = f"{verb} the tenant as of {when}. Threads: {summary.threads}. Events: {summary.events}."
    print_json(summary) if as_json else say(said)


COMMANDS = [backup, restore]
