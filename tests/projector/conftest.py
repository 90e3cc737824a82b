import pytest

from handloom.projector import projecting


@pytest.fixture
async def projector(client):
    async with projecting(client.bus) as projector:
        yield projector
