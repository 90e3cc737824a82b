"""How a thread's runs start, queue and end."""

import pytest

from handloom import Budget, Parallel, RoundRobin, Selector
from handloom.core.guards import MAX_QUEUED, AlreadyRecordedError, HaltedError
from handloom.errors import ConflictError, NotFoundError
from handloom_contracts import facts
from tests.core.examples.spec import (
    MODEL,
    a,
    b,
    calls_model,
    cancels,
    clerk,
    copies,
    fails,
    finishes,
    forks,
    given,
    passes,
    replies,
    requests,
    retries,
    starts,
    stops,
    tells,
    wants,
    writes,
)

pair = RoundRobin("pair", [a, b], max_turns=2)
desk = RoundRobin("desk", [clerk], budget=Budget(seconds=60))
both = Parallel("both", [a, clerk])
FINISHED = replies("a"), replies("b")


def test_a_request_waits_for_a_worker_who_starts_it_and_names_the_first_member():
    story = given(pair, attended=False)
    assert (story.events[-1].to, story.thread.run) == ("_control~app", None)
    story.when(passes(0)).then("pair run_started -> a")


def test_a_hop_is_one_event():
    story = given(pair).when(replies("a")).then("a replied -> b")
    assert story.events[-1].to == "app~b"


def test_a_repeated_request_counts_once():
    given(pair, *FINISHED).refuses(requests(), AlreadyRecordedError)


def test_a_second_message_is_queued_and_continues_the_conversation():
    story = given(pair, requests("More.", "second"), replies("a", "A."))
    story.when(replies("b", "B.")).then(
        "b replied", "pair run_ended completed (max_turns)", "pair run_started -> a"
    )
    assert story.heard == ["Begin.", "A.", "B.", "More."]


def test_a_busy_thread_refuses_a_message_that_asks_for_that_or_that_overfills_the_queue():
    story = given(pair).refuses(requests(run="x", if_busy="reject"), ConflictError, "under way")
    story.given(*(requests(run=str(number)) for number in range(MAX_QUEUED)))
    story.refuses(requests(run="x"), ConflictError, "queued")


def test_an_interruption_cancels_all_before_it_and_keeps_their_messages():
    story = given(pair, requests("Queued.", "second"))
    story.when(requests("Now.", "third", if_busy="interrupt")).then(
        "pair run_requested",
        "run_ended cancelled (cancelled)",
        "pair halted cancelled (interrupted)",
        "a failed (interrupted)",
        "pair run_ended cancelled (interrupted)",
        "pair run_started -> a",
    )
    assert story.heard == ["Begin.", "Queued.", "Now."]


def test_a_steering_message_joins_the_run_between_turns():
    story = given(pair, requests("Also.", "second", if_busy="steer"))
    story.when(replies("a", "A.")).then("a replied", "pair steered -> b")
    assert (story.heard, story.thread.queue) == (["Begin.", "A.", "Also."], ())


def test_an_agent_takes_a_steering_message_once_and_the_teams_above_hear_it():
    takes = writes("a", facts.Steered(request="second"))
    story = given(RoundRobin("outer", [pair]), requests("Also.", "second", if_busy="steer"), takes)
    assert (story.node("a").steps[-1].text, story.heard[-1]) == ("Also.", "Also.")
    story.refuses(takes, AlreadyRecordedError)


def test_a_steering_message_that_a_chooser_takes_goes_to_its_team():
    story = given(Selector("chat", [a, b], model=MODEL), requests("Also.", "x", if_busy="steer"))
    story.when(writes("chat:chooser", facts.Steered(request="x")))
    assert (story.node("chat:chooser").steps, story.heard[-1]) == ([], "Also.")


def test_a_queued_run_is_cancelled_without_starting():
    story = given(pair, requests(run="second")).when(cancels("second"))
    story.then("pair cancel_requested", "run_ended cancelled (cancelled)")
    assert story.thread.run.id == "run"


def test_nothing_starts_once_a_cancel_is_stored():
    given(desk, wants("pay"), cancels(attended=False)).refuses(starts(), HaltedError)


def test_a_cancel_gives_a_running_call_time_to_report_and_then_closes_every_call():
    story = given(desk, wants("pay", "mail"), starts())
    story.when(cancels(), passes(2)).then(
        "desk cancel_requested", "desk halted cancelled (cancelled)"
    )
    story.when(passes(1)).then(
        "clerk abandoned",
        "clerk tool_finished",
        "clerk tool_finished",
        "clerk failed (cancelled)",
        "desk run_ended cancelled (cancelled)",
    )
    assert [event.data.message.text for event in story.events[-4:-2]] == [
        "The call was cut off (cancelled). Whether it took effect is unknown.",
        "The call was not made (cancelled).",
    ]


def test_a_stop_lets_the_turn_finish():
    story = given(pair, stops()).when(replies("a"))
    story.then("a replied", "pair run_ended completed (stopped)")


def test_a_run_that_has_ended_cannot_be_ended():
    story = given(pair, *FINISHED)
    story.refuses(cancels(), ConflictError, "nothing to end").refuses(stops(), ConflictError)


def test_a_deadline_fails_the_run():
    given(desk).when(passes(59)).then().when(passes(1)).then(
        "desk halted failed (deadline)",
        "clerk failed (deadline)",
        "desk run_ended failed (deadline)",
    )


def test_a_failure_lets_its_neighbours_calls_finish_and_starts_no_more():
    story = given(both, wants("pay"), starts())
    story.when(fails("a")).then("a failed (error)", "both halted failed (error)")
    story.refuses(calls_model(), HaltedError)
    story.when(finishes()).then(
        "clerk tool_finished", "clerk failed (error)", "both run_ended failed (error)"
    )


def test_a_retry_repeats_only_what_did_not_finish():
    story = given(both, replies("a"), fails("clerk"))
    story.when(retries()).then("both retry_requested", "clerk assigned -> clerk")


@pytest.mark.parametrize("history", [(), FINISHED, [cancels()], [fails("a"), requests(run="next")]])
def test_only_a_last_run_that_failed_or_is_incomplete_can_be_retried(history):
    given(pair, *history).refuses(retries(), ConflictError, "can be retried")


def test_a_copy_is_left_alone_until_it_is_complete():
    story = given(desk, copies()).when(passes(3600)).then()
    story.refuses(requests(run="second"), ConflictError, "unfinished copy")
    story.when(tells(facts.Forked())).then("desk forked", "clerk assigned -> clerk")
    story.refuses(tells(facts.Forked()), ConflictError, "live already")


def test_a_fork_of_a_finished_thread_does_nothing():
    given(pair, *FINISHED).when(forks()).then("pair forked")


def test_an_erased_thread_holds_nothing_and_takes_nothing():
    story = given(pair, tells(facts.Erased()))
    assert (story.thread.run, story.heard) == (None, [])
    story.refuses(requests(run="second"), NotFoundError, "erased")
    story.refuses(tells(facts.Erased()), AlreadyRecordedError)
