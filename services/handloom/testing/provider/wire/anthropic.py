"""Anthropic Messages."""

import secrets
from collections.abc import Iterator, Mapping

from handloom.testing.provider import seals
from handloom.testing.provider.answers import Call
from handloom.testing.provider.errors import ApiError
from handloom.testing.provider.reply import THOUGHT, Reply, argument_pieces
from handloom.testing.provider.request import Json, Message, Request, Role
from handloom.testing.provider.wire.sse import PAUSE, event

_STOP = {
    "pause": "pause_turn",
    "stop": "end_turn",
    "length": "max_tokens",
    "refusal": "refusal",
    "safety": "refusal",
}
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def read(path: str, headers: Mapping[str, str], body: Json) -> Request:
    messages = []
    for message in body["messages"]:
        content = message["content"]
        results = [block for block in seals.content_blocks(content) if _is_result(block)]
        for block in results:
            result = _read_message("tool", block.get("content") or "")
            result.call_id, result.is_error = block["tool_use_id"], bool(block.get("is_error"))
            messages.append(result)
        if len(results) < len(content):
            messages.append(_read_message(message["role"], content))
    return Request(
        api="anthropic",
        model=body["model"],
        system=_read_message("user", body.get("system") or "").text,
        messages=messages,
        tool_schemas={t["name"]: t.get("input_schema", {}) for t in body.get("tools") or ()},
        output_schema=((body.get("output_config") or {}).get("format") or {}).get("schema"),
        stream=bool(body.get("stream")),
        max_output_tokens=body.get("max_tokens"),
        path=path,
        headers=headers,
        body=body,
    )


def write(request: Request, reply: Reply) -> Json:
    last = seals.content_blocks(request.body["messages"][-1]["content"])[-1]
    content: list[Json] = []
    if last["type"] == "server_tool_use":
        content.append({"type": "web_search_tool_result", "tool_use_id": last["id"], "content": []})
    elif reply.reasons:
        content.append(_thinking(request))
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for index, call in enumerate(reply.calls):
        use = {"id": reply.call_id(index, "toolu"), "input": reply.arguments_object(index)}
        content.append({"type": "tool_use", "name": call.name, **use})
    if reply.finish == "pause":
        search = {"id": f"srvtoolu_{reply.id}", "name": "web_search", "input": {"query": "news"}}
        content.append({"type": "server_tool_use", **search})
    stop = "tool_use" if reply.calls and reply.finish == "stop" else _STOP[reply.finish]
    category = "general_harms" if reply.finish == "safety" else None
    usage = reply.usage
    return {
        "id": f"msg_{reply.id}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": content,
        "stop_reason": stop,
        "stop_sequence": None,
        "stop_details": {"type": "refusal", "category": category} if stop == "refusal" else None,
        "usage": {
            "input_tokens": usage.input - usage.cached - usage.cache_write,
            "cache_read_input_tokens": usage.cached,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output,
            "output_tokens_details": {"thinking_tokens": usage.reasoning},
        },
    }


def stream(request: Request, reply: Reply) -> Iterator[bytes]:
    message = write(request, reply)
    ending = {key: message[key] for key in ("stop_reason", "stop_sequence", "stop_details")}
    so_far = message["usage"] | {"output_tokens": 1, "output_tokens_details": None}
    begun: Json = message | dict.fromkeys(ending) | {"content": [], "usage": so_far}
    yield event("message_start", message=begun) + event("ping")
    calls = iter(reply.calls)
    for index, block in enumerate(message["content"]):
        empty: Json
        if block["type"] == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in empty if block[key]]
        elif block["type"] == "text":
            empty = {"text": ""}
            deltas = [{"type": "text_delta", "text": word} for word in reply.words]
        elif block["type"] != "tool_use":
            empty, deltas = {}, []
        else:
            empty = {"input": {}}
            # A call without arguments streams an empty string, not `{}`.
            call = next(calls)
            pieces = argument_pieces(call) if call.arguments else [""]
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield event("content_block_start", index=index, content_block=block | empty)
        for delta in deltas:
            if block["type"] != "thinking":
                yield PAUSE
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    yield PAUSE + event("message_delta", delta=ending, usage=message["usage"])
    yield event("message_stop")


def stream_error(sent: bytes) -> bytes:
    return event("error", error={"type": "overloaded_error", "message": "Overloaded"})


def error(error: ApiError) -> tuple[int, Json]:
    fallback = "api_error" if error.status >= 500 else "invalid_request_error"
    detail: Json = {"type": _ERROR_TYPES.get(error.status, fallback), "message": error.message}
    if error.quota:
        code = {"error_code": "enforced_spend_limit_reached"}
        detail |= {**code, "details": code}
    request_id = f"req_{secrets.token_hex(12)}"
    return error.status, {"type": "error", "error": detail, "request_id": request_id}


def overflow(request: Request, window: int) -> ApiError:
    return ApiError(400, f"prompt is too long: {request.input_tokens} tokens > {window} maximum")


def _is_result(block: Json) -> bool:
    return bool(block["type"] == "tool_result")


def _read_message(role: Role, content: str | list[Json]) -> Message:
    if isinstance(content, str):
        return Message(role, content)
    texts, calls, media = [], [], []
    for block in content:
        kind = block["type"]
        if kind == "text":
            texts.append(block["text"])
        elif kind == "tool_use":
            calls.append(Call(block["name"], block["input"], block["id"]))
        elif kind in ("image", "document"):
            linked = "image/*" if kind == "image" else "application/pdf"
            media.append(block["source"].get("media_type", linked))
    return Message(role, "\n".join(texts), calls, media)


def _thinking(request: Request) -> Json:
    config = request.body.get("thinking") or {}
    shown = config.get("display", "summarized" if config.get("type") == "enabled" else "omitted")
    text = THOUGHT if shown == "summarized" else ""
    *_, (_, prefix) = seals.conversation_prefixes(request.body)
    signature = seals.thinking_signature(request.model, text, prefix)
    return {"type": "thinking", "thinking": text, "signature": signature}
