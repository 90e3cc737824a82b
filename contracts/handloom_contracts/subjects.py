"""Where things are on NATS. Users' ids may hold any text, so each is encoded as one token."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

NOBODY = "_"
ANY = "*"
CONTROL = "_control"
"""The address that all workers share, for inputs that concern no app. 0.1 sent all there."""
COPY = "copy"
"""The type token of events copied by a fork or an import. Nobody acts on those."""


@lru_cache(maxsize=4096)
def token(text: str) -> str:
    """Percent-encodes everything but letters, digits, `-` and `_`."""
    return quote(text, safe="").replace(".", "%2E").replace("~", "%7E")


@lru_cache(maxsize=4096)
def node_token(name: str) -> str:
    """A node's name as a token. One in ASCII stays as it is, as in `brief:chooser`."""
    return quote(name, safe=":")


def address(app: str, node: str) -> str:
    """The token that a node's work is addressed to."""
    return f"{token(app)}~{node_token(node)}"


def control_address(app: str) -> str:
    """The token of an app's starts, answers and cancels. Any of its workers may take them."""
    return f"{CONTROL}~{token(app)}"


def thread_token(subject: str) -> str:
    """The thread of an event's subject, still encoded."""
    return subject.rsplit(".", 4)[1]


class EventSubject(NamedTuple):
    """The tokens of `handloom.<tenant>.event.<thread>.<type>.<by>.<to>`."""

    thread: str
    type: str
    by: str
    to: str

    @classmethod
    def parse(cls, subject: str) -> "EventSubject":
        thread, type_, by, to = subject.rsplit(".", 4)[1:]
        return cls(unquote(thread), type_, by, to)


@dataclass(frozen=True)
class Subjects:
    """One tenant's subjects and streams."""

    tenant: str

    def under(self, *tokens: str) -> str:
        return ".".join(("handloom", self.tenant, *tokens))

    def event(self, thread: str | None, type: str = ANY, by: str = ANY, to: str = ANY) -> str:
        """Where events are appended. With wildcards, a filter on the stream."""
        return self.under("event", ANY if thread is None else token(thread), type, by, to)

    def live(self, thread: str | None, type: str = ANY) -> str:
        """Where the server repeats each event once it is stored, at most once."""
        return self.under("live", ANY if thread is None else token(thread), type, ANY, ANY)

    def deltas(self, thread: str) -> str:
        """A reply's text as the model writes it. Not stored."""
        return self.under("delta", token(thread))

    def joins(self, thread: str | None) -> str:
        """Where a new reader asks for the text so far of the replies that are being written."""
        return self.under("join", ANY if thread is None else token(thread))

    def store(self, kind: str) -> str:
        """The name of a stream or bucket."""
        return f"handloom_{kind}_{self.tenant}"
