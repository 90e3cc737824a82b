"""`secrets`: renews a run's secrets, and shows an app's public key."""

import click

from handloom.cli.terminal.text import say
from handloom.errors import UsageError


@click.group()
def secrets() -> None:
    """Renew a run's secrets, or show an app's public key."""


@secrets.command()
@click.argument("thread")
@click.argument("names", nargs=-1, required=True, metavar="NAME=VARIABLE...")
@click.option(
    "--run", "run_id", metavar="ID", help="Only this run's. By default, all that are open."
)
@click.option("--secret-reader", "readers", multiple=True, metavar="APP", help="A further reader.")
def renew(
    thread: str, names: tuple[str, ...], run_id: str | None, readers: tuple[str, ...]
) -> None:
    """Replace secrets of THREAD with the values of environment variables."""
    from handloom.cli.processes.event_loop import with_client
    from handloom.cli.secret_values import secrets_of

    values = secrets_of(names)
    with_client(lambda client: client.renew_secrets(thread, values, run_id, readers=readers))
    say(f"Renewed: {', '.join(values)}")


@secrets.command("public-key")
@click.argument("app")
def public_key(app: str) -> None:
    """Print APP's entry for HANDLOOM_SECRETS_PUBLIC_KEYS, from HANDLOOM_SECRETS_KEY."""
    from handloom.bus import sealing
    from handloom.settings import Settings

    if not (keys := sealing.own_keys(Settings.read())):
        raise UsageError("Set HANDLOOM_SECRETS_KEY to the value that the app's workers have.")
    say(f"{app}:{sealing.public_key(keys[0], app)}")


COMMANDS = [secrets]
