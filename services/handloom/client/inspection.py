"""Looking at threads and deployments. All of it reads the log, and none needs the projector."""

from collections.abc import AsyncGenerator
from typing import Any, Literal

from handloom.bus.parked import ParkedEvent
from handloom.bus.registry import Deployment, Replica
from handloom.client import agents, explaining
from handloom.client.base import Part, checked_id, no_thread
from handloom.client.following import Follower
from handloom.client.results import Request
from handloom.core.tasks import NodeTask
from handloom.core.teams.state import value_of
from handloom.core.thread import Thread, expiry
from handloom.engine.packing import unpack
from handloom.errors import NotFoundError
from handloom_contracts.events import Event
from handloom_contracts.facts import Asked, Fact
from handloom_contracts.messages import Message
from handloom_contracts.values import Value


class Snapshot(Value):
    """A thread as of one position."""

    thread_id: str
    position: int
    status: Literal["running", "waiting", "idle"]
    team: str
    run_id: str | None
    queued: list[str]
    active: list[str]
    """The task paths of the open steps."""
    messages: list[Message]
    """The outermost team's conversation."""
    state: dict[str, Any]
    requests: list[Request]


class Inspection(Part):
    async def events(self, thread_id: str, after: int = 0) -> AsyncGenerator[Event[Fact]]:
        """The stored events past position `after`, with their large values loaded."""
        follower = Follower(self.bus, checked_id(thread_id))
        while not await follower.at_end():
            async for event in follower.stored():
                if event.position > after:
                    yield await self._loaded(event)
        if not follower.state.position:
            raise no_thread(thread_id)

    async def snapshot(self, thread_id: str, position: int | None = None) -> Snapshot:
        """The thread now, or just after the event at `position`."""
        thread = await self._folded(thread_id, position)
        run = thread.run
        progress = run.root.progress if run else thread.carryover.progress
        load = self.bus.blobs.load
        return Snapshot(
            thread_id=thread_id,
            position=thread.position,
            status="waiting"
            if run and run.paused
            else "running"
            if run or thread.queue
            else "idle",
            team=run.root.path if run else thread.carryover.team,
            run_id=run.id if run else None,
            queued=[request.run for request in thread.queue],
            active=sorted(p for p, t in run.tasks.items() if isinstance(t, NodeTask))
            if run
            else [],
            messages=[await load(thread_id, message) for message in progress.conversation.messages],
            state={
                name: value_of(name, [await load(thread_id, update) for update in updates])
                for name, updates in progress.state.items()
            },
            requests=[await self._request(asked) for asked in run.requests()] if run else [],
        )

    async def requests(self, thread_id: str) -> list[Request]:
        """What the thread is asking people, oldest first."""
        run = (await self._open(thread_id)).state.run
        return [await self._request(asked) for asked in run.requests()] if run else []

    async def why(self, thread_id: str) -> list[explaining.Wait]:
        """What the thread is waiting for. Empty if it has nothing to do."""
        state = (await self._open(thread_id)).state
        return list(explaining.waits(state, await self.bus.registry.replicas()))

    async def agents(self) -> list[agents.AgentStatus]:
        """Each deployed node's replicas and backlog."""
        return await agents.statuses(self.bus)

    async def team(self, name: str) -> Deployment:
        """A deployed team, with its app and its shape."""
        return await self.bus.registry.team(name)

    async def replicas(self) -> list[Replica]:
        """The worker processes that are live, each with the nodes that it serves."""
        return await self.bus.registry.replicas()

    async def teams(self) -> list[Deployment]:
        """The teams that have been deployed, each with its app and its shape."""
        return await self.bus.registry.teams()

    async def parked(self, by: str | None = None) -> list[ParkedEvent]:
        """The events that workers, the projector or subscriptions have set aside."""
        return await self.bus.parked.all(by)

    async def _folded(self, thread_id: str, position: int | None) -> Thread:
        now = (await self._open(thread_id)).state
        if position is None or position == now.position:
            return now
        if not 0 < position < now.position:
            raise NotFoundError(f"Thread {thread_id!r} has positions 1 to {now.position}.")
        follower = Follower(self.bus, thread_id)
        while follower.state.position < position and not await follower.at_end():
            async for event in follower.stored():
                if event.position >= position:
                    break
        return follower.state

    async def _loaded(self, event: Event[Fact]) -> Event[Fact]:
        fact = await unpack(event.data, event.thread, self.bus.blobs)
        return event if fact is event.data else event.model_copy(update={"data": fact})

    async def _request(self, asked: Event[Asked]) -> Request:
        message = await self.bus.blobs.load(asked.thread, asked.data.message)
        return Request(
            id=asked.data.request,
            kind=asked.data.kind,
            thread_id=asked.thread,
            run_id=asked.run,
            agent=asked.agent or "",
            namespace=asked.namespace,
            task=asked.task,
            tool=asked.data.tool,
            arguments=message.data if isinstance(message.data, dict) else None,
            question=message.text,
            asked=asked.time,
            expires=expiry(asked),
        )
