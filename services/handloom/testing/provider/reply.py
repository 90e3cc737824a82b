"""Turns a script's answer into what a model would return: cut to the output limit, with usage."""

import math
import re
import secrets
from dataclasses import dataclass, replace

from handloom.errors import UsageError
from handloom.testing.provider.answers import Call, Finish, Say
from handloom.testing.provider.request import (
    CHARACTERS_PER_TOKEN,
    Json,
    Request,
    as_arguments,
    as_text,
)

THOUGHT = "Let me think this through."
_THOUGHT_TOKENS = 8
_WORD = re.compile(r"\s*\S+|\s+")


@dataclass(frozen=True, slots=True)
class Usage:
    """Input includes cached and cache-write tokens, and output includes reasoning."""

    input: int
    cached: int
    cache_write: int
    output: int
    reasoning: int


@dataclass(frozen=True, slots=True)
class Reply:
    id: str
    reasons: bool
    text: str
    calls: list[Call]
    finish: Finish
    usage: Usage

    @property
    def words(self) -> list[str]:
        return _WORD.findall(self.text)

    def call_id(self, index: int, prefix: str) -> str:
        scripted = self.calls[index].id
        return f"{prefix}_{self.id}{index}" if scripted is None else scripted

    def arguments_object(self, index: int) -> Json:
        """A call's arguments, for the APIs that cannot carry invalid JSON."""
        call = self.calls[index]
        arguments = as_arguments(as_text(call.arguments))
        if isinstance(arguments, dict):
            return arguments
        if self.finish == "length":
            return {}
        raise UsageError(f"This API sends arguments as an object. Give {call.name!r} a dict.")


def compose(say: Say, request: Request, *, reasons: bool) -> Reply:
    text, calls, finish = say.text, list(say.calls), say.finish
    if finish == "pause" and request.api != "anthropic":
        raise UsageError("Only Claude pauses a turn. Give this model another finish.")
    characters = len(text) + sum(len(call.name) + len(as_text(call.arguments)) for call in calls)
    reasoning = _given(say.reasoning_tokens, _THOUGHT_TOKENS if reasons else 0)
    output = _given(say.output_tokens, reasoning + math.ceil(characters / CHARACTERS_PER_TOKEN))
    limit = request.max_output_tokens
    if limit is not None and output > limit:
        output, finish = limit, "length"
        text, calls = _cut(text, calls, max(limit - reasoning, 0) * CHARACTERS_PER_TOKEN)
    cache = say.cached_tokens + say.cache_write_tokens
    usage = Usage(
        input=max(_given(say.input_tokens, request.input_tokens), cache),
        cached=say.cached_tokens,
        cache_write=say.cache_write_tokens,
        output=output,
        reasoning=min(reasoning, output),
    )
    return Reply(secrets.token_hex(12), reasons, text, calls, finish, usage)


def argument_pieces(call: Call) -> list[str]:
    """Arguments stream in halves, so that a client has to join them."""
    text = as_text(call.arguments)
    middle = len(text) // 2
    return [text[:middle], text[middle:]]


def _given(override: int | None, default: int) -> int:
    return default if override is None else override


def _cut(text: str, calls: list[Call], characters: int) -> tuple[str, list[Call]]:
    kept = []
    room = characters - len(text)
    for call in calls:
        room -= len(call.name)
        if room <= 0:
            break
        arguments = as_text(call.arguments)
        kept.append(replace(call, arguments=arguments[:room]))
        room -= len(arguments)
    return text[:characters], kept
