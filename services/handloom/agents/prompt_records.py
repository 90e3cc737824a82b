"""Writes a prompt as references for the log, and reads it back exactly."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from handloom.agents.view import View
from handloom.core.thread import Thread
from handloom.models import Model, OutputSchema, Prompt, ToolSchema
from handloom.redaction import redact_json
from handloom_contracts.messages import Message
from handloom_contracts.prompts import PromptParts, PromptReference

Parts = Mapping[str, Any]
"""By digest."""

NO_VIEW = View([], "", [], 0, 0)


class Recorded(NamedTuple):
    reference: PromptReference
    parts: PromptParts | None


def record_of(thread: Thread, model: Model, prompt: Prompt, view: View) -> Recorded:
    """`prompt` was made from `view`, and hooks may have changed it since."""
    new: dict[str, Any] = {}

    def part(value: object) -> str:
        text = redact_json(to_json(value, inf_nan_mode="null").decode())
        digest = blake2b(text.encode(), digest_size=10).hexdigest()
        if digest not in thread.prompt_parts:
            new[digest] = from_json(text)
        return digest

    setup = part(
        {
            "instructions": part(prompt.system.encode(errors="replace").decode()),
            "tools": part(list(prompt.tools)),
            "output": part(prompt.output),
            "settings": part(model.described()),
            "longest_result": view.longest_result,
        }
    )
    link = None
    if prompt.messages is not view.messages:
        pieces = list(_pieces(prompt.messages, view.messages))
        for piece in () if pieces == [[0, len(view.messages)]] else pieces or [[0, 0]]:
            link = part([link, piece])
    parts = PromptParts(digests=tuple(new), values=tuple(new.values())) if new else None
    return Recorded(PromptReference(setup=setup, at=view.position, messages=link), parts)


def prompt_of(reference: PromptReference, parts: Parts, view: Sequence[Message]) -> Prompt:
    """`view` is the agent's, at the reference's position."""
    setup, link, pieces = parts[reference.setup], reference.messages, []
    while link:
        link, piece = parts[link]
        pieces.append(view[slice(*piece)] if isinstance(piece, list) else [Message(**piece)])
    output = parts[setup["output"]]
    return Prompt(
        parts[setup["instructions"]],
        [message for piece in reversed(pieces) for message in piece] if pieces else view,
        [ToolSchema(**tool) for tool in parts[setup["tools"]]],
        OutputSchema(**output) if output else None,
    )


def parts_in(loaded: PromptParts | None) -> dict[str, Any]:
    return dict(zip(loaded.digests, loaded.values, strict=False)) if loaded else {}


def _pieces(messages: Sequence[Message], view: Sequence[Message]) -> Iterator[Any]:
    """Each stretch that is still as in the view, as its bounds, and each other message whole."""
    places: dict[object, list[int]] = {}
    for index, message in enumerate(view):
        places.setdefault(_gist(message), []).append(index)
    start = end = 0
    for message in messages:
        if end < len(view) and view[end] == message:
            end += 1
            continue
        if start < end:
            yield [start, end]
        found = next((at for at in places.get(_gist(message), ()) if view[at] == message), None)
        if found is None:
            yield message.model_dump(mode="json", exclude_defaults=True)
        start, end = (end, end) if found is None else (found, found + 1)
    if start < end:
        yield [start, end]


def _gist(message: Message) -> object:
    return message.role, message.text, message.call_id, message.calls
