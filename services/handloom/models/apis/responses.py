"""OpenAI's Responses API."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import openai

from handloom.models.adapter import Json, count
from handloom.models.apis.openai_sdk import OpenAIAdapter, data_url
from handloom.models.errors import ErrorKind
from handloom.models.request.media import PDF
from handloom.models.request.turns import Call, Part, ReplyTurn
from handloom.models.response.failures import reported
from handloom.models.response.reply import Charge, Slot
from handloom.models.text import blank
from handloom_contracts.messages import Usage


class Responses(OpenAIAdapter):
    media_in_results = True
    finishes: ClassVar[Mapping[str, ErrorKind | None]] = {
        "completed": None,
        "max_output_tokens": "truncated",
        "content_filter": "blocked",
        "refusal": "refused",
        "reasoning_deadline_exceeded": "timeout",
    }
    # The items read so far, and whether the text of the next has come as deltas.
    _done = 0
    _writing = False

    def render(self) -> Json:
        items: list[Json] = []
        for turn in self.turns():
            if isinstance(turn, ReplyTurn):
                self._render_reply(turn, items)
            else:
                items.append({"role": "user", "content": _content(turn)})
        body: Json = {"input": items, "store": False, "max_output_tokens": self.model.output_limit}
        if output := self.output_format():
            body["text"] = {"format": {"type": "json_schema", **output}}
        if system := self.system(enforced=bool(output)):
            body["instructions"] = system
        if self.prompt.tools:
            body["tools"] = self.tools("parameters", type="function", strict=False)
        if self.model.reasoning_effort:
            body["reasoning"] = {"effort": self.model.reasoning_effort}
        return body

    def _render_reply(self, turn: ReplyTurn, items: list[Json]) -> None:
        for value, fields in turn.pieces(self.origin):
            if value is None:
                items.append(fields)
            elif isinstance(value, Call):
                call = {"call_id": value.id, "name": value.name, "arguments": value.arguments}
                items.append({"type": "function_call", **call, **fields})
            elif "id" in fields:
                content = [{"type": "output_text", "text": value, "annotations": []}]
                message = {"role": "assistant", "status": "completed", "content": content}
                items.append({"type": "message", **message, **fields})
            elif not blank(value):
                items.append({"role": "assistant", "content": value, **fields})
        for made in turn.calls:
            output = _content([made.labelled_result, *made.media])
            items.append({"type": "function_call_output", "call_id": made.id, "output": output})

    def open(self, client: openai.AsyncOpenAI, **request: Any) -> Any:
        return client.responses.with_streaming_response.create(**request)

    def read_event(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta":
                if not self._writing:
                    self._start_text()
                    self._writing = True
                self.reply.write(event["delta"])
            case "response.output_item.done":
                self._read_item(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self.read_whole(event["response"])

    def read_whole(self, response: Json) -> None:
        reply = self.reply
        reply.id = response.get("id")
        reply.read_tariff(response)
        if usage := response.get("usage"):
            reply.usage = Usage(
                input_tokens=count(usage, "input_tokens"),
                output_tokens=count(usage, "output_tokens"),
                cache_read_tokens=count(usage, "input_tokens_details", "cached_tokens"),
                cache_write_tokens=count(usage, "input_tokens_details", "cache_write_tokens"),
                reasoning_tokens=count(usage, "output_tokens_details", "reasoning_tokens"),
            )
            searches = sum(i["type"] == "web_search_call" for i in response.get("output") or ())
            reply.charges = [Charge(reply.usage, web_searches=searches)]
        for item in (response.get("output") or [])[self._done :]:
            self._read_item(item)
        if response.get("error"):
            raise reported(response)
        reason = (response.get("incomplete_details") or {}).get("reason")
        reply.finish = reply.finish or reason or response.get("status")
        self._keep_what_can_go_back()

    def _start_text(self) -> Slot:
        self.reply.paragraph()
        return self.reply.add("text")

    def _read_item(self, item: Json) -> None:
        reply = self.reply
        kept = {key: item[key] for key in ("id", "phase") if item.get(key)}
        if item["type"] == "message":
            slot = reply.slots[-1] if self._writing else self._start_text()
            slot.fields = kept
            for part in item.get("content") or ():
                if part["type"] == "refusal":
                    reply.finish, reply.detail = "refusal", part["refusal"]
                elif not self._writing:
                    reply.write(part.get("text") or "")
                for cited in part.get("annotations") or ():
                    reply.cite(cited.get("url"), cited.get("title") or cited.get("filename"))
            self._writing = False
        elif item["type"] == "function_call":
            arguments = item.get("arguments") or ""
            reply.call(item["name"], arguments, item.get("call_id") or "").fields = kept
        else:
            reply.add("opaque").fields = item
        self._done += 1

    def _keep_what_can_go_back(self) -> None:
        """Reasoning goes back whole, with the ids of what follows it, or neither does."""
        slots = self.reply.slots
        while slots and slots[-1].kind == "opaque":
            slots.pop()
        reasoning = [slot.fields for slot in slots if slot.fields.get("type") == "reasoning"]
        if not reasoning or not all(item.get("encrypted_content") for item in reasoning):
            slots[:] = [slot for slot in slots if slot.kind != "opaque"]
            for slot in slots:
                slot.fields.pop("id", None)


def _content(parts: Sequence[Part]) -> str | list[Json]:
    if len(parts) == 1 and isinstance(parts[0], str):
        return parts[0]
    return [_part(part) for part in parts]


def _part(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.media_type == PDF:
        return {"type": "input_file", "filename": part.name, "file_data": data_url(part)}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
