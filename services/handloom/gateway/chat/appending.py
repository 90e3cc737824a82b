"""Replies for a protocol that can only append text, and cannot take any back."""

from collections.abc import Iterator
from typing import NamedTuple

from handloom.core.views.user.items import UserMessage, UserText
from handloom.gateway.refusals import RunFailedError


class WithdrawnError(RunFailedError):
    """Text that was already sent turned out not to be part of the reply."""


class Piece(NamedTuple):
    id: str
    text: str
    begins: bool
    ends: UserMessage | None = None


class Appender:
    """Gives one reply at a time. Those that are written beside it follow it, whole."""

    def __init__(self) -> None:
        self._id, self._sent = "", ""
        """The reply that is being sent."""
        self._drafts: dict[str, str] = {}
        self._finished: list[UserMessage] = []

    def add(self, item: UserText | UserMessage) -> Iterator[Piece]:
        if isinstance(item, UserText):
            text = self._drafts[item.id] = self._drafts.get(item.id, "")[: item.offset] + item.text
            # A typed answer is JSON, which may yet be refused and is of no use in part.
            may_begin = not self._id and text.lstrip()[:1] not in ("", "{")
            if item.id == self._id or may_begin:
                yield self._continued(item.id, text)
            return
        self._drafts.pop(item.id, None)
        self._finished.insert(0 if item.id == self._id else len(self._finished), item)
        while self._finished and self._id in ("", self._finished[0].id):
            reply = self._finished.pop(0)
            # A stored reply may lack the blank space around the text that was streamed.
            text = self._sent if reply.text.strip() == self._sent.strip() else reply.text
            yield self._continued(reply.id, text)._replace(ends=reply)
            self._id, self._sent = "", ""

    def _continued(self, reply_id: str, text: str) -> Piece:
        if not text.startswith(self._sent):
            raise WithdrawnError("The reply was cut off, so the text so far does not count.")
        piece = Piece(reply_id, text[len(self._sent) :], not self._id)
        self._id, self._sent = reply_id, text
        return piece
