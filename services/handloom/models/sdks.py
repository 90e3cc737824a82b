"""Loads an SDK once, on a thread, so that the seconds it takes do not stall the event loop."""

import asyncio
import ssl
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from handloom.models import prices
from handloom.models.endpoint import Endpoint
from handloom.models.model import Model
from handloom.models.prompt import Prompt
from handloom.models.providers import Api

if TYPE_CHECKING:
    from handloom.models.apis.base import Adapter

_loader = ThreadPoolExecutor(1, "handloom-sdk")
_loads: "dict[Api, Future[type[Adapter]]]" = {}


async def adapter_for(model: Model) -> "type[Adapter]":
    api = model.served_by.api
    if api not in _loads:
        model.served_by.check_installed()
        _loads[api] = _loader.submit(_load, model)
    if not _loads[api].done():
        await asyncio.shield(asyncio.wrap_future(_loads[api]))
    return _loads[api].result()


@cache
def tls() -> ssl.SSLContext:
    """One context for all clients, because each reads every certificate."""
    import httpx2

    return httpx2.create_ssl_context()


def _load(model: Model) -> "type[Adapter]":
    api = model.served_by.api
    adapter: type[Adapter] = getattr(import_module(f"handloom.models.apis.{api}"), api.title())
    prices.load()
    asyncio.run(_rehearse(adapter, model))
    return adapter


async def _rehearse(adapter: "type[Adapter]", model: Model) -> None:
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
