"""Which view of a thread a caller is shown, and for how long a stream goes on showing it."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Literal, NamedTuple, TypeVar

from fastapi import Depends, Query

from handloom.gateway.parameters import Id, Scoped
from handloom.gateway.refusals import DeniedError, UnauthorizedError
from handloom.gateway.scoped import ScopedClient
from handloom_contracts.events import Event
from handloom_contracts.facts import RunRequested

T = TypeVar("T")


class Reader(NamedTuple):
    scoped: ScopedClient
    thread_id: str
    """As it is stored."""
    user_view: bool

    def while_allowed(self, news: AsyncGenerator[T]) -> AsyncGenerator[T]:
        return news if self.scoped.caller.static else self._checked(news)

    async def _checked(self, news: AsyncGenerator[T]) -> AsyncGenerator[T]:
        """An approver sees how the call went, and not the conversation that follows."""
        caller = self.scoped.caller
        async with aclosing(news):
            async for item in news:
                if time.time() > caller.expires:
                    raise UnauthorizedError("The token has expired. Resume with a new one.")
                if _is_new_task(item) and caller.is_user and not await self._is_asked():
                    raise DeniedError("The thread no longer asks you anything.")
                yield item

    async def _is_asked(self) -> bool:
        return await self.scoped.is_asked_by(self.thread_id)


def _is_new_task(item: object) -> bool:
    return isinstance(item, Event) and isinstance(item.data, RunRequested) and not item.data.resumes


async def _reader(
    scoped: Scoped,
    thread_id: Id,
    view: Annotated[
        Literal["user"] | None, Query(description="A thread's owner always gets this view.")
    ] = None,
) -> Reader:
    stored = await scoped.reach(thread_id)
    return Reader(scoped, stored, view == "user" or await scoped.owns(stored))


Reading = Annotated[Reader, Depends(_reader)]
