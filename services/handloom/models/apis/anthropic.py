"""Anthropic's Messages API."""

import hashlib
import json
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

import anthropic
import httpx2
from pydantic_core import to_json

from handloom.models.adapter import Json
from handloom.models.apis.anthropic_usage import charges_of
from handloom.models.apis.raw import RawAdapter
from handloom.models.endpoint import Endpoint
from handloom.models.errors import ErrorKind
from handloom.models.request import schemas
from handloom.models.request.media import GIF, JPEG, PDF, PNG, WEBP, MediaLimits
from handloom.models.request.names import portable_names
from handloom.models.request.turns import CONTINUE, Call, Part, ReplyTurn
from handloom.models.response.reply import Slot
from handloom.models.sdk_internals import forget_ambient_headers
from handloom.models.settings import ModelSettings
from handloom.models.text import blank, to_text
from handloom_contracts.messages import Usage

_CACHE = {"type": "ephemeral"}
_PARAMETER_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_THINKING = ("thinking", "redacted_thinking")
_BEFORE_STRUCTURED_OUTPUT = re.compile(r"claude-(3|(sonnet|opus)-4(-[01]\b|[-@]2025|$))")


class Anthropic(RawAdapter):
    media_in_results = True
    resumes = True
    promises_calls = "tool_use"
    finishes: ClassVar[Mapping[str, ErrorKind | None]] = {
        "end_turn": None,
        "stop_sequence": None,
        "tool_use": None,
        "pause_turn": None,
        "max_tokens": "truncated",
        "model_context_window_exceeded": "overflow",
        "refusal": "refused",
    }

    @staticmethod
    def connect(
        endpoint: Endpoint, http: httpx2.AsyncClient, tls: ssl.SSLContext
    ) -> anthropic.AsyncAnthropic:
        client = anthropic.AsyncAnthropic(
            api_key=endpoint.key,
            base_url=endpoint.url,
            max_retries=0,
            http_client=http,
            open_telemetry=False,
        )
        if not endpoint.home:
            forget_ambient_headers(client)
        return client

    @classmethod
    def media_limits(cls, model: ModelSettings) -> MediaLimits:
        return MediaLimits(
            frozenset({PDF, PNG, JPEG, GIF, WEBP}),
            crowded_side=2_000,
            # The clouds take half of what Anthropic does.
            image_size=10_000_000 if model.client is None else 5_000_000,
            count=100,
            total_size=28_000_000 if model.client is None else 18_000_000,
        )

    def render(self) -> Json:
        body: Json = {}
        config: Json = {}
        if not _BEFORE_STRUCTURED_OUTPUT.search(self.model.name) and (
            schema := self.output_schema(schemas.ANTHROPIC)
        ):
            config["format"] = {"type": "json_schema", "schema": schema}
        if system := self.system(enforced=bool(config)):
            # A mark of its own lets other threads of the same agent share the tools and prompt.
            cache = self.model.body.get("cache_control", {})
            mark = {} if cache is None else {"cache_control": _CACHE | cache}
            body["system"] = [{"type": "text", "text": system, **mark}]
        self._parameter_names: dict[str, dict[str, str]] = {}
        if self.prompt.tools:
            body["tools"] = [self._with_plain_parameters(t) for t in self.tools("input_schema")]
        if self.model.reasoning_effort:
            config["effort"] = self.model.reasoning_effort
        own = [self.model.body.get(key) for key in ("system", "tools")]
        self._digest = hashlib.sha256(to_json([body, own]))
        self._digested = 0
        self._blocks: dict[int, Slot] = {}
        self._counts: Json = {}
        self._messages: list[Json] = []
        self._paused = False
        for turn in self.turns():
            if isinstance(turn, ReplyTurn):
                self._render_reply(turn)
                continue
            if turn is CONTINUE and self._paused:
                continue
            self._abandon_pause()
            if self._messages and self._messages[-1]["role"] == "user":
                self._messages[-1]["content"] += map(_block, turn)
            else:
                self._messages.append({"role": "user", "content": [_block(p) for p in turn]})
        if config:
            body["output_config"] = config
        return {**body, "messages": self._messages, "cache_control": _CACHE}

    def body(self) -> Json:
        body = super().body()
        if body.get("thinking", {}).get("type") == "enabled" and self._mid_turn_without_thinking():
            del body["thinking"]
        if self.endpoint.client is not None and (cache := body.pop("cache_control", None)):
            # A mark on a block works on every cloud's endpoint.
            *earlier, last = body["messages"]
            content = [*last["content"][:-1], {**last["content"][-1], "cache_control": cache}]
            body["messages"] = [*earlier, {**last, "content": content}]
        return body

    def reply_origin(self) -> str:
        """Thinking is bound to the system prompt, the tools and every message before it."""
        for message in self._messages[self._digested :]:
            self._digest.update(to_json(message))
        self._digested = len(self._messages)
        return f"{self.origin}#{self._digest.hexdigest()[:24]}"

    def _render_reply(self, turn: ReplyTurn) -> None:
        ours = turn.native and turn.native.origin.startswith(self.origin)
        blocks: list[Json] = []
        pieces = turn.pieces(self.reply_origin() if ours else self.origin)
        as_written = any(value is None for value, _ in pieces)
        if not as_written:
            self._abandon_pause()
        for value, fields in pieces:
            if value is None:
                blocks.append(fields)
            elif isinstance(value, Call):
                arguments = _renamed(value.input, self._parameter_names.get(value.name, {}))
                call = {"id": value.id, "name": value.name, "input": arguments}
                blocks.append({"type": "tool_use", **call})
            elif not blank(value):
                blocks.append({"type": "text", "text": value, **fields})
        self._paused = turn.paused and as_written and not turn.calls
        if blocks:
            self._messages.append({"role": "assistant", "content": blocks})
        if turn.calls:
            self._messages.append({"role": "user", "content": [_result(c) for c in turn.calls]})

    def _abandon_pause(self) -> None:
        """Drops the server tool call that a paused reply ends in, if its result does not follow."""
        if self._paused:
            self._paused = False
            blocks = self._messages[-1]["content"]
            answered = {block.get("tool_use_id") for block in blocks}
            blocks[:] = [
                block
                for block in blocks
                if not block["type"].endswith("_tool_use") or block["id"] in answered
            ] or [{"type": "text", "text": "[This reply was cut short.]"}]

    def _with_plain_parameters(self, tool: Json) -> Json:
        """Claude refuses a tool whose parameter has a name such as `城市` or `ids[]`."""
        schema = tool["input_schema"]
        if all(map(_PARAMETER_NAME.fullmatch, schema["properties"])):
            return tool
        names = portable_names(schema["properties"], _PARAMETER_NAME)
        self._parameter_names[tool["name"]] = names
        properties = {
            names[name]: {**field, "title": name} if isinstance(field, dict) else field
            for name, field in schema["properties"].items()
        }
        required = [names.get(name, name) for name in schema.get("required", ())]
        return tool | {"input_schema": schema | {"properties": properties, "required": required}}

    def _mid_turn_without_thinking(self) -> bool:
        """Manual thinking cannot start in the middle of a run of calls."""
        opening = None
        for message in reversed(self._messages):
            kind = message["content"][0]["type"]
            if message["role"] == "assistant":
                opening = kind
            elif kind != "tool_result":
                break
        return opening is not None and opening not in _THINKING

    def open(self, client: anthropic.AsyncAnthropic, **request: Any) -> Any:
        messages = request["extra_body"].pop("messages")
        create = client.messages.with_streaming_response.create
        return create(messages=messages, max_tokens=self.model.output_limit, **request)

    async def read_stream(self, opened: Any) -> None:
        if "amazon.eventstream" not in opened.headers.get("content-type", ""):
            await super().read_stream(opened)
            return
        # Bedrock streams binary frames, which the SDK decodes.
        async for event in await opened.parse():
            self.read_event(event.to_dict(warnings=False))

    def read_whole(self, response: Json) -> None:
        self.reply.id = response.get("id")
        for block in response.get("content") or ():
            self._close(self._start(block), block.get("input"))
        self._read_end(response, response.get("usage"))

    def read_event(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._read_delta(self._blocks[event["index"]], event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = self._start(event["content_block"])
                self._input = event["content_block"].get("input")
            case "content_block_stop":
                self._close(self._blocks[event["index"]], self._input)
            case "message_start":
                self.read_whole(event["message"])
            case "message_delta":
                self._read_end(event["delta"], event.get("usage"))

    def _start(self, block: Json) -> Slot:
        if block["type"] == "text":
            if self.reply.slots and self.reply.slots[-1].kind != "text":
                self.reply.paragraph()
            slot = self.reply.add("text")
            self.reply.write(block["text"])
            for citation in block.get("citations") or ():
                self._cite(slot, citation)
        elif block["type"] == "tool_use":
            slot = self.reply.add("call")
            slot.id, slot.name = block.get("id") or "", block["name"]
        else:
            slot = self.reply.add("opaque")
            slot.fields = block
        return slot

    def _read_delta(self, slot: Slot, delta: Json) -> None:
        match delta["type"]:
            case "text_delta":
                self.reply.write(delta["text"])
            case "input_json_delta" if delta["partial_json"]:
                slot.chunks.append(delta["partial_json"])
            case "citations_delta":
                self._cite(slot, delta["citation"])
            case "compaction_delta":
                slot.fields.update((k, v) for k, v in delta.items() if k != "type")
            case "thinking_delta" | "signature_delta" as kind:
                key = kind.removesuffix("_delta")
                slot.fields[key] = (slot.fields.get(key) or "") + delta[key]

    def _cite(self, slot: Slot, citation: Json) -> None:
        slot.fields.setdefault("citations", []).append(citation)
        title = citation.get("title") or citation.get("document_title")
        self.reply.cite(citation.get("url") or citation.get("source"), title)

    def _close(self, slot: Slot, given: Json | None) -> None:
        """`given` is the input that the block began with, which deltas replace."""
        if slot.kind == "call" and not slot.chunks:
            slot.chunks.append(to_text(given or {}))
        elif slot.kind == "opaque" and slot.chunks:
            slot.fields["input"] = json.loads("".join(slot.chunks))
        elif slot.fields.get("type") == "thinking" and not slot.fields.get("signature"):
            self.reply.slots.remove(slot)
        if names := self._parameter_names.get(slot.name):
            # Arguments that are cut short stay as they are.
            with suppress(ValueError):
                declared = {sent: name for name, sent in names.items()}
                slot.chunks[:] = [to_text(_renamed(json.loads("".join(slot.chunks)), declared))]

    def _read_end(self, end: Json, usage: Json | None) -> None:
        reply = self.reply
        reply.finish = end.get("stop_reason") or reply.finish
        reply.detail = (end.get("stop_details") or {}).get("explanation") or ""
        reply.paused = reply.finish == "pause_turn"
        if not usage:
            return
        self._counts.update((key, value) for key, value in usage.items() if value is not None)
        reply.read_tariff(self._counts)
        reply.charges = charges_of(self._counts)
        reply.usage = sum((charge.usage for charge in reply.charges), Usage())


def _renamed(arguments: Json, names: Mapping[str, str]) -> Json:
    return {names.get(name, name): v for name, v in arguments.items()} if names else arguments


def _block(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
    return {"type": "document" if part.media_type == PDF else "image", "source": source}


def _result(call: Call) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": call.id, "content": call.result}
    if call.media:
        block["content"] = [_block(call.labelled_result), *map(_block, call.media)]
    # A result that is marked as an error may hold only text.
    if call.failed and not call.media:
        block["is_error"] = True
    return block
