"""What the adapters share. An instance makes one attempt: it renders, sends and reads."""

import hashlib
import json
import ssl
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, ClassVar

import httpx2

from handloom.models import schemas
from handloom.models.endpoint import Endpoint, public
from handloom.models.errors import ErrorKind
from handloom.models.failures import AttemptError, reported
from handloom.models.model import Model
from handloom.models.prompt import Prompt
from handloom.models.reply import Reply
from handloom.models.text import blank, clean, clean_json
from handloom.models.turns import Turn, portable, portable_name

Json = dict[str, Any]


class Adapter(ABC):
    media_in_results: ClassVar[bool]
    finishes: ClassVar[Mapping[str, ErrorKind | None]]
    """What each finish reason means. None is a finished answer."""
    promises_calls: ClassVar[str | None] = None
    """The finish reason which says that the reply holds calls."""

    def __init__(
        self,
        model: Model,
        endpoint: Endpoint,
        prompt: Prompt,
        on_text: Callable[[str], None] | None,
    ) -> None:
        self.model = model
        self.endpoint = endpoint
        self.prompt = prompt
        self.reply = Reply(on_text)
        self.streamed = model.stream
        # Opaque data is of use only to the model that wrote it, at the same endpoint.
        place = hashlib.sha256(public(endpoint.url).encode()).hexdigest()[:8]
        self.origin = f"{model.provider}/{model.name}@{place}"

    @staticmethod
    @abstractmethod
    def connect(endpoint: Endpoint, http: httpx2.AsyncClient, tls: ssl.SSLContext) -> Any:
        """An SDK client that never retries."""

    @abstractmethod
    def render(self) -> Json:
        """The request's body."""

    @abstractmethod
    async def send(self, client: Any, body: Json) -> None:
        """Fills `reply`."""

    def reply_origin(self) -> str:
        return self.origin

    def body(self) -> Json:
        return _merged(self.render(), self.model.body)

    def turns(self) -> list[Turn]:
        tools = bool(self.prompt.tools)
        return portable(self.prompt.messages, tools=tools, media_in_results=self.media_in_results)

    def tools(self, schema_key: str, **fields: Any) -> list[Json]:
        return clean_json(
            [
                {
                    "name": portable_name(tool.name),
                    **({} if blank(tool.description) else {"description": tool.description}),
                    schema_key: {"type": "object", "properties": {}, **tool.parameters},
                    **fields,
                }
                for tool in self.prompt.tools
            ]
        )

    def output_schema(self, subset: schemas.Subset) -> Json | None:
        """The output schema for the API to enforce, if there is one and it fits."""
        output = self.prompt.output
        return clean_json(schemas.fit(output.schema, subset)) if output else None

    def system(self, *, enforced: bool) -> str:
        """The system prompt, which asks for the output's form unless that is `enforced`."""
        parts = [] if blank(self.prompt.system) else [self.prompt.system]
        if self.prompt.output and not enforced:
            parts.append(schemas.instructions(self.prompt.output.schema))
        return clean("\n\n".join(parts))


class RawAdapter(Adapter):
    """For the SDKs that hand over the HTTP response.

    Reading its JSON directly is much cheaper than building their typed objects, and copes with a
    server that ignores `stream`.
    """

    @abstractmethod
    def open(self, client: Any, body: Json) -> AbstractAsyncContextManager[Any]: ...

    @abstractmethod
    def read_event(self, event: Json) -> None: ...

    @abstractmethod
    def read_whole(self, response: Json) -> None: ...

    async def send(self, client: Any, body: Json) -> None:
        if self.endpoint.client is not None:
            client = client.with_options(max_retries=0, timeout=self.model.timeout)
        async with self.open(client, body) as opened:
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


def forget_ambient_headers(client: Any) -> None:
    """Drops what the SDK took from OPENAI_CUSTOM_HEADERS or the like. No argument does that."""
    client._custom_headers.clear()


def count(counts: Json | None, *path: str) -> int:
    """A token count, any level of which may be missing or null."""
    value: Any = counts
    for key in path:
        value = (value or {}).get(key)
    return max(int(value or 0), 0)


def _merged(ours: Json, theirs: Mapping[str, Any]) -> Json:
    """Objects merge, lists are joined, and null removes a field."""
    merged = dict(ours)
    for key, value in theirs.items():
        mine = merged.pop(key, None)
        if isinstance(mine, dict) and isinstance(value, dict):
            merged[key] = _merged(mine, value)
        elif isinstance(mine, list) and isinstance(value, list):
            merged[key] = mine + value
        elif value is not None:
            merged[key] = value
    return merged
