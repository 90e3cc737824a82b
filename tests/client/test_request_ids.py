"""A request's id makes it count once, and never leads it into someone else's thread."""

import asyncio

import pytest

from handloom import ConflictError, node
from handloom.client.history.exports import read_export
from handloom_contracts.facts import RunRequested
from tests.history.common import LOGS
from tests.support.waiting import events_of


@node
def recap(ctx):
    return " | ".join(message.text for message in ctx.messages)


@node
def other(ctx):
    return "Other."


async def test_a_request_and_a_thread_of_one_name_stay_apart(client, serve):
    await serve(recap)
    await client.run(recap, "Private.", thread_id="1042")
    first, again = await asyncio.gather(
        *(client.run(recap, "A webhook.", request_id="1042") for _ in range(2))
    )
    assert (first, first.run_id, first.output) == (again, "1042", "A webhook.")
    assert len(await events_of(client, first.thread_id, RunRequested)) == 1

    await client.run(recap, "A webhook.", request_id="7")
    assert (await client.run(recap, "Mine.", thread_id="7")).output == "Mine."
    # Not even when that thread has a run of the name too.
    await client.run(recap, "Private.", thread_id="8", request_id="8")
    assert (await client.run(recap, "A webhook.", request_id="8")).output == "A webhook."


async def test_one_id_is_two_requests_to_two_teams(client, serve):
    await serve(recap, other)
    outputs = [(await client.run(team, "Go.", request_id="1")).output for team in (recap, other)]
    assert outputs == ["Go.", "Other."]

    await client.run(recap, "Go.", thread_id="t", request_id="1")
    with pytest.raises(ConflictError, match="for another team"):
        await client.start(other, "Go.", thread_id="t", request_id="1")


async def test_a_request_first_sent_to_the_first_release_counts_once(client, serve):
    first = read_export(LOGS / "swarm.jsonl").events[0]
    await client.import_thread(LOGS / "swarm.jsonl", first.run, effects=True)
    await serve(node(name=first.task)(lambda ctx: "Again."), recap)

    assert (await client.run(first.task, "Refund.", request_id=first.run)).output == "Refunded."
    assert (await client.run(recap, "Mine.", request_id=first.run)).output == "Mine."
