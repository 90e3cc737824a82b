import json
import logging

import pytest

from handloom.telemetry import Telemetry, configure_logging
from tests.telemetry.story import CALLER

KEY = "planted-0123456789"
logger = logging.getLogger("handloom.worker")


@pytest.fixture(autouse=True)
def _own_logging(monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", KEY)
    monkeypatch.setattr(logging.root, "handlers", [])
    yield
    logging.getLogger("handloom").setLevel(logging.NOTSET)
    logging.captureWarnings(False)


def test_json_lines_carry_the_current_span(capsys):
    configure_logging(json=True)
    with Telemetry().within(CALLER):
        logger.info("Two\nlines for %s.", "you")
    logger.info("Outside.")
    inside, outside = map(json.loads, capsys.readouterr().err.splitlines())
    assert inside["message"] == "Two\nlines for you."
    assert [inside["trace_id"], inside["span_id"]] == CALLER.split("-")[1:3]
    assert outside.keys() == {"time", "level", "logger", "message"}


@pytest.mark.parametrize("as_json", [True, False])
def test_keys_and_control_characters_reach_no_terminal(capsys, as_json):
    configure_logging(json=as_json)
    logger.error("%s \x1b[2J\x9b\r\u202e\nforged", KEY, exc_info=ValueError(KEY))
    printed = capsys.readouterr().err
    assert printed.count("[redacted]") == 2
    assert printed.replace("\n", "").isprintable()
    assert "\nforged" not in printed
