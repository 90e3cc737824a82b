"""Chat Completions, as OpenAI, DeepSeek and other compatible servers speak it."""

import time
from collections.abc import Iterator, Mapping

from handloom.testing.provider import seals
from handloom.testing.provider.answers import Call
from handloom.testing.provider.errors import ApiError
from handloom.testing.provider.families import is_deepseek, is_openai
from handloom.testing.provider.reply import Reply, argument_pieces
from handloom.testing.provider.request import Json, Message, Request, as_arguments, as_text
from handloom.testing.provider.wire.openai import STREAM_ERROR, error_body, read_content
from handloom.testing.provider.wire.sse import PAUSE, data

_FINISH = {"stop": "stop", "refusal": "stop", "length": "length", "safety": "content_filter"}


def read(path: str, headers: Mapping[str, str], body: Json) -> Request:
    system, messages = [], []
    for message in body["messages"]:
        role = message["role"]
        text, media = read_content(message.get("content"))
        if role in ("system", "developer"):
            system.append(text)
        else:
            calls = [_read_call(call) for call in message.get("tool_calls") or ()]
            messages.append(Message(role, text, calls, media, message.get("tool_call_id")))
    functions = [tool["function"] for tool in body.get("tools") or ()]
    # Other servers know only the older name, and ignore the newer one.
    limit = body.get("max_completion_tokens") if is_openai(body["model"]) else None
    return Request(
        api="chat",
        model=body["model"],
        system="\n".join(system),
        messages=messages,
        tool_schemas={function["name"]: function.get("parameters") or {} for function in functions},
        output_schema=(body.get("response_format") or {}).get("json_schema", {}).get("schema"),
        stream=bool(body.get("stream")),
        max_output_tokens=body.get("max_tokens") if limit is None else limit,
        path=path,
        headers=headers,
        body=body,
    )


def write(request: Request, reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": None, "refusal": None}
    message[_text_field(reply)] = reply.text or (None if reply.calls else "")
    message |= _reasoning(request, reply)
    if reply.calls:
        message["tool_calls"] = [
            _call(reply, index, as_text(call.arguments)) for index, call in enumerate(reply.calls)
        ]
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish(reply)}
    head = _head(request, reply, "chat.completion")
    return {**head, "choices": [choice], "usage": _usage(request, reply)}


def stream(request: Request, reply: Reply) -> Iterator[bytes]:
    head = _head(request, reply, "chat.completion.chunk")

    def chunk(delta: Json, finish: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
        return data({**head, "choices": [choice]})

    yield chunk({"role": "assistant", "content": "" if reply.text else None})
    for field, thought in _reasoning(request, reply).items():
        first, space, rest = thought.partition(" ")
        yield chunk({"content": None, field: first}) + chunk({"content": None, field: space + rest})
    for word in reply.words:
        yield PAUSE + chunk({_text_field(reply): word})
    for index, call in enumerate(reply.calls):
        yield chunk({"tool_calls": [{"index": index, **_call(reply, index, "")}]})
        for piece in argument_pieces(call):
            yield PAUSE + chunk(
                {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
            )
    yield PAUSE + chunk({}, _finish(reply))
    if (request.body.get("stream_options") or {}).get("include_usage"):
        yield data({**head, "choices": [], "usage": _usage(request, reply)})
    yield b"data: [DONE]\n\n"


def stream_error(sent: bytes) -> bytes:
    return data(error_body(ApiError(500, STREAM_ERROR)))


def error(error: ApiError) -> tuple[int, Json]:
    return error.status, error_body(error)


def overflow(request: Request, window: int) -> ApiError:
    message = (
        f"This model's maximum context length is {window} tokens. However, your messages resulted "
        f"in {request.input_tokens} tokens. Please reduce the length of the messages."
    )
    code = "context_length_exceeded" if is_openai(request.model) else None
    return ApiError(400, message, code, "messages")


def _read_call(call: Json) -> Call:
    function = call["function"]
    return Call(function["name"], as_arguments(function["arguments"]), call["id"])


def _head(request: Request, reply: Reply, kind: str) -> Json:
    created = int(time.time())
    return {
        "id": f"chatcmpl-{reply.id}",
        "object": kind,
        "created": created,
        "model": request.model,
    }


def _text_field(reply: Reply) -> str:
    return "refusal" if reply.finish == "refusal" else "content"


def _reasoning(request: Request, reply: Reply) -> dict[str, str]:
    shown = reply.reasons and is_deepseek(request.model)
    return {"reasoning_content": seals.reasoning_content(request.model)} if shown else {}


def _call(reply: Reply, index: int, arguments: str) -> Json:
    function = {"name": reply.calls[index].name, "arguments": arguments}
    return {"id": reply.call_id(index, "call"), "type": "function", "function": function}


def _finish(reply: Reply) -> str:
    return "tool_calls" if reply.calls and reply.finish == "stop" else _FINISH[reply.finish]


def _usage(request: Request, reply: Reply) -> Json:
    usage = reply.usage
    counts: Json = {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
    if usage.cache_write:
        counts["prompt_tokens_details"]["cache_write_tokens"] = usage.cache_write
    if is_deepseek(request.model):
        counts["prompt_cache_hit_tokens"] = usage.cached
        counts["prompt_cache_miss_tokens"] = usage.input - usage.cached
    return counts
