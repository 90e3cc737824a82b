"""Gemini's generateContent."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from pydantic.alias_generators import to_camel

from handloom.testing.provider import seals
from handloom.testing.provider.answers import Call
from handloom.testing.provider.errors import ApiError
from handloom.testing.provider.reply import THOUGHT, Reply
from handloom.testing.provider.request import Json, Message, Request, as_text
from handloom.testing.provider.wire.sse import PAUSE, data

_FINISH = {
    "stop": "STOP",
    "length": "MAX_TOKENS",
    "refusal": "PROHIBITED_CONTENT",
    "safety": "SAFETY",
}
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    504: "DEADLINE_EXCEEDED",
}
_RPC = "type.googleapis.com/google.rpc."
_camel = lru_cache(maxsize=256)(to_camel)


def fields(value: Json | None) -> Json:
    """An object's fields in camel case. The API takes either case, and the SDK sends both."""
    return {_camel(key): field for key, field in (value or {}).items() if field is not None}


def declarations(body: Json) -> list[Json]:
    tools = map(fields, body.get("tools") or ())
    return [fields(function) for tool in tools for function in tool.get("functionDeclarations", ())]


def read(path: str, headers: Mapping[str, str], body: Json) -> Request:
    model, _, method = path.partition("/models/")[2].rpartition(":")
    top = fields(body)
    config = fields(top.get("generationConfig"))
    system = top.get("systemInstruction", {}).get("parts", ())
    return Request(
        api="gemini",
        model=model,
        system="\n".join(part["text"] for part in system),
        messages=[message for content in body["contents"] for message in _read_content(content)],
        tool_schemas={
            function["name"]: function.get("parametersJsonSchema") or function.get("parameters", {})
            for function in declarations(body)
        },
        output_schema=config.get("responseJsonSchema", config.get("responseSchema")),
        stream=method == "streamGenerateContent",
        max_output_tokens=config.get("maxOutputTokens"),
        path=path,
        headers=headers,
        body=body,
    )


def write(request: Request, reply: Reply) -> Json:
    calls = _calls(request, reply)
    text = [{"text": reply.text}] if reply.text else []
    if text and not calls:
        text = [_signed(request, reply, text[0])]
    return _response(request, reply, [*_thoughts(request, reply), *text, *calls], last=True)


def stream(request: Request, reply: Reply) -> Iterator[bytes]:
    for part in _thoughts(request, reply):
        yield data(_response(request, reply, [part]))
    calls = _calls(request, reply)
    for part in [*({"text": word} for word in reply.words), *calls]:
        yield PAUSE + data(_response(request, reply, [part]))
    ending = [{"text": ""}] if reply.finish == "stop" else []
    if ending and not calls:
        ending = [_signed(request, reply, ending[0])]
    yield PAUSE + data(_response(request, reply, ending, last=True))


def stream_error(sent: bytes) -> bytes:
    return data(error(ApiError(503, "The model is overloaded. Please try again later."))[1])


def error(error: ApiError) -> tuple[int, Json]:
    details: list[Json] = []
    if error.status == 429:
        period = "Day" if error.quota else "Minute"
        violation = {"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel"}
        details.append({"@type": f"{_RPC}QuotaFailure", "violations": [violation]})
    if error.retry_after is not None:
        details.append({"@type": f"{_RPC}RetryInfo", "retryDelay": f"{error.retry_after:g}s"})
    fallback = "UNAVAILABLE" if error.status >= 500 else "INVALID_ARGUMENT"
    body = {
        "code": error.status,
        "message": error.message,
        "status": _STATUSES.get(error.status, fallback),
    }
    return error.status, {"error": body | ({"details": details} if details else {})}


def overflow(request: Request, window: int) -> ApiError:
    return ApiError(
        400,
        f"The input token count ({request.input_tokens}) exceeds the maximum number of tokens "
        f"allowed ({window}).",
    )


def _read_content(content: Json) -> Iterator[Message]:
    texts, calls, media = [], [], []
    for part in map(fields, content.get("parts") or ()):
        if "text" in part and not part.get("thought"):
            texts.append(part["text"])
        elif call := part.get("functionCall"):
            calls.append(Call(call["name"], call.get("args") or {}, call.get("id")))
        elif result := part.get("functionResponse"):
            yield _read_result(result)
        elif file := part.get("inlineData") or part.get("fileData"):
            media.append(fields(file).get("mimeType", "application/octet-stream"))
    if texts or calls or media:
        if content.get("role") == "model":
            yield Message("assistant", "".join(texts), calls, media)
        else:
            yield Message("user", "\n".join(texts), calls, media)


def _read_result(result: Json) -> Message:
    response = value = result["response"]
    failed = isinstance(response, dict) and "error" in response
    if isinstance(response, dict) and len(response) == 1:
        value = response.get("error" if failed else "output", response)
    return Message("tool", as_text(value), call_id=result.get("id"), is_error=failed)


def _thoughts(request: Request, reply: Reply) -> list[Json]:
    config = fields(fields(request.body).get("generationConfig"))
    shown = reply.reasons and fields(config.get("thinkingConfig")).get("includeThoughts")
    return [{"text": THOUGHT, "thought": True}] if shown else []


def _calls(request: Request, reply: Reply) -> list[Json]:
    if reply.finish == "length":
        return []
    parts = []
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "args": reply.arguments_object(index)}
        part = {"functionCall": function | ({"id": call.id} if call.id else {})}
        parts.append(part if index else _signed(request, reply, part))
    return parts


def _signed(request: Request, reply: Reply, part: Json) -> Json:
    signature = seals.thought_signature(request.model, part)
    return part | {"thoughtSignature": signature} if reply.reasons else part


def _response(request: Request, reply: Reply, parts: list[Json], *, last: bool = False) -> Json:
    candidate: Json = {"content": {"role": "model"}, "index": 0}
    if parts:
        candidate["content"]["parts"] = parts
    if last:
        candidate["finishReason"] = _FINISH[reply.finish]
    usage = reply.usage
    answer = usage.output - usage.reasoning
    if not last:
        answer = min(answer, 1)
    counts = {
        "promptTokenCount": usage.input,
        "cachedContentTokenCount": usage.cached,
        "candidatesTokenCount": answer,
        "thoughtsTokenCount": usage.reasoning,
        "totalTokenCount": usage.input + usage.reasoning + answer,
    }
    return {
        "candidates": [candidate],
        "usageMetadata": {name: tokens for name, tokens in counts.items() if tokens},
        "modelVersion": request.model,
        "responseId": reply.id,
    }
