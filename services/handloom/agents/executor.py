"""Performs a step: it asks the core for the next action, does it, and asks again.

Nothing is kept between two actions but what the log holds, and what the user's code has said of
the call in hand. So a step that was cut off goes on in another process as it would have here.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from handloom.agents.context import context_of
from handloom.agents.environment import Environment, Pause
from handloom.agents.tool_calls import OpenCall, results_so_far, resume
from handloom.agents.toolbox import Toolbox, toolbox_of
from handloom.agents.turns import call_model_once, finish_turn
from handloom.core import actions
from handloom.core.guards import AlreadyRecordedError
from handloom.core.step import Findings, NodeTraits, Step, next_action
from handloom.errors import StepError
from handloom.teams.agent import Agent
from handloom.teams.human import Human
from handloom.teams.member import CallingNode, CodeNode, Node, ToolUser
from handloom_contracts.facts import Asked, Outcome
from handloom_contracts.messages import Message


async def perform(node: Node, env: Environment) -> Outcome:
    """Takes the task from where its journal stands to its outcome, or raises `Pause`."""
    toolbox = await toolbox_of(node, env) if isinstance(node, ToolUser) else None
    traits = node.traits._replace(tools=toolbox.traits) if toolbox else node.traits
    while True:
        step = Step(env.thread, task := env.task, env.team, traits)
        # A person's turn is a call under the task's own key.
        if task.calls and env.is_forged(task.calls.get(task.start.key)):
            step = step._replace(findings=Findings(forged=True))
        match next_action(step), node, toolbox:
            case actions.RunCode(), CodeNode() as code, _:
                return await code.run(await context_of(env), step)
            case actions.RunCode(), CallingNode() as code, _:
                made = await code.proceed(await context_of(env), step, await results_so_far(env))
                if isinstance(made, Outcome):
                    return made
                await env.record(made)
            case actions.Resume(asked), _, _:
                await resume(env, asked)
            case actions.CallModel(), Agent() as agent, Toolbox() as tools:
                if outcome := await call_model_once(agent, env, step, tools):
                    return outcome
            case actions.Split(series), ToolUser() as caller, Toolbox() as tools:
                work = (_take_forward(keys, caller, env, traits, tools) for keys in series)
                # One call's refusal must not cut off its neighbours, whose effects are under way.
                for error in filter(None, await asyncio.gather(*work, return_exceptions=True)):
                    raise error
            case actions.Finish(call), Agent() as agent, Toolbox() as tools:
                return await finish_turn(agent, env, step, tools, call)
            case actions.Ask(Asked() as request), Human(), _:
                question = Message(role="assistant", text=(await env.load(request.message)).content)
                await env.record(request.model_copy(update={"message": question}))
            case actions.Finish(call), Human() as human, _ if call and call.answer:
                answer = call.answer.data
                said = await env.load(answer.message or Message(role="user"))
                return human.conclude(step, answer, said)
            case actions.Fail(reason, detail), _, _:
                raise StepError(reason, detail)
            case _:
                raise Pause


async def _take_forward(
    keys: Sequence[str], agent: ToolUser, env: Environment, traits: NodeTraits, tools: Toolbox
) -> None:
    """Takes each call in turn to its result, or to where it waits for someone."""
    for key in keys:
        call = OpenCall(agent, env, tools, key)
        # An earlier attempt may report the result at any moment.
        with suppress(AlreadyRecordedError):
            while True:
                match next_action(Step(env.thread, env.task, env.team, traits, key, call.findings)):
                    case actions.CheckCall():
                        await call.check()
                    case actions.RunTool():
                        await call.run()
                    case actions.Recover():
                        await call.recover()
                    case actions.Ask(request):
                        await call.record(request)
                        # The answer may be there already, and the call must then be checked anew.
                        break
                    case actions.Delegate():
                        await call.delegate()
                    case actions.FinishCall(result):
                        await call.finish(result)
                    case _:
                        break
