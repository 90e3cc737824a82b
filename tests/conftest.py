"""Every test gets a tenant of its own on one real NATS server."""

import asyncio
import os
import secrets
from contextlib import AsyncExitStack

import pytest

import handloom
from handloom.bus.local.server import local_server
from handloom.testing import ScriptedProvider
from tests.contracts.published import invalid_events
from tests.support.processes import Processes


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "processes" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _private_environment(monkeypatch, tmp_path):
    """No test may reach a developer's own server, collector or provider."""
    for name in list(os.environ):
        if name.startswith(("HANDLOOM_", "NATS_", "OTEL_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HANDLOOM_DATA", str(tmp_path / "data"))


_tests = {}
"""The test that each tenant was made for. None if it is marked `malformed_events`."""


@pytest.fixture(scope="session")
def nats_url(tmp_path_factory):
    with local_server(tmp_path_factory.mktemp("server")) as url:
        yield url
        found = asyncio.run(invalid_events(url, lambda tenant: _tests.get(tenant, tenant)))
    if culprits := [f"{_tests.get(tenant, tenant)}: {event}" for tenant, event in found.items()]:
        advice = "Events do not fit contracts/schemas. Run `make contracts`, or mark the test "
        pytest.fail("\n".join([advice + "`malformed_events` if it plants them.", *culprits]))


@pytest.fixture
def tenant(nats_url, monkeypatch, request):
    """Points this process, and those that it starts, at a new tenant."""
    name = f"t{secrets.token_hex(4)}"
    planting = request.node.get_closest_marker("malformed_events")
    _tests[name] = None if planting else request.node.nodeid
    monkeypatch.setenv("NATS_URL", nats_url)
    monkeypatch.setenv("HANDLOOM_TENANT", name)
    monkeypatch.setenv("HANDLOOM_DRAIN", "1")
    return name


@pytest.fixture
def provider(monkeypatch):
    """Set `provider.script`. The test fails if a request was malformed or unscripted."""
    with ScriptedProvider() as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        yield provider
    provider.verify()


@pytest.fixture
async def client(tenant):
    async with handloom.connect() as client:
        yield client


@pytest.fixture
async def serve(tenant):
    """`await serve(team)` hosts it in this process until the test ends."""
    async with AsyncExitStack() as stack:
        yield lambda *teams, **options: stack.enter_async_context(handloom.serve(*teams, **options))


@pytest.fixture
def run(client, serve):
    """`await run(team, task)` hosts the team if need be, and gives the result."""
    served = set()

    async def run(team, task="Begin.", **options):
        if team not in served:
            served.add(team)
            await serve(team)
        return await client.run(team, task, **options)

    return run


@pytest.fixture
def processes(tmp_path):
    """Real `handloom` processes, killed when the test ends."""
    with Processes(tmp_path) as processes:
        yield processes
