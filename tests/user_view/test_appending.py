from datetime import UTC, datetime

import pytest

from handloom.core.views.user.items import UserMessage, UserText
from handloom.gateway.chat.appending import Appender, WithdrawnError


def piece(id, text, offset=0):
    return UserText(run="run", id=id, agent="agent", offset=offset, text=text)


def whole(id, text):
    return UserMessage(run="run", id=id, role="assistant", text=text, time=datetime.now(UTC))


def sent(*items):
    appender = Appender()
    return [(each.id, each.text) for item in items for each in appender.add(item)]


def test_replies_that_are_written_side_by_side_do_not_mix():
    items = piece("a", "A1"), piece("b", "B1"), whole("b", "B1B2"), whole("a", "A1A2")
    assert sent(*items) == [("a", "A1"), ("a", "A2"), ("b", "B1B2")]


@pytest.mark.parametrize("draft", ["\n", '{"total": '])
def test_blank_space_and_json_wait_so_they_can_be_withdrawn(draft):
    assert sent(piece("a", draft), piece("a", ""), whole("b", "{}")) == [("b", "{}")]


@pytest.mark.parametrize("correction", [piece("a", ""), whole("a", "Other.")])
def test_sent_text_cannot_be_taken_back(correction):
    with pytest.raises(WithdrawnError):
        sent(piece("a", "Wrong"), correction)
