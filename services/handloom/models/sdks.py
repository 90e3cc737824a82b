"""Loads an SDK once, on a thread, so that the seconds it takes do not stall the event loop."""

import asyncio
import ssl
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pkgutil import resolve_name

from handloom.models import prices
from handloom.models.adapter import Adapter
from handloom.models.endpoint import Endpoint
from handloom.models.model import Model
from handloom.models.prompt import Prompt
from handloom.models.providers import Provider

_loader = ThreadPoolExecutor(1, "handloom-sdk")
_loads: dict[object, Future[type[Adapter]]] = {}


async def adapter_for(model: Model, provider: Provider | None = None) -> type[Adapter]:
    provider = provider or model.served_by
    if not (load := _loads.get(provider.adapter)):
        provider.check_installed()
        load = _loads[provider.adapter] = _loader.submit(_load, model, provider)
    return load.result() if load.done() else await asyncio.shield(asyncio.wrap_future(load))


@cache
def tls() -> ssl.SSLContext:
    """One context for all clients, because each reads every certificate."""
    import httpx2

    return httpx2.create_ssl_context()


def _load(model: Model, provider: Provider | None = None) -> type[Adapter]:
    prices.load()
    named = (provider or model.served_by).adapter
    if not isinstance(named, str):
        return named
    adapter: type[Adapter] = resolve_name(named)
    asyncio.run(_call_nowhere(adapter, model))
    return adapter


async def _call_nowhere(adapter: type[Adapter], model: Model) -> None:
    """SDKs put off much loading until their first call, so make one that goes nowhere."""
    import anyio
    import httpx2

    await anyio.lowlevel.checkpoint()
    await httpx2.AsyncHTTPTransport(verify=tls()).aclose()
    endpoint = Endpoint(model.served_by, "http://localhost")
    nowhere = httpx2.MockTransport(lambda _: httpx2.Response(200, json={"candidates": [{}]}))
    async with httpx2.AsyncClient(transport=nowhere) as http:
        attempt = adapter(model, endpoint, Prompt("", []), None)
        # A fault in the model's settings is for the real call to report.
        with suppress(Exception):
            await attempt.send(adapter.connect(endpoint, http, tls()), attempt.body())
