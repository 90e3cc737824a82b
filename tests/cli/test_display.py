import pytest

from handloom.cli.terminal.transcript import spent
from handloom_contracts.messages import Usage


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
