"""What Chat Completions refuses: at OpenAI, at DeepSeek, and under a strict chat template."""

from itertools import pairwise

from handloom.testing.provider import families, seals
from handloom.testing.provider.errors import reject
from handloom.testing.provider.request import Json, Message, Request
from handloom.testing.provider.rules import common, openai

_ROLES = ("system", "user", "assistant", "tool")
_PARTS = {"user": ("text", "image_url", "file", "input_audio"), "assistant": ("text", "refusal")}


def check(request: Request) -> None:
    body = request.body
    at_openai, at_deepseek = families.is_openai(request.model), families.is_deepseek(request.model)
    if at_openai or at_deepseek:
        openai.check_key(request)
    for name in ("messages", "tools"):
        if body.get(name) == []:
            reject("empty", f"Invalid {name!r}: empty array.", code="empty_array", param=name)
    if body.get("stream_options") and not request.stream:
        reject("stream-options", "'stream_options' is only allowed when 'stream' is enabled.")
    common.check_output_limit(request)
    openai.check_tools(request, [tool["function"] for tool in body.get("tools") or ()])
    output = body.get("response_format") or {}
    openai.check_format(request, output.get("type"), output.get("json_schema", {}), request.system)
    for message in body["messages"]:
        common.check_role(message["role"], (*_ROLES, "developer") if at_openai else _ROLES)
        _check_message(request, message)
    _check_pairing(body["messages"])
    if at_openai:
        _check_openai(request)
    elif at_deepseek:
        _check_deepseek(request)
    else:
        _check_template(request)
    media = {kind for message in request.messages for kind in message.media}
    if families.is_ollama(request.model) and media & {"application/pdf", "image/gif"}:
        reject(
            "media-type",
            "invalid message format" if "application/pdf" in media else "invalid image input",
        )


def _check_message(request: Request, message: Json) -> None:
    content, calls = message.get("content"), message.get("tool_calls")
    if calls == []:
        reject("empty", "Invalid 'tool_calls': empty array.", code="empty_array")
    if content == [] or (content is None and not calls and not message.get("refusal")):
        reject("empty", "Invalid value for 'content': expected a string, got null.")
    openai.check_part_types(content, _PARTS.get(message["role"], ("text",)))
    thought = message.get("reasoning_content")
    if thought and thought != seals.reasoning_content(request.model):
        reject("signature", "The `reasoning_content` was altered, or is another model's.")


def _check_pairing(messages: list[Json]) -> None:
    waiting: list[str] = []
    for message in [*messages, {"role": "end"}]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                reject(
                    "orphan-result",
                    "Invalid parameter: messages with role 'tool' must be a response to a "
                    "preceding message with 'tool_calls'.",
                    param="messages",
                )
            waiting.remove(message["tool_call_id"])
        elif waiting:
            reject(
                "unanswered-call",
                "An assistant message with 'tool_calls' must be followed by tool messages "
                "responding to each 'tool_call_id'. The following tool_call_ids did not have "
                f"response messages: {', '.join(waiting)}",
                param="messages",
            )
        elif calls := message.get("tool_calls"):
            waiting = [call["id"] for call in calls]
            if len(set(waiting)) < len(waiting):
                reject("duplicate-call-id", "Duplicate value for 'tool_call_id'.", param="messages")


def _check_openai(request: Request) -> None:
    model = request.model
    openai.check_parameters(request)
    if request.body.get("max_tokens") is not None and families.is_openai_reasoner(model):
        openai.unsupported("parameter", "max_tokens")
    version = families.version(model)
    refuses_tools = version >= ((5, 4) if families.openai_effort(request) else (5, 6))
    if request.tools and model.startswith("gpt-") and refuses_tools and families.reasons(request):
        reject(
            "tools-with-reasoning",
            f"Function tools with reasoning_effort are not supported for {model} in "
            "/v1/chat/completions. Please use /v1/responses instead.",
            param="reasoning_effort",
        )
    for message in request.messages:
        for call in message.calls:
            openai.check_call_id(call.id or "", 40)


def _check_deepseek(request: Request) -> None:
    body = request.body
    if request.output_schema is not None:
        reject("output-format", "This response_format type is unavailable now.")
    if not families.reasons(request):
        return
    if body.get("tool_choice") not in (None, "auto", "none"):
        reject("forced-tool", "Thinking mode does not support this tool_choice.")
    spoken = (message for message in body["messages"] if message["role"] == "assistant")
    if request.tools and any(message.get("reasoning_content") is None for message in spoken):
        reject(
            "missing-reasoning",
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )


def _check_template(request: Request) -> None:
    if any(message["role"] == "system" for message in request.body["messages"][1:]):
        reject("system-position", "System message must be at the beginning.")
    # An assistant turn at either end makes a conversation start and end on the other side.
    edge = Message("assistant")
    for before, after in pairwise([edge, *request.messages, edge]):
        if before.role == after.role != "tool":
            reject("alternation", "Conversation roles must alternate user/assistant/user/...")
