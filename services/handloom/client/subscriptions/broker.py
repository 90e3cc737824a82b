"""A FastStream broker whose subscribers are fed from Handloom's queues.

FastStream's own pull subscriber extends no lease, has no back-off, and spins if its consumer is
deleted. So it is left to do what it is good at: dependencies, middlewares and calling the handler.
"""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

from faststream.nats import NatsBroker
from nats.aio.msg import Msg

from handloom.bus.broker import Broker
from handloom.bus.bus import SERVICE_WAIT, open_bus
from handloom.bus.jetstream import Stored
from handloom.bus.leases import LeaseRenewer
from handloom.bus.parked import SERVICES
from handloom.client.subscriptions.feed import Feed, Subscription
from handloom.client.subscriptions.interest import Interest
from handloom.errors import UsageError
from handloom.settings import Settings
from handloom.user_code.options import checked_count, checked_name, checked_seconds
from handloom_contracts.events import Event

H = TypeVar("H", bound=Callable[..., Any])

MOST_LANES = 64


@dataclass(kw_only=True)
class _Decoded(Msg):
    event: Event[Any]


async def _event_of(message: Any) -> Any:
    return message.raw_message.event


class Subscriptions(Broker):
    """Give it to `FastStream(...)`, alone or beside other brokers.

    It connects as `handloom.connect` does. `options` are a `NatsBroker`'s, such as `middlewares`.
    """

    def __init__(self, url: str | None = None, *, tenant: str | None = None, **options: Any):
        # There is no bus to give `Broker` until the app starts.
        NatsBroker.__init__(self, logger=options.pop("logger", None), **options)
        self._where = {"nats_url": url, "tenant": tenant}
        self._declared: list[Subscription] = []
        self._feeds: list[Feed] = []
        self._opened = AsyncExitStack()

    def on(
        self,
        name: str | None = None,
        *,
        thread: str | None = None,
        agent: str | None = None,
        user: str | None = None,
        labels: Mapping[str, str] | None = None,
        from_start: bool = False,
        copies: bool = False,
        ordered: bool = False,
        lanes: int = 8,
        concurrency: int = 32,
        retries: int = 6,
        backoff: float = 1,
    ) -> Callable[[H], H]:
        """Subscribes a handler to the events that its `Event[...]` parameter names.

        With a `name`, the subscription is durable, and shared by all processes that use that name.
        """
        owner = "subscription" if name is None else checked_name(name)
        checked_count(owner, "concurrency", concurrency)
        checked_count(owner, "retries", retries, 0)
        checked_seconds(owner, "backoff", backoff)
        if checked_count(owner, "lanes", lanes) > MOST_LANES:
            raise UsageError(f"{owner!r} can have at most {MOST_LANES} lanes.")

        def subscribe(handler: H) -> H:
            if self.running:
                raise UsageError(f"Subscribe {handler.__name__} before the app starts.")
            if name and name in (*SERVICES, *(each.name for each in self._declared)):
                raise UsageError(f"The subscription name {name!r} is taken. Choose another.")
            interest = Interest(handler, thread, agent, copies, user, labels)
            # Nothing is ever published on this subject.
            subscriber = self.subscriber(
                f"_INBOX.{secrets.token_hex(11)}", decoder=_event_of, title=name or handler.__name__
            )
            subscriber(handler)

            async def handle(stored: Stored, event: Event[Any]) -> None:
                headers = {"traceparent": event.traceparent} if event.traceparent else {}
                await subscriber.process_message(
                    _Decoded(self.bus.nats, stored.subject, "", stored.body, headers, event=event)
                )

            self._declared.append(
                Subscription(
                    name=name,
                    interest=interest,
                    from_start=from_start,
                    lanes=lanes if ordered else 0,
                    concurrency=concurrency,
                    retries=retries,
                    backoff=backoff,
                    handle=handle,
                )
            )
            return handler

        return subscribe

    async def start(self) -> None:
        try:
            await super().start()
            leases = LeaseRenewer(self.bus.js, self.bus.settings)
            await self._opened.enter_async_context(leases.renewing())
            self._feeds = [Feed(each, self.bus) for each in self._declared]
            for feed in self._feeds:
                await feed.start(leases)
        except BaseException:
            await self.stop()
            raise

    async def stop(self, *error: Any, **named: Any) -> None:
        feeds, self._feeds = self._feeds, []
        async with self._opened:
            await asyncio.gather(*(feed.drain() for feed in feeds))
            await super().stop(*error, **named)

    async def ping(self, timeout: float | None) -> bool:
        """Whether every subscription can take events now."""
        return self.running and all(queue.ready for feed in self._feeds for queue in feed.queues)

    async def open(self) -> None:
        self.bus = await self._opened.enter_async_context(
            open_bus(Settings.read(**self._where), wait=SERVICE_WAIT, patience=None)
        )
