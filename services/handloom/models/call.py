"""One attempt at one model call."""

import asyncio
import logging
from collections.abc import Callable
from typing import Literal

from handloom.errors import UsageError
from handloom.models import prices
from handloom.models.adapter import Adapter
from handloom.models.clients import borrow
from handloom.models.endpoint import resolve
from handloom.models.errors import ErrorKind, ModelError
from handloom.models.model import Model
from handloom.models.prompt import Completion, Prompt
from handloom.models.providers import COMPATIBLE, has_open_weights
from handloom.models.request import media
from handloom.models.response.failures import AttemptError, from_exception
from handloom.models.response.reply import Charge, ListenerError, Reply
from handloom.models.sdks import adapter_for
from handloom.models.settings import ModelSettings
from handloom.models.text import blank
from handloom.models.tokens import estimate_tokens, was_cut
from handloom_contracts.messages import Message, ToolCall, Usage

logger = logging.getLogger(__name__)


async def warm_up(model: Model) -> None:
    """Loads the model's SDK and the price list, off the event loop. Needs no key."""
    await adapter_for(model)


async def complete(
    model: Model, prompt: Prompt, on_text: Callable[[str], None] | None = None
) -> Completion:
    """Raises `ModelError` unless the answer is finished, or `UsageError` for a missing key or SDK.

    `on_text` is given the text as it arrives, whether or not the model streams.
    """
    endpoint = resolve(model)
    adapter = await adapter_for(model, endpoint.provider)
    if any(message.media for message in prompt.messages):
        prompt = await asyncio.to_thread(media.fit, prompt, adapter.media_limits(model))
    while True:
        attempt = adapter(model, endpoint, prompt, on_text)
        outcome = await _make(attempt)
        if isinstance(outcome, Completion):
            return outcome
        # Raised here, and not in a handler, because the SDK's exception holds the request's key.
        if not isinstance(outcome, AttemptError):
            raise outcome
        error = ModelError(
            outcome.wording(model),
            outcome.kind,
            retry_after=outcome.retry_after,
            usage=_priced(model, attempt.reply),
            partial=attempt.reply.partial,
            calls=_calls(attempt),
        )
        unbilled = not (attempt.reply.slots or (error.usage and error.usage.tokens))
        if not (unbilled and outcome.blames_media and (lighter := media.without_refused(prompt))):
            raise error
        logger.warning("Asking again without attachments. %s", error)
        prompt = lighter


async def _make(attempt: Adapter) -> Completion | BaseException:
    body = attempt.body()
    with borrow(type(attempt), attempt.endpoint) as client:
        try:
            async with asyncio.timeout(attempt.model.timeout):
                await attempt.send(client, body)
            return _completion(attempt)
        except ListenerError as error:
            return error.__cause__ or error
        except ImportError as error:
            return UsageError(
                f"The client of the model {attempt.model.name} lacks a package ({error}). Install "
                "the SDK's extra for its cloud, such as 'anthropic[bedrock]'."
            )
        except Exception as error:
            reply = attempt.reply
            return from_exception(
                error, mid_stream=attempt.streamed and bool(reply.slots or reply.id)
            )


def _completion(attempt: Adapter) -> Completion:
    model, prompt, reply = attempt.model, attempt.prompt, attempt.reply
    if not reply.finish:
        kind: ErrorKind = "incomplete_stream" if attempt.streamed else "malformed"
        raise AttemptError(kind, "it gave no finish reason")
    counted = reply.usage.input_tokens if reply.usage else 0
    self_hosted = model.served_by is COMPATIBLE or model.base_url
    if self_hosted and has_open_weights(model.name, model.served_by) and was_cut(prompt, counted):
        detail = f"its server read only {counted} tokens of it: raise the server's context length"
        raise AttemptError("overflow", detail)
    if fault := attempt.finishes.get(reply.finish, "malformed"):
        raise AttemptError(fault, f"{reply.finish}: {reply.detail}".rstrip(": "))
    reply.close(list_sources=prompt.output is None)
    calls = _calls(attempt)
    if reply.finish == attempt.promises_calls and not calls:
        raise AttemptError("malformed", "it announced calls and made none")
    if (reply.reasoning and not calls and blank(reply.text)) or (reply.paused and not reply.slots):
        raise AttemptError("malformed", "it ended before its answer")
    message = Message(
        role="assistant",
        text=reply.text,
        calls=calls,
        native=reply.native(attempt.reply_origin),
        model=model.name,
    )
    usage = _priced(model, reply) or _estimated(prompt, message, reply.reasoning)
    finish: Literal["stop", "tool_calls"] = "tool_calls" if calls else "stop"
    return Completion(message, usage, finish, reply.id, paused=reply.paused and not calls)


def _calls(attempt: Adapter) -> tuple[ToolCall, ...]:
    return attempt.reply.calls({sent: declared for declared, sent in attempt.names.items()})


def _priced(model: ModelSettings, reply: Reply) -> Usage | None:
    if reply.usage is None:
        return None
    cost = reply.cost
    if cost is None or model.price:
        cost = prices.cost(model, reply.charges or [Charge(reply.usage)], reply.tariff)
    priced = {"unpriced_calls": 1} if cost is None else {"cost": cost}
    return reply.usage.model_copy(update={"model_calls": 1, **priced})


def _estimated(prompt: Prompt, message: Message, reasoning: str) -> Usage:
    """For a server that reports no usage, whose calls must still count against a token budget."""
    return Usage(
        model_calls=1,
        input_tokens=estimate_tokens(prompt),
        output_tokens=estimate_tokens(Prompt(reasoning, [message])),
        unpriced_calls=1,
    )
