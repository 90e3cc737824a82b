"""The four APIs: where each is served, its wire format and its rules."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from handloom.testing.provider.errors import ApiError
from handloom.testing.provider.reply import Reply
from handloom.testing.provider.request import Api, Json, Request
from handloom.testing.provider.rules import anthropic as anthropic_rules
from handloom.testing.provider.rules import chat as chat_rules
from handloom.testing.provider.rules import gemini as gemini_rules
from handloom.testing.provider.rules import responses as responses_rules
from handloom.testing.provider.wire import anthropic, chat, gemini, responses


class Wire(Protocol):
    def read(self, path: str, headers: Mapping[str, str], body: Json) -> Request: ...

    def write(self, request: Request, reply: Reply) -> Json: ...

    def stream(self, request: Request, reply: Reply) -> Iterator[bytes]: ...

    def stream_error(self, sent: bytes) -> bytes: ...

    def error(self, error: ApiError) -> tuple[int, Json]: ...

    def overflow(self, request: Request, window: int) -> ApiError: ...


@dataclass(frozen=True)
class Endpoint:
    api: Api
    wire: Wire
    check: Callable[[Request], None]
    paths: list[str]


_GEMINI_PATHS = [
    f"/{version}/models/{{model:path}}:{method}"
    for version in ("v1", "v1beta")
    for method in ("generateContent", "streamGenerateContent")
]

ENDPOINTS = [
    Endpoint("responses", responses, responses_rules.check, ["/v1/responses"]),
    Endpoint("chat", chat, chat_rules.check, ["/v1/chat/completions", "/chat/completions"]),
    Endpoint("anthropic", anthropic, anthropic_rules.check, ["/v1/messages"]),
    Endpoint("gemini", gemini, gemini_rules.check, _GEMINI_PATHS),
]
