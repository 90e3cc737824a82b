"""`signal`, `withdraw` and `download`: commands for threads that live long."""

from pathlib import Path

import click

from handloom.cli import parsing
from handloom.cli.terminal.text import say
from handloom.errors import UsageError


@click.command()
@click.argument("thread")
@click.argument("name")
@click.argument("value", required=False)
@click.option("--data", is_flag=True, help="VALUE is JSON, and is given as a structured value.")
@click.option("--id", metavar="ID", help="A signal that is repeated with this id counts once.")
@click.option("--run", metavar="ID", help="By default, the run under way.")
def signal(
    thread: str, name: str, value: str | None, data: bool, id: str | None, run: str | None
) -> None:
    """Send the signal NAME to a run that waits for it, or will.

    VALUE becomes the wait's reply. For -, it is read from standard input.
    """
    from handloom.cli.processes.event_loop import with_client

    text = None if value is None else parsing.text_of(value)
    given = parsing.json_of(text or "", "The value") if data else text
    sent = with_client(lambda client: client.signal(thread, name, given, id=id, run_id=run))
    say(f"Run {sent.run_id} has the signal.")


@click.command()
@click.argument("thread")
@click.argument("request")
@click.option("--by", metavar="NAME", help="Who withdraws it. By default, your user name.")
def withdraw(thread: str, request: str, by: str | None) -> None:
    """Take back a call that is pending in the background. It is never made."""
    from handloom.cli.processes.event_loop import with_client

    with_client(lambda client: client.withdraw(thread, request, by=by))
    say("Withdrawn.")


@click.command()
@click.argument("thread")
@click.argument("file_id")
@click.argument("path", required=False, type=click.Path(dir_okay=False, path_type=Path))
def download(thread: str, file_id: str, path: Path | None) -> None:
    """Save a file that a run has made, at PATH or under its own name. Nothing is overwritten."""
    from handloom.cli.processes.event_loop import with_client

    file = with_client(lambda client: client.file(thread, file_id))
    # A model may have chosen the name, and a file such as `.env` changes what programs do.
    path = path or Path(file.name.lstrip(".") or file.id)
    try:
        with path.open("xb") as saved:
            saved.write(file.content)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Give another path.") from None
    say(f"Saved {path}.")


COMMANDS = [signal, withdraw, download]
