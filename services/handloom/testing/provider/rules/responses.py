"""What OpenAI Responses refuses."""

from handloom.testing.provider import seals
from handloom.testing.provider.errors import reject
from handloom.testing.provider.request import Json, Request
from handloom.testing.provider.rules import common, openai
from handloom.testing.provider.wire.responses import REASONED_ITEM, input_items

_CHAT_PARAMETERS = (
    *("messages", "max_tokens", "max_completion_tokens", "response_format", "reasoning_effort"),
)
_ID_PREFIXES = {"message": "msg", "function_call": "fc", "reasoning": "rs"}
_INPUT_PARTS = ("input_text", "input_image", "input_file")


def check(request: Request) -> None:
    body = request.body
    openai.check_key(request)
    for name in _CHAT_PARAMETERS:
        if name in body:
            openai.unsupported("parameter", name)
    openai.check_parameters(request)
    common.check_output_limit(request, minimum=16)
    openai.check_tools(request, [t for t in body.get("tools") or () if t["type"] == "function"])
    spec = (body.get("text") or {}).get("format", {})
    inline_system = request.system.removeprefix(body.get("instructions") or "")
    openai.check_format(request, spec.get("type"), spec, inline_system)
    items = input_items(body)
    if not items:
        reject("empty", "One of 'input' or 'previous_response_id' must be provided.", param="input")
    for item in items:
        _check_item(request, item)
    _check_pairing(items)
    _check_turns_are_whole(items)


def _check_item(request: Request, item: Json) -> None:
    kind = item.get("type", "message")
    prefix = _ID_PREFIXES.get(kind, "")
    if item.get("id") and not item["id"].startswith(prefix):
        message = f"Invalid id: {item['id']!r}. Expected an ID that begins with {prefix!r}."
        reject("item-id", message, code="invalid_value")
    if kind == "message":
        common.check_role(item["role"], ("user", "assistant", "system", "developer"))
        spoken = item["role"] == "assistant"
        openai.check_part_types(
            item["content"], ("output_text", "refusal") if spoken else _INPUT_PARTS
        )
    elif kind == "function_call":
        openai.check_call_id(item["call_id"], 64)
    elif kind == "function_call_output":
        openai.check_part_types(item["output"], _INPUT_PARTS)
    elif kind == "reasoning":
        _check_reasoning(request, item)


def _check_reasoning(request: Request, item: Json) -> None:
    if "summary" not in item:
        reject("reasoning-summary", "Missing required parameter: 'summary'.", param="input")
    encrypted = item.get("encrypted_content")
    if encrypted is None:
        if request.body.get("store") is False or not REASONED_ITEM.fullmatch(item["id"]):
            message = (
                f"Item with id {item['id']!r} not found. "
                "Items are not persisted when `store` is set to false."
            )
            reject("reasoning-not-stored", message, status=404, param="input")
    elif encrypted != seals.encrypted_reasoning(request.model, item["id"]):
        message = f"The encrypted content for item {item['id']} could not be verified."
        reject("signature", message, code="invalid_encrypted_content")


def _check_pairing(items: list[Json]) -> None:
    waiting: list[str] = []
    for item in items:
        kind = item.get("type")
        if kind == "function_call":
            waiting.append(item["call_id"])
        elif kind == "function_call_output":
            if item["call_id"] not in waiting:
                message = f"No tool call found for function call output {item['call_id']}."
                reject("orphan-result", message, param="input")
            waiting.remove(item["call_id"])
    if waiting:
        message = f"No tool output found for function call {waiting[0]}."
        reject("unanswered-call", message, param="input")


def _check_turns_are_whole(items: list[Json]) -> None:
    seen: set[str] = set()
    for item, following in zip(items, [*items[1:], {}], strict=True):
        item_id, kind = item.get("id"), item.get("type", "message")
        if not item_id:
            continue
        if item_id in seen:
            reject("duplicate-item", f"Duplicate item found with id {item_id}.", param="input")
        seen.add(item_id)
        if not (own := REASONED_ITEM.fullmatch(item_id)):
            continue
        lacking = f"Item {item_id!r} of type {kind!r} was provided without its required"
        if kind == "reasoning":
            if not (following.get("id") or "").endswith(f"_{own['turn']}r1"):
                reject("orphan-reasoning", f"{lacking} following item.", param="input")
        elif (reasoning := f"rs_{own['turn']}r0") not in seen:
            reject(
                "missing-reasoning", f"{lacking} 'reasoning' item: {reasoning!r}.", param="input"
            )
