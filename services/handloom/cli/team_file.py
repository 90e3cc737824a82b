"""What a command checks and sets up before it hosts a team file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from handloom.errors import UsageError
from handloom.models import Model
from handloom.models.endpoint import SCRIPTED, key_variables
from handloom.settings import Settings
from handloom.teams.agent import Agent
from handloom.teams.app import App
from handloom.teams.loading import TeamFile, load
from handloom.teams.stand_ins import SCRIPTED_SUFFIX, stand_in_for_all
from handloom_contracts.facts import Metered

if TYPE_CHECKING:
    from handloom.client import Client
    from handloom.testing import ScriptedProvider


def check_local(settings: Settings, command: str) -> None:
    """Code that is being tried out must not take a deployment's work by accident."""
    if settings.nats_url:
        raise UsageError(
            f"NATS_URL is set, and `{command}` would host this file's nodes on that server. Use "
            "`handloom submit` for a deployed team, unset NATS_URL for the local server, or pass "
            "--remote."
        )


def load_to_host(target: str, app: str | None, *, scripted: bool) -> TeamFile:
    file = load(target, app)
    if scripted:
        file.app.name += SCRIPTED_SUFFIX
        stand_in_for_all(file.app)
    else:
        check_keys(file.app)
    return file


def check_keys(app: App) -> None:
    """Names every missing key at once."""
    given = {name for name, value in os.environ.items() if value.strip()}
    wanted = filter(None, map(key_variables, _models(app)))
    missing = ", ".join(dict.fromkeys(names[0] for names in wanted if given.isdisjoint(names)))
    if missing and SCRIPTED not in given:
        raise UsageError(f"A model needs a key. Set {missing} in the environment or in .env.")


@contextmanager
def scripted(file: TeamFile, port: int = 0) -> Iterator["ScriptedProvider"]:
    """Serves the file's `script` to this process and its children."""
    from handloom.testing import ScriptedProvider

    script = getattr(file.module, "script", None)
    if script is None and _models(file.app):
        raise UsageError(
            f"{file.path.name} has no variable `script`. Add one, as in "
            "`script = {'writer': ['Hello.']}`."
        )
    with ScriptedProvider(script, port=port, record=False) as provider:
        os.environ.update(provider.env)
        yield provider


async def skip_played(
    provider: "ScriptedProvider", client: "Client", thread: str, run: str
) -> None:
    """Skips the replies that the run has had, so that it goes on with the rest of the script."""
    async for event in client.events(thread):
        if event.run == run and isinstance(event.data, Metered) and event.data.usage:
            provider.skip(event.agent, event.model)


def _models(app: App) -> list[Model]:
    agents = (node for node in app.nodes.values() if isinstance(node, Agent))
    return [model for agent in agents for model in agent.models]
