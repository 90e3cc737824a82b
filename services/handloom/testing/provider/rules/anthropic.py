"""What Anthropic Messages refuses."""

import re
from itertools import groupby
from operator import itemgetter

from handloom.testing.provider import families, seals
from handloom.testing.provider.errors import reject
from handloom.testing.provider.request import Json, Request
from handloom.testing.provider.rules import common, images, schemas

_CALL_ID = re.compile(r"[a-zA-Z0-9_-]+")
_STRICTER_VERSION = "2026-10-21"
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_EFFORTS = (None, "low", "medium", "high", "xhigh", "max")
_NOT_FROM = {
    "user": ("tool_use", *seals.THINKING_BLOCKS),
    "assistant": ("tool_result", "image", "document"),
}

_Turn = tuple[str, list[Json]]


def check(request: Request) -> None:
    if not (request.headers.get("x-api-key") or common.has_bearer_key(request)):
        reject("key", "x-api-key header is required", status=401)
    if "anthropic-version" not in request.headers:
        reject("version", "anthropic-version: header is required")
    _check_parameters(request)
    _check_tools(request)
    turns = _turns(request.body["messages"])
    paused = turns[-1][1][-1]["type"].endswith(("_tool_use", "_tool_result"))
    if turns[-1][0] == "assistant" and not paused and families.version(request.model) >= (4, 6):
        reject(
            "last-turn",
            "This model does not support assistant message prefill. "
            "The conversation must end with a user message.",
        )
    _check_blocks(request, turns)
    _check_pairing(turns)
    _check_server_tools(turns)
    images.check([block for _, blocks in turns for block in blocks])
    _check_thinking(request, turns)


def _thinking_type(request: Request) -> str | None:
    kind: str | None = (request.body.get("thinking") or {}).get("type")
    return kind


def _check_parameters(request: Request) -> None:
    body, thinking = request.body, _thinking_type(request)
    if request.max_output_tokens is None:
        reject("output-limit", "max_tokens: Field required")
    common.check_output_limit(request)
    for name in ("temperature", "top_p", "top_k"):
        if name in body and request.headers["anthropic-version"] >= _STRICTER_VERSION:
            reject("sampling", f"{name}: Extra inputs are not permitted")
    if (effort := (body.get("output_config") or {}).get("effort")) not in _EFFORTS:
        reject("effort", f"This model does not support effort level {effort!r}.")
    if thinking in ("enabled", "disabled") and families.always_thinks(request.model):
        reject("thinking-mode", f'"thinking.type.{thinking}" is not supported for this model.')
    if thinking == "enabled" and not 1024 <= body["thinking"]["budget_tokens"] < body["max_tokens"]:
        reject("thinking-budget", "budget_tokens must be at least 1024 and below `max_tokens`.")
    if request.output_schema is not None:
        common.check_schema("output_config.format", schemas.anthropic_strict(request.output_schema))


def _check_tools(request: Request) -> None:
    tools = request.body.get("tools") or ()
    common.check_names(request, (tool["name"] for tool in tools), common.PLAIN_NAME)
    for tool in tools:
        if tool.get("type", "custom") == "custom" and tool["input_schema"].get("type") != "object":
            reject("schema", f"tools.{tool['name']}.input_schema.type: Input should be 'object'")
        common.check_schema(
            f"tool {tool['name']!r}", schemas.anthropic_tool(tool.get("input_schema", {}))
        )
        if tool.get("strict"):
            faults = schemas.anthropic_strict(tool["input_schema"])
            common.check_schema(f"tool {tool['name']!r}", faults)
    # Some deployments accept this and some do not, so a portable client cannot rely on it.
    if not tools and any(message.calls for message in request.messages):
        reject("no-tools", "Requests which include `tool_use` blocks must define `tools`.")
    choice = request.body.get("tool_choice") or {}
    if choice.get("type") in ("any", "tool"):
        common.check_choice(request, [choice["name"]] if choice["type"] == "tool" else [])
        if families.always_thinks(request.model) or _thinking_type(request) == "enabled":
            reject("forced-tool", 'tool_choice: "tool" and "any" are not supported with thinking.')


def _turns(messages: list[Json]) -> list[_Turn]:
    """The API merges consecutive messages of one role."""
    if not messages:
        reject("empty", "messages: at least one message is required")
    turns = []
    for role, group in groupby(messages, itemgetter("role")):
        common.check_role(role, ("user", "assistant"))
        blocks = []
        for message in group:
            if not message["content"]:
                reject("empty", "messages: all messages must have non-empty content")
            blocks += seals.content_blocks(message["content"])
        turns.append((role, blocks))
    return turns


def _check_blocks(request: Request, turns: list[_Turn]) -> None:
    body = request.body
    system = seals.content_blocks(body.get("system") or [])
    markers = sum(bool(part.get("cache_control")) for part in [body, *(body.get("tools") or ())])
    for role, blocks in [("user", system), *turns]:
        for block in blocks:
            kind = block["type"]
            if block.get("cache_control"):
                markers += 1
            if kind in _NOT_FROM[role] or (
                role == "user" and kind == "text" and block.get("citations")
            ):
                reject("content-type", f"This `{kind}` block is not permitted in {role} turns.")
            if kind == "text":
                _check_text(block)
            elif kind == "tool_result":
                _check_result(block)
            elif kind == "tool_use" and not isinstance(block["input"], dict):
                reject("arguments", "tool_use.input: Input should be a valid dictionary")
    if markers > 4:
        message = f"A maximum of 4 blocks with cache_control may be provided. Found {markers}."
        reject("cache-markers", message)


def _check_text(block: Json) -> None:
    if not block["text"].strip():
        reject("empty", "messages: text content blocks must contain non-whitespace text")


def _check_result(block: Json) -> None:
    content = block.get("content")
    if block.get("is_error") and not content:
        reject("empty", "tool_result: content cannot be empty if `is_error` is true")
    for inner in content if isinstance(content, list) else ():
        if inner["type"] == "text":
            _check_text(inner)


def _check_pairing(turns: list[_Turn]) -> None:
    used: set[str] = set()
    waiting: list[str] = []
    for _, blocks in [*turns, ("end", [])]:
        answering = True
        called = []
        for block in blocks:
            kind = block["type"]
            answering = answering and kind == "tool_result"
            if kind == "tool_use":
                called.append(_new_call_id(block["id"], used))
            elif kind == "tool_result" and block["tool_use_id"] not in waiting:
                reject(
                    "orphan-result",
                    "unexpected `tool_use_id` found in `tool_result` blocks: "
                    + block["tool_use_id"],
                )
            elif answering:
                waiting.remove(block["tool_use_id"])
        if waiting:
            reject(
                "unanswered-call",
                "`tool_use` ids were found without `tool_result` blocks immediately after: "
                + ", ".join(waiting),
            )
        waiting = called


def _check_server_tools(turns: list[_Turn]) -> None:
    """Only a paused turn, at the very end, may hold a server tool's call without its result."""
    for turn in turns:
        used = {block["id"] for block in turn[1] if block["type"] == "server_tool_use"}
        answered = {b["tool_use_id"] for b in turn[1] if b["type"] == "web_search_tool_result"}
        results = {block.get("tool_use_id") for block in turn[1]}
        waits = turn is turns[-1] or any(block["type"] == "tool_use" for block in turn[1])
        if answered - used or (used - results and not waits):
            reject("server-tool", "`server_tool_use` and its result block must come together.")


def _new_call_id(call_id: str, used: set[str]) -> str:
    if not _CALL_ID.fullmatch(call_id):
        reject("call-id", f"tool_use.id: String should match pattern '^{_CALL_ID.pattern}$'")
    if call_id in used:
        reject("duplicate-call-id", "`tool_use` ids must be unique")
    used.add(call_id)
    return call_id


def _check_thinking(request: Request, turns: list[_Turn]) -> None:
    if _thinking_type(request) == "enabled" and request.results:
        # A run of calls and results is one turn, and only its first step has to think.
        opening = len(turns) - 2
        while opening > 1 and turns[opening - 1][1][0]["type"] == "tool_result":
            opening -= 2
        first = turns[opening][1][0]["type"]
        if first not in seals.THINKING_BLOCKS:
            reject(
                "missing-reasoning", f"Expected `thinking` or `redacted_thinking`, found `{first}`."
            )
    binding = (request.body.get("thinking") or {}).get("block_binding")
    if binding and _BINDING_BETA not in request.headers.get("anthropic-beta", ""):
        reject("parameter", "thinking.block_binding: Extra inputs are not permitted")
    lenient = binding and binding.get("prefix_mismatch_behavior") == "drop_block"
    bound = families.binds_thinking(request.model) and not lenient
    for block, prefix in seals.conversation_prefixes(request.body):
        if block is None:
            continue
        signature = block.get("signature", "")
        signed_prefix = signature[seals.SEAL_LENGTH :]
        text = block.get("thinking", "")
        if signature != seals.thinking_signature(request.model, text, signed_prefix):
            reject("signature", "Invalid `signature` in `thinking` block")
        if bound and signed_prefix != prefix:
            reject(
                "thinking-binding",
                "Invalid `signature` in `thinking` block. The block is bound to a different "
                "conversation. Remove the block.",
            )
