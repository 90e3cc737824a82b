"""Users' and models' text stays text in a terminal."""

import re

from handloom.redaction import redact

# Control characters but tab and newline, and the marks that reorder what is shown.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], redact(text).replace("\r\n", "\n"))
