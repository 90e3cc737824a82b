"""`check`: tries what a team file depends on, before a real run has to."""

import sys

import click

from handloom.cli import options
from handloom.cli.terminal.text import print_json, reserve_stdout, say


@click.command()
@click.argument("file", metavar="FILE[:NAME]")
@click.option(
    "--timeout",
    type=click.IntRange(1, 86400),
    default=120,
    show_default=True,
    help="Seconds that each check may take.",
)
@options.as_json
def check(file: str, timeout: int, as_json: bool) -> None:
    """Try what a team file depends on, and say what to fix.

    It tries the NATS server, each model, each MCP server, each resource and the sandbox. Each model
    gets two short calls, which its provider bills. Exits 1 if there is an error.
    """
    import uvloop

    from handloom.cli.checks import check_all
    from handloom.settings import Settings
    from handloom.teams.loading import load

    output = reserve_stdout() if as_json else None  # The team's own code may print.
    settings = Settings.read()
    found = uvloop.run(check_all(load(file, settings.app).app, settings, timeout))
    errors = sum(each.severity == "error" for each in found)
    if as_json:
        print_json({"ok": not errors, "checks": found}, output)
    else:
        for each in found:
            say(f"{each.severity:8} {each.kind} {each.name}: {each.text}")
            if each.fix:
                say(f"{'':8} {each.fix}")
        say(f"\nErrors to fix: {errors}." if errors else "\nNo errors.")
    sys.exit(1 if errors else 0)


COMMANDS = [check]
