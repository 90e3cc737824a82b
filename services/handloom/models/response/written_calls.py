"""Reads the tool calls that an open model wrote as text, when its server did not parse them.

Text counts as a call only if it names a tool that was offered, and either stands behind a model
family's own marker or is the whole reply.
"""

import ast
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from handloom.models.text import to_text

MARKERS = (
    *("<tool_call>", "<tool_calls>", "<function_call>", "<tools>", "<|tool_call|>"),
    *("<|python_tag|>", "<function=", "[TOOL_CALLS]"),
)
MARKER = re.compile("|".join(map(re.escape, MARKERS)))
_NAME_KEYS = ("name", "function", "tool", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_KEYS = frozenset({*_NAME_KEYS, *_ARGUMENT_KEYS, "type", "id", "tool_calls"})
_FENCE = re.compile(r"```(?:json|tool_call|tool_code)?")
_OPENING = re.compile(r"\s*(?:`{1,3}(?:json|tool_call|tool_code)?)?[\s\[{\"]*([\w-]*)")
_BETWEEN = re.compile(
    r"(?:[\s;,]|```(?:json)?|</?(?:tool_calls?|function_call|tools)>|</function>"
    r"|<\|(?:python_tag|/?tool_call|eom_id|eot_id)\|>|\[TOOL_CALLS\])*"
)
_NAMED = re.compile(r"<function=([^>\s]+)>\s*|([\w-]+)(?:\[ARGS\])?(?=\{)")
_PARAMETER = re.compile(r"\s*<parameter=([^>]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_FIRST_NAME = re.compile(r'\{\s*"name"\s*:\s*"([^"]+)"\s*,\s*"(?:arguments|parameters)"\s*:\s*')
_JSON = json.JSONDecoder(strict=False)

Tools = Mapping[str, Mapping[str, Any]]
"""Each offered tool's parameters, under every name that a model may use for it."""


class WrittenCall(NamedTuple):
    name: str
    arguments: str


def may_be_bare_call(text: str, tools: Tools) -> bool | None:
    """Whether a reply that starts so could be a call with no marker. None if it is too short."""
    if text.lstrip()[:1] not in ("", "`", "[", "{"):
        return False
    match = _OPENING.match(text)
    if not match or match.end() == len(text):
        return None
    return match[1] in _KEYS or match[1] in tools


def find(
    text: str, tools: Tools, output: Mapping[str, Any] | None, mentions: Callable[[str], bool]
) -> tuple[int, list[WrittenCall]]:
    """Where the answer's text ends, and the calls that follow it."""
    if calls := _bare(text, tools, output):
        return 0, calls
    marker = MARKER.search(text)
    if not marker:
        return len(text), []
    before = text[: marker.start()]
    in_code = before.count("`") % 2
    if in_code and _FENCE.fullmatch(before.strip().removesuffix("xml")):
        before, in_code = "", 0
    if in_code or (before.strip() and mentions(marker[0])):
        return len(text), []
    calls, rest = read(text[marker.start() :], tools)
    in_sentence = rest and before.rpartition("\n")[2].strip()
    if in_sentence or not calls or any(call.name not in tools for call in calls):
        return len(text), []
    # What a model writes after its calls is a guess at their results.
    return len(before), calls


def read(text: str, tools: Tools) -> tuple[list[WrittenCall], str]:
    """The calls that `text` starts with, and the text that is left."""
    calls: list[WrittenCall] = []
    while text := _BETWEEN.sub("", text, count=1):
        if named := _NAMED.match(text):
            name = named[1] or named[2]
            arguments, text = _arguments(text[named.end() :], tools.get(name, {}))
            calls.append(WrittenCall(name, arguments))
            continue
        try:
            value, end = _JSON.raw_decode(text)
        except (ValueError, RecursionError):
            # Broken arguments are kept, so that the model is told what is wrong with them.
            if broken := _FIRST_NAME.match(text):
                return [*calls, WrittenCall(broken[1], text[broken.end() :].partition("</")[0])], ""
            found, end = _python_calls(text), len(text)
        else:
            found = _json_calls(value, marked=True)
        if not found:
            break
        calls += found
        text = text[end:]
    return calls, text


def _bare(text: str, tools: Tools, output: Mapping[str, Any] | None) -> list[WrittenCall]:
    if not may_be_bare_call(text, tools):
        return []
    calls: list[WrittenCall] = []
    answer_fields = (output or {}).get("properties", {}).keys()
    while text := re.sub(rf"\A(?:[\s;]|{_FENCE.pattern})*", "", text):
        try:
            value, end = _JSON.raw_decode(text)
        except (ValueError, RecursionError):
            found, end = _python_calls(text.rstrip("`\n ")), len(text)
        else:
            is_answer = isinstance(value, dict) and value.keys() <= answer_fields
            found = [] if is_answer else _json_calls(value, marked=False)
        if not found or any(call.name not in tools for call in found):
            return []
        calls += found
        text = text[end:]
    return calls


def _json_calls(value: Any, *, marked: bool) -> list[WrittenCall]:
    """Empty unless all of `value` is calls. With no marker, only a call's exact shape will do."""
    if isinstance(value, list):
        found = [_json_calls(item, marked=marked) for item in value]
        return [call for calls in found for call in calls] if all(found) else []
    if not isinstance(value, dict) or not (marked or value.keys() <= _KEYS):
        return []
    if isinstance(inner := value.get("tool_calls") or value.get("function"), dict | list):
        return _json_calls(inner, marked=marked)
    name = next((value[key] for key in _NAME_KEYS if key in value), None)
    arguments: Any = next(
        (value[key] for key in _ARGUMENT_KEYS if key in value), {} if marked else None
    )
    if isinstance(arguments, dict):
        describes_tool = arguments.get("type") == "object" and "properties" in arguments
        arguments = None if describes_tool and not marked else to_text(arguments)
    if isinstance(name, str) and isinstance(arguments, str) and (marked or arguments[:1] == "{"):
        return [WrittenCall(name, arguments)]
    return []


def _python_calls(text: str) -> list[WrittenCall]:
    """Llama's `[stock(item="tea")]`. It is parsed, and never run."""
    calls = []
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        listed = ast.parse(text, mode="eval").body
        for node in listed.elts if isinstance(listed, ast.List) else ():
            if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)) or node.args:
                return []
            arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in node.keywords}
            calls.append(WrittenCall(node.func.id, to_text(arguments)))
        return calls
    return []


def _arguments(text: str, schema: Mapping[str, Any]) -> tuple[str, str]:
    """The arguments after a call's name, as JSON or as Qwen's tags, and the text that is left."""
    if text.startswith("{"):
        with suppress(ValueError, RecursionError):
            value, end = _JSON.raw_decode(text)
            return to_text(value), text[end:]
        return text.partition("</")[0], ""
    arguments: dict[str, Any] = {}
    while match := _PARAMETER.match(text):
        name, value = match[1], match[2]
        # The tags carry no types, so the schema says which values are more than text.
        declared = schema.get("properties", {}).get(name, {})
        options = [declared, *declared.get("anyOf", ())] if isinstance(declared, dict) else []
        if not any(isinstance(o, dict) and "string" in o.get("type", ()) for o in options):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        arguments[name], text = value, text[match.end() :]
    return to_text(arguments), text
