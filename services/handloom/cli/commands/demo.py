"""`demo`: the built-in team, each agent in its own process, on a server of its own."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from handloom.cli import options

if TYPE_CHECKING:
    from rich.table import Table

    from handloom.teams.app import App

_FILE = str(Path(__file__).parent.with_name("demo_team.py"))
_APIS = {
    "anthropic": "Anthropic Messages",
    "responses": "OpenAI Responses",
    "gemini": "Gemini",
    "chat": "OpenAI-compatible",
}
_SCRIPTED = (
    "No model is called: a scripted provider on this machine gives the replies, and nothing is "
    "billed. The SDKs, tools, processes and NATS server are real. To use your keys, pass --live."
)
_LIVE = "Live: the providers are called with your keys, and they bill you."


@click.command()
@click.option("--live", is_flag=True, help="Call the real providers, with your keys.")
@options.as_json
def demo(live: bool, as_json: bool) -> None:
    """Run a team on four providers' APIs, one process per agent. It needs no keys."""
    import tempfile
    from contextlib import ExitStack

    from rich.text import Text

    from handloom.cli import team_file
    from handloom.cli.follower import Follower
    from handloom.cli.processes.children import Children, workers
    from handloom.client.connecting import open_client
    from handloom.models.endpoint import SCRIPTED
    from handloom.settings import Settings
    from handloom.teams.loading import load
    from handloom_contracts.requests import StartRequest

    follower, file = Follower(as_json=as_json), load(_FILE, "demo")
    screen = follower.screen
    request = StartRequest(
        team=file.team(), task=file.module.TASK, request_id="demo", thread_id="demo"
    )

    async def body() -> None:
        async with open_client(settings) as client, Children(relay=relay) as children:
            with screen.status("Starting a process for each agent"):
                await children.start(workers(_FILE, file.app) | {"projector": ["projector"]})
            screen.print(_roster(file.app, children.pids))
            await children.during(follower.follow_or_cancel(client, "demo", "demo", request))
            screen.note("")
            screen.note("Next, run a team of your own: handloom run FILE TASK")

    def relay(name: str, line: str) -> None:
        if " INFO handloom." not in line:
            screen.note(f"{name} | {line}")

    with ExitStack() as stack:
        # These are set to blank, because a child would fill a missing one from .env.
        os.environ.update({name: "" for name in os.environ if name.startswith("NATS_")})
        os.environ.update({SCRIPTED: "", "HANDLOOM_LOG_FORMAT": "text"})
        os.environ["HANDLOOM_DATA"] = stack.enter_context(tempfile.TemporaryDirectory())
        settings = Settings.read(replicas=1)
        team_file.check_keys(file.app) if live else stack.enter_context(team_file.scripted(file))
        screen.print(Text("Handloom demo", "bold"))
        notice = Text(_LIVE if live else _SCRIPTED, "yellow")
        screen.print(notice, end="\n\n", soft_wrap=False, width=100)
        follower.main(settings, body)


def _roster(app: "App", pids: Mapping[str, int]) -> "Table":
    from rich.table import Table

    from handloom.cli.terminal import transcript
    from handloom.teams.agent import Agent

    table = Table("service", "model", "API", "process", box=None, header_style="dim")
    for name, node in app.nodes.items():
        if isinstance(node, Agent):
            model, pid = node.models[0], pids.get(name.partition(":")[0])
            table.add_row(transcript.name(name), model.name, _APIS[model.served_by.api], str(pid))
    table.add_row("projector", "", "", str(pids.get("projector")))
    return table


COMMANDS = [demo]
