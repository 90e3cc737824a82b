"""The `handloom` command. A command's module imports what it needs only when it runs."""

import pkgutil
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

from handloom.cli import commands
from handloom.cli.processes.exiting import abandon_stuck_threads
from handloom.cli.terminal.text import plain
from handloom.errors import HandloomError, UsageError
from handloom.redaction import redact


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
            click.echo(f"Error: {' '.join(plain(redact(str(error))).splitlines())}", err=True)
            ctx.exit(2 if isinstance(error, UsageError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="handloom")
def main() -> None:
    """Run teams of AI agents as event-sourced services on NATS JetStream."""
    from handloom.cli import env_file

    env_file.load()


for _module in pkgutil.iter_modules(commands.__path__):
    for _command in import_module(f"{commands.__name__}.{_module.name}").COMMANDS:
        main.add_command(_command)
