"""`memory`: reads and changes what an app remembers of a user."""

import click

from handloom.cli import options
from handloom.cli.terminal.text import one_line, print_json, say
from handloom.errors import NotFoundError, UsageError

_app = click.option("--app", help="Whose memory it is. By default, the tenant's only app.")
_entry = options.group(click.argument("user"), click.argument("key"), _app)


@click.group()
def memory() -> None:
    """Read and change what is remembered of a user."""


@memory.command()
@click.argument("user")
@click.argument("query", default="")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@_app
@options.as_json
def search(user: str, query: str, limit: int, app: str | None, as_json: bool) -> None:
    """List USER's entries, or those that have words of QUERY."""
    from pydantic_core import to_json

    from handloom.cli.processes.event_loop import with_client

    found = with_client(lambda client: client.memory_search(user, query, limit, app=app))
    if as_json:
        print_json(found)
        return
    for entry in found:
        source = f"thread {entry.thread_id}" if entry.thread_id else "staff"
        say(one_line(f"{entry.key}  {to_json(entry.value).decode()}  (from {source})"))
    if not found:
        say("Nothing was found.")


@memory.command()
@_entry
def get(user: str, key: str, app: str | None) -> None:
    """Print the value of USER's KEY, as JSON."""
    from handloom.cli.processes.event_loop import with_client

    absent = object()
    value = with_client(lambda client: client.memory_get(user, key, absent, app=app))
    if value is absent:
        raise NotFoundError(f"Nothing is remembered under {key!r}. See `handloom memory search`.")
    print_json(value)


@memory.command()
@_entry
@click.argument("value")
@click.option("--data", is_flag=True, help="VALUE is JSON.")
def put(user: str, key: str, value: str, data: bool, app: str | None) -> None:
    """Store VALUE under USER's KEY."""
    from pydantic_core import from_json

    from handloom.cli.processes.event_loop import with_client

    try:
        stored = from_json(value) if data else value
    except (ValueError, TypeError) as error:
        raise UsageError(f"VALUE is not JSON ({error}). Correct it, or leave out --data.") from None
    with_client(lambda client: client.memory_put(user, key, stored, app=app))
    say("Stored.")


@memory.command()
@_entry
def delete(user: str, key: str, app: str | None) -> None:
    """Remove USER's KEY, and overwrite it on disk."""
    from handloom.cli.processes.event_loop import with_client

    with_client(lambda client: client.memory_delete(user, key, app=app))
    say("Deleted.")


COMMANDS = [memory]
