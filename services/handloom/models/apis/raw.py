"""The base of the adapters whose SDK hands over the HTTP response."""

import json
from abc import abstractmethod
from typing import Any

import httpx2

from handloom.models.adapter import Adapter, Json
from handloom.models.response.failures import AttemptError, reported


class RawAdapter(Adapter):
    """Raw JSON is cheaper than an SDK's typed objects, and copes with `stream` being ignored."""

    @abstractmethod
    def open(self, client: Any, **request: Any) -> Any: ...

    @abstractmethod
    def read_event(self, event: Json) -> None: ...

    @abstractmethod
    def read_whole(self, response: Json) -> None: ...

    async def send(self, client: Any, body: Json) -> None:
        if self.endpoint.client is not None:
            client = client.with_options(max_retries=0, timeout=self.model.timeout)
        # As `extra_body`, the history is spared the SDK's walk over every typed argument.
        extra = {
            "extra_body": body,
            "extra_headers": self.endpoint.headers,
            "stream": self.streamed,
        }
        async with self.open(client, model=self.model.name, **extra) as opened:
            response: httpx2.Response = opened.http_response
            label = response.headers.get("content-type", "").lower()
            self.streamed = "event-stream" in label or (self.streamed and "json" not in label)
            if self.streamed:
                await self.read_stream(opened)
                return
            whole = json.loads(await response.aread())
            self.read_whole(whole)
            if whole.get("error"):
                raise reported(whole)

    async def read_stream(self, opened: Any) -> None:
        response: httpx2.Response = opened.http_response
        # Some servers mislabel their streams, and the SDKs accept that.
        response.headers["content-type"] = "text/event-stream"
        async for message in httpx2.EventSource(response, max_event_size=None):
            if not message.data or message.data.startswith("[DONE]"):
                continue
            try:
                event = json.loads(message.data)
            except ValueError:
                raise AttemptError("incomplete_stream", "an event is not whole") from None
            self.read_event(event)
            if event.get("error") or "error" in (message.event, event.get("type")):
                raise reported(event)
