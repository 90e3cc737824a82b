import httpx2
import pytest

from handloom.testing import ScriptedProvider


@pytest.fixture(scope="module")
def running_provider():
    with ScriptedProvider() as provider:
        yield provider


@pytest.fixture
def provider(running_provider):
    """One server for a whole module, with a clean record for each test."""
    provider = running_provider
    provider.script = None
    for record in provider.requests, provider.overflows, provider.rejections, provider.errors:
        record.clear()
    provider.windows.clear()
    return provider


@pytest.fixture(scope="module")
def http(running_provider):
    with httpx2.Client(base_url=running_provider.url, trust_env=False, timeout=60) as client:
        yield client
