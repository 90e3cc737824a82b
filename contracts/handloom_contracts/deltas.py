"""Streamed text, which goes over core NATS and is never stored."""

from typing import Self

from handloom_contracts.events import Event
from handloom_contracts.facts import ModelStarted
from handloom_contracts.values import Value


class Delta(Value):
    """A piece of a reply. A piece at offset 0 replaces what the task has shown of its reply."""

    run: str
    task: str
    agent: str
    namespace: str
    model: str
    call: int
    """The position of the `model_started` event whose reply this is, or 0 for a function's."""
    offset: int
    """How many characters of the reply came before `text`."""
    text: str

    @classmethod
    def of(cls, call: Event[ModelStarted], offset: int, text: str) -> Self:
        return cls(
            run=call.run,
            task=call.task,
            agent=call.agent or "",
            namespace=call.namespace,
            model=call.data.model,
            call=call.position,
            offset=offset,
            text=text,
        )
