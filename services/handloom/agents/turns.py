"""An agent's side of its turn: it builds the prompt, screens the reply, and gives the outcome."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial

from handloom.agents.compaction import compacted
from handloom.agents.context import context_of, without_secrets
from handloom.agents.environment import Environment
from handloom.agents.model_calls import call_model, failures
from handloom.agents.tool_calls import arguments_of, last_reply
from handloom.agents.toolbox import Toolbox
from handloom.agents.view import view_of
from handloom.core.calls import Call
from handloom.core.decide import steering
from handloom.core.guards import AlreadyRecordedError
from handloom.core.step import Step
from handloom.errors import StepError
from handloom.models import Completion, Prompt
from handloom.teams.agent import Agent
from handloom.teams.control_tools import Transfer
from handloom.teams.function import state_update
from handloom.teams.hooks import Veto
from handloom.user_code.calling import call, describe
from handloom.user_code.context import own_copy
from handloom.user_code.values import as_message
from handloom_contracts.facts import HandedOff, ModelReplied, Outcome
from handloom_contracts.messages import Message

WITHHELD = "[This reply was withheld.]"
"""What is stored, and shown to the model, in place of a reply that a hook vetoed."""


async def call_model_once(
    agent: Agent, env: Environment, step: Step, toolbox: Toolbox
) -> Outcome | None:
    """The outcome, if the reply ends the turn. Any other reply is recorded."""
    if outcome := agent.without_model(step):
        return outcome
    answer = await _ask(agent, env, step, toolbox)
    message, feedback = step.task.sign(answer.message), None
    try:
        message = await _screened(agent, env, message)
    except Veto as veto:
        message = step.task.sign(Message(role="assistant", text=WITHHELD, model=message.model))
        feedback = describe(veto) or "Try again."
    if not feedback and not message.calls and not answer.paused:
        try:
            outcome = agent.conclude(step, message).model_copy(update={"usage": answer.usage})
            return await _saved(agent, env, outcome)
        except Veto as veto:
            feedback = describe(veto)
    await env.record(ModelReplied(message=message, feedback=feedback, usage=answer.usage))
    return None


async def finish_turn(
    agent: Agent, env: Environment, step: Step, toolbox: Toolbox, ending: Call | None
) -> Outcome:
    """The outcome of a turn that the call `ending` ends, or else all the last reply's calls."""
    reply = await last_reply(env)
    made = {each.id: each for each in reply.calls}
    if ending and isinstance(tool := toolbox.tools[ending.name], Transfer):
        return HandedOff(handoff=tool.handoff(arguments_of(made[ending.id])))
    calls = [ending] if ending else step.task.finished_calls
    results = [(made[each.id], await env.load(each.result)) for each in calls if each.result]
    return await _saved(agent, env, agent.conclude_calls(step, reply, results))


async def _ask(agent: Agent, env: Environment, step: Step, toolbox: Toolbox) -> Completion:
    while steered := steering(env.thread):
        with suppress(AlreadyRecordedError):
            await env.record(steered)
    instructions = agent.instructions
    if callable(instructions):
        instructions = str(await call(instructions, await context_of(env)))
    system = f"You are {agent.name}. {agent.role(step)}".strip() + f"\n\n{instructions}"
    schemas = [tool.schema for tool in toolbox.tools.values()]
    screened = any(hooks.after_model for hooks in agent.hooks)
    shown = agent.streams and not screened
    vetted = partial(_vetted, agent, env)
    while True:
        view = await view_of(
            env.run, env.path, env.thread.position, agent.longest_result, env.load, env.heard
        )
        prompt = await vetted(
            Prompt(system.strip(), view.messages, schemas, agent.output_schema(step))
        )
        if await compacted(env, agent.models, prompt, view, vetted):
            continue
        failed_before = len(failures(env))
        try:
            return await call_model(env, agent.models, prompt, view, shown=shown, screened=screened)
        except StepError as error:
            if error.reason != "model_overflow" or len(failures(env)) == failed_before:
                raise


async def _vetted(agent: Agent, env: Environment, prompt: Prompt) -> Prompt:
    for hook in filter(None, (hooks.before_model for hooks in agent.hooks)):
        messages = list(map(own_copy, prompt.messages))
        prompt = replace(prompt, messages=messages, tools=deepcopy(prompt.tools))
        try:
            prompt = await call(hook, await context_of(env), prompt) or prompt
        except Veto as veto:
            raise StepError("vetoed", str(veto)) from None
    return without_secrets(prompt) if env.secrets else prompt


async def _screened(agent: Agent, env: Environment, message: Message) -> Message:
    for hook in filter(None, (hooks.after_model for hooks in agent.hooks)):
        other = await call(hook, await context_of(env), message)
        if other is not None and (text := as_message("assistant", other).content) != message.text:
            # The provider's own form of the reply, and all else that may quote it, is left behind.
            changed = Message(role="assistant", text=text, calls=message.calls, model=message.model)
            message = env.task.sign(changed)
    return message


async def _saved(agent: Agent, env: Environment, outcome: Outcome) -> Outcome:
    # The run that makes a background call can only read the state of a nested team.
    stateless = env.run.request.data.resumes and not env.run.root.spec.state
    if not agent.save_as or not outcome.message or stateless:
        return outcome
    update = state_update(await context_of(env), {agent.save_as: agent.saved(outcome.message)})
    return outcome.model_copy(update={"update": update})
