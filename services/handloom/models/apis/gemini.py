"""Gemini's generateContent API."""

import asyncio
import base64
import json
import re
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any, ClassVar, Self

import httpx2
from google import genai

from handloom.models.adapter import Adapter, Json, count
from handloom.models.endpoint import Endpoint
from handloom.models.errors import ErrorKind
from handloom.models.request import schemas
from handloom.models.request.media import MediaLimits
from handloom.models.request.names import portable_name
from handloom.models.request.turns import Call, Part, ReplyTurn
from handloom.models.response.failures import reported
from handloom.models.settings import ModelSettings
from handloom.models.text import blank, to_text
from handloom_contracts.messages import Usage

_SIGNATURE = "thoughtSignature"
# What Google documents for a call that Gemini did not make.
_FOREIGN = base64.b64encode(b"skip_thought_signature_validator").decode()
_BEFORE_3 = re.compile(r"gemini-[12]\b")
_BETA_ONLY = re.compile(r"-(latest|preview|exp)\b")
_BLOCKS = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "MODEL_ARMOR"),
    *("ESCALATION", "PUP_LIMITED_DISABLED", "PROMPT_BLOCKED"),
)


class _Shared(dict[str, Any]):
    """Spares a long history the deep copies that the SDK makes of a call's settings."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


class Gemini(Adapter):
    finishes: ClassVar[Mapping[str, ErrorKind | None]] = {
        "STOP": None,
        "MAX_TOKENS": "truncated",
        "CONTINUATION": "truncated",
        "MISSING_THOUGHT_SIGNATURE": "bad_request",
        **dict.fromkeys(_BLOCKS, "blocked"),
    }

    @staticmethod
    def connect(endpoint: Endpoint, http: httpx2.AsyncClient, tls: ssl.SSLContext) -> Any:
        options = genai.types.HttpOptions(
            base_url=endpoint.url,
            httpx_async_client=http,
            # Otherwise it reads the certificates again for clients that are never used.
            client_args={"verify": tls},
            async_client_args={"verify": tls, "ssl": tls},
        )
        return genai.Client(vertexai=False, api_key=endpoint.key, http_options=options)

    @classmethod
    def media_limits(cls, model: ModelSettings) -> MediaLimits:
        return MediaLimits(image_size=7_000_000, total_size=19_000_000)

    def render(self) -> Json:
        contents: list[Json] = []
        for turn in self.turns():
            if isinstance(turn, ReplyTurn):
                self._render_reply(turn, contents)
            else:
                contents.append({"role": "user", "parts": [_part(part) for part in turn]})
        config: Json = {"maxOutputTokens": self.model.output_limit}
        body: Json = {"contents": contents, "generationConfig": config}
        schema = None
        if not (self.prompt.tools and _BEFORE_3.search(self.model.name)):
            schema = self.output_schema(schemas.GEMINI)
        if schema:
            config |= {"responseMimeType": "application/json", "responseJsonSchema": schema}
        if system := self.system(enforced=bool(schema)):
            body["systemInstruction"] = {"parts": [{"text": system}]}
        if self.prompt.tools:
            body["tools"] = [{"functionDeclarations": self.tools("parametersJsonSchema")}]
        if self.model.reasoning_effort:
            config["thinkingConfig"] = {"thinkingLevel": self.model.reasoning_effort.upper()}
        return body

    def _render_reply(self, turn: ReplyTurn, contents: list[Json]) -> None:
        parts: list[Json] = []
        for value, fields in turn.pieces(self.origin):
            if value is None:
                parts.append(fields)
            elif isinstance(value, Call):
                call = {"id": value.id, "name": value.name, "args": value.input}
                placeholder = {_SIGNATURE: _FOREIGN} if value is turn.calls[0] else {}
                parts.append({"functionCall": call, **placeholder, **fields})
            elif fields or not blank(value):
                parts.append({"text": value, **fields})
        contents.append({"role": "model", "parts": parts})
        if turn.calls:
            contents.append({"role": "user", "parts": [_result(call) for call in turn.calls]})

    async def send(self, client: Any, body: Json) -> None:
        models = getattr(client, "aio", client).models
        # As `extra_body`, the history is spared the SDK's validation and conversion.
        options: Json = {
            "extra_body": body | {"contents": [_Shared(turn) for turn in body["contents"]]},
            "headers": self.endpoint.headers,
        }
        if self.endpoint.client is not None:
            options["retry_options"] = {"attempts": 1}
        elif _BETA_ONLY.search(self.model.name):
            options["api_version"] = "v1beta"
        config = {
            "http_options": options,
            "automatic_function_calling": {"disable": True},
            "automatic_continuation": False,
        }
        request = {"model": self.model.name, "contents": "-", "config": config}
        if not self.model.stream:
            config["should_return_http_response"] = True
            response = await models.generate_content(**request)
            self._read(json.loads(response.sdk_http_response.body))
            return
        chunks = await models.generate_content_stream(**request)
        try:
            async for chunk in chunks:
                self._read(chunk.model_dump(mode="json", by_alias=True, exclude_none=True))
        except Exception:
            await _hang_up(chunks)
            raise

    def _read(self, response: Json) -> None:
        reply = self.reply
        if response.get("error"):
            raise reported(response)
        reply.id = reply.id or response.get("responseId")
        if count(usage := response.get("usageMetadata"), "promptTokenCount"):
            reply.usage = _usage(usage)
        if reason := (response.get("promptFeedback") or {}).get("blockReason"):
            reply.finish, reply.detail = "PROMPT_BLOCKED", reason
        for candidate in (response.get("candidates") or [])[:1]:
            for part in (candidate.get("content") or {}).get("parts") or ():
                self._read_part(part)
            for chunk in (candidate.get("groundingMetadata") or {}).get("groundingChunks") or ():
                web = chunk.get("web") or {}
                reply.cite(web.get("uri"), web.get("title"))
            if reason := candidate.get("finishReason"):
                reply.finish, reply.detail = reason, candidate.get("finishMessage") or ""

    def _read_part(self, part: Json) -> None:
        reply = self.reply
        signed = {}
        if signature := part.get(_SIGNATURE):
            # The SDK rewrites it in the URL-safe alphabet; the API sent the standard one.
            signed[_SIGNATURE] = signature.replace("-", "+").replace("_", "/")
        if (call := part.get("functionCall")) is not None:
            name = call.get("name") or ""
            # An invented name may have to go back altered, and then its signature cannot.
            slot = reply.add("call", **(signed if portable_name(name) == name else {}))
            slot.id, slot.name = call.get("id") or "", name
            slot.chunks.append(to_text(call.get("args") or {}))
        elif "text" in part and not part.get("thought"):
            # A signed part is never merged with its neighbours.
            if signed or (part["text"] and reply.slots and reply.slots[-1].fields):
                reply.add("text", **signed)
            reply.write(part["text"])
        elif signed:
            reply.add("opaque").fields = (part if len(part) > 1 else {"text": ""}) | signed


async def _hang_up(chunks: AsyncIterator[object]) -> None:
    """The SDK's nested generators keep the connection when closed, and drop it when cancelled."""
    with suppress(Exception):
        async with asyncio.timeout(0):
            async for _ in chunks:
                pass


def _usage(usage: Json | None) -> Usage:
    thoughts = count(usage, "thoughtsTokenCount")
    return Usage(
        input_tokens=count(usage, "promptTokenCount") + count(usage, "toolUsePromptTokenCount"),
        output_tokens=count(usage, "candidatesTokenCount") + thoughts,
        cache_read_tokens=count(usage, "cachedContentTokenCount"),
        reasoning_tokens=thoughts,
    )


def _part(part: Part) -> Json:
    if isinstance(part, str):
        return {"text": part}
    return {"inlineData": {"mimeType": part.media_type, "data": part.base64}}


def _result(call: Call) -> Json:
    response = {"error" if call.failed else "output": call.result}
    return {"functionResponse": {"id": call.id, "name": call.name, "response": response}}
