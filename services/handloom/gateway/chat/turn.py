"""One turn of a chat: a new run, or the answer that a run was waiting for."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
from pydantic_core import to_json

from handloom.client import Client
from handloom.core.views.requests import Request
from handloom.core.views.results import Result
from handloom.errors import HandloomError
from handloom.gateway.chat.request import ChatRequest, task_of
from handloom.gateway.refusals import RunFailedError
from handloom_contracts.requests import Started

# A reply that asks something ends with this, and comes back in the next turn's history.
_MARK = "(Run {run}, request {request})"
_MARKED = re.compile(r"\(Run ([0-9a-f]{12}), request ([\w-]{1,64})\)\s*\Z")

_ASKS = {
    "question": "{question}",
    "approval": "{agent} asks to call {tool} with:\n\n    {arguments}\n\n"
    'Reply "approve" to allow it. Anything else rejects it.',
    "outcome_unknown": "{agent}'s call to {tool} was cut off, and its outcome is unknown:\n\n"
    '    {arguments}\n\nReply "approve" to make it again. Anything else fails it.',
}


async def begin(client: Client, chat: ChatRequest, traceparent: str | None) -> Started:
    task, media = task_of(chat)
    asked = [message.text for message in chat.messages[-2:-1] if message.role == "assistant"]
    if not asked or not (mark := _MARKED.search(asked[0])):
        return await client.start(
            chat.model,
            task,
            media=media,
            thread_id=chat.thread_id,
            if_busy="reject",
            traceparent=traceparent,
        )
    run = Started(thread_id=chat.thread_id or mark[1], run_id=mark[1])
    for request in await client.requests(run.thread_id):
        if request.id == mark[2]:
            await _answer(client, request, chat.messages[-1].text)
    return run


async def _answer(client: Client, request: Request, text: str) -> None:
    if request.kind == "question":
        await client.resolve(request.thread_id, request.id, text, by="chat")
    elif text.strip(' \n."').lower() == "approve":
        await client.approve(request.thread_id, request.id, by="chat")
    else:
        await client.reject(request.thread_id, request.id, text, by="chat")


@asynccontextmanager
async def attended(client: Client, run: Started) -> AsyncIterator[None]:
    """A chat's stop button hangs up, so hanging up cancels the run."""
    try:
        yield
    except (anyio.get_cancelled_exc_class(), GeneratorExit):
        with anyio.CancelScope(shield=True), suppress(HandloomError):
            await client.cancel(run.thread_id, run.run_id, "The chat hung up.")
        raise


def reply_to(result: Result) -> str:
    if result.requests:
        request = result.requests[0]
        fields = dict(request) | {"arguments": to_json(request.arguments).decode()}
        mark = _MARK.format(run=result.run_id, request=request.id)
        return f"{_ASKS[request.kind].format_map(fields)}\n\n{mark}"
    if result.status != "completed":
        raise RunFailedError(
            f"The run on thread {result.thread_id!r} is {result.status} ({result.stop_reason}). "
            f"{result.detail}".strip()
        )
    output = "" if result.output is None else result.output
    return output if isinstance(output, str) else to_json(output).decode()
