import asyncio
import inspect
import time


async def until(check, seconds=60):
    """The first true value of `check()`, which may be async."""
    deadline = time.monotonic() + seconds
    while True:
        value = check()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"{check.__qualname__} never became true"
        await asyncio.sleep(0.02)


async def events_of(client, thread_id, *types):
    """The thread's stored events, or those of the given fact classes."""
    return [e async for e in client.events(thread_id) if not types or isinstance(e.data, types)]
