"""Which release is current, and what becomes of the runs under way when that changes."""

import asyncio
import operator
from typing import Annotated

import pytest
from pydantic import BaseModel

import handloom
from handloom import ConflictError, Graph, Human, NotFoundError, Parallel, RoundRobin, node
from handloom.bus.registry import Deployment
from handloom_contracts.facts import Adopted, Replied
from tests.support.waiting import events_of, until


def says(name, text):
    return node(name=name)(lambda ctx: text)


def desk(text):
    return RoundRobin("desk", [Human("boss"), says("clerk", text)], max_turns=2)


async def current(client, team="desk"):
    return (await client.team(team)).release


async def finish(client, waiting):
    await client.resolve(waiting.thread_id, waiting.requests[0].id, "Go on.")
    return await client.result(waiting.thread_id)


async def reasons(client, thread, kind):
    return [wait.text for wait in await client.why(thread) if wait.kind == kind]


async def test_an_old_replica_changes_nothing_until_the_new_ones_have_left(client):
    pay, check = says("pay", "paid"), says("check", "checked")
    old, new = Graph("g", [pay]), Graph("g", [check, pay]).edge(check, pay)
    async with handloom.serve(old):
        pass
    async with handloom.serve(new):
        async with handloom.serve(old):
            assert list((await client.run("g", "Go.")).outputs) == ["check", "pay"]
        assert list((await client.run("g", "Go.")).outputs) == ["check", "pay"]
    async with handloom.serve(old):
        assert list((await client.run("g", "Go.")).outputs) == ["pay"]


async def test_of_two_live_definitions_one_serves(client, serve):
    await serve(says("clerk", "old"))
    await serve(says("clerk", "new"))
    results = await asyncio.gather(*(client.run("clerk", "Go.") for _ in range(12)))
    assert {result.output for result in results} == {"new"}


async def test_a_release_is_current_once_it_is_whole(client, serve):
    await serve(desk("old"), release="v1")
    await serve(new := desk("new"), release="v2", only=["boss"])
    assert await current(client) == "v1"
    with pytest.raises(ConflictError, match="replica of each"):
        await client.promote("desk", "v2")
    await serve(new, release="v2", only=["clerk"])
    assert await current(client) == "v2"


async def test_a_run_stays_on_its_release_until_that_has_gone(client, serve):
    async with handloom.serve(desk("old"), release="v1"):
        first, second = [await client.run("desk", "Go.") for _ in range(2)]
        await serve(desk("new"), release="v2")
        assert (await finish(client, first)).output == "old"
        assert await events_of(client, first.thread_id, Adopted) == []
    assert (await finish(client, second)).output == "new"
    [adopted] = await events_of(client, second.thread_id, Adopted)
    assert (adopted.data.previous, adopted.data.release) == ("v1", "v2")
    for result, release in (first, "v1"), (second, "v2"):
        assert (await events_of(client, result.thread_id, Replied))[-1].release == release

    async def old_consumer_is_removed():
        return not await client.bus.log.consumer("desk~clerk", "v1")

    await until(old_consumer_is_removed)


async def test_promoting_by_hand(client, serve):
    await serve(desk("old"), release="v1")
    await serve(desk("new"), release="v2")
    await client.promote("desk", "v1")
    assert (await finish(client, await client.run("desk", "Go."))).output == "old"
    listed = [(each.name, each.current, each.replicas) for each in await client.releases()]
    assert listed == [("v2", False, 1), ("v1", True, 1)]
    with pytest.raises(NotFoundError, match="v2, v1"):
        await client.promote("desk", "v3")


async def test_one_name_cannot_stand_for_two_definitions(serve):
    async with handloom.serve(desk("old"), release="v1"):
        with pytest.raises(ConflictError, match="other code"):
            await serve(desk("new"), release="v1")
    with pytest.raises(ConflictError, match="other nodes"):
        await serve(RoundRobin("desk", [Human("boss")]), release="v1")


async def test_a_new_release_begins_where_unfinished_work_begins(client):
    async with handloom.serve(says("clerk", "old"), release="v1"):
        for _ in range(5):
            await client.run("clerk", "Go.")
    waiting = await client.start("clerk", "Go.")
    async with handloom.serve(says("clerk", "new"), release="v2"):
        assert (await client.result(waiting.thread_id)).output == "new"
        consumer = await client.bus.log.consumer("clerk~clerk", "v2")
    assert consumer.delivered.consumer_seq == 2


async def test_adoption_waits_for_a_step_that_the_old_release_is_running(client, serve):
    began, may_end = [], asyncio.Event()

    def team(text):
        @node
        async def slow(ctx):
            began.append(text)
            await may_end.wait()
            return text

        return Parallel("pair", [slow, says("quick", text)])

    await serve(team("old"), release="v1", only=["slow"])
    run = await client.start("pair", "Go.")
    await until(lambda: began)
    await serve(team("new"), release="v2")
    await asyncio.sleep(1)
    assert await events_of(client, run.thread_id, Adopted) == []
    may_end.set()
    result = await client.result(run.thread_id)
    assert (began, result.output) == (["old"], "slow: old\n\nquick: new")


async def test_a_rollback_strands_only_the_runs_that_need_a_missing_node(client):
    boss, extra = Human("boss"), says("extra", "extra")
    before = RoundRobin("desk", [extra, boss], max_turns=2)
    after = RoundRobin("desk", [boss, extra], max_turns=2)
    async with handloom.serve(before):
        past = await client.run("desk", "Go.")
    async with handloom.serve(after, release="full"):
        ahead = await client.run("desk", "Go.")
    async with handloom.serve(RoundRobin("desk", [boss], max_turns=1)):
        assert (await finish(client, past)).status == "completed"
        await client.resolve(ahead.thread_id, ahead.requests[0].id, "Go on.")

        async def is_named():
            return "no node 'extra'" in " ".join(
                await reasons(client, ahead.thread_id, "no_replica")
            )

        await until(is_named)
    async with handloom.serve(after, release="full"):
        assert (await client.result(ahead.thread_id)).output == "extra"


class Plain(BaseModel):
    notes: list[str] = []


class Reduced(BaseModel):
    notes: Annotated[list[str], operator.add] = []


class Wider(Plain):
    reviewed: bool = False


WRITES = {
    Plain: lambda ctx: {"notes": [*ctx.state.notes, "b"]},
    Reduced: lambda ctx: {"notes": ["b"]},
    Wider: lambda ctx: {"notes": [*ctx.state.notes, "b"], "reviewed": True},
}
FIRST = node(name="first")(lambda ctx: {"notes": ["a"]})


@pytest.mark.parametrize(("old", "new"), [(Plain, Reduced), (Reduced, Plain), (Plain, Wider)])
async def test_a_waiting_run_takes_the_state_of_the_release_that_adopts_it(client, old, new):
    def team(state):
        members = [FIRST, Human("boss"), node(name="last")(WRITES[state])]
        return RoundRobin("desk", members, max_turns=3, state=state)

    async with handloom.serve(team(old)):
        waiting = await client.run("desk", "Go.")
    async with handloom.serve(team(new)):
        result = await finish(client, waiting)
    assert (result.status, result.state["notes"]) == ("completed", ["a", "b"])


async def test_a_write_whose_meaning_would_change_waits_for_its_own_release(client, serve):
    def team(state):
        return Parallel("desk", [FIRST, Human("boss")], state=state)

    async with handloom.serve(old := team(Plain), release="v1"):
        waiting = await client.run("desk", "Go.")
    await serve(team(Reduced), release="v2")
    await client.resolve(waiting.thread_id, waiting.requests[0].id, "Go on.")
    [why] = await reasons(client, waiting.thread_id, "release")
    assert "'notes' of the state of 'desk' has gained its reducer" in why
    await asyncio.sleep(0.5)
    await serve(old, release="v1")
    assert (await client.result(waiting.thread_id)).state["notes"] == ["a"]
    assert await events_of(client, waiting.thread_id, Adopted) == []


async def test_a_team_that_the_current_release_dropped_is_no_longer_offered(client, serve):
    kept = says("kept", "Here.")
    await serve(says("other", "Here."))
    async with handloom.serve(kept, says("dropped", "Here.")):
        pass
    await serve(kept)

    async def only_the_others_are_left():
        return {each.team.name for each in await client.teams()} == {"kept", "other"}

    await until(only_the_others_are_left)


async def test_a_run_that_has_no_release_is_adopted(client, serve):
    """Handloom 0.1 deployed its teams, and stored its runs, with none."""
    team = desk("new")
    await client.bus.registry.deploy(Deployment(app="desk", team=team.spec()), take_over=False)
    run = await client.start("desk", "Go.")
    await serve(team, release="v1")
    assert (await finish(client, await client.result(run.thread_id))).output == "new"
    [adopted] = await events_of(client, run.thread_id, Adopted)
    assert (adopted.data.previous, await current(client)) == (None, "v1")
