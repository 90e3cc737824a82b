"""The `handloom` command. A command's module imports what it needs only when it runs."""

import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

from handloom.cli.exiting import abandon_stuck_threads
from handloom.cli.terminal.text import plain
from handloom.errors import HandloomError, UsageError

_MODULES = [
    "parked",
    "serve",
    "projector",
    "demo",
    "run",
    "look",
    "act",
    "history",
    "backup",
    "gateway",
    "dev",
    "deploy",
    "init",
]


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().__call__(*args, **kwargs)
        except SystemExit as ending:
            abandon_stuck_threads(ending.code if isinstance(ending.code, int) else 1)
            raise

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HandloomError as error:
            click.echo(f"Error: {' '.join(plain(str(error)).splitlines())}", err=True)
            ctx.exit(2 if isinstance(error, UsageError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="handloom")
def main() -> None:
    """Run teams of AI agents as event-sourced services on NATS JetStream."""
    from dotenv import load_dotenv

    try:
        load_dotenv(".env", encoding="utf-8-sig")
    except UnicodeEncodeError:
        raise UsageError(".env has text that this locale lacks. Set LC_ALL=C.UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read .env: {error.strerror}. Check its permissions.") from None
    except ValueError:
        raise UsageError("Cannot read .env. Save it as UTF-8.") from None


for _name in _MODULES:
    for _command in import_module(f"handloom.cli.{_name}").COMMANDS:
        main.add_command(_command)
