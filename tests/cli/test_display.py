import pytest

from handloom.cli.terminal.display import Screen
from handloom.cli.terminal.transcript import asked, ending, spent
from handloom.core.views.requests import request_of
from handloom.core.views.results import result_of
from handloom_contracts.messages import Usage
from tests.views.given import ask, ended, log, requested


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        (Usage(), "no model calls"),
        (Usage(model_calls=2, cost=0.0123), "$0.0123"),
        (Usage(model_calls=1, cost=0.00001), "under $0.0001"),
        (Usage(model_calls=2, unpriced_calls=2), "unpriced"),
        (Usage(model_calls=3, cost=0.5, unpriced_calls=2), "$0.5000 and 2 unpriced"),
    ],
)
def test_an_unpriced_call_is_never_shown_as_free(usage, cost):
    assert spent(usage).rpartition(" · ")[2] == cost


def test_a_request_says_that_it_is_in_a_fork_and_why_it_is_asked_again(capsys):
    [event] = log(ask(forked_from="first\x1b[2J", problem="amount: not a number"))
    Screen().show(asked(request_of(event, event.data.message)))
    printed = capsys.readouterr().out
    assert r"This thread is a fork of first\x1b[2J" in printed
    assert "! amount: not a number" in printed


def test_an_incomplete_run_has_a_mark_of_its_own(capsys):
    Screen().show(ending(result_of(log(requested(), ended("incomplete", "max_turns")))))
    assert "◐ incomplete · max_turns" in capsys.readouterr().out
