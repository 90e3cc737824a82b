"""Chat Completions, as DeepSeek and other OpenAI-compatible servers speak it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import openai

from handloom.models.adapter import Json, count
from handloom.models.apis.openai_sdk import OpenAIAdapter, data_url
from handloom.models.errors import ErrorKind
from handloom.models.providers import DEEPSEEK, OPENAI, is_ollama, maker
from handloom.models.request.media import JPEG, PDF, PNG, MediaLimits
from handloom.models.request.turns import Call, Part, ReplyTurn, UserTurn
from handloom.models.response import written_calls
from handloom.models.response.call_pieces import CallPieces
from handloom.models.response.failures import AttemptError, from_exception, reported
from handloom.models.response.reply import Slot
from handloom.models.settings import ModelSettings
from handloom.models.text import blank, to_text
from handloom_contracts.messages import Usage

# Chat templates that insist on alternation do not let a user turn follow a tool's result.
_BRIDGE = ReplyTurn("I have the results.", [], None)


class Chat(OpenAIAdapter):
    promises_calls = "tool_calls"
    finishes: ClassVar[Mapping[str, ErrorKind | None]] = {
        "stop": None,
        "eos": None,
        "eos_token": None,
        "tool_calls": None,
        "length": "truncated",
        "model_length": "overflow",
        "content_filter": "blocked",
        "refusal": "refused",
        "insufficient_system_resource": "overloaded",
        "error": "server_error",
    }

    @classmethod
    def media_limits(cls, model: ModelSettings) -> MediaLimits:
        # Self-hosted servers can be relied on for no other type of image.
        documents = () if is_ollama(model.name, model.base_url) else (PDF,)
        return MediaLimits(frozenset({PNG, JPEG, *documents}))

    @cached_property
    def _deepseek(self) -> bool:
        return DEEPSEEK in (self.model.served_by, maker(self.model.name))

    @cached_property
    def _reasoning(self) -> Json:
        """The message's reasoning fields, under the names that this server uses."""
        self.reply.slots.insert(0, slot := Slot("opaque", {}))
        return slot.fields

    def render(self) -> Json:
        self._calls = CallPieces(lambda: self.reply.add("call"), self.offered)
        # Not every server enforces a schema that it accepts, so the prompt always asks too.
        system = self.system(enforced=False)
        messages: list[Json] = [{"role": "system", "content": system}] if system else []
        for turn in self.turns():
            if isinstance(turn, ReplyTurn):
                self._render_reply(turn, messages)
                continue
            if messages and messages[-1]["role"] == "tool":
                self._render_reply(_BRIDGE, messages)
            messages.append({"role": "user", "content": _content(turn)})
        model = self.model
        at_openai = maker(model.name) is OPENAI or isinstance(model.client, openai.AsyncAzureOpenAI)
        limit = "max_completion_tokens" if at_openai else "max_tokens"
        body: Json = {"messages": messages, limit: model.output_limit}
        if model.stream:
            body["stream_options"] = {"include_usage": True}
        if model.reasoning_effort:
            body["reasoning_effort"] = model.reasoning_effort
        if self.prompt.tools:
            body["tools"] = [{"type": "function", "function": t} for t in self.tools("parameters")]
        # On self-hosted servers a format constrains all output, which rules out calls.
        if (at_openai or not self.prompt.tools) and (output := self.output_format()):
            native = {"type": "json_schema", "json_schema": output}
            body["response_format"] = {"type": "json_object"} if self._deepseek else native
        return body

    def _render_reply(self, turn: ReplyTurn, messages: list[Json]) -> None:
        message: Json = {"role": "assistant", "content": None if blank(turn.text) else turn.text}
        if self._deepseek:
            message["reasoning_content"] = ""
        for value, fields in turn.pieces(self.origin):
            if value is None:
                message.update(fields)
            elif isinstance(value, Call):
                function = {"name": value.name, "arguments": value.arguments}
                call = {"id": value.id, "type": "function", "function": function, **fields}
                message.setdefault("tool_calls", []).append(call)
        messages.append(message)
        for made in turn.calls:
            result = made.labelled_result
            messages.append({"role": "tool", "tool_call_id": made.id, "content": result})

    def open(self, client: openai.AsyncOpenAI, **request: Any) -> Any:
        return client.chat.completions.with_streaming_response.create(messages=[], **request)

    async def send(self, client: Any, body: Json) -> None:
        try:
            await super().send(client, body)
        except (openai.APIError, AttemptError) as error:
            # Groq checks arguments itself. Its refusal holds the call, which goes on as any other
            # bad call does, so that the model is told what to correct.
            fields = from_exception(error).fields
            written = fields.get("code") == "tool_use_failed" and fields.get("failed_generation")
            if not (calls := written_calls.read(str(written or ""), self.offered)[0]):
                raise
            self.reply.slots[:] = [slot for slot in self.reply.slots if slot.kind != "call"]
            for name, arguments in calls:
                self.reply.call(name, arguments)
            self.reply.finish = "tool_calls"
        self._calls.finish()

    def read_whole(self, response: Json) -> None:
        self._read(response, "message")

    def read_event(self, event: Json) -> None:
        self._read(event, "delta")

    def _read(self, response: Json, key: str) -> None:
        reply = self.reply
        reply.id = reply.id or response.get("id")
        if usage := response.get("usage"):
            reply.usage, reply.cost = _usage(usage), _cost(usage)
        reply.read_tariff(response)
        for url in response.get("citations") or ():
            reply.cite(url if isinstance(url, str) else None, None)
        for choice in (response.get("choices") or [])[:1]:
            self._read_message(choice.get(key) or {})
            if choice.get("error"):
                raise reported(choice)
            if reason := choice.get("finish_reason"):
                reply.finish = "refusal" if reply.detail else reason

    def _read_message(self, message: Json) -> None:
        for name in "reasoning_content", "reasoning":
            if isinstance(text := message.get(name), str) and text:
                self._reasoning[name] = self._reasoning.get(name, "") + text
                self.reply.answer.may_omit_opening_tag = False
        for detail in message.get("reasoning_details") or ():
            self._read_detail(detail)
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        self.reply.write(content)
        self.reply.detail += message.get("refusal") or ""
        for annotation in message.get("annotations") or ():
            cited = annotation.get("url_citation") or {}
            self.reply.cite(cited.get("url"), cited.get("title"))
        for call in message.get("tool_calls") or ():
            self._read_call(call)

    def _read_detail(self, detail: Json) -> None:
        """OpenRouter's signed reasoning, whose text is streamed in fragments."""
        details = self._reasoning.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not (self.streamed and details and same) or "data" in detail:
            details.append(detail)
            return
        for key, value in detail.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value

    def _read_call(self, call: Json) -> None:
        function = call.get("function") or {}
        call_id, name = call.get("id") or "", function.get("name") or ""
        arguments = function.get("arguments") or ""
        arguments = arguments if isinstance(arguments, str) else to_text(arguments)
        if self.streamed:
            slot = self._calls.add(call.get("index"), call_id, name, arguments)
        else:
            slot = self.reply.call(name, arguments, call_id)
        if extra := call.get("extra_content"):
            slot.fields["extra_content"] = extra


def _cost(usage: Json) -> float | None:
    """What OpenRouter charged, and what the provider did if the user's own key was used."""
    if not isinstance(cost := usage.get("cost"), int | float):
        return None
    upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost")
    return float(cost + (upstream or 0) if usage.get("is_byok") else cost)


def _usage(usage: Json) -> Usage:
    prompt = count(usage, "prompt_tokens")
    cached = count(usage, "prompt_tokens_details", "cached_tokens")
    return Usage(
        input_tokens=prompt,
        # Some servers count reasoning only in the total.
        output_tokens=max(count(usage, "completion_tokens"), count(usage, "total_tokens") - prompt),
        cache_read_tokens=cached or count(usage, "prompt_cache_hit_tokens"),
        cache_write_tokens=count(usage, "prompt_tokens_details", "cache_write_tokens"),
        reasoning_tokens=count(usage, "completion_tokens_details", "reasoning_tokens"),
    )


def _content(turn: UserTurn) -> str | list[Json]:
    texts = [part for part in turn if isinstance(part, str)]
    return "\n\n".join(texts) if len(texts) == len(turn) else [_part(part) for part in turn]


def _part(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.media_type == PDF:
        return {"type": "file", "file": {"filename": part.name, "file_data": data_url(part)}}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}
