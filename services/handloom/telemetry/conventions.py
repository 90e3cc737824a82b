"""A span's name and attributes, by OpenTelemetry's conventions for generative AI."""

import json
from collections.abc import Sequence
from typing import Any

from handloom.redaction import redact, redact_known
from handloom.telemetry.spans import Span
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact
from handloom_contracts.messages import Message, Usage

Attributes = dict[str, str | int | float]

OPERATIONS = {
    "team": "invoke_workflow",
    "step": "invoke_agent",
    "model": "chat",
    "tool": "execute_tool",
}


def name_of(span: Span) -> str:
    return redact_known(f"{OPERATIONS.get(span.kind, span.kind)} {span.subject}")


def service_of(span: Span, event: Event[Fact]) -> str:
    """The node's name. A generated node, `team:helper`, counts as its team."""
    return (event.agent or span.subject).partition(":")[0]


def attributes_of(span: Span, event: Event[Fact]) -> Attributes:
    names = {
        "gen_ai.operation.name": OPERATIONS.get(span.kind),
        "gen_ai.conversation.id": event.thread,
        "gen_ai.agent.name": event.agent,
        "gen_ai.workflow.name": span.subject if span.kind == "team" else None,
        "gen_ai.tool.name": span.subject if span.kind == "tool" else None,
        "gen_ai.request.model": span.model,
        "handloom.run": event.run,
        "handloom.release": event.release,
        "handloom.namespace": event.namespace,
        "handloom.task_path": event.task,
        "error.type": span.failure.reason if span.failure else None,
        **span.attributes,
    }
    attributes: Attributes = {key: redact(value) for key, value in names.items() if value}
    return attributes | _usage(span.usage) if span.usage else attributes


def _usage(usage: Usage) -> Attributes:
    details = {
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
        "handloom.cost": usage.cost,
        "handloom.unpriced_calls": usage.unpriced_calls,
    }
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        **{key: value for key, value in details.items() if value},
    }


def content_of(span: Span) -> Attributes:
    """What was said. Media, and messages that are stored as blobs, are left out."""
    sides = {"gen_ai.input.messages": span.input, "gen_ai.output.messages": span.output}
    return {
        key: redact_known(json.dumps([{"role": message.role, "parts": parts}], ensure_ascii=False))
        for key, message in sides.items()
        if message and (parts := _parts(message))
    }


def prompt_of(instructions: str, messages: Sequence[Message]) -> Attributes:
    system = [{"type": "text", "content": redact_known(instructions)}]
    said = [{"role": message.role, "parts": _parts(message)} for message in messages]
    return {
        "gen_ai.system_instructions": json.dumps(system, ensure_ascii=False),
        "gen_ai.input.messages": json.dumps(said, ensure_ascii=False),
    }


def _parts(message: Message) -> list[dict[str, Any]]:
    text = message.content
    if message.call_id and text:
        return [
            {"type": "tool_call_response", "id": message.call_id, "response": redact_known(text)}
        ]
    calls = [
        {
            "type": "tool_call",
            "id": c.id,
            "name": redact_known(c.name),
            "arguments": redact_known(c.arguments),
        }
        for c in message.calls
    ]
    return [{"type": "text", "content": redact_known(text)}, *calls] if text else calls
