"""Round robin and selector: members that share one conversation."""

import pytest

from handloom import END, Agent, RoundRobin, Selector
from tests.patterns.common import says, spoken


def trio():
    return [says("a"), says("b"), says("c")]


async def test_a_threads_next_run_goes_on_with_the_next_speaker(run):
    team = RoundRobin("ring", trio(), max_turns=4)
    first, second = await run(team, thread_id="t"), await run(team, thread_id="t")
    assert (spoken(first), spoken(second)) == (["a1", "b1", "c1", "a2"], ["b2", "c2", "a3", "b3"])
    assert (first.status, first.stop_reason, first.output) == ("completed", "max_turns", "a2")


async def test_an_agent_sees_its_own_turns_as_its_own_and_others_attributed(run, provider):
    members = [Agent("writer", "gpt-6-luna"), Agent("critic", "claude-sonnet-5-5")]
    provider.script = {"writer": ["Draft.", "Better."], "critic": ["Weak."]}
    await run(RoundRobin("pair", members, max_turns=3), "Write.")
    critic, writer = provider.requests[1:]
    assert {message.role for message in critic.messages} == {"user"}
    assert critic.text.endswith("[writer]: Draft.")
    assert writer.text == "user: Write.\nassistant: Draft.\nuser: [critic]: Weak."


async def test_select_is_asked_first_and_none_defers_to_the_model(run, provider):
    def select(ctx):
        return {1: "c", 2: "c", 4: END}.get(len(ctx.messages))

    provider.script = {"chat:chooser": ["b"]}
    result = await run(Selector("chat", trio(), select=select, model="gpt-6-luna"))
    assert (spoken(result), result.stop_reason) == (["c1", "c2", "b1"], "finished")


@pytest.mark.parametrize(("repeat", "speakers"), [(False, ["a1", "b1"]), (True, ["a1", "a2"])])
async def test_nobody_speaks_twice_in_a_row_unless_allowed(run, provider, repeat, speakers):
    provider.script = {"chat:chooser": ["a", "a", "b"]}
    team = Selector("chat", trio(), model="claude-sonnet-5-5", allow_repeat=repeat, max_turns=2)
    assert spoken(await run(team)) == speakers
    assert not any("tool_choice" in request.body for request in provider.requests)


async def test_the_model_is_not_asked_when_only_one_may_speak(run, provider):
    provider.script = {"chat:chooser": ["b"]}
    result = await run(Selector("chat", trio()[:2], model="gpt-6-luna", max_turns=3))
    assert spoken(result) == ["b1", "a1", "b2"]


async def test_select_must_name_one_member(run):
    team = Selector("chat", trio(), select=lambda ctx: ctx.config["pick"])
    for pick, reason in [(None, "no_speaker"), ("d", "unmapped_route"), (["a"], "unmapped_route")]:
        result = await run(team, config={"pick": pick})
        assert (result.status, result.stop_reason) == ("failed", reason)
