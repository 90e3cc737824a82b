"""`fork`, `export`, `import`, `replay` and `erase`."""

import shlex
import sys
from typing import TYPE_CHECKING

import click

from handloom.cli import options
from handloom.cli.terminal.text import plain, print_json, reserve_stdout, say
from handloom.errors import UsageError

if TYPE_CHECKING:
    from handloom.client import Client
    from handloom.client.history.copying import Copy


@click.command()
@click.argument("thread")
@click.option("--at", "position", type=int, help="The last position to keep. By default, all.")
@click.option("--thread", "new", metavar="ID", help="The new thread's id.")
@options.effects
@options.as_json
def fork(thread: str, position: int | None, new: str | None, effects: bool, as_json: bool) -> None:
    """Make a new thread that goes on from any position of THREAD.

    It asks before each call to a tool that is not read-only, unless --effects is given.
    """
    from handloom.cli.processes.event_loop import with_client

    copy = with_client(lambda client: client.fork(thread, position, new, effects=effects))
    _show_copy(copy, as_json)


@click.command()
@click.argument("thread")
@click.argument("file", default="-")
def export(thread: str, file: str) -> None:
    """Write THREAD as JSON Lines, to FILE or standard output."""
    from handloom.cli.processes.event_loop import with_client

    async def body(client: "Client") -> None:
        if file != "-":
            await client.export(thread, file)
            return
        async for line in client.export_lines(thread):
            click.echo(line, nl=False)

    with_client(body)


@click.command("import")
@click.argument("file")
@click.option("--thread", "new", metavar="ID", help="The thread's id. By default, the export's.")
@options.effects
@options.as_json
def import_(file: str, new: str | None, effects: bool, as_json: bool) -> None:
    """Make an export a live thread. FILE may be - for standard input."""
    from handloom.cli.processes.event_loop import with_client

    source = sys.stdin.buffer if file == "-" else file
    copy = with_client(lambda client: client.import_thread(source, new, effects=effects))
    _show_copy(copy, as_json)


@click.command()
@click.argument("file")
@click.argument("export")
@click.option("--allow-changed-prompts", is_flag=True, help="Do not count those as divergences.")
@options.as_json
def replay(file: str, export: str, allow_changed_prompts: bool, as_json: bool) -> None:
    """Run EXPORT against the team in FILE, offline. Exits 1 if they diverge."""
    import uvloop

    from handloom.client.history.exports import read_export
    from handloom.teams.loading import load
    from handloom.testing.divergence import DivergenceError
    from handloom.testing.replaying import replay_in

    recorded = read_export(sys.stdin.buffer if export == "-" else export)
    # The team's own code may print.
    output = reserve_stdout() if as_json else None
    try:
        done = uvloop.run(replay_in(load(file).app, recorded, allow_changed_prompts))
    except DivergenceError as found:
        where = {"position": found.position, "task": found.task, "difference": found.difference}
        print_json({"divergence": where}, output) if as_json else say(str(found))
        raise SystemExit(1) from None
    if as_json:
        print_json({"divergence": None, **done.model_dump()}, output)
    else:
        say(f"No divergence in {done.events} events.")


@click.command()
@click.argument("thread", required=False)
@click.option("--user", metavar="ID", help="Erase this person: their threads, memory and secrets.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@options.as_json
def erase(thread: str | None, user: str | None, yes: bool, as_json: bool) -> None:
    """Overwrite all that is stored of THREAD, or of a person. This cannot be undone."""
    from handloom.cli.processes.event_loop import with_client

    if user is not None and thread is None:
        _confirm(f"Erase all that is stored of {user!r} for good?", yes)
        gone = with_client(lambda client: client.erase_user(user))
        said = f"Erased {user!r}. Threads: {len(gone.threads)}. Memory entries: {gone.memories}."
        print_json(gone) if as_json else say(said)
        return
    if thread is None or user is not None:
        raise UsageError("Give either a THREAD or --user ID.")
    _confirm(f"Erase thread {thread!r} for good?", yes)
    erasure = with_client(lambda client: client.erase(thread))
    if as_json:
        print_json(erasure)
        return
    say(f"Erased thread {thread!r}.")
    if erasure.forks:
        say(f"These forks still hold copies: {shlex.join(erasure.forks)}")


def _confirm(question: str, yes: bool) -> None:
    try:
        agreed = yes or click.confirm(plain(question), err=True)
    except click.Abort:
        agreed = False
    if not agreed:
        raise UsageError("Nothing was erased. Answer yes, or pass --yes.")


def _show_copy(copy: "Copy", as_json: bool) -> None:
    said = f"Thread {copy.thread_id!r} goes on from position {copy.position} of {copy.source!r}."
    print_json(copy) if as_json else say(said)


COMMANDS = [fork, export, import_, replay, erase]
