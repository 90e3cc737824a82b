"""`schedules`: lists them, pauses or resumes one, or runs one now."""

from datetime import datetime
from typing import TYPE_CHECKING

import click

from handloom.cli import options
from handloom.cli.terminal.text import print_json, print_table, say

if TYPE_CHECKING:
    from handloom_contracts.schedules import ScheduleStatus

_HEADER = ("NAME", "APP", "TEAM", "CRON", "ZONE", "NEXT", "SKIPPED", "LAST THREAD")
_name = options.group(
    click.argument("name"),
    click.option("--app", help="Its app, if several have a schedule of this name."),
)


@click.group(invoke_without_command=True)
@options.as_json
@click.pass_context
def schedules(ctx: click.Context, as_json: bool) -> None:
    """List the schedules, or pause, resume or run one."""
    from handloom.cli.processes.event_loop import with_client

    if ctx.invoked_subcommand:
        return
    found = with_client(lambda client: client.schedules())
    if as_json:
        print_json(found)
    elif not found:
        say("No schedule is deployed. Declare one in the team's file, and serve that.")
    else:
        print_table(_HEADER, map(_row, found))
        for each in found:
            if each.problem:
                say(f"{each.name} cannot start its run. {each.problem}", err=True)


@schedules.command()
@_name
def pause(name: str, app: str | None) -> None:
    """Start no more runs until it is resumed. A run under way goes on."""
    from handloom.cli.processes.event_loop import with_client

    with_client(lambda client: client.pause_schedule(name, app=app))
    say("Paused.")


@schedules.command()
@_name
def resume(name: str, app: str | None) -> None:
    """Go on from the next tick. Those that passed meanwhile get no run."""
    from handloom.cli.processes.event_loop import with_client

    status = with_client(lambda client: client.resume_schedule(name, app=app))
    say(f"Resumed. It is next due at {_local(status, status.next)}.")


@schedules.command()
@_name
def run(name: str, app: str | None) -> None:
    """Start a run now, even if it is paused, and print its thread."""
    from handloom.cli.processes.event_loop import with_client

    say(with_client(lambda client: client.run_schedule(name, app=app)).thread_id)


def _row(each: "ScheduleStatus") -> tuple[object, ...]:
    due = "paused" if each.paused else _local(each, each.next)
    last = max(filter(None, (each.last, each.last_by_hand)), key=lambda t: t.time, default=None)
    where = each.name, each.app, each.team
    return *where, each.cron, each.timezone, due, each.skipped, last.thread_id if last else ""


def _local(status: "ScheduleStatus", time: datetime | None) -> str:
    from zoneinfo import ZoneInfo

    return f"{time.astimezone(ZoneInfo(status.timezone)):%Y-%m-%d %H:%M:%S}" if time else "no time"


COMMANDS = [schedules]
