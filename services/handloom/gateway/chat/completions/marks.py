"""How a chat finds its waiting run again, though the gateway keeps no state.

A reply that waits ends with a mark, and the chat sends that reply back with its next message. Only
a chat's runs have ids of this form, and they cannot be guessed, so a mark reaches no other run.
"""

import re
import secrets
from hashlib import sha256
from typing import NamedTuple

_ID = r"chat-[0-9a-f]{24}"
_MARK = re.compile(
    rf"\(Run ({_ID})(?: of ({_ID}))?(?:, after ([0-9]{{1,12}}))?"
    r"(?:, request ([\w-]{1,64}))?\)\s*\Z"
)


class Mark(NamedTuple):
    run_id: str
    """A run of the chat. It is owed nothing from before this run."""
    thread_id: str
    """It is shown only if the gateway named the thread, after another run than this one."""
    after: int = 0
    """The position up to which the chat has been told everything."""
    request_id: str | None = None
    """What the reply asked of the user, if anything."""

    def __str__(self) -> str:
        is_shown = self.thread_id != self.run_id and is_chat_id(self.thread_id)
        thread = f" of {self.thread_id}" if is_shown else ""
        request = f", request {self.request_id}" if self.request_id else ""
        after = f", after {self.after}" if self.after else ""
        return f"(Run {self.run_id}{thread}{after}{request})"


def mark_in(reply: str) -> Mark | None:
    found = _MARK.search(reply)
    return Mark(found[1], found[2] or found[1], int(found[3] or 0), found[4]) if found else None


def unmarked(reply: str) -> str:
    return _MARK.sub("", reply).rstrip()


def new_id() -> str:
    return f"chat-{secrets.token_hex(12)}"


def id_for(content: str) -> str:
    """The same for the same content, so that a message which is sent again counts once."""
    return f"chat-{sha256(content.encode()).hexdigest()[:24]}"


def is_chat_id(text: str) -> bool:
    return re.fullmatch(_ID, text) is not None
