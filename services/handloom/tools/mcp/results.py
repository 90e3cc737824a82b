"""An MCP tool's result as a message."""

from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mcp import types
from pydantic_core import from_json, to_json

from handloom.user_code.plain import MEDIA_SIGNATURES
from handloom_contracts.messages import Media, Message


def message_of(result: types.CallToolResult) -> Message:
    parts, data = [_part(block) for block in result.content], result.structured_content
    texts = [part for part in parts if isinstance(part, str)]
    if any(texts) and data is not None:
        # The text ought to repeat the structured content, but some servers only sum it up.
        if not set(_leaves(data)) <= set(_values_in(texts)):
            texts.append(to_json(data).decode())
        data = None
    if not parts and data is None:
        texts = ["The tool reported an error." if result.is_error else "Done."]
    media = tuple(part for part in parts if isinstance(part, Media))
    text = "\n".join(texts) if data is None else ""
    return Message(role="tool", text=text, data=data, media=media, failed=result.is_error)


def _part(block: types.ContentBlock) -> str | Media:
    match block:
        case types.TextContent(text=text):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            kind, data = resource.mime_type or "unknown", resource.blob
        case types.ImageContent() | types.AudioContent():
            kind, data = block.mime_type, block.data
    kind = kind.partition(";")[0].strip().lower().replace("/jpg", "/jpeg")
    if kind in MEDIA_SIGNATURES:
        return Media(media_type=kind, base64=data)
    if kind.startswith("text/") or kind.endswith(("json", "xml", "yaml")):
        with suppress(ValueError):
            return b64decode(data).decode()
    return f"(Content of type {kind} was left out.)"


def _values_in(texts: list[str]) -> Iterator[Any]:
    for text in texts:
        yield text
        with suppress(ValueError):
            yield from _leaves(from_json(text))


def _leaves(data: Any) -> Iterator[Any]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _leaves(item)
    elif data is not None:
        yield data
