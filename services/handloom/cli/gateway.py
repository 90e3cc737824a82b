"""`gateway`: the HTTP API and the console."""

import logging

import click

logger = logging.getLogger(__name__)

host_option = click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on."
)
port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 picks one."
)


@click.command()
@host_option
@port_option
def gateway(host: str, port: int) -> None:
    """Serve the HTTP API and the console. It needs HANDLOOM_TOKEN."""
    from handloom.bus.bus import SERVICE_WAIT
    from handloom.cli.running import forever, run_service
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
            await forever(client.bus)

    run_service(settings, body)


COMMANDS = [gateway]
