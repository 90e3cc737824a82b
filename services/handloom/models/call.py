"""One attempt at one model call."""

import asyncio
from collections.abc import Callable

from handloom.errors import UsageError
from handloom.models import prices
from handloom.models.adapter import Adapter
from handloom.models.clients import borrow
from handloom.models.endpoint import resolve
from handloom.models.errors import ErrorKind, ModelError
from handloom.models.model import Model
from handloom.models.prompt import Completion, Prompt
from handloom.models.request.tokens import estimate_tokens
from handloom.models.request.turns import portable_name
from handloom.models.response.failures import AttemptError, reported
from handloom.models.response.reply import ListenerError, Reply
from handloom.models.sdks import adapter_for
from handloom.models.settings import ModelSettings
from handloom_contracts.messages import Message, Usage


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
    attempt = adapter(model, endpoint, prompt, on_text)
    body = attempt.body()
    with borrow(adapter, endpoint) as client:
        try:
            async with asyncio.timeout(model.timeout):
                await attempt.send(client, body)
            attempt.reply.flush()
            return _completion(attempt)
        except ListenerError as error:
            raised = error.__cause__ or error
        except ImportError as error:
            raised = UsageError(
                f"The client of the model {model.name} lacks a package ({error}). Install the "
                "SDK's extra for its cloud, such as 'anthropic[bedrock]'."
            )
        except Exception as error:
            failure = _failure(error, attempt)
            raised = ModelError(
                failure.wording(model),
                failure.kind,
                retry_after=failure.retry_after,
                usage=_priced(model, attempt.reply),
                partial=attempt.reply.text,
            )
    # Raised out here to leave the SDK's exception behind: it holds the request and its key.
    raise raised


def _completion(attempt: Adapter) -> Completion:
    model, reply = attempt.model, attempt.reply
    if not reply.finish:
        kind: ErrorKind = "incomplete_stream" if attempt.streamed else "malformed"
        raise AttemptError(kind, "it gave no finish reason")
    if fault := attempt.finishes.get(reply.finish, "malformed"):
        raise AttemptError(fault, f"{reply.finish}: {reply.detail}".rstrip(": "))
    calls = reply.calls({portable_name(tool.name): tool.name for tool in attempt.prompt.tools})
    if reply.finish == attempt.promises_calls and not calls:
        raise AttemptError("malformed", "it announced calls and made none")
    message = Message(
        role="assistant",
        text=reply.text,
        calls=calls,
        native=reply.native(attempt.reply_origin),
        model=model.name,
    )
    usage = _priced(model, reply) or _estimated(attempt.prompt, message)
    return Completion(message, usage, "tool_calls" if calls else "stop", reply.id)


def _priced(model: ModelSettings, reply: Reply) -> Usage | None:
    if reply.usage is None:
        return None
    cost = prices.cost(model, reply.usage, reply.hour_cache_tokens)
    priced = {"unpriced_calls": 1} if cost is None else {"cost": cost}
    return reply.usage.model_copy(update={"model_calls": 1, **priced})


def _estimated(prompt: Prompt, message: Message) -> Usage:
    """For a server that reports no usage, whose calls must still count against a token budget."""
    return Usage(
        model_calls=1,
        input_tokens=estimate_tokens(prompt),
        output_tokens=estimate_tokens(Prompt("", [message])),
        unpriced_calls=1,
    )


def _failure(error: Exception, attempt: Adapter) -> AttemptError:
    """Reads an exception from any of the SDKs, or from the HTTP library beneath them."""
    if isinstance(error, AttemptError):
        return error
    headers = getattr(getattr(error, "response", None), "headers", None)
    for status_name, body_name in ("status_code", "body"), ("code", "details"):
        if hasattr(error, status_name) and hasattr(error, body_name):
            status = getattr(error, status_name)
            # An error inside a stream comes with the stream's own 200.
            status = status if isinstance(status, int) and status != 200 else None
            return reported(getattr(error, body_name), status, headers)
    cause = error.__cause__ or error
    name = type(cause).__name__
    if isinstance(error, TimeoutError) or ("Timeout" in name and "Connect" not in name):
        return AttemptError("timeout")
    detail = f"{name}: {cause}".rstrip(": ")
    reply = attempt.reply
    if attempt.streamed and (reply.slots or reply.id):
        return AttemptError("incomplete_stream", detail)
    unreadable = isinstance(error, ValueError | LookupError | TypeError | AttributeError)
    return AttemptError("malformed" if unreadable else "connection", detail)
