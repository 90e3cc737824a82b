"""Writes a run as a completion, whole or in chunks."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from pydantic_core import to_json

from handloom.client import Client
from handloom.errors import HandloomError
from handloom.gateway.chat.request import ChatRequest
from handloom.gateway.chat.turn import attended, reply_to
from handloom.gateway.refusals import problem, status_of
from handloom_contracts.deltas import Delta
from handloom_contracts.messages import Usage
from handloom_contracts.requests import Started

Json = dict[str, Any]


async def whole(client: Client, chat: ChatRequest, run: Started) -> Json:
    async with attended(client, run):
        result = await client.result(run.thread_id, run.run_id)
    message = {"role": "assistant", "content": reply_to(result)}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return _head("chat.completion", chat, run) | {
        "choices": [choice],
        "usage": _usage(result.usage),
    }


async def chunks(client: Client, chat: ChatRequest, run: Started) -> AsyncGenerator[str]:
    """Sent text cannot be taken back, and only a run's end tells which reply is its answer.

    So the team's talk streams as reasoning, and the content is the final output alone.
    """
    head = _head("chat.completion.chunk", chat, run)

    def chunk(finish: str | None = None, **delta: str) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return to_json(head | {"choices": [choice]}).decode()

    try:
        async with attended(client, run), aclosing(_talk(client, run)) as talk:
            yield chunk(role="assistant", content="")
            async for text in talk:
                yield chunk(reasoning_content=text)
        result = await client.result(run.thread_id, run.run_id)
        yield chunk(content=reply_to(result))
    except HandloomError as error:
        yield problem(status_of(error), str(error))
        return
    yield chunk("stop")
    if chat.stream_options and chat.stream_options.include_usage:
        yield to_json(head | {"choices": [], "usage": _usage(result.usage)}).decode()
    yield "[DONE]"


async def _talk(client: Client, run: Started) -> AsyncGenerator[str]:
    last = None
    async with aclosing(client.stream(run.thread_id, run.run_id)) as news:
        async for item in news:
            if isinstance(item, Delta) and item.text:
                continues = item.offset and item.call == last
                gap = "" if last is None else "\n\n"
                yield item.text if continues else f"{gap}{item.agent}: {item.text}"
                last = item.call


def _head(kind: str, chat: ChatRequest, run: Started) -> Json:
    return {
        "id": f"chatcmpl-{run.run_id}",
        "object": kind,
        "created": int(time.time()),
        "model": chat.model,
        "thread_id": run.thread_id,
    }


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
