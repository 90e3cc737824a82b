"""Which release is current, what it can adopt, and what `why` says of a run that waits."""

from types import SimpleNamespace

import pytest

from handloom import Parallel, RoundRobin
from handloom.core.inputs.adoption import adopted, difference, open_steps
from handloom.core.rollout import Fleet, serving, successor
from handloom.core.step import ToolTraits
from handloom.core.views.waits import waits
from handloom_contracts.releases import Current, Release
from handloom_contracts.topology import NodeSpec, StateShape, rebuilt
from tests.core.examples.spec import (
    Story,
    a,
    asks,
    b,
    clerk,
    effect,
    finishes,
    given,
    replies,
    requests,
    suspends,
    wants,
)

ON_R1 = {"releases": {"app": "r1"}}
PAIR = RoundRobin("pair", [a, b], max_turns=2)
PLAIN = StateShape(fields=("total",))
REDUCED = StateShape(fields=("total",), reduced=("total",), reducer="both:reducer")
CHECKED = StateShape(fields=("total",), checked=True, reducer="both:reducer")


def release(name="r2", number=2, teams=(), **nodes):
    nodes = nodes or {"a": "code", "b": "code"}
    return Release(app="app", name=name, number=number, format=2, teams=teams, nodes=nodes)


def replica(release, nodes="ab", threads=None):
    return SimpleNamespace(app="app", release=release, nodes=[*nodes], threads=threads)


def both(state):
    spec = Parallel("both", [a, b]).spec()
    reducer = (NodeSpec(kind="node", name=state.reducer),) if state.reducer else ()
    return rebuilt(spec, state=state, helpers=(*spec.helpers, *reducer))


def differs(story, heir):
    run = story.thread.run
    return difference(run, min(open_steps(run, "app"), key=lambda step: step.path), heir)


@pytest.mark.parametrize(
    ("current", "newest", "live", "lost", "expected"),
    [
        ("r1", 1, [replica("r1"), replica("r2", "a")], [], None),
        ("r1", 1, [replica("r1"), replica("r2", "a"), replica("r2", "b")], [], "r2"),
        ("r2", 2, [replica("r1"), replica("r2", "a")], [], None),
        ("r2", 2, [replica("r1")], [], "r1"),
        ("r2", 2, [replica("r1", "a")], [], None),
        ("r2", 2, [replica("r1")], [replica("r2")], None),
        ("r1", 2, [replica("r1"), replica("r2")], [], None),
    ],
)
def test_which_release_becomes_current(current, newest, live, lost, expected):
    known = {"r1": release("r1", 1), "r2": release()}
    chosen = successor(Fleet(Current(release=current, newest=newest), known, live, lost))
    assert chosen == (expected and Current(release=expected, newest=2))


def test_a_worker_for_one_thread_serves_no_other():
    replicas = [replica("r1"), replica("r2", threads=["mine"])]
    assert serving(replicas, "app", "a", "mine") == {"r1", "r2"}
    assert serving(replicas, "app", "a", "yours") == {"r1"}


def test_a_step_needs_its_node_and_a_begun_one_needs_the_same_kind():
    assert differs(given(PAIR), release(a="agent")) is None
    assert differs(given(PAIR), release(b="code")) == "it has no node 'a'"
    begun = given(clerk, wants("pay"))
    assert differs(begun, release(clerk="agent")) is None
    assert "is a function, and the step was begun by an agent" in differs(
        begun, release(clerk="code")
    )


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [(PLAIN, REDUCED, "gained its reducer"), (REDUCED, PLAIN, "lost its reducer")],
)
def test_an_unmerged_write_must_keep_its_meaning(old, new, expected):
    story, heir = Story(both(old)).given(requests(**ON_R1)), release(teams=(both(new),))
    assert differs(story, heir) is None
    fact = adopted(story.thread.run, heir)
    assert (fact.previous, fact.release, fact.states) == ("r1", "r2", {"both": new})
    assert expected in differs(story.when(replies("a", total=1)), heir)


def test_writes_that_wait_for_a_check_need_a_release_that_checks():
    story = Story(both(CHECKED)).given(requests(), replies("a", total=1), replies("b"))
    heir = release(teams=(both(PLAIN),), **{"both:reducer": "code"})
    assert "cannot check the writes" in differs(story, heir)


def test_a_team_with_state_must_still_be_declared():
    assert "no team 'both'" in differs(Story(both(PLAIN)).given(requests()), release())


def why(story, live, current=None):
    return " ".join(wait.text for wait in waits(story.thread, live, {"app": current}))


@pytest.mark.parametrize(
    ("live", "current", "expected"),
    [
        ([replica("r1")], release(), "a is running"),
        ([replica("r2")], release(), "Release r2 is to adopt the run"),
        ([replica("r0")], release("r1"), "`handloom promote app r0`"),
        ([], release(), "Serve a file that declares it"),
        ([], release(b="code"), "no node 'a'. Serve the code of release r1"),
        ([], release("r1", b="code"), "no node 'a'. Serve a release that can"),
    ],
)
def test_why_names_what_stands_between_a_step_and_a_worker(live, current, expected):
    assert expected in why(given(PAIR, **ON_R1), live, current)


def test_why_names_a_difference_and_is_silent_about_an_adoption_that_is_not_due():
    begun = given(clerk, wants("pay"), **ON_R1)
    assert "its 'clerk' is a function" in why(begun, [], release(clerk="code"))
    resting = given(PAIR, suspends("a", 30), **ON_R1)
    assert why(resting, [replica("r2")], release()).startswith("a backs off")


def test_why_names_signals_sleeps_and_background_requests():
    live = [replica(None, ["clerk"])]
    parcel = ToolTraits("wait", target="parcel", request_timeout=60)
    assert "signal 'parcel' until" in why(given(clerk, wants("wait"), asks(parcel, "wait")), live)
    nap = ToolTraits("wait", request_timeout=60)
    assert "clerk sleeps until" in why(given(clerk, wants("wait"), asks(nap, "wait")), live)
    pay = effect(background=True, request_timeout=60)
    pending = given(
        clerk, wants("pay"), asks(pay, needs_approval=True), finishes(), replies("clerk")
    )
    assert why(pending, live).startswith("In the background, clerk needs approval to call pay.")
    assert "It expires at" in why(pending, live)
