from contextlib import AsyncExitStack

import pytest
from faststream import FastStream


@pytest.fixture
async def listen(tenant):
    """`await listen(subscriptions)` runs them as a FastStream app until the test ends."""
    async with AsyncExitStack() as stack:
        yield lambda events: stack.enter_async_context(FastStream(events, logger=None))
