"""Streamed text, which goes over core NATS and is never stored."""

from handloom_contracts.values import Value


class Delta(Value):
    """A piece of a reply. A piece at offset 0 replaces what the task has shown of its reply."""

    run: str
    task: str
    agent: str
    namespace: str
    model: str
    call: int
    """The position of the `model_started` event whose reply this is."""
    offset: int
    """How many characters of the reply came before `text`."""
    text: str
