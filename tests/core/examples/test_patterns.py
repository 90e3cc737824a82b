"""Who is next, in each pattern."""

import pytest

from handloom import (
    END,
    Agent,
    Graph,
    PlanActReflect,
    PlanExecute,
    RoundRobin,
    Selector,
    Supervisor,
    Swarm,
    handoff,
)
from handloom.core.patterns import rules
from handloom.core.patterns.selector import candidates
from handloom_contracts import facts
from handloom_contracts.facts import Choice
from tests.core.examples.spec import (
    MODEL,
    a,
    b,
    c,
    clerk,
    fails,
    given,
    hands_off,
    replies,
    requests,
    routes,
    said,
)

ROUTER = "flow:after-a"


def decided_by_the_example(ctx):
    """Stands for a router. The core never calls it."""


def led_to(story, name):
    return [turn.member for turn in rules.leading_to(story.thread.run.root, name)]


@pytest.mark.parametrize(("ending", "speaker"), [(replies("a"), "b"), (fails("a"), "a")])
def test_a_round_robins_next_run_starts_with_whoever_has_not_spoken(ending, speaker):
    story = given(RoundRobin("pair", [a, b], max_turns=1), ending).when(requests(run="second"))
    story.then("pair run_requested", f"pair run_started -> {speaker}")


def test_a_swarm_follows_handoffs_and_its_next_run_starts_with_who_answered():
    story = given(Swarm("desk", [a, b])).when(hands_off("a", "b"), replies("b"))
    story.then("a handed_off -> b", "b replied", "desk run_ended completed (finished)")
    story.when(requests(run="second")).then("desk run_requested", "desk run_started -> b")


@pytest.mark.parametrize("where", [{"target": "c"}, {"target": "b", "scope": "parent"}])
def test_a_handoff_that_is_not_allowed_fails_the_team(where):
    story = given(Swarm("desk", [a, b, c], handoffs={"a": ["b"]})).when(hands_off("a", **where))
    story.then("a handed_off", "desk run_ended failed (invalid_handoff)")


def test_a_handoff_can_hide_all_but_its_payload():
    story = given(Swarm("desk", [a, b]))
    story.when(hands_off("a", "b", payload=said("Order 7."), hide_history=True))
    assert (story.heard, story.node("b").start.goal.text) == (["Order 7."], "Order 7.")


def test_a_handoff_to_the_parent_ends_the_nested_team():
    inner = Graph("inner", [Agent("a", MODEL, tools=[handoff("b", scope="parent")])])
    story = given(Graph("outer", [inner, b])).when(hands_off("a", "b", scope="parent"))
    story.then("a handed_off", "inner team_ended completed (handoff) -> b")


def test_a_supervisor_briefs_each_worker_until_it_names_nobody():
    story = given(Supervisor("lead", MODEL, [a, b], synthesise=True))
    story.when(routes("lead:chooser", "b", message=said("Check it.")))
    assert story.node("b").start.brief.text == "Check it."
    story.when(replies("b"), routes("lead:chooser"), replies("lead:synthesiser", "All.")).then(
        "lead:chooser routed -> b",
        "b replied -> lead:chooser",
        "lead:chooser routed -> lead:synthesiser",
        "lead:synthesiser replied",
        "lead run_ended completed (finished)",
    )
    assert story.output == "All."


def test_a_selector_asks_its_function_and_then_its_model_which_may_not_repeat():
    story = given(Selector("chat", [a, b, c], model=MODEL, select=decided_by_the_example))
    story.when(routes("chat:select"), routes("chat:chooser", "b"), replies("b")).then(
        "chat:select routed -> chat:chooser", "chat:chooser routed -> b", "b replied -> chat:select"
    )
    assert candidates(story.thread.run.root) == ["a", "c"]
    story.when(routes("chat:select", reason="finished"))
    story.then("chat:select routed", "chat run_ended completed (finished)")


def test_a_selector_fails_if_nobody_is_named():
    story = given(Selector("chat", [a, b], select=decided_by_the_example))
    story.when(routes("chat:select")).then(
        "chat:select routed", "chat run_ended failed (no_speaker)"
    )


def test_a_critique_goes_back_to_the_plan_until_the_work_is_done():
    story = given(PlanActReflect("trip", MODEL), replies("trip:plan"))
    story.when(replies("trip:reflect")).then("trip:reflect replied -> trip:plan")
    story.given(replies("trip:plan")).when(replies("trip:reflect", "Go.", stop=True))
    story.then("trip:reflect replied", "trip run_ended completed (finished)")
    assert story.output == "Go."


def plans(*tasks):
    choices = [Choice(target=name, item=n, after=after) for n, (name, after) in enumerate(tasks)]
    return routes("job:planner", *choices, message=said(data=["Do it."] * len(tasks)))


def test_a_plans_tasks_run_when_those_before_them_are_done():
    story = given(PlanExecute("job", MODEL, [a, b, c]), plans(("a", ()), ("b", ()), ("c", (0, 1))))
    assert story.state["status"] == ["running", "running", "pending"]
    story.when(replies("b"), replies("a")).then("b replied", "a replied", "job state_changed -> c")
    story.when(replies("c")).then(
        "c replied", "job state_changed", "job run_ended completed (finished)"
    )


def test_a_failed_task_goes_back_to_the_planner_a_limited_number_of_times():
    story = given(PlanExecute("job", MODEL, [a], max_replans=1), plans(("a", ())))
    story.when(fails("a")).then("a failed (error)", "job state_changed -> job:planner")
    story.given(plans(("a", ()))).when(fails("a")).then(
        "a failed (error)", "job state_changed", "job run_ended failed (max_replans)"
    )


def test_a_join_waits_for_its_longer_branch():
    graph = Graph("flow", [a, b, c, clerk], entry=[a, b]).edge(a, clerk).edge(b, c).edge(c, clerk)
    story = given(graph, replies("b"), replies("a")).when(replies("c")).then("c replied -> clerk")
    assert led_to(story, "clerk") == ["a", "c"]


def test_a_waves_turns_count_in_the_order_given_and_not_as_they_end():
    story = given(Graph("flow", [a, b], entry=[a, b]), replies("b", "B."), replies("a", "A."))
    assert story.heard == ["Begin.", "A.", "B."]


def test_a_router_names_the_next_node_or_the_end():
    graph = Graph("flow", [a, b]).route(a, decided_by_the_example, [b, END])
    story = given(graph, replies("a"))
    assert led_to(story, ROUTER) == ["a"]
    assert led_to(story.when(routes(ROUTER, "b")).then(f"{ROUTER} routed -> b"), "b") == ["a"]
    given(graph, replies("a")).when(routes(ROUTER)).then(
        f"{ROUTER} routed", "flow run_ended completed (finished)"
    )


def sends(*inputs):
    choices = [Choice(target="b", item=number) for number in range(len(inputs))]
    return routes(ROUTER, *choices, message=said(data=list(inputs)))


def mapping(**options):
    return Graph("flow", [a, b, c], **options).route(a, decided_by_the_example, [b]).edge(b, c)


def test_each_input_is_a_task_within_the_concurrency_and_they_lead_on_once():
    story = given(mapping(concurrency=1), replies("a"), sends("x", "y"))
    assert story.node("b").start.goal.text == "x"
    story.when(replies("b"), replies("b")).then("b replied -> b", "b replied -> c")


def test_a_graph_can_collect_its_branches_failures():
    story = given(mapping(collect_failures=True), replies("a"), sends("x", "y"))
    story.when(fails("b"), replies("b")).then("b failed (error)", "b replied -> c")


def test_a_fan_out_is_bounded(monkeypatch):
    monkeypatch.setattr(rules, "MAX_FAN_OUT", 1)
    story = given(mapping(), replies("a"), sends("x", "y"))
    assert story.last(facts.RunEnded).reason == "fan_out_limit"


@pytest.mark.parametrize(
    ("team", "drawn"),
    [
        (RoundRobin("t", [a, b]), "a>b b>a"),
        (Swarm("t", [a, b], handoffs={"b": []}), "a>b"),
        (Selector("t", [a], model=MODEL), "t:chooser>a a>t:chooser"),
        (Supervisor("t", MODEL, [a]), "t:chooser>a a>t:chooser"),
        (PlanExecute("t", MODEL, [a]), "t:planner>a"),
        (mapping(), "b>c a>b"),
    ],
)
def test_each_pattern_draws_its_own_arrows(team, drawn):
    assert [f"{each.source}>{each.target}" for each in rules.arrows(team.spec())] == drawn.split()
