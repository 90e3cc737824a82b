"""Opens a connection that never stops reconnecting, or says clearly why it cannot."""

import asyncio
import logging
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from urllib.parse import urlsplit

from nats.aio.client import Client
from nats.errors import Error as NatsError
from nats.errors import SecureConnWantedError

from handloom.bus import versions
from handloom.bus.jetstream import JetStream
from handloom.bus.local.server import local_server
from handloom.bus.nats_internals import HardyClient
from handloom.bus.server import credentials
from handloom.bus.server.requirements import SMALLEST_PAYLOAD
from handloom.errors import UnavailableError, UsageError
from handloom.redaction import protect, redact
from handloom.settings import Settings

logger = logging.getLogger(__name__)


@asynccontextmanager
async def server(settings: Settings) -> AsyncIterator[Settings]:
    """Settings that name a server: the given one, or else the local one, kept running meanwhile."""
    with ExitStack() as stack:
        if not settings.nats_url:
            url = await asyncio.to_thread(stack.enter_context, local_server(settings.data))
            settings = settings.model_copy(update={"nats_url": url})
        yield settings


@asynccontextmanager
async def session(settings: Settings, wait: float, patience: float) -> AsyncIterator[JetStream]:
    """JetStream on a connection of its own, for as long as the block lasts."""
    nats = await connect(settings, wait)
    try:
        js = JetStream(nats, patience, settings.nats_js_domain or "")
        await js.listen()
        # By the answer, the server has also told us the account's own max_payload.
        with suppress(NatsError):
            await nats.flush()
        if nats.max_payload < SMALLEST_PAYLOAD:
            raise UsageError(
                f"NATS has a max_payload of {nats.max_payload} bytes. Raise it to "
                f"{SMALLEST_PAYLOAD >> 10}KB or more."
            )
        yield js
    finally:
        await disconnect(nats)


async def connect(settings: Settings, wait: float = 0) -> HardyClient:
    """Tries each server once, or for `wait` seconds."""
    given = map(str.strip, (settings.nats_url or "").split(","))
    urls = [url if "://" in url else f"nats://{url}" for url in given]
    where = ", ".join(map(_public, urls))
    nats, deadline, failures = HardyClient(), time.monotonic() + wait, 0
    established = False

    async def on_error(error: Exception) -> None:
        nonlocal failures
        cause = redact(str(error)) or type(error).__name__
        if established:
            trying = nats.is_reconnecting or nats.is_connecting
            logger.log(logging.DEBUG if trying else logging.WARNING, "%s", cause)
            return
        if isinstance(error, SecureConnWantedError):
            raise UsageError(f"NATS at {where} has no TLS. Turn it on, or unset the TLS settings.")
        if "authorization" in cause.lower() or isinstance(error, ssl.SSLError):
            raise UsageError(
                f"NATS at {where} refused the connection ({cause}). Check NATS_TOKEN, NATS_USER "
                "and NATS_PASSWORD, NATS_CREDS, or NATS_CA, NATS_CERT and NATS_KEY."
            )
        failures += 1
        problem = f"Cannot reach NATS at {where} ({cause}). Start it, or correct NATS_URL."
        if failures >= len(urls) and time.monotonic() >= deadline:
            raise UnavailableError(problem)
        if failures == len(urls):
            logger.warning("%s Trying for %g s.", problem, wait)

    await nats.connect(
        urls,
        name="handloom",
        error_cb=on_error,
        max_reconnect_attempts=-1,
        reconnect_time_wait=0.25,  # type: ignore[arg-type]
        ping_interval=2,
        max_outstanding_pings=3,
        token=settings.nats_token,
        user=settings.nats_user,
        password=settings.nats_password,
        tls=_tls(settings),
        # Every token is encoded before it enters a subject.
        skip_subject_validation=True,
        **(credentials.callbacks(settings.nats_creds) if settings.nats_creds else {}),
    )
    established = True
    if not versions.is_supported(version := version_of(nats)):
        await nats.close()
        shown = version if version.startswith("2.12.") else version.rpartition(".")[0]
        raise UnavailableError(
            f"NATS at {where} is version {shown}. Upgrade it to {versions.NEEDED}, or unset "
            "NATS_URL to use the local server."
        )
    return nats


def version_of(nats: Client) -> str:
    version = nats.connected_server_version
    return f"{version.major}.{version.minor}.{version.patch}"


async def disconnect(nats: Client) -> None:
    try:
        await nats.close()
    except (NatsError, OSError, RuntimeError) as error:
        logger.debug("The connection was already broken: %r", error)


def _public(url: str) -> str:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port or 4222
    except ValueError:
        host = None
    if not host or parts.scheme not in ("nats", "tls", "ws", "wss"):
        raise UsageError("NATS_URL is not a NATS address. Give one such as nats://127.0.0.1:4222.")
    protect(parts.password or parts.username or "")
    return f"{host}:{port}"


def _tls(settings: Settings) -> ssl.SSLContext | None:
    if not settings.nats_ca and not settings.nats_cert:
        return None
    try:
        context = ssl.create_default_context(cafile=settings.nats_ca)
        if settings.nats_cert:
            context.load_cert_chain(settings.nats_cert, settings.nats_key)
    except ssl.SSLError as error:
        raise UsageError(f"NATS_CA, NATS_CERT and NATS_KEY must be PEM files ({error}).") from None
    return context
