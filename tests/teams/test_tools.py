import asyncio
import threading
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from handloom import Agent, Context, Hooks, Media, UsageError, Veto, node, tool
from handloom.testing import Call
from handloom_contracts.facts import ModelReplied, ToolFinished
from tests.support.waiting import events_of


def agent(*tools, **options):
    return Agent("alice", "claude-sonnet-5-5", tools=tools, **options)


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def test_a_schema_comes_from_the_signature_and_the_docstring():
    @tool
    def find(
        ctx: Context, json: str, limit: Annotated[int, Field(le=9)] = 3, by: Literal["a"] = "a"
    ):
        """Find things.

        Args:
            json: What to look for.
        """

    schema = find.schema
    assert schema.description == "Find things."
    assert list(schema.parameters["properties"]) == ["json", "limit", "by"]
    assert schema.parameters["required"] == ["json"]
    assert schema.parameters["properties"]["json"]["description"] == "What to look for."
    assert schema.parameters["properties"]["limit"]["maximum"] == 9


@pytest.mark.parametrize(
    ("declare", "remedy"),
    [
        (lambda: tool(name="f")(lambda x: x), "type hint"),
        (lambda: tool(retries=2)(add), "idempotent"),
        (lambda: tool(idempotant=True)(add), "no option 'idempotant'"),
        (lambda: agent(add, tool(add)), "two tools named 'add'"),
        (lambda: agent(Agent("bob", "gpt-6-luna")), "as_tool"),
        (lambda: agent(output=dict), "pydantic model"),
    ],
)
def test_a_mistake_names_its_remedy(declare, remedy):
    with pytest.raises(UsageError, match=remedy):
        declare()


async def test_whatever_goes_wrong_goes_back_to_the_model(run, provider):
    def broken() -> str:
        raise KeyError("no such row")

    def leaves() -> str:
        raise SystemExit(3)

    def odd() -> object:
        return object()

    def unstorable() -> str:
        return "\ud800"

    calls = [
        Call("serach"),
        Call("add", {"a": "x", "b": 1}),
        Call("add", {"a": 1, "b": 2, "c": 3}),
        *(Call(name) for name in ("broken", "leaves", "odd", "unstorable")),
        Call("add", {"a": "3", "b": 4}),
    ]
    provider.script = {"alice": [calls, "Done."]}
    result = await run(agent(add, broken, leaves, odd, unstorable))

    expected = ["tools are: add, broken", "a: Input", "c: Extra", "no such row", "exit(3)"]
    expected += ["cannot be stored", "cannot be stored", "7"]
    results = provider.requests[1].messages[-8:]
    assert [part in r.text for part, r in zip(expected, results, strict=True)] == [True] * 8
    assert [r.is_error for r in results] == [True] * 7 + [False]
    assert result.output == "Done."


async def test_blocking_calls_of_one_reply_run_side_by_side(run, provider):
    together = threading.Barrier(50, timeout=30)

    def meet(number: int) -> int:
        together.wait()
        return number

    provider.script = {"alice": [[Call("meet", {"number": n}) for n in range(50)], "Met."]}
    await run(agent(meet))
    assert provider.requests[1].results == [str(n) for n in range(50)]


async def test_a_reused_call_id_runs_again_with_a_new_key(run, provider):
    keys = []

    def pay(ctx: Context) -> None:
        keys.append(ctx.idempotency_key)

    provider.script = {"alice": [Call("pay", id="call_1"), Call("pay", id="call_1"), "Paid."]}
    await run(agent(pay))
    assert len(set(keys)) == len(keys) == 2


async def test_a_tool_can_end_the_turn(run, provider):
    provider.script = {"alice": [Call("add", {"a": 3, "b": 4})]}
    assert (await run(agent(tool(ends_turn=True)(add)))).output == 7


async def test_an_idempotent_tool_is_retried_with_one_key(run, provider):
    keys = []

    @tool(idempotent=True, retries=2, timeout=0.5)
    async def flaky(ctx: Context) -> str:
        keys.append(ctx.idempotency_key)
        if len(keys) == 1:
            raise ConnectionError
        await asyncio.sleep(60 if len(keys) == 2 else 0)
        return "ok"

    provider.script = {"alice": [Call("flaky"), lambda request: request.results[0]]}
    assert (await run(agent(flaky))).output == "ok"
    assert keys == keys[:1] * 3


async def test_a_large_result_is_stored_whole_and_shown_cut(run, provider, client):
    def dump(text: str) -> str:
        return text[0] * 5_000_000

    provider.script = {"alice": [Call("dump", {"text": "x" * 40_000}), "Read."]}
    result = await run(agent(dump))

    [shown] = provider.requests[1].results
    assert len(shown) < 201_000
    assert "5000000 characters" in shown
    [stored] = await events_of(client, result.thread_id, ToolFinished)
    assert len(stored.data.message.text) == 5_000_000


async def test_images_reach_the_model(run, provider):
    picture = Media(media_type="image/png", base64="iVBORw0KGgo=")

    def look() -> Media:
        return picture

    provider.script = {"alice": [Call("look"), "Two."]}
    await run(agent(look), "Count them.", media=[picture])
    assert sum(len(message.media) for message in provider.requests[1].messages) == 2


async def test_the_tool_loop_is_finite_and_can_be_continued(run, provider, client):
    provider.script = {"alice": [Call("add", {"a": 1, "b": 1})] * 3 + ["Three."]}
    result = await run(agent(add), limits={"alice": 2})
    assert (result.status, result.stop_reason) == ("failed", "max_tool_turns")

    await client.retry(result.thread_id)
    assert (await client.result(result.thread_id)).output == "Three."
    assert provider.requests[-1].text.count("add(") == 3


class Verdict(BaseModel):
    score: int = Field(le=5)


@pytest.mark.parametrize(
    ("answers", "output"),
    [
        (['Sure:\n```json\n{"score": 4}\n```'], {"score": 4}),
        (["Good.", '{"score": 9}', '{"score": 5}'], {"score": 5}),
        (["No.", "No.", "No."], None),
    ],
)
async def test_structured_output_is_repaired_a_bounded_number_of_times(
    run, provider, answers, output
):
    provider.script = {"alice": answers}
    result = await run(agent(output=Verdict))
    assert (result.output, len(provider.requests)) == (output, len(answers))
    assert result.stop_reason == ("finished" if output else "invalid_answer")


async def test_hooks_guard_tool_calls(run, provider):
    def before(ctx, name, arguments):
        if arguments["a"] < 0:
            raise Veto("No negatives.")

    hooks = Hooks(before_tool=before, after_tool=lambda ctx, name, result: f"<{result.content}>")
    calls = [Call("add", {"a": -1, "b": 1}), Call("add", {"a": 1, "b": 1})]
    provider.script = {"alice": [calls, "Done."]}
    await run(agent(add, hooks=hooks))
    assert provider.requests[1].results == ["No negatives.", "<2>"]


async def test_hooks_guard_model_calls(run, provider, client):
    def before(ctx, prompt):
        if "attack" in ctx.task:
            raise Veto("Off topic.")

    async def after(ctx, reply):
        if "rude" in reply.text:
            raise Veto("Be polite.")
        return reply.text.replace("4111", "****")

    guarded = agent(hooks=Hooks(before_model=before, after_model=after))
    provider.script = {"alice": ["rude", "Card 4111."]}
    result = await run(guarded)
    assert [m.text for m in result.messages[1:]] == ["Card ****."]
    assert provider.requests[1].last.text == "Be polite."
    stored = await events_of(client, result.thread_id)
    assert not any(b"4111." in event.encode() for event in stored)
    assert [e.data.feedback for e in stored if isinstance(e.data, ModelReplied)] == ["Be polite."]

    refused = await run(guarded, "An attack.")
    assert (refused.stop_reason, refused.detail, len(provider.requests)) == (
        "vetoed",
        "Off topic.",
        2,
    )


async def test_a_function_has_retries_and_a_timeout(run):
    tries = []

    @node(retries=2, timeout=0.3)
    async def shaky(ctx: Context) -> str:
        tries.append(ctx.idempotency_key)
        if len(tries) == 1:
            raise ValueError
        await asyncio.sleep(60)

    result = await run(shaky)
    assert (result.status, result.stop_reason, tries) == ("failed", "timeout", tries[:1] * 3)


async def test_a_leaked_cancellation_fails_its_step_only(run):
    @node
    async def leaky(ctx: Context) -> str:
        raise asyncio.CancelledError

    assert (await run(leaky)).stop_reason == "error"
