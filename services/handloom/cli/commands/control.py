"""Commands that answer a request, or end or retry a run. Each is one event in the thread."""

import shlex
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import click

from handloom.cli import options, parsing
from handloom.cli.terminal.text import say
from handloom.errors import UsageError

if TYPE_CHECKING:
    from handloom.client import Client
    from handloom_contracts.requests import Started

_who = options.group(
    click.option("--by", metavar="NAME", help="Who answers. By default, your user name."),
    click.option("--role", default="staff", help="The role that is asked, if it is not staff."),
)
_run = click.option("--run", metavar="ID", help="By default, the run under way.")


@click.command()
@click.argument("thread")
@click.argument("request")
@click.option("--arguments", metavar="JSON", help="All of the call's arguments, edited.")
@_who
def approve(thread: str, request: str, arguments: str | None, **who: Any) -> None:
    """Let a tool call run."""
    edited = None if arguments is None else parsing.arguments_of(parsing.text_of(arguments))
    _send("Approved.", lambda client: client.approve(thread, request, edited, **who))


@click.command()
@click.argument("thread")
@click.argument("request")
@click.argument("reason", default="")
@_who
def reject(thread: str, request: str, reason: str, **who: Any) -> None:
    """Refuse a tool call or a question. The model is told the REASON."""
    reason = parsing.text_of(reason)
    _send("Rejected.", lambda client: client.reject(thread, request, reason, **who))


@click.command()
@click.argument("thread")
@click.argument("request")
@click.argument("answer", required=False)
@click.option("--data", is_flag=True, help="ANSWER is JSON, and is given as a structured value.")
@click.option("--again", is_flag=True, help="Run the call again.")
@click.option("--fail", is_flag=True, help="Fail the call. ANSWER, if given, is the reason.")
@_who
def resolve(
    thread: str,
    request: str,
    answer: str | None,
    data: bool,
    again: bool,
    fail: bool,
    **who: Any,
) -> None:
    """Answer a question, or settle a call whose outcome is unknown.

    ANSWER is the answer, or the call's result. For -, it is read from standard input.
    """
    if again == (fail or answer is not None):
        raise UsageError("Give one of: an answer or result, --again, or --fail.")
    text = parsing.text_of(answer or "")
    if again:
        _send("The call will run again.", lambda client: client.approve(thread, request, **who))
    elif fail:
        _send("The call has failed.", lambda client: client.reject(thread, request, text, **who))
    else:
        value = parsing.json_of(text, "The answer") if data else text
        _send("Resolved.", lambda client: client.resolve(thread, request, value, **who))


@click.command()
@click.argument("thread")
@options.budget
@click.option("--team", help="The nested team whose budget it is. By default, the outermost.")
@options.limit
@options.max_steps
def retry(
    thread: str,
    budget: tuple[str, ...],
    team: str | None,
    limit: tuple[str, ...],
    max_steps: int | None,
) -> None:
    """Continue a failed or incomplete run from where it stopped."""
    spend, limits = parsing.budget_of(budget), parsing.limits_of(limit)
    _send(
        "The run will be retried.",
        lambda client: client.retry(thread, spend, team=team, limits=limits, max_steps=max_steps),
    )


@click.command()
@click.argument("thread")
@_run
def stop(thread: str, run: str | None) -> None:
    """End a run once its current turn has finished."""
    _send("The run will stop after this turn.", lambda client: client.stop(thread, run))


@click.command()
@click.argument("thread")
@_run
def cancel(thread: str, run: str | None) -> None:
    """End a run now, and interrupt its calls."""
    _send("Cancelled.", lambda client: client.cancel(thread, run))


def _send(done: str, action: Callable[["Client"], Awaitable["Started"]]) -> None:
    from handloom.cli.processes.event_loop import with_client

    async def body(client: "Client") -> None:
        thread = (await action(client)).thread_id
        say(done)
        if any(wait.kind == "no_replica" for wait in await client.why(thread)):
            again = shlex.join(["handloom", "run", "FILE", "--thread", thread])
            say(
                f"No worker is live to go on. Use `{again}`, or `handloom serve FILE`. "
                "If the run began with --scripted or --app, give `run` the same option.",
                err=True,
            )

    with_client(body)


COMMANDS = [approve, reject, resolve, retry, stop, cancel]
