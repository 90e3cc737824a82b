"""`serve`: one service. This is a container's command."""

import logging

import click

logger = logging.getLogger(__name__)


@click.command()
@click.argument("file")
@click.option("--only", multiple=True, metavar="NAME", help="A node, or a team's own nodes.")
@click.option("--app", help="The scope of node names. By default, the file's name.")
@click.option("--take-over", is_flag=True, help="Take team names from an app that has stopped.")
def serve(file: str, only: tuple[str, ...], app: str | None, take_over: bool) -> None:
    """Host the nodes of a team file."""
    from handloom.cli.running import forever, run_service
    from handloom.settings import Settings
    from handloom.teams.loading import load
    from handloom.worker import hosting

    settings = Settings.read(app=app)
    loaded = load(file, settings.app).app

    async def body() -> None:
        async with hosting(loaded, settings, only=only, take_over=take_over) as worker:
            names = ", ".join(node.name for node in worker.nodes) or "no nodes"
            logger.info("Serving %s of app %s.", names, loaded.name)
            await forever()

    run_service(settings, body)


COMMANDS = [serve]
