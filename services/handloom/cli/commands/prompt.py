"""`prompt`: what a model was sent, and what came back."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from handloom.cli import options
from handloom.cli.terminal.text import print_json, say

if TYPE_CHECKING:
    from handloom.client.prompts import ModelCall
    from handloom_contracts.messages import Message


@click.command()
@click.argument("thread")
@click.option("--at", "position", type=int, help="The position of a model_started event.")
@options.as_json
def prompt(thread: str, position: int | None, as_json: bool) -> None:
    """Show what a model was sent in THREAD, and what came back. By default, for the last call."""
    from handloom.cli.processes.event_loop import with_client

    call = with_client(lambda client: client.prompt(thread, position))
    print_json(call) if as_json else say("\n".join(_lines(call)))


def _lines(call: "ModelCall") -> Iterator[str]:
    from pydantic_core import to_json

    yield f"Call at position {call.position}, by {call.agent} in {call.task}"
    yield from _section("settings", to_json(call.settings).decode())
    yield from _section("instructions", call.instructions)
    for tool in call.tools:
        parameters = to_json(tool["parameters"]).decode()
        yield from _section(f"tool {tool['name']}", f"{tool['description']}\n{parameters}")
    if call.output:
        yield from _section("output schema", to_json(call.output["schema"]).decode())
    for message in call.messages:
        yield from _section("tool result" if message.role == "tool" else message.role, _of(message))
    if call.reply:
        yield from _section("reply", _of(call.reply))
    if call.problem:
        yield from _section("problem", call.problem)


def _of(message: "Message") -> str:
    calls = [f"calls {call.name}({call.arguments})" for call in message.calls]
    media = [f"[{each.media_type} {each.name or ''}".strip() + "]" for each in message.media]
    return "\n".join(filter(None, [message.content, *calls, *media]))


def _section(heading: str, text: str) -> Iterator[str]:
    """The text is indented, so that no line of it can pass for a heading."""
    yield f"\n{heading}:"
    yield from (f"  {line}" for line in text.splitlines())


COMMANDS = [prompt]
