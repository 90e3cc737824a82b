"""Signals, sleeps and timeouts."""

import pytest

from handloom import Graph, Parallel, RoundRobin
from handloom.core.guards import AlreadyRecordedError
from handloom.core.inputs.signals import MAX_KEPT
from handloom.core.step import ToolTraits
from handloom.errors import ConflictError
from handloom_contracts import facts
from handloom_contracts.topology import rebuilt
from tests.core.examples.spec import (
    Story,
    a,
    asks,
    b,
    c,
    cancels,
    clerk,
    fails,
    forks,
    given,
    hands_off,
    passes,
    replies,
    requests,
    retries,
    signals,
    wants,
    writes,
)

PARCEL = ToolTraits("wait", target="parcel", request_timeout=60)
WAITING = wants("wait"), asks(PARCEL, "wait")


def result(story):
    message = story.last(facts.ToolFinished).message
    return message.text, message.failed


def test_a_wait_pauses_the_run_until_a_signal_of_its_name_comes():
    story = given(clerk, wants("wait")).when(asks(PARCEL, "wait"))
    story.then("clerk wait_started", "clerk suspended", "clerk run_paused")
    story.when(signals("letter")).then("clerk signalled", "clerk run_paused")
    story.when(signals(id="2", text="At the door."))
    story.then("clerk signalled", "clerk tool_finished -> clerk")
    assert result(story) == ("At the door.", False)


def test_an_early_signal_is_kept_and_used_once():
    story = given(clerk, signals(), *WAITING)
    assert result(story) == ("The signal 'parcel' arrived.", False)
    story.refuses(signals(), AlreadyRecordedError)
    assert story.when(*WAITING).thread.run.paused


def test_a_signal_goes_to_whoever_has_waited_longest():
    story = given(Parallel("both", [a, clerk]), *WAITING, wants("w", by="a"), asks(PARCEL, "w"))
    story.when(signals()).then("both signalled", "clerk tool_finished -> clerk")


@pytest.mark.parametrize(("seconds", "timed_out"), [(59.999, False), (60, True)])
def test_a_signal_that_races_its_timeout_has_one_winner_however_late_the_workers(
    seconds, timed_out
):
    story = given(clerk, *WAITING, passes(seconds, attended=False), signals(attended=False))
    story.when(passes(3600))
    assert [event.data.type for event in story.events].count("tool_finished") == 1
    assert (result(story)[1], len(story.thread.signals)) == (timed_out, timed_out)


def test_a_sleep_ends_with_no_error():
    story = given(clerk, wants("sleep"), asks(ToolTraits("wait", request_timeout=5), "sleep"))
    assert result(story.when(passes(5))) == ("The time has passed.", False)


def test_a_signal_outlasts_a_failure_for_its_retry_and_never_reaches_a_later_run():
    retried = given(clerk, signals(), fails("clerk"), retries(), *WAITING)
    assert not retried.thread.run.paused
    for ending in (fails("clerk"), replies("clerk"), cancels()):
        later = given(clerk, signals(), ending, requests(run="second"), *WAITING)
        assert (later.thread.run.paused, later.thread.signals) == (True, ())


def test_a_signal_needs_a_run_and_room():
    given(clerk, replies("clerk")).refuses(signals(), ConflictError, "No run is under way")
    story = given(clerk, *(signals(id=str(number)) for number in range(MAX_KEPT)))
    story.refuses(signals(id="more"), ConflictError, "the limit")


def test_a_fork_starts_a_wait_again():
    given(clerk, *WAITING, passes(59), forks()).when(passes(59)).then()


def test_a_member_that_only_ran_out_of_time_leaves_its_team_incomplete():
    story = given(Graph("order", [a, b]).edge(a, b))
    story.when(writes("a", facts.Failed(reason="wait_timeout", incomplete=True)))
    story.then("a failed (wait_timeout)", "order run_ended incomplete (wait_timeout)")


def diverted(target):
    """`a` stands for a wait, and hands to `target` when it times out. `c` is no member."""
    spec = RoundRobin("order", [a, b, clerk]).spec()
    spec = rebuilt(spec, helpers=(c.spec(),), handoffs={"a": (target,)})
    return Story(spec).given(requests())


def test_what_runs_on_a_timeout_takes_the_place_of_what_would_follow():
    diverted("clerk").when(hands_off("a", "clerk")).then("a handed_off -> clerk")
    diverted("c").when(hands_off("a", "c"), replies("c")).then(
        "a handed_off -> c", "c replied", "order run_ended completed (finished)"
    )
