"""OpenAI Responses."""

import re
import time
from collections.abc import Iterator, Mapping
from itertools import count

from handloom.testing.provider import seals
from handloom.testing.provider.answers import Call
from handloom.testing.provider.errors import ApiError
from handloom.testing.provider.reply import THOUGHT, Reply, argument_pieces
from handloom.testing.provider.request import Json, Message, Request, as_arguments, as_text
from handloom.testing.provider.wire.openai import STREAM_ERROR, error_body, read_content
from handloom.testing.provider.wire.sse import PAUSE, event

# The items of a turn that reasoned share an id, so that the rules can tell what belongs together.
REASONED_ITEM = re.compile(r"(?:rs|msg|fc)_(?P<turn>[0-9a-f]{24})r(?P<position>\d+)")
_INCOMPLETE = {"length": "max_output_tokens", "safety": "content_filter"}

_Event = tuple[str, Json]


def input_items(body: Json) -> list[Json]:
    items = body["input"]
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def read(path: str, headers: Mapping[str, str], body: Json) -> Request:
    system = [body["instructions"]] if body.get("instructions") else []
    messages: list[Message] = []
    for item in input_items(body):
        kind = item.get("type", "message")
        if kind == "message":
            text, media = read_content(item["content"])
            if item["role"] in ("system", "developer"):
                system.append(text)
            else:
                messages.append(Message(item["role"], text, media=media))
        elif kind == "function_call":
            if not messages or messages[-1].role != "assistant":
                messages.append(Message("assistant"))
            call = Call(item["name"], as_arguments(item["arguments"]), item["call_id"])
            messages[-1].calls = [*messages[-1].calls, call]
        elif kind == "function_call_output":
            text, media = read_content(item["output"])
            messages.append(Message("tool", text, media=media, call_id=item["call_id"]))
    functions = [tool for tool in body.get("tools") or () if tool["type"] == "function"]
    return Request(
        api="responses",
        model=body["model"],
        system="\n".join(system),
        messages=messages,
        tool_schemas={function["name"]: function.get("parameters") or {} for function in functions},
        output_schema=(body.get("text") or {}).get("format", {}).get("schema"),
        stream=bool(body.get("stream")),
        max_output_tokens=body.get("max_output_tokens"),
        path=path,
        headers=headers,
        body=body,
    )


def write(request: Request, reply: Reply) -> Json:
    body, usage = request.body, reply.usage
    incomplete = _INCOMPLETE.get(reply.finish)
    return {
        "id": f"resp_{reply.id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": request.model,
        "status": "incomplete" if incomplete else "completed",
        "incomplete_details": {"reason": incomplete} if incomplete else None,
        "error": None,
        "output": _output(request, reply, "incomplete" if incomplete else "completed"),
        "max_output_tokens": request.max_output_tokens,
        "parallel_tool_calls": body.get("parallel_tool_calls", True),
        "store": body.get("store", True),
        "tool_choice": body.get("tool_choice", "auto"),
        "tools": body.get("tools") or [],
        "usage": {
            "input_tokens": usage.input,
            "input_tokens_details": {
                "cached_tokens": usage.cached,
                "cache_write_tokens": usage.cache_write,
            },
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.input + usage.output,
        },
    }


def stream(request: Request, reply: Reply) -> Iterator[bytes]:
    response = write(request, reply)
    numbers = count()

    def numbered(kind: str, **fields: object) -> bytes:
        return event(f"response.{kind}", sequence_number=next(numbers), **fields)

    started: Json = {
        "status": "in_progress",
        "incomplete_details": None,
        "output": [],
        "usage": None,
    }
    yield numbered("created", response=response | started)
    yield numbered("in_progress", response=response | started)
    for index, item in enumerate(response["output"]):
        yield numbered("output_item.added", output_index=index, item=_begun(item))
        for kind, fields in _item_events(item, reply):
            if kind.endswith(".delta") and item["type"] != "reasoning":
                yield PAUSE
            yield numbered(kind, item_id=item["id"], output_index=index, **fields)
        yield numbered("output_item.done", output_index=index, item=item)
    yield PAUSE + numbered(response["status"], response=response)


def stream_error(sent: bytes) -> bytes:
    number = sent.count(b"\n\n")
    return event(
        "error", code="server_error", message=STREAM_ERROR, param=None, sequence_number=number
    )


def error(error: ApiError) -> tuple[int, Json]:
    unknown_model = error.status == 404 and not error.rule
    return 400 if unknown_model else error.status, error_body(error)


def overflow(request: Request, window: int) -> ApiError:
    message = (
        "Your input exceeds the context window of this model. "
        "Please adjust your input and try again."
    )
    return ApiError(400, message, "context_length_exceeded", "input")


def _output(request: Request, reply: Reply, status: str) -> list[Json]:
    items: list[Json] = []

    def add(prefix: str, kind: str, **fields: object) -> Json:
        item_id = f"{prefix}_{reply.id}{'r' if reply.reasons else 'p'}{len(items)}"
        items.append({"id": item_id, "type": kind, **fields})
        return items[-1]

    if reply.reasons:
        summarised = (request.body.get("reasoning") or {}).get("summary")
        summary = [{"type": "summary_text", "text": THOUGHT}] if summarised else []
        item = add("rs", "reasoning", summary=summary)
        item["encrypted_content"] = seals.encrypted_reasoning(request.model, item["id"])
    if reply.text or (not reply.calls and status == "completed"):
        part: Json = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        if reply.finish == "refusal":
            part = {"type": "refusal", "refusal": reply.text}
        phase = "commentary" if reply.calls else "final_answer"
        add("msg", "message", role="assistant", status=status, phase=phase, content=[part])
    for index, call in enumerate(reply.calls):
        fields = {"call_id": reply.call_id(index, "call"), "arguments": as_text(call.arguments)}
        add("fc", "function_call", name=call.name, status=status, **fields)
    return items


def _begun(item: Json) -> Json:
    if item["type"] == "reasoning":
        # As on the real API, only the finished item's content can be replayed.
        return item | {"summary": [], "encrypted_content": item["encrypted_content"][:12]}
    empty: Json = {"content": []} if item["type"] == "message" else {"arguments": ""}
    return item | empty | {"status": "in_progress"}


def _item_events(item: Json, reply: Reply) -> Iterator[_Event]:
    if item["type"] == "function_call":
        for piece in argument_pieces(Call(item["name"], item["arguments"])):
            yield "function_call_arguments.delta", {"delta": piece}
        yield "function_call_arguments.done", {"arguments": item["arguments"]}
    for part in item.get("summary", ()):
        where: Json = {"summary_index": 0}
        yield "reasoning_summary_part.added", where | {"part": part | {"text": ""}}
        yield "reasoning_summary_text.delta", where | {"delta": part["text"]}
        yield "reasoning_summary_text.done", where | {"text": part["text"]}
        yield "reasoning_summary_part.done", where | {"part": part}
    for part in item.get("content", ()):
        kind, where = part["type"], {"content_index": 0}
        field, extra = (
            ("refusal", where) if kind == "refusal" else ("text", where | {"logprobs": []})
        )
        yield "content_part.added", where | {"part": part | {field: ""}}
        for word in reply.words:
            yield f"{kind}.delta", extra | {"delta": word}
        yield f"{kind}.done", extra | {field: reply.text}
        yield "content_part.done", where | {"part": part}
