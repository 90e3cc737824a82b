"""Opaque reasoning data that verifies itself, so the provider remembers no conversation.

The key is fixed and no secret: a thread must stay valid when its provider is restarted.
"""

import base64
from collections.abc import Iterator
from hashlib import blake2s

from pydantic_core import to_json

from handloom.testing.provider.reply import THOUGHT
from handloom.testing.provider.request import Json

_KEY = b"handloom scripted provider"
_BLOCK_FIELDS = ("type", "text", "id", "name", "input", "tool_use_id", "source")
THINKING_BLOCKS = ("thinking", "redacted_thinking")
SEAL_LENGTH = 24


def seal(*facts: str) -> str:
    digest = blake2s("\0".join(facts).encode(), key=_KEY, digest_size=18).digest()
    return base64.b64encode(digest).decode()


def encrypted_reasoning(model: str, item_id: str) -> str:
    return "gAAAAA" + seal(model, item_id)


def reasoning_content(model: str) -> str:
    return f"{THOUGHT} ({seal(model)})"


def thought_signature(model: str, part: Json) -> str:
    call = part.get("functionCall")
    return seal(model, "call", call["name"]) if call else seal(model, "text", part.get("text", ""))


def thinking_signature(model: str, thinking: str, prefix: str) -> str:
    """Two seals, so that an altered block can be told from one in the wrong conversation."""
    return seal(model, thinking, prefix) + prefix


def conversation_prefixes(body: Json) -> Iterator[tuple[Json | None, str]]:
    """Each of Claude's thinking blocks with a digest of all before it, then None with the whole.

    Cache markers, earlier thinking, and how blocks are split among messages do not count.
    """
    tools = [{**tool, "cache_control": None} for tool in body.get("tools") or ()]
    digest = blake2s(to_json([_essence(body.get("system") or []), tools]), digest_size=12)
    for message in body["messages"]:
        role, content = message["role"], message["content"]
        for block in content_blocks(content):
            kind = block["type"]
            if kind == "text":
                digest.update(f"\0{role}\0{block['text']}".encode())
            elif kind in THINKING_BLOCKS:
                yield block, digest.hexdigest()
            else:
                digest.update(to_json(_essence([block])))
    yield None, digest.hexdigest()


def content_blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _essence(content: str | list[Json]) -> list[object]:
    return [
        [*map(block.get, _BLOCK_FIELDS), "content" in block and _essence(block["content"])]
        for block in content_blocks(content)
    ]
