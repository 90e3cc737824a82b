"""`dev`: everything that a team needs on a laptop, reloading as its code changes."""

import click

from handloom.cli import options
from handloom.errors import NotFoundError


@click.command()
@click.argument("file", metavar="FILE[:NAME]")
@options.host
@options.port
@options.scripted
@options.remote
@options.app
def dev(file: str, host: str, port: int, scripted: bool, remote: bool, app: str | None) -> None:
    """Run a team file with the console. It reloads when the file changes."""
    from pathlib import Path

    from handloom import projector
    from handloom.cli.processes.dev_token import kept_token
    from handloom.cli.processes.event_loop import run_service
    from handloom.cli.processes.reloader import Reloader
    from handloom.cli.team_file import check_local
    from handloom.client.connecting import open_client
    from handloom.gateway import Tokens, address, listen, serving
    from handloom.settings import Settings

    settings = Settings.read(app=app)
    if not remote:
        check_local(settings, "dev")
    path = Path(file if Path(file).exists() else file.rpartition(":")[0]).resolve()
    if not path.is_file():
        raise NotFoundError(f"There is no Python file {file}. Give the path of your team's file.")
    token = settings.token or kept_token(settings.data)
    # The developer stands in for every approver.
    listed = settings.token or f"dev+*:{token}"
    tokens, listener = Tokens.of(settings.model_copy(update={"token": listed})), listen(host, port)
    # A fragment is never sent, so the token reaches no log or referrer.
    link = f"{address(listener)}/{'' if settings.token else f'#token={token}'}"

    async def body() -> None:
        async with (
            open_client(settings) as client,
            projector.hosting(settings),
            serving(client, tokens, listener),
        ):
            click.echo(f"Console: {link}")
            await Reloader(client, file, scripted=scripted).follow(path)

    run_service(settings, body)


COMMANDS = [dev]
