"""Finds a script's answer to a request."""

import inspect
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias, cast

import anyio

from handloom.errors import UsageError
from handloom.testing.provider.answers import Answer, Call, Fail, Say
from handloom.testing.provider.request import Request, as_text

Responder: TypeAlias = Callable[[Request], Answer | Awaitable[Answer]]
Script: TypeAlias = Responder | Mapping[str, object]
"""Each value is an `Answer`, a `Responder` or a list of them. That is checked as it is played,
because a type checker infers no more than `object` for a dict that mixes them."""


class Player:
    """One script, and how far each of its lists has been played."""

    def __init__(self, script: Script | None) -> None:
        if not (script is None or callable(script) or isinstance(script, Mapping)):
            raise UsageError(
                f"A script cannot be a {type(script).__name__}. Give a function of the request, "
                "or a mapping such as {'writer': ['Hello.']}."
            )
        self.script = script
        self._played: Counter[str] = Counter()

    async def answer(self, request: Request) -> Say | Fail:
        entry = self._next_entry(request)
        if inspect.iscoroutinefunction(entry):
            entry = entry(request)
        elif callable(entry):
            # No limit on threads, so that scripts which block never hold up another request.
            entry = await anyio.to_thread.run_sync(
                entry, request, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(math.inf)
            )
        return _in_full(await entry if inspect.isawaitable(entry) else entry)

    def skip(self, agent: str | None, model: str | None) -> None:
        if isinstance(self.script, Mapping):
            self._played.update([key for key in self.script if key in (agent, model)][:1])

    def _next_entry(self, request: Request) -> object:
        if callable(self.script):
            return self.script
        script = self.script or {}
        key = _matching_key(list(script), request)
        entry = script[key]
        if not isinstance(entry, list | tuple):
            return entry
        position = self._played[key]
        if position >= len(entry):
            raise UsageError(f"Unscripted request: {key!r} has used its {len(entry)} answers.")
        self._played[key] += 1
        return entry[position]


def _matching_key(keys: list[str], request: Request) -> str:
    names = (request.model, request.agent)
    matches = [key for key in keys if key in names] or [k for k in keys if k in request.system]
    if not matches:
        raise UsageError(
            f"Unscripted request: none of the keys {keys} matches agent {request.agent!r}, "
            f"model {request.model!r} or the system prompt."
        )
    return matches[0]


def _in_full(answer: object) -> Say | Fail:
    match answer:
        case Say() | Fail():
            return answer
        case str() | dict():
            return Say(as_text(answer))
        case Call():
            return Say(calls=[answer])
        case [*calls] if all(isinstance(call, Call) for call in calls):
            return Say(calls=cast("list[Call]", calls))
    raise UsageError(
        f"{answer!r} is no answer. Give a str, dict, Call, list of Calls, Say or Fail."
    )
