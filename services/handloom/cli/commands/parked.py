"""`parked`: the events that were set aside, and what to do with them."""

from typing import TYPE_CHECKING

import click

from handloom.cli import options
from handloom.cli.terminal.text import one_line, print_json, say
from handloom.errors import NotFoundError, UsageError

if TYPE_CHECKING:
    from handloom.bus.bus import Bus
    from handloom.bus.parked import ParkedEvent


@click.command()
@click.argument("name", required=False)
@click.option("--sequence", type=int, multiple=True, help="Only the event with this number.")
@click.option("--resend", is_flag=True, help="Give the events to their subscription again.")
@click.option("--discard", is_flag=True, help="Take them off the list. The log keeps them.")
@options.as_json
def parked(
    name: str | None, sequence: tuple[int, ...], resend: bool, discard: bool, as_json: bool
) -> None:
    """Show the events that were set aside. With NAME, only that subscription's."""
    from handloom.bus.parked import SERVICES
    from handloom.cli.processes.event_loop import with_bus

    if resend and discard:
        raise UsageError("Give --resend or --discard, not both.")
    if (resend or discard) and not name:
        raise UsageError("Name the subscription, as in `handloom parked billing --resend`.")
    if resend and name in SERVICES:
        raise UsageError(
            f"The {name} parks only what it cannot read, so sending it again would not help. "
            "Upgrade Handloom if the event is of a newer kind, and then use --discard."
        )

    async def body(bus: "Bus") -> list["ParkedEvent"]:
        notes = [n for n in await bus.parked.all(name) if n.sequence in sequence or not sequence]
        if missing := set(sequence) - {note.sequence for note in notes}:
            raise NotFoundError(f"Event {min(missing)} is not parked. See `handloom parked`.")
        for note in notes if resend or discard else ():
            await (bus.parked.resend if resend else bus.parked.remove)(note)
        return notes

    notes = with_bus(body)
    if as_json:
        print_json(notes)
    elif not notes:
        say("Nothing is parked.")
    elif resend or discard:
        done = "Sent again" if resend else "Discarded"
        say(f"{done}: {', '.join(str(note.sequence) for note in notes)}")
    else:
        say("\n".join(map(_lines, notes)))


def _lines(note: "ParkedEvent") -> str:
    from handloom_contracts.subjects import EventSubject

    kind = EventSubject.parse(note.subject).type
    when = "being sent again" if note.resending else f"{note.time.astimezone():%Y-%m-%d %H:%M:%S}"
    head = f"{note.sequence}  {note.by}  {kind} of thread {note.thread!r}  {when}"
    return f"{head}\n    {one_line(note.reason)}"


COMMANDS = [parked]
