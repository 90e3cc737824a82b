"""Writes the user view as a completion, whole or in chunks."""

import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from typing import Any, Literal

from pydantic_core import to_json

from handloom.client.user_view import until_at_rest
from handloom.core.views.user.items import (
    UserFile,
    UserItem,
    UserMessage,
    UserProgress,
    UserStatus,
    UserText,
)
from handloom.errors import HandloomError
from handloom.gateway.chat import wording
from handloom.gateway.chat.appending import Appender, WithdrawnError
from handloom.gateway.chat.completions.request import ChatRequest
from handloom.gateway.chat.completions.turn import Turn, cancelled_on_hangup
from handloom.gateway.refusals import RunFailedError, problem, status_of
from handloom.gateway.scoped import ScopedClient
from handloom_contracts.messages import Usage

Json = dict[str, Any]
Field = Literal["content", "reasoning_content"]

_HOW_TO_CONFIRM = 'Reply "approve" to allow it.'


async def whole(client: ScopedClient, chat: ChatRequest, turn: Turn) -> Json:
    reply = _Reply(client, turn, streamed=False)
    async with cancelled_on_hangup(client, turn), aclosing(reply.texts()) as texts:
        content = "".join([text async for field, text in texts if field == "content"])
    message = {"role": "assistant", "content": content}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return _head("chat.completion", chat, turn) | {
        "choices": [choice],
        "usage": await reply.usage(),
    }


async def chunks(client: ScopedClient, chat: ChatRequest, turn: Turn) -> AsyncGenerator[str]:
    head, reply = _head("chat.completion.chunk", chat, turn), _Reply(client, turn, streamed=True)

    def chunk(delta: dict[str, str], finish: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return to_json(head | {"choices": [choice]}).decode()

    try:
        async with cancelled_on_hangup(client, turn), aclosing(reply.texts()) as texts:
            yield chunk({"role": "assistant", "content": ""})
            async for field, text in texts:
                yield chunk({field: text})
        yield chunk({}, "stop")
        if chat.stream_options and chat.stream_options.include_usage:
            yield to_json(head | {"choices": [], "usage": await reply.usage()}).decode()
        yield "[DONE]"
    except HandloomError as error:
        if isinstance(error, WithdrawnError) and turn.is_disposable:
            with suppress(HandloomError):
                await client.cancel(turn.thread_id, turn.run_id, "Its reply was cut off.")
        yield problem(status_of(error), str(error))


class _Reply:
    """All that the chat is owed, as paragraphs of one text."""

    def __init__(self, client: ScopedClient, turn: Turn, *, streamed: bool) -> None:
        self._client, self._turn, self._streamed = client, turn, streamed
        self._appender, self._gap = Appender(), ""
        self._runs: dict[str, None] = {}
        self._files: list[str] = []
        self._last_said = ""

    async def texts(self) -> AsyncGenerator[tuple[Field, str]]:
        turn, failed = self._turn, None
        items = until_at_rest(self._client.client.engine, turn.thread_id, turn.after)
        async with aclosing(items):
            async for item in items:
                self._runs[item.run] = None
                # An earlier run's failure is only told. That of the last is an error.
                if failed and item.run != failed.run:
                    yield "content", self._paragraph(await self._failure(failed))
                    failed = None
                if isinstance(item, UserStatus):
                    failed = item if item.status in wording.UNANSWERED else None
                elif isinstance(item, UserProgress):
                    yield "reasoning_content", f"{item.text}\n"
                elif text := self._content(item):
                    yield "content", text
        if failed:
            raise RunFailedError(await self._failure(failed))
        for text in self._ending(item) if isinstance(item, UserStatus) else ():
            yield "content", self._paragraph(text)

    async def usage(self) -> Json:
        """An end user is told none, as it is not in their view."""
        usage = Usage()
        for run_id in () if self._client.caller.is_user else self._runs:
            usage += (await self._client.client.result(self._turn.thread_id, run_id)).usage
        return {
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cache_read_tokens},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        }

    def _content(self, item: UserItem) -> str:
        match item:
            case UserFile():
                path = wording.path_of(item, self._turn.thread_id)
                self._files.append(f"{item.name}: {path}")
                return ""
            case UserMessage(role="assistant") if self._streamed or not item.interim:
                self._last_said = item.text
            case UserText() if self._streamed:
                pass
            case _:
                return ""
        pieces = self._appender.add(item)
        return "".join(self._paragraph(p.text) if p.begins else p.text for p in pieces)

    def _ending(self, status: UserStatus) -> Iterator[str]:
        """The files, what the thread waits for, and the mark by which the chat comes back."""
        yield from self._files
        mark = self._turn.mark._replace(after=status.position) if self._gap else self._turn.mark
        if request := min(status.requests, key=lambda each: each.background, default=None):
            if request.kind == "confirmation":
                yield wording.request_of(request)
                yield _HOW_TO_CONFIRM + ("" if request.background else " Anything else rejects it.")
            elif request.text != self._last_said:
                yield wording.request_of(request)
        elif status.status in wording.WAITS:
            yield wording.WAITS[status.status]
        elif not status.awaits_staff:
            return
        yield str(mark._replace(request_id=request.id if request else None))

    async def _failure(self, status: UserStatus) -> str:
        """Even staff are not told the detail here, as it can quote a tool or a colleague."""
        if self._client.caller.is_user:
            return wording.failure_of(status)
        result = await self._client.client.result(self._turn.thread_id, status.run)
        return (
            f"The run on thread {result.thread_id!r} is {status.status} ({result.stop_reason}), "
            "so it has no answer. `handloom show` gives staff the details."
        )

    def _paragraph(self, text: str) -> str:
        gap, self._gap = self._gap, "\n\n"
        return gap + text


def _head(kind: str, chat: ChatRequest, turn: Turn) -> Json:
    return {
        "id": f"chatcmpl-{turn.run_id}",
        "object": kind,
        "created": int(time.time()),
        "model": chat.model,
        "thread_id": turn.thread_id,
    }
