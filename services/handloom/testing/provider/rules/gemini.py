"""What Gemini's generateContent refuses."""

import base64
import re
from itertools import pairwise

from handloom.testing.provider import families, seals
from handloom.testing.provider.errors import reject
from handloom.testing.provider.request import Json, Request
from handloom.testing.provider.rules import common, schemas
from handloom.testing.provider.wire.gemini import declarations, fields

_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}")
_PLACEHOLDERS = {
    spelling
    for text in ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
    for spelling in (text, base64.b64encode(text.encode()).decode())
}

_Turn = tuple[str, list[Json]]


def check(request: Request) -> None:
    model = request.model
    if not (request.headers.get("x-goog-api-key") or common.has_bearer_key(request)):
        reject(
            "key", "Method doesn't allow unregistered callers. Please use an API key.", status=403
        )
    if model.endswith("-latest") and request.path.startswith("/v1/"):
        reject("version", f"models/{model} is not found for API version v1.", status=404)
    body = fields(request.body)
    _check_config(request, fields(body.get("generationConfig")))
    _check_tools(request, fields(fields(body.get("toolConfig")).get("functionCallingConfig")))
    turns = [_turn(content) for content in body["contents"]]
    if not turns:
        reject("empty", "GenerateContentRequest.contents: contents is not specified")
    refuses_prefill = families.version(model) >= ((3, 5) if "flash-lite" in model else (3, 6))
    if turns[-1][0] == "model" and refuses_prefill:
        reject("last-turn", "Requests ending with a model turn are not supported.")
    _check_pairing(turns)
    _check_signatures(request, turns)


def _check_config(request: Request, config: Json) -> None:
    version = families.version(request.model)
    thinking = fields(config.get("thinkingConfig"))
    common.check_output_limit(request)
    level, budgeted = thinking.get("thinkingLevel", "").upper(), "thinkingBudget" in thinking
    if level and (budgeted or version < (3, 0)):
        reject("thinking-mode", "Thinking level needs Gemini 3, and excludes a thinking budget.")
    if version >= (4, 0) and (budgeted or level == "MINIMAL"):
        reject("thinking-mode", "This thinking setting is not supported for this model.")
    if version >= (4, 0) and config.keys() & {"presencePenalty", "frequencyPenalty"}:
        reject("sampling", "Penalty is not enabled for this model.")
    if request.output_schema is None:
        return
    if config.get("responseMimeType") not in ("application/json", "text/x.enum"):
        reject("output-format", "A response schema needs the mime type 'application/json'.")
    if request.tools and version < (3, 0):
        reject("output-format", "Function calling with a JSON response mime type is unsupported.")
    faults = schemas.gemini_output if "responseJsonSchema" in config else schemas.gemini_openapi
    common.check_schema("the response", faults(request.output_schema))


def _check_tools(request: Request, calling: Json) -> None:
    functions = declarations(request.body)
    common.check_names(request, (function["name"] for function in functions), _NAME)
    for function in functions:
        faults = schemas.gemini_openapi(function.get("parameters", {}))
        common.check_schema(f"function {function['name']!r}", faults)
    if calling:
        common.check_choice(request, calling.get("allowedFunctionNames", ()))


def _turn(content: Json) -> _Turn:
    role = content.get("role") or "user"
    common.check_role(role, ("user", "model"))
    parts = [fields(part) for part in content.get("parts") or ()]
    if not all(parts) or all(part == {"text": ""} for part in parts):
        reject("empty", "GenerateContentRequest.contents.parts must not be empty.")
    return role, parts


def _check_pairing(turns: list[_Turn]) -> None:
    edge: _Turn = ("edge", [])
    calls: list[Json] = []
    for (previous_role, _), (role, parts) in pairwise([edge, *turns, edge]):
        results = [part["functionResponse"] for part in parts if "functionResponse" in part]
        if calls or results:
            _check_results(calls, results, parts)
        calls = [part["functionCall"] for part in parts if "functionCall" in part]
        if calls and (previous_role, role) != ("user", "model"):
            reject(
                "call-position",
                "Please ensure that function call turn comes immediately after a user turn or "
                "after a function response turn.",
            )


def _check_results(calls: list[Json], results: list[Json], parts: list[Json]) -> None:
    if not calls:
        reject(
            "orphan-result",
            "Please ensure that function response turn comes immediately after a function call "
            "turn.",
        )
    if sorted(map(_identity, calls)) != sorted(map(_identity, results)):
        reject(
            "unanswered-call",
            "Please ensure that the number of function response parts is equal to the number of "
            "function call parts of the function call turn, with the same names and ids.",
        )
    if any("text" in part for part in parts):
        reject("mixed-results", "A function response turn cannot also hold text.")
    values = [*(r["response"] for r in results), *(call.get("args", {}) for call in calls)]
    if not all(isinstance(value, dict) for value in values):
        reject("arguments", "Invalid value: `args` and `response` must be objects.")


def _identity(function: Json) -> tuple[str, str]:
    return function["name"], function.get("id") or ""


def _check_signatures(request: Request, turns: list[_Turn]) -> None:
    unsigned = None
    for role, parts in turns:
        if role == "user" and any("text" in part for part in parts):
            unsigned = None
        first_call = next((part for part in parts if "functionCall" in part), None)
        if first_call and not first_call.get("thoughtSignature"):
            unsigned = first_call["functionCall"]["name"]
        for part in parts:
            signature = part.get("thoughtSignature")
            if signature and signature not in _PLACEHOLDERS:
                # The API takes either base64 alphabet.
                standard = signature.replace("-", "+").replace("_", "/")
                if standard != seals.thought_signature(request.model, part):
                    reject("signature", "Corrupted thought signature.")
    if unsigned and families.reasons(request):
        reject(
            "missing-reasoning",
            f"Function call `{unsigned}` is missing a thought_signature in functionCall parts.",
        )
