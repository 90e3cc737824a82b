"""What a worker does, outside any step, for its nodes whose work is done elsewhere."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial

from handloom.bus.jetstream import Stored
from handloom.bus.leases import LeaseRenewer
from handloom.client.descriptions import publish
from handloom.client.inspection import events
from handloom.client.subscriptions.feed import Feed, Subscription
from handloom.client.subscriptions.interest import Interest
from handloom.errors import HandloomError
from handloom.teams.a2a.node import A2AAgent
from handloom.teams.member import Node
from handloom.user_code.calling import describe
from handloom.worker.host import Host
from handloom_contracts.events import Event
from handloom_contracts.facts import Failed, RunRequested, ToolFinished

logger = logging.getLogger(__name__)

_WAIT_FOR_CARD = 3
_READ_CARD_AGAIN = 300
_CANCEL_TRIES = 20
"""They are spread over about a quarter of an hour."""


@asynccontextmanager
async def remote_work(
    host: Host, leases: LeaseRenewer, nodes: Sequence[Node]
) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        described = []
        for agent in (node for node in nodes if isinstance(node, A2AAgent)):
            feed = Feed(_cancelling(host, agent), host.bus)
            stack.push_async_callback(feed.drain)
            await feed.start(leases)
            if not agent.description:
                described.append(tried := asyncio.get_running_loop().create_future())
                stack.callback(asyncio.create_task(_keep_described(host, agent, tried)).cancel)
        if described:
            await asyncio.wait(described, timeout=_WAIT_FOR_CARD)
        yield


def _cancelling(host: Host, agent: A2AAgent) -> Subscription:
    """A step that is cancelled may have no worker: it waits for an answer, or its worker died."""

    def wanted(event: Event[Failed]) -> None: ...

    return Subscription(
        name=f"{host.app.name}:{agent.name}:cancel",
        interest=Interest(wanted, None, agent.name, copies=False),
        from_start=False,
        lanes=0,
        concurrency=32,
        retries=_CANCEL_TRIES,
        backoff=1,
        handle=partial(_cancel, host, agent),
    )


async def _cancel(host: Host, agent: A2AAgent, _: Stored, failed: Event[Failed]) -> None:
    app, results = failed.app, []
    async with aclosing(events(host.engine, failed.thread, 0)) as stored:
        async for event in stored:
            if event.position == failed.position:
                break
            if event.run == failed.run and isinstance(event.data, RunRequested):
                app = app or event.data.app
            is_own = (event.run, event.task) == (failed.run, failed.task)
            if is_own and isinstance(event.data, ToolFinished) and event.data.tool != "ask_user":
                results.append(event.data.message)
    # Another app may have a node of the same name.
    if app == host.app.name:
        await agent.clean_up(failed.thread, results)


async def _keep_described(host: Host, agent: A2AAgent, tried: "asyncio.Future[None]") -> None:
    """Only this service has the agent's token, so it publishes what the card says."""
    pause = 0.5
    while True:
        try:
            await publish(host.bus, host.app.name, agent.name, await agent.describe())
            pause = _READ_CARD_AGAIN
        except HandloomError as error:
            if not tried.done():
                logger.warning("The card of %r is not read yet. %s", agent.name, describe(error))
            pause = min(pause * 2, 30)
        if not tried.done():
            tried.set_result(None)
        await asyncio.sleep(pause)
