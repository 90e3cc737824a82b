"""What may not pass for an answer, and what an answer must not lose."""

import asyncio
import json

import pytest
from pydantic import BaseModel, Field, TypeAdapter

from handloom import Agent, Hooks, Media, Veto, node
from handloom.engine.thread_log import ThreadLog
from handloom.teams.answers import parse
from handloom.testing import Call, Say
from handloom_contracts.facts import ModelStarted, ToolFinished
from tests.support.waiting import events_of


async def test_empty_replies_are_no_answer(run, provider):
    provider.script = {"a": " "}
    result = await run(Agent("a", "gpt-6-luna"))
    assert (result.status, result.stop_reason) == ("failed", "invalid_answer")


async def test_a_number_that_cannot_be_stored_is_sent_back(run, provider):
    class Quote(BaseModel):
        price: float

    provider.script = {"a": ['{"price": NaN}', '{"price": "inf"}', '{"price": 2.5}']}
    assert (await run(Agent("a", "gpt-6-luna", output=Quote))).output == {"price": 2.5}


@pytest.mark.parametrize("why", ["\ud800", "long " * 200_000], ids=["surrogate", "long"])
async def test_any_reason_can_fail_a_step(run, provider, why):
    def refuse(ctx, prompt):
        raise Veto(why)

    async with asyncio.timeout(20):
        result = await run(Agent("a", "gpt-6-luna", hooks=Hooks(before_model=refuse)))
    assert result.stop_reason == "vetoed"


async def test_a_delegates_image_reaches_its_caller(run, client, provider):
    image = Media(media_type="image/png", base64="iVBORw0KGgo=")
    painter = node(name="painter")(lambda ctx: image)
    provider.script = {"a": [Call("painter", {"task": "Paint."}), "Nice."]}
    await run(Agent("a", "claude-sonnet-5-5", tools=[painter.as_tool()]), thread_id="t")
    [finished] = await events_of(client, "t", ToolFinished)
    assert finished.data.message.media == (image,)


async def test_a_cancel_between_two_calls_does_not_count_the_first_twice(
    client, serve, provider, monkeypatch
):
    commit, announced = ThreadLog.commit, asyncio.Event()

    async def slow_to_confirm(log, proposal, **options):
        await commit(log, proposal, **options)
        if isinstance(proposal.fact, ModelStarted) and provider.requests:
            announced.set()
            await asyncio.sleep(60)

    monkeypatch.setattr(ThreadLog, "commit", slow_to_confirm)
    provider.script = {"a": [Say("Looking.", [Call("look")], input_tokens=100)]}
    await serve(Agent("a", "gpt-6-luna"))
    await client.start("a", "Go.", thread_id="t")
    await announced.wait()
    await client.cancel("t")
    result = await client.result("t")
    assert ([m.text for m in result.messages], result.usage.input_tokens) == (
        ["Go.", "Looking."],
        100,
    )


class Address(BaseModel):
    city: str | None = None
    code: str | None = Field(None, alias="postCode")


class Contact(BaseModel):
    name: str = ""
    homes: list[Address] = []


@pytest.mark.parametrize(
    "wrong",
    [
        {"properties": {"name": "Ada"}},
        {"Contact": {"name": "Ada"}},
        {"name": "Contact", "arguments": {"name": "Ada"}},
        {"name": "", "homes": [], "result": {"name": "Ada"}},
        {"Name": "Ada", "homes": []},
        {"name": "Ada", "homes": [{"address": {"city": "Bergen"}}]},
        {"name": "Ada", "homes": [{"city": "Bergen", "code": "5003"}]},
    ],
)
def test_an_answer_whose_values_would_be_lost_is_refused(wrong):
    with pytest.raises(Veto, match="the schema has no key"):
        parse(json.dumps(wrong), TypeAdapter(Contact))


@pytest.mark.parametrize(
    "right", [{}, {"homes": [{"postCode": "5003"}]}, {"name": "Ada", "homes": [], "note": "Sure."}]
)
def test_an_answer_may_leave_fields_out_or_add_to_a_whole_one(right):
    assert parse(json.dumps(right), TypeAdapter(Contact)) == Contact(**right)


def test_an_empty_object_in_prose_or_in_broken_json_is_no_answer():
    assert parse('Not {}, but {"name": "Ada"}', TypeAdapter(Contact)).name == "Ada"
    with pytest.raises(Veto):
        parse('{"name": "Ada", "homes": [{}, {"ci', TypeAdapter(Contact))


async def test_a_wrapped_answer_is_sent_back(run, provider):
    provider.script = {"a": ['{"properties": {"name": "Ada"}}', '{"name": "Ada"}']}
    result = await run(Agent("a", "deepseek-v4-flash", output=Contact))
    assert result.output == {"name": "Ada", "homes": []}


async def test_reasoning_is_no_part_of_an_answer_but_text_that_looks_like_it_is(run, provider):
    provider.script = {"a": ['<think>{"name": "Bob"}?</think>{"name": "the </think> tag"}']}
    result = await run(Agent("a", "deepseek-v4-flash", output=Contact))
    assert result.output["name"] == "the </think> tag"
