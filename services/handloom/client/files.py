"""Finds a file that a thread's tools or functions have made."""

from handloom.client.following import Follower
from handloom.client.inspection import loaded
from handloom.client.threads import open_thread
from handloom.core.views.results import files_in
from handloom.engine.engine import Engine
from handloom.errors import NotFoundError
from handloom_contracts.messages import File


async def file(engine: Engine, thread_id: str, file_id: str) -> File:
    """An event names its files even when their content is in a blob, so only one blob is read."""
    end = (await open_thread(engine, thread_id)).state.position
    async for event in Follower(engine, thread_id).up_to(end):
        for index, each in enumerate(files_in(event.data)):
            if each.id == file_id:
                return files_in((await loaded(engine.bus, event)).data)[index]
    raise NotFoundError(
        f"Thread {thread_id!r} has no file {file_id!r:.80}. A run's result lists its files' ids."
    )
