"""The refund desk's other systems. They are at `OFFICE_URL`, or else samples answer."""

import json
import os
from typing import Any
from urllib.request import urlopen

from handloom import OutcomeUnknownError

Record = dict[str, Any]

SAMPLES: dict[str, Record] = {
    "orders": {"cents": 4200, "shipped": True},
    "history": {"entries": "Twelve orders, and no claim before."},
    "legal": {"terms": "Breakage in transit is refunded."},
    "carrier": {"status": "Delivered, with the box dented."},
    "bank": {"paid": True},
    "mailer": {"sent": True},
}


def ask(system: str, **fields: object) -> Record:
    if not (url := os.environ.get("OFFICE_URL")):
        return SAMPLES[system]
    try:
        with urlopen(f"{url}/{system}", json.dumps(fields).encode(), timeout=120) as reply:
            return dict(json.load(reply))
    except OSError as error:
        # The request may have arrived, so this is not the same as a failure.
        raise OutcomeUnknownError from error
