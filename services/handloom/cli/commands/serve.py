"""`serve`, `server`, `provider` and `gateway`: each is a service, and runs until it is stopped."""

import logging

import click

from handloom.cli import options
from handloom.cli.terminal.text import say

logger = logging.getLogger(__name__)


@click.command()
@click.argument("file")
@click.option("--only", multiple=True, metavar="NAME", help="A node, or a team's own nodes.")
@click.option("--team", multiple=True, metavar="NAME", help="Every node of this team.")
@options.app
@click.option("--release", metavar="NAME", help="Of this code. By default, a digest of it.")
@click.option("--latest", is_flag=True, hidden=True, help="Become current at once, as `dev` does.")
@click.option("--take-over", is_flag=True, help="Take team names from an app that has stopped.")
@click.option("--thread", hidden=True, help="Take only this thread's work, as `run` does.")
@options.health_host
@options.health_port
def serve(
    file: str,
    only: tuple[str, ...],
    team: tuple[str, ...],
    app: str | None,
    release: str | None,
    latest: bool,
    take_over: bool,
    thread: str | None,
    health_host: str,
    health_port: int | None,
) -> None:
    """Host the nodes of a team file. This is a container's command."""
    from handloom.cli.processes.event_loop import forever, run_service
    from handloom.cli.processes.health import Probes
    from handloom.settings import Settings
    from handloom.teams.loading import load
    from handloom.worker import hosting

    settings = Settings.read(app=app, release=release)
    loaded = load(file, settings.app).app
    only = (*only, *loaded.nodes_of(team))

    async def body() -> None:
        hosted = hosting(
            loaded, settings, only=only, thread=thread, take_over=take_over, latest=latest
        )
        async with Probes(health_host, health_port) as probes, hosted as worker:
            probes.ready = lambda: worker.ready
            if thread is None:
                names = ", ".join(node.name for node in worker.nodes) or "no nodes"
                logger.info("Serving %s of app %s.", names, loaded.name)
                worker.rollout.explain()
            await forever(worker.bus.watch)

    run_service(settings, body)


@click.command()
def server() -> None:
    """Run the local NATS server alone. Commands with the same HANDLOOM_DATA use it."""
    from handloom.bus.local.server import local_server
    from handloom.cli.processes.event_loop import forever, run_service
    from handloom.settings import Settings

    settings = Settings.read()

    async def body() -> None:
        with local_server(settings.data) as url:
            token = settings.data / "nats" / "token"
            say(f"NATS is at nats://{url.rpartition('@')[2]}. Its token is in {token}.")
            if settings.nats_url:
                say("NATS_URL is set, so other commands here will not use this server.", err=True)
            await forever()

    run_service(settings, body)


@click.command()
@click.argument("file")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
def provider(file: str, port: int) -> None:
    """Serve a team file's `script` on loopback. It stands in for every provider."""
    from handloom.cli.processes.event_loop import forever, run_service
    from handloom.cli.team_file import scripted
    from handloom.models.endpoint import SCRIPTED
    from handloom.settings import Settings
    from handloom.teams.loading import load

    async def body() -> None:
        with scripted(load(file), port) as serving:
            say(f"Serving the script. Give each worker {SCRIPTED}={serving.url}")
            await forever()

    run_service(Settings.read(), body)


@click.command()
@options.host
@options.port
def gateway(host: str, port: int) -> None:
    """Serve the HTTP API and the console. It needs HANDLOOM_TOKEN."""
    from handloom.bus.bus import SERVICE_WAIT
    from handloom.cli.processes.event_loop import forever, run_service, watch_connection
    from handloom.client.connecting import open_client
    from handloom.gateway import Tokens, address, listen, serving
    from handloom.settings import Settings

    settings = Settings.read()
    tokens, listener = Tokens.of(settings), listen(host, port)

    async def body() -> None:
        async with (
            open_client(settings, wait=SERVICE_WAIT) as client,
            serving(client, tokens, listener),
        ):
            logger.info("Serving the API and the console at %s", address(listener))
            await forever(lambda: watch_connection(client))

    run_service(settings, body)


COMMANDS = [serve, gateway, server, provider]
