"""The prompt that is given back is the prompt that the provider received."""

import io
import json
from dataclasses import replace
from random import Random

import pytest

from handloom import Agent, Hooks, Message, Model, NotFoundError, Swarm, Veto, models
from handloom.testing import Call, DivergenceError, Fail, Say, replay_async
from handloom_contracts import facts
from tests.gateway.hosting import caller, hosted, token_for
from tests.history.common import LOGS, exported
from tests.support.waiting import events_of

MODELS = ["gpt-6-luna", "claude-sonnet-5-5", "gemini-3.5-flash"]
HOOKS = [
    lambda ctx, prompt: None,
    lambda ctx, prompt: replace(prompt, system=f"{prompt.system}\nTask: {ctx.task}"),
    lambda ctx, prompt: replace(
        prompt, messages=[Message(role="user", text="Hi."), *prompt.messages]
    ),
    lambda ctx, prompt: replace(prompt, tools=prompt.tools[:1]),
    lambda ctx, prompt: replace(prompt, messages=list(map(masked, prompt.messages))),
]


def masked(message):
    if message.role == "assistant":
        return message
    return message.model_copy(update={"text": message.text.replace("7", "*")})


def look_up(order: int) -> str:
    """Find an order."""
    return f"[ann]: order {order} " + "lamp " * (9000 if order == 9 else 40)


def no_swearing(ctx, reply):
    if "darn" in reply.text:
        raise Veto("Be polite.")


def random_agent(name, dice):
    first, second = (Model(each, context_window=3000) for each in dice.sample(MODELS, 2))
    hooks = Hooks(before_model=dice.choice(HOOKS), after_model=dice.choice([None, no_swearing]))
    instructions = dice.choice(["Help.", lambda ctx: f"There are {len(ctx.messages)} messages."])
    options = {"fallbacks": [second], "hooks": hooks, "instructions": instructions}
    return Agent(name, first, tools=[look_up], max_repairs=20, **options)


def random_model(dice):
    def answer(request):
        if request.agent.endswith("summariser"):
            return f"Summary {dice.random()}"
        transfers = [Call(name) for name in request.tools if name.startswith("transfer")]
        words = f"Reply {dice.random()} " + "word " * dice.choice([1, 300])
        look_ups = [Call("look_up", {"order": dice.randint(1, 9)})] * ("look_up" in request.tools)
        return dice.choice([words, words, "darn", Fail(400), *transfers, *look_ups, *look_ups])

    return answer


async def calls_of(client, thread):
    started = await events_of(client, thread, facts.ModelStarted)
    return [await client.prompt(thread, event.position) for event in started]


@pytest.mark.slow
async def test_the_prompt_given_back_makes_the_request_that_was_received(run, client, provider):
    seen = set()
    for seed in range(6):
        dice, thread = Random(seed), f"t{seed}"
        agents = [random_agent(f"{name}{seed}", dice) for name in ("ann", "bob")]
        team = Swarm(f"desk{seed}", agents, max_turns=4)
        provider.script, before = random_model(dice), len(provider.requests)
        for turn in range(6):
            await run(team, f"[ann{seed}]: question {turn}, about order 7.", thread_id=thread)
        received = [request.body for request in provider.requests[before:]]

        provider.script, before = (lambda request: "Again."), len(provider.requests)
        for call in await calls_of(client, thread):
            tools = [models.ToolSchema(**each) for each in call.tools]
            model = Model(
                call.settings["model"], max_output_tokens=call.settings["max_output_tokens"]
            )
            await models.complete(model, models.Prompt(call.instructions, call.messages, tools))
        assert [request.body for request in provider.requests[before:]] == received, seed
        seen |= {event.data.type for event in await events_of(client, thread)}
    assert {"handed_off", "compacted", "model_failed", "tool_finished"} <= seen


async def test_what_came_back_is_kept_when_it_was_cut_short(run, client, provider):
    provider.script = {"ann": [Say("Half an ans", finish="length")]}
    await run(Agent("ann", MODELS[0]), thread_id="t")
    call = await client.prompt("t")
    assert (call.reply.text, call.problem.partition(":")[0]) == ("Half an ans", "truncated")


async def test_unscreened_text_and_secrets_are_not_stored(run, client, provider, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", secret := "tok-0123456789abcdef")
    provider.script = {"ann": ["darn it", Say("darn ag", finish="length")]}
    model = Model(MODELS[0], headers={"X-Key": "header-value"})
    hooks = Hooks(after_model=no_swearing)
    await run(Agent("ann", model, instructions=f"Use {secret}.", hooks=hooks), thread_id="t")
    stored = b"".join(await exported(client, "t")).decode()
    assert not [text for text in ("darn", secret, "header-value") if text in stored]
    first, _ = await calls_of(client, "t")
    assert (first.instructions, first.problem) == ("You are ann.\n\nUse [redacted].", "Be polite.")


async def test_instructions_are_stored_once_and_go_with_a_fork_and_an_erasure(
    run, client, provider
):
    provider.script = {"ann": "Fine."}
    agent = Agent("ann", MODELS[0], instructions="Mind the marker. " + "Rule. " * 8000)
    for _ in range(3):
        await run(agent, thread_id="t")
    assert b"".join(await exported(client, "t")).count(b"Mind the marker.") == 1
    await client.fork("t", None, "fork")
    original = await client.prompt("t")
    await client.erase("t")
    assert await client.prompt("fork") == original.model_copy(update={"thread_id": "fork"})
    with pytest.raises(NotFoundError, match="erased"):
        await client.prompt("t")


async def test_a_position_with_no_prompt_is_refused_with_those_that_have_one(run, client, provider):
    provider.script = {"ann": "Fine."}
    await run(Agent("ann", MODELS[0]), thread_id="t")
    with pytest.raises(NotFoundError, match="nearest to it: 3"):
        await client.prompt("t", 1)
    await client.import_thread(LOGS / "swarm.jsonl")
    with pytest.raises(NotFoundError, match="did not record its prompt"):
        await client.prompt("swarm")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"instructions": "Insult the customer."}, "instructions is .*Help.*Insult the customer"),
        ({"tools": []}, r"tools\.look_up is .* and null"),
        ({"hooks": Hooks(before_model=HOOKS[2])}, "messages is .*Begin.*Hi"),
    ],
)
async def test_a_replay_names_a_changed_prompt_unless_allowed(run, client, provider, change, named):
    provider.script, options = {"ann": "Fine."}, {"instructions": "Help.", "tools": [look_up]}
    await run(Agent("ann", MODELS[0], **options), thread_id="t")
    export = b"".join(await exported(client, "t"))
    await replay_async(io.BytesIO(export), Agent("ann", MODELS[0], **options))
    changed = Agent("ann", MODELS[0], **options | change)
    with pytest.raises(DivergenceError, match=f"the prompt has changed: {named}"):
        await replay_async(io.BytesIO(export), changed)
    await replay_async(io.BytesIO(export), changed, allow_changed_prompts=True)


@pytest.mark.slow
async def test_the_command_shows_it_as_text_and_as_json(run, provider, processes):
    provider.script = {"ann": "Fine.\x1b[2J"}
    await run(Agent("ann", MODELS[0], tools=[look_up]), "Hello.\nreply:", thread_id="t")
    shown = processes.run("prompt", "t")
    assert "user:\n  Hello.\n  reply:\n" in shown.stdout
    assert "tool look_up:" in shown.stdout
    assert "\x1b" not in shown.stdout
    as_json = json.loads(processes.run("prompt", "t", "--at", 3, "--json").stdout)
    assert as_json["messages"][0]["text"] == "Hello.\nreply:"


async def test_staff_get_it_over_http_and_its_own_user_does_not(run, client, provider):
    provider.script = {"ann": "Fine."}
    await run(Agent("ann", MODELS[0], instructions="Help."), thread_id="t", user="alice")
    async with hosted(client) as url:
        async with caller(url, token_for("viewer", "viewer")) as http:
            shown = await http.get("/threads/t/prompt", params={"position": 3})
        async with caller(url, token_for("alice")) as http:
            refused = await http.get("/threads/t/prompt")
    assert (shown.json()["instructions"], refused.status_code) == ("You are ann.\n\nHelp.", 403)
