"""Writes a run as a completion, whole or in chunks."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from pydantic_core import to_json

from handloom.client import Client
from handloom.errors import HandloomError
from handloom.gateway.chat import wording
from handloom.gateway.chat.request import ChatRequest
from handloom.gateway.chat.turn import Turn, cancelled_on_hangup
from handloom.gateway.refusals import RunFailedError, problem, status_of
from handloom_contracts.deltas import Delta
from handloom_contracts.messages import Usage

Json = dict[str, Any]


async def whole(client: Client, chat: ChatRequest, turn: Turn) -> Json:
    async with cancelled_on_hangup(client, turn):
        content, usage = await _answer(client, turn)
    message = {"role": "assistant", "content": content}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return _head("chat.completion", chat, turn) | {
        "choices": [choice],
        "usage": _usage(usage),
    }


async def chunks(client: Client, chat: ChatRequest, turn: Turn) -> AsyncGenerator[str]:
    """Sent text cannot be taken back, and only a run's end tells which reply is its answer.

    So the team's talk streams as reasoning, and the content is the final output alone.
    """
    head = _head("chat.completion.chunk", chat, turn)

    def chunk(finish: str | None = None, **delta: str) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return to_json(head | {"choices": [choice]}).decode()

    try:
        async with cancelled_on_hangup(client, turn), aclosing(_talk(client, turn)) as talk:
            yield chunk(role="assistant", content="")
            async for text in talk:
                yield chunk(reasoning_content=text)
        content, usage = await _answer(client, turn)
        yield chunk(content=content)
    except HandloomError as error:
        yield problem(status_of(error), str(error))
        return
    yield chunk("stop")
    if chat.stream_options and chat.stream_options.include_usage:
        yield to_json(head | {"choices": [], "usage": _usage(usage)}).decode()
    yield "[DONE]"


async def _answer(client: Client, turn: Turn) -> tuple[str, Usage]:
    """The answer of each run that the chat is owed, as far as the first that waits."""
    parts, usage = [], Usage()
    for run_id in turn.runs:
        result = await client.result(turn.thread_id, run_id)
        usage += result.usage
        if result.status == "waiting":
            parts.append(wording.wait_of(result, await client.requests(turn.thread_id)))
            break
        if result.status == "completed":
            parts.append(wording.output_of(result))
        elif run_id == turn.runs[-1]:
            raise RunFailedError(wording.failure_of(result))
        else:
            parts.append(wording.failure_of(result))
    return "\n\n".join(parts), usage


async def _talk(client: Client, turn: Turn) -> AsyncGenerator[str]:
    last = None
    for run_id in turn.runs:
        async with aclosing(client.stream(turn.thread_id, run_id, after=turn.after)) as news:
            async for item in news:
                if isinstance(item, Delta) and item.text:
                    continues = item.offset and item.call == last
                    gap = "" if last is None else "\n\n"
                    yield item.text if continues else f"{gap}{item.agent}: {item.text}"
                    last = item.call


def _head(kind: str, chat: ChatRequest, turn: Turn) -> Json:
    return {
        "id": f"chatcmpl-{turn.run_id}",
        "object": kind,
        "created": int(time.time()),
        "model": chat.model,
        "thread_id": turn.thread_id,
    }


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
