"""The rules that OpenAI's two APIs share."""

from handloom.testing.provider import families
from handloom.testing.provider.errors import reject
from handloom.testing.provider.request import Json, Request
from handloom.testing.provider.rules import common, schemas

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def check_key(request: Request) -> None:
    if not common.has_bearer_key(request):
        reject("key", "You didn't provide an API key in an Authorization header.", status=401)


def check_parameters(request: Request) -> None:
    if not families.is_openai(request.model):
        return
    if effort := families.openai_effort(request):
        if not families.is_openai_reasoner(request.model):
            unsupported("effort", "reasoning.effort")
        if effort not in _EFFORTS:
            reject("effort", f"Unsupported value: {effort!r}.", code="unsupported_value")
    for name in ("temperature", "top_p"):
        if request.body.get(name) not in (None, 1) and families.reasons(request):
            unsupported("sampling", name)


def check_tools(request: Request, functions: list[Json]) -> None:
    common.check_names(request, (function["name"] for function in functions), common.PLAIN_NAME)
    for function in functions:
        faults = schemas.openai_tool(function.get("parameters") or {})
        common.check_schema(f"function {function['name']!r}", faults)
        if function.get("strict"):
            faults = schemas.openai_strict(function["parameters"])
            common.check_schema(f"function {function['name']!r}", faults)
    choice = request.body.get("tool_choice")
    if isinstance(choice, dict) and choice["type"] == "function":
        common.check_choice(request, [choice.get("function", choice)["name"]])
    elif choice == "required" or (choice and request.api == "chat"):
        common.check_choice(request, [])


def check_format(request: Request, kind: str | None, spec: Json, prompt: str) -> None:
    """`prompt` is the part of the system prompt that counts as input."""
    if kind == "json_object" and "json" not in f"{prompt} {request.text}".lower():
        reject("json-word", "The input must contain the word 'json' to use 'json_object'.")
    if kind == "json_schema":
        if not common.PLAIN_NAME.fullmatch(spec.get("name", "")):
            reject("format-name", f"The format's name must match '^{common.PLAIN_NAME.pattern}$'.")
        if spec.get("strict"):
            faults = schemas.openai_strict(spec["schema"])
            common.check_schema(f"response_format {spec['name']!r}", faults)


def check_call_id(call_id: str, limit: int) -> None:
    if not 0 < len(call_id) <= limit:
        reject("call-id", f"Invalid call id: expected 1 to {limit} characters, got {len(call_id)}.")


def check_part_types(content: object, allowed: tuple[str, ...]) -> None:
    for part in content if isinstance(content, list) else ():
        if part["type"] not in allowed:
            message = f"Invalid value: {part['type']!r}. Supported values are: {allowed}."
            reject("content-type", message, code="invalid_value")


def unsupported(rule: str, name: str) -> None:
    message = f"Unsupported parameter: {name!r} is not supported with this model."
    reject(rule, message, code="unsupported_parameter", param=name)
