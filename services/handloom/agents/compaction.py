"""Summarises the older part of an agent's view. The log keeps everything."""

from collections.abc import Awaitable, Callable, Sequence

from handloom.agents.environment import Environment
from handloom.agents.model_calls import call_model, failures
from handloom.agents.view import Block, View
from handloom.errors import StepError
from handloom.models import Model, Prompt, estimate_tokens
from handloom_contracts.facts import Compacted, ModelFailed
from handloom_contracts.messages import Message

_NEAR = 0.8
_CHARACTERS_PER_TOKEN = 3
_SMALLER_TRIES = 5
_INSTRUCTIONS = (
    "You are {name}:summariser. Summarise the transcript for an assistant who will go on with the "
    "work and cannot see it. Keep what was asked, decided and found, what tools were called and "
    "what they did, exact names, ids and figures, and what is still open. Be brief."
)


async def compacted(
    env: Environment,
    models: Sequence[Model],
    prompt: Prompt,
    view: View,
    vetted: Callable[[Prompt], Awaitable[Prompt]],
) -> bool:
    """Whether a summary was needed and recorded. One that fails changes nothing."""
    if not view.blocks:
        return False
    model, size = models[0], estimate_tokens(prompt)
    room = max(model.window - model.output_limit, model.window // 2) if model.window else None
    if any(failure.reason == "overflow" for failure in failures(env)):
        room = min(size, room or size)
    elif not room or size < room * _NEAR:
        return False

    while (halvings := _overflows(env)) < _SMALLER_TRIES:
        most = room // 2 >> halvings
        blocks = _oldest(view.blocks, most)
        transcript = _transcript(blocks, most * _CHARACTERS_PER_TOKEN)
        earlier = f"The summary so far:\n{view.summary}\n\n" if view.summary else ""
        asked = Message(role="user", text=f"{earlier}The transcript:\n{transcript}")
        # What a hook keeps from the model must not reach it by way of a summary.
        request = await vetted(Prompt(_INSTRUCTIONS.format(name=env.task.spec.name), [asked]))
        try:
            answer = await call_model(env, models, request, summarising=True)
        except StepError:
            if _overflows(env) > halvings:
                continue
            return False
        if not answer.message.text.strip():
            await env.record(
                ModelFailed(
                    model=answer.message.model or "",
                    reason="malformed",
                    detail="The summary was empty.",
                    summarising=True,
                    usage=answer.usage,
                )
            )
            return False
        summary = Message(role="user", text=answer.message.text)
        last = blocks[-1]
        await env.record(
            Compacted(message=summary, turns=last.turns, steps=last.steps, usage=answer.usage)
        )
        return True
    return False


def _overflows(env: Environment) -> int:
    return sum(failure.reason == "overflow" for failure in failures(env, summarising=True))


def _oldest(blocks: list[Block], most: int) -> list[Block]:
    """As many as fit in `most` tokens: at least one, and the newest only if it is alone."""
    size = 0
    for count, block in enumerate(blocks):
        size += estimate_tokens(Prompt("", block.messages))
        if count and (size > most or count == len(blocks) - 1):
            return blocks[:count]
    return blocks


def _transcript(blocks: list[Block], longest: int) -> str:
    lines = [
        " ".join([f"{m.role}:", m.content, *(f"{c.name}({c.arguments})" for c in m.calls)])
        for block in blocks
        for m in block.messages
    ]
    if sum(map(len, lines)) > longest * 1.25:
        # One block is too large by itself, so each of its messages gets an equal share.
        lines = [line[: max(longest // len(lines), 80)] for line in lines]
    return "\n".join(lines)
