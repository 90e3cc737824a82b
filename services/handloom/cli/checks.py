"""Tries what a team file depends on. It calls none of the user's tools, and writes no thread."""

import asyncio
import os
import secrets
from collections.abc import Awaitable, Iterable
from typing import Literal

from handloom.bus.server.checks import Finding, findings
from handloom.cli.terminal.text import one_line
from handloom.errors import HandloomError
from handloom.models import Model, ModelError, Prompt, ToolSchema, close_clients, complete
from handloom.models.endpoint import SCRIPTED
from handloom.redaction import redact
from handloom.settings import Settings
from handloom.teams.agent import Agent
from handloom.teams.app import App, resources_named
from handloom.teams.code_executor import CodeExecutor
from handloom.tools.mcp.toolset import MCPTools
from handloom.tools.resources import Resource, Resources
from handloom.user_code.calling import describe
from handloom_contracts.messages import Message, Usage
from handloom_contracts.values import Value

Kind = Literal["nats", "model", "mcp", "sandbox", "resource"]

_SYSTEM = "You are testing a connection. Use your tool, and keep your answer short."
_QUESTION = Message(role="user", text="What is the code of locker A? Look it up, then tell me.")
_TOOL = ToolSchema(
    "locker_code",
    "Gives the code of a locker.",
    {"type": "object", "properties": {"locker": {"type": "string"}}, "required": ["locker"]},
)
_TRY_AGAIN = "If its address is right and its server is up, this may pass: check again."


class Checked(Value):
    kind: Kind
    name: str
    severity: Literal["ok", "warning", "error"]
    text: str
    fix: str
    """What to do, if `text` does not say so itself."""


async def check_all(app: App, settings: Settings, timeout: float) -> list[Checked]:
    """All are tried at once, and one that fails hides no other."""

    async def attempt(kind: Kind, name: str, work: Awaitable[list[Finding]]) -> list[Checked]:
        try:
            found = await asyncio.wait_for(work, timeout)
        except TimeoutError:
            fix = "See that it is up, or allow longer with --timeout."
            found = [Finding("error", f"It gave no answer within {timeout:g} s.", fix)]
        except ModelError as error:
            found = [Finding("error", str(error), _TRY_AGAIN if error.retryable else "")]
        except Exception as error:
            text = str(error) if isinstance(error, HandloomError) else describe(error)
            found = [Finding("error", text, "")]
        return [
            Checked(
                kind=kind,
                name=name,
                severity=severity,
                text=one_line(redact(text)),
                fix=one_line(fix),
            )
            for severity, text, fix in found
        ]

    agents = [node for node in app.nodes.values() if isinstance(node, Agent)]
    toolsets = dict.fromkeys(toolset for agent in agents for toolset in agent.toolsets)
    executors = [node for node in app.nodes.values() if isinstance(node, CodeExecutor)]
    try:
        results = await asyncio.gather(
            attempt("nats", "server", findings(settings)),
            *(attempt("model", model.name, _converse(model)) for model in _distinct_models(agents)),
            *(attempt("mcp", t.name, _list_tools(t)) for t in toolsets if isinstance(t, MCPTools)),
            *(attempt("sandbox", executor.name, _start(executor)) for executor in executors),
            *(attempt("resource", r.name, _open(r)) for r in resources_named(app.nodes.values())),
        )
    finally:
        await close_clients()
    return [checked for result in results for checked in result]


def _distinct_models(agents: Iterable[Agent]) -> list[Model]:
    """Models of one name differ if their keys, addresses or settings do."""
    distinct: list[Model] = []
    for model in (model for agent in agents for model in agent.models):
        if all(vars(model) != vars(other) for other in distinct):
            distinct.append(model)
    return distinct


async def _converse(model: Model) -> list[Finding]:
    """The second call shows that the provider takes its own reply back, with a tool's result."""
    model.check()
    code = str(100_000 + secrets.randbelow(900_000))
    first = await complete(model, Prompt(_SYSTEM, [_QUESTION], [_TOOL]))
    calls = first.message.calls
    if not calls or any(call.name != _TOOL.name for call in calls):
        text = f"It did not call the tool that it was given. It said: {first.message.text[:200]!r}"
        return [Finding("error", text, "Turn on tool calling in its server, or use another model.")]
    results = [Message(role="tool", text=f"The code is {code}.", call_id=call.id) for call in calls]
    second = await complete(model, Prompt(_SYSTEM, [_QUESTION, first.message, *results], [_TOOL]))
    if code not in second.message.text:
        text = f"It did not use its tool's result. It said: {second.message.text[:200]!r}"
        return [Finding("error", text, "Correct its server's chat template, or use another model.")]
    return [Finding("ok", _spent(first.usage + second.usage), ""), *_gaps(model)]


def _spent(usage: Usage) -> str:
    cost = "" if usage.unpriced_calls else f", ${usage.cost:.4f}"
    tokens = usage.input_tokens + usage.output_tokens
    return f"It called a tool and used the result ({tokens} tokens{cost})."


def _gaps(model: Model) -> Iterable[Finding]:
    if os.environ.get(SCRIPTED, "").strip():
        fix = f"Unset {SCRIPTED} to try the real one."
        yield Finding("warning", "The scripted provider answered in its place.", fix)
    if not model.priced:
        fix = "To count or limit its cost, give Model(price=...)."
        yield Finding("warning", "Its price is not known.", fix)
    if not model.window:
        fix = "Give Model(context_window=...), so that a long thread is compacted in time."
        yield Finding("warning", "Its context window is not known.", fix)


async def _list_tools(server: MCPTools) -> list[Finding]:
    if server.token_secret:
        return [Finding("warning", "It was not tried, as its token comes with each run.", "")]
    try:
        names = [tool.name for tool in await server.tools()]
    finally:
        await server.close()
    if not names:
        return [Finding("warning", "It offers no tools.", "See the server, `only` and `exclude`.")]
    return [Finding("ok", one_line(f"Tools: {', '.join(names)}.", 200), "")]


async def _open(resource: Resource) -> list[Finding]:
    async with Resources().opened([resource]):
        return [Finding("ok", "It opens.", "")]


async def _start(executor: CodeExecutor) -> list[Finding]:
    await executor.start()
    return [Finding("ok", "The sandbox starts.", "")]
