"""The request that sends a signal."""

from pydantic import JsonValue

from handloom_contracts.values import Value


class Signal(Value, extra="forbid"):
    """News from outside, for a run that waits for it, or will."""

    name: str
    data: JsonValue = None
    """Text or a structured value, which becomes the wait's reply."""
    id: str | None = None
    """A signal that is repeated with the same id, on the same thread, counts once."""
    run_id: str | None = None
    """By default, the run under way, or else the next in the queue."""


class SignalRequest(Signal, extra="forbid"):
    """Sends a signal to a thread's run. Send it to `handloom.<tenant>.signal`."""

    thread_id: str
