"""A case: what the user asks, what the world answers, and how the result is scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

from handloom.client.history.exports import Export, Source, read_export
from handloom.core.fold import fold
from handloom.errors import UsageError

Scorer = Callable[..., Any]
"""A function, sync or async, of a `Result` and the thread's events. It returns true or false, a
number from 0 to 1, or a `Score`."""


@dataclass
class Case:
    """One conversation to try. Write it, or make it from a past thread with `from_export`."""

    name: str
    task: Any = None
    _: KW_ONLY
    then: Sequence[Any] = ()
    """The user's further messages, each sent when the run before has ended."""
    scorers: Sequence[Scorer] = ()
    stubs: Mapping[str, Any] = field(default_factory=dict)
    """By the name of a tool or a member: its answer, or a function that stands in for it."""
    answers: Sequence[Any] = ()
    """What people answer to questions, in order."""
    config: Mapping[str, Any] = field(default_factory=dict)
    user: str | None = None
    past: Export | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.task is None and not self.past:
            raise UsageError(f"Case {self.name!r} has no task. Write Case(name, task).")
        for option in ("then", "scorers", "answers"):
            if not isinstance(getattr(self, option), list | tuple):
                raise UsageError(f"Case {self.name!r}: {option} must be a list, even of one.")

    @classmethod
    def from_export(cls, source: Source, name: str | None = None, **options: Any) -> Self:
        """Its user's messages are sent again, and its tools' results answer the same calls."""
        export = read_export(source)
        given: dict[str, Any] = {"user": fold(export.events).owner} | options
        return cls(name or export.events[0].thread, past=export, **given)
