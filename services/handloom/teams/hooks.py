"""Guardrails around an agent's model and tool calls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from handloom.errors import HandloomError
from handloom.models import Prompt
from handloom.user_code.context import Context
from handloom_contracts.messages import Message


class Veto(HandloomError):
    """Raise it from a hook to refuse what the hook was shown. Its text says why."""


@dataclass(frozen=True, kw_only=True)
class Hooks:
    """Each may be sync or async, and may run again after a crash. None changes nothing."""

    before_model: Callable[[Context, Prompt], Any] | None = None
    """May return another `Prompt`. A veto fails the step, and the model is not called."""
    after_model: Callable[[Context, Message], Any] | None = None
    """May return other text. A veto goes back to the model as feedback, a bounded number of
    times. An agent with this hook does not stream, so nobody sees a reply before the hook."""
    before_tool: Callable[[Context, str, dict[str, Any]], Any] | None = None
    """Is given the tool's name and arguments. A veto is the call's error result."""
    after_tool: Callable[[Context, str, Message], Any] | None = None
    """Is given the tool's name and result, and may return another. A veto withholds it."""
