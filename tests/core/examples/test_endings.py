"""Stop conditions, limits, and what a team gives as its output."""

import pytest

from handloom import (
    ConflictError,
    External,
    Graph,
    MaxMessages,
    Parallel,
    PlanActReflect,
    PlanExecute,
    RoundRobin,
    Selector,
    StopMessage,
    Supervisor,
    Swarm,
    TextMention,
    UsageError,
)
from handloom.core.teams.limits import limited, overridden
from handloom_contracts import facts
from handloom_contracts.messages import Message
from handloom_contracts.topology import Budget
from handloom_contracts.values import Blob
from tests.core.examples.spec import (
    MODEL,
    a,
    b,
    given,
    hands_off,
    replies,
    retries,
    routes,
    stops,
    writes,
)
from tests.core.examples.test_patterns import plans

OK = TextMention("OK")
endless = RoundRobin("endless", [a], stop=OK, max_turns=1)


def pair(stop=None, **options):
    return RoundRobin("pair", [a, b], stop=stop, **options)


def ending(story):
    ended = story.last(facts.RunEnded)
    return ended.status, ended.reason


@pytest.mark.parametrize(
    ("stop", "turns", "reason"),
    [
        (OK, [replies("a", "OKAY"), replies("b", "It is OK.")], "text_mention"),
        (TextMention("OK", members=[b]), [replies("a", "OK"), replies("b", "OK")], "text_mention"),
        (MaxMessages(3), [replies("a"), replies("b")], "max_messages"),
        (OK | StopMessage(), [replies("a"), replies("b", stop=True)], "stop_message"),
        (OK & MaxMessages(3), [replies("a", "OK"), replies("b")], "text_mention & max_messages"),
        (External() & OK, [stops(), replies("a"), replies("b", "OK")], "stopped & text_mention"),
    ],
)
def test_a_stop_condition_completes_the_team_when_it_is_met(stop, turns, reason):
    assert ending(given(pair(stop), *turns)) == ("completed", reason)


def test_a_custom_condition_judges_each_turn():
    story = given(pair(lambda ctx: True)).when(replies("a")).then("a replied -> pair:stop1")
    story.when(writes("pair:stop1", facts.Checked(met=False))).then("pair:stop1 checked -> b")
    story.when(replies("b"), writes("pair:stop1", facts.Checked(met=True)))
    assert ending(story) == ("completed", "stop_condition")


def test_a_reply_that_is_stored_apart_still_stops_the_team():
    large = Message(role="assistant", blob=Blob(digest="0" * 64, size=1, mentions=("OK",)))
    story = given(pair(OK), writes("a", facts.Replied(message=large)))
    assert ending(story) == ("completed", "text_mention")


@pytest.mark.parametrize(
    ("options", "verdict", "output"),
    [
        ({}, "OK!", "Draft."),
        ({}, "OK by me", "OK by me"),
        ({"answer_from": a}, "OK by me", "Draft."),
    ],
)
def test_the_output_is_the_last_reply_that_is_more_than_a_verdict(options, verdict, output):
    assert (
        given(pair(OK, **options), replies("a", "Draft."), replies("b", verdict)).output == output
    )


# Each has a limit of one, and the turns that reach it.
LIMITED = {
    "round robin": (lambda **o: RoundRobin("t", [a], stop=OK, max_turns=1, **o), [replies("a")]),
    "selector": (
        lambda **o: Selector("t", [a], model=MODEL, stop=OK, max_turns=1, **o),
        [routes("t:chooser", "a"), replies("a")],
    ),
    "supervisor": (
        lambda **o: Supervisor("t", MODEL, [a], max_rounds=1, **o),
        [routes("t:chooser", "a"), replies("a")],
    ),
    "swarm": (lambda **o: Swarm("t", [a, b], max_turns=1, **o), [hands_off("a", "b")]),
    "graph": (lambda **o: Graph("t", [a, b], max_turns=1, **o).edge(a, b), [replies("a")]),
    "plan, act, reflect": (
        lambda **o: PlanActReflect("t", MODEL, max_iterations=1, **o),
        [replies("t:plan"), replies("t:reflect")],
    ),
}


@pytest.mark.parametrize(("build", "turns"), LIMITED.values(), ids=LIMITED)
def test_a_limit_leaves_a_team_incomplete_until_a_retry_raises_it(build, turns):
    assert ending(given(build(on_limit="finish"), *turns))[0] == "completed"
    story = given(build(), *turns)
    assert ending(story)[0] == "incomplete"
    story.refuses(retries(), ConflictError, "limit of 1. Retry with a higher limit for 't'")
    assert story.when(retries(limits={"t": 2})).events[-1].data.next


@pytest.mark.parametrize(("on_limit", "status"), [(None, "completed"), ("incomplete",) * 2])
def test_with_no_stop_condition_a_chats_limit_is_its_planned_end(on_limit, status):
    assert ending(given(pair(max_turns=1, on_limit=on_limit), replies("a")))[0] == status


def test_a_team_that_ends_on_its_last_turn_is_complete():
    assert ending(given(endless, replies("a", "OK"))) == ("completed", "text_mention")
    assert ending(given(Graph("t", [a], max_turns=1), replies("a"))) == ("completed", "finished")


def test_a_cycle_that_repeats_itself_is_incomplete_and_a_retry_goes_on():
    cycle = replies("a", "Ready?"), replies("b", "No.")
    story = given(pair(OK), *cycle * 3)
    assert ending(story) == ("incomplete", "loop")
    story.given(retries(), *cycle * 2).when(*cycle).then(
        "a replied -> b", "b replied", "pair run_ended incomplete (loop)"
    )
    assert ending(given(pair(OK, on_limit="finish"), *cycle * 3)) == ("completed", "loop")


def test_max_steps_leaves_the_run_incomplete_until_a_retry_raises_it():
    story = given(pair(), replies("a"), replies("b"), max_steps=2)
    assert ending(story) == ("incomplete", "max_steps")
    story.refuses(retries(), ConflictError, "higher max_steps")
    story.when(retries(max_steps=3)).then("pair retry_requested", "pair assigned -> a")


def test_a_run_that_ends_on_its_last_step_is_complete():
    story = given(Graph("t", [a, b]).edge(a, b), replies("a"), replies("b"), max_steps=2)
    assert ending(story) == ("completed", "finished")


def test_an_incomplete_member_lets_its_neighbours_finish_and_leaves_its_parent_incomplete():
    story = given(Parallel("both", [endless, b], collect_failures=True))
    story.when(replies("a"), replies("b")).then(
        "a replied",
        "endless team_ended incomplete (max_turns)",
        "b replied",
        "both run_ended incomplete (max_turns)",
    )
    story.refuses(retries(), ConflictError, "'endless'")
    story.when(retries(limits={"endless": 2})).then("both retry_requested", "endless assigned -> a")


@pytest.mark.parametrize(
    ("team", "order", "decider"),
    [
        (Supervisor("lead", MODEL, [endless]), routes("lead:chooser", "endless"), "lead:chooser"),
        (PlanExecute("job", MODEL, [endless]), plans(("endless", ())), "job:planner"),
    ],
)
def test_a_supervisor_or_planner_decides_what_follows_an_incomplete_member(team, order, decider):
    assert given(team, order, replies("a")).events[-1].data.next.member == decider


def test_a_caller_replaces_only_the_limits_that_it_names():
    spec = limited(RoundRobin("outer", [endless]).spec(), {"endless": 7})
    assert (spec.max_turns, spec.children["endless"].max_turns) == (20, 7)
    with pytest.raises(UsageError, match="These do: a, endless, outer"):
        limited(spec, {"typo": 1})
    assert overridden(Budget(tokens=1, cost=1), Budget(cost=2)) == Budget(tokens=1, cost=2)
