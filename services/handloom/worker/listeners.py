"""What a worker hears over core NATS: requests to start a run, signals, halts, and back-offs."""

from faststream import FastStream
from nats.aio.msg import Msg
from pydantic import ValidationError
from pydantic_core import to_json

from handloom.bus.broker import Broker, refusal
from handloom.client import signals
from handloom.client.starting import submit
from handloom.errors import HandloomError
from handloom.worker.backoff import Notice
from handloom.worker.worker import Worker
from handloom_contracts.facts import Erased, Halted
from handloom_contracts.requests import StartRequest
from handloom_contracts.signals import SignalRequest
from handloom_contracts.subjects import EventSubject


def listeners(worker: Worker) -> FastStream:
    bus, backoff = worker.bus, worker.host.backoff
    broker = Broker(bus)

    @broker.subscriber(bus.subjects.under("start"), queue="workers", max_workers=64)
    async def start(message: Msg) -> bytes:
        try:
            request = StartRequest.model_validate_json(message.data)
            return to_json(
                await submit(
                    worker.host.engine, request, (message.headers or {}).get("traceparent")
                )
            )
        except (ValidationError, HandloomError) as error:
            return refusal(error, "request")

    @broker.subscriber(bus.subjects.under("signal"), queue="workers", max_workers=64)
    async def signal(message: Msg) -> bytes:
        try:
            sent = SignalRequest.model_validate_json(message.data)
            return to_json(await signals.signal(worker.host.engine, **dict(sent)))
        except (ValidationError, HandloomError) as error:
            return refusal(error, "signal")

    @broker.subscriber(bus.subjects.live(None, Halted.type), max_workers=64)
    @broker.subscriber(bus.subjects.live(None, Erased.type))
    async def halted(message: Msg) -> None:
        await worker.review(EventSubject.parse(message.subject).thread)

    @broker.subscriber(backoff.subject)
    async def slow_down(message: Msg) -> None:
        backoff.heed(Notice.model_validate_json(message.data))

    return FastStream(broker, logger=None)
