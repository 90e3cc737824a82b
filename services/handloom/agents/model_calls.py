"""The one retry policy: a journalled model call, tried again and then on each fallback."""

from collections.abc import Sequence

from handloom.agents.environment import Environment
from handloom.agents.prompt_records import NO_VIEW, record_of
from handloom.agents.view import View
from handloom.core.teams import budgets
from handloom.errors import StepError
from handloom.models import Completion, Model, ModelError, Prompt, bound, retry_delay
from handloom.redaction import redact_unfinished
from handloom_contracts.facts import ModelFailed, ModelStarted
from handloom_contracts.messages import Message, Usage

LOST = Usage(model_calls=1, unpriced_calls=1)
"""A call that may have been billed. It keeps its reservation."""

_MAYBE_BILLED = ("timeout", "incomplete_stream", "malformed", "connection")
_EVERYONES_PROBLEM = ("rate_limited", "overloaded")
_TRIES_BEFORE_FALLBACK = 3


def failures(env: Environment, *, summarising: bool = False) -> list[ModelFailed]:
    return [each for each in env.task.model_failures if each.summarising == summarising]


async def call_model(
    env: Environment,
    models: Sequence[Model],
    prompt: Prompt,
    view: View = NO_VIEW,
    *,
    shown: bool = False,
    screened: bool = False,
    summarising: bool = False,
) -> Completion:
    """The caller records the outcome. Tries are counted in the log, so a crash resets nothing.

    Of a reply that must be `screened` by a hook, nothing is kept here.
    """
    while True:
        failed = failures(env, summarising=summarising)
        given_up = [number for number, failure in enumerate(failed, 1) if not failure.retry]
        if len(given_up) >= len(models):
            raise StepError(f"model_{failed[-1].reason}", failed[-1].detail)
        model, tries = models[len(given_up)], len(failed) - max(given_up, default=0) + 1

        await env.back_off(model, 0)
        reference, parts = record_of(env.thread, model, prompt, view)
        await env.record(
            ModelStarted(
                model=model.name,
                provider=model.provider,
                reserve=_reservation(env, model, prompt),
                summarising=summarising,
                prompt=reference,
                parts=parts,
            )
        )
        try:
            return await env.complete(model, prompt, shown=shown)
        except ModelError as error:
            delay, kind = retry_delay(error, tries), error.kind
            if model is not models[-1] and (tries >= _TRIES_BEFORE_FALLBACK or (delay or 0) > 30):
                delay = None
            # A summariser's input can be made smaller, so its model is not given up.
            retry = delay is not None or (summarising and kind == "overflow")
            await env.record(_failure(model, error, retry, summarising, screened))
            if kind == "overflow":
                raise StepError("model_overflow", str(error)) from None
        if delay:
            await env.back_off(model, delay, shared=kind in _EVERYONES_PROBLEM)


def _failure(
    model: Model, error: ModelError, retry: bool, summarising: bool, screened: bool
) -> ModelFailed:
    unknown = LOST if error.kind in _MAYBE_BILLED else Usage(model_calls=1)
    text = redact_unfinished(error.partial)
    calls = tuple(
        c.model_copy(update={"arguments": redact_unfinished(c.arguments)}) for c in error.calls
    )
    partial = Message(role="assistant", text=text, calls=calls, failed=True)
    return ModelFailed(
        model=model.name,
        reason=error.kind,
        detail=str(error),
        retry=retry,
        summarising=summarising,
        usage=error.usage or unknown,
        message=partial if (text or calls) and not screened else None,
    )


def _reservation(env: Environment, model: Model, prompt: Prompt) -> Usage | None:
    limits = budgets.limits(env.run, env.path)
    if "cost" in limits and not model.priced:
        raise StepError(
            "unpriced_model",
            f"The budget limits cost, but {model.name!r} has no known price. Give it one with "
            "Model(..., price=Price(...)), or limit tokens instead.",
        )
    return bound(model, prompt) if limits & {"cost", "tokens"} else None
