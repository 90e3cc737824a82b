"""A case: what the user asks, what the world answers, and how the result is scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

from handloom.client.history.exports import Source, read_export
from handloom.errors import UsageError
from handloom.evals.recordings import Recording, recording_of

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
    recording: Recording = field(default_factory=Recording, repr=False)

    def __post_init__(self) -> None:
        if self.task is None and not self.recording.requests:
            raise UsageError(f"Case {self.name!r} has no task. Write Case(name, task).")
        for option in ("then", "scorers", "answers"):
            if not isinstance(getattr(self, option), list | tuple):
                raise UsageError(f"Case {self.name!r}: {option} must be a list, even of one.")

    @classmethod
    def from_export(cls, source: Source, name: str | None = None, **options: Any) -> Self:
        """Its user's messages are sent again, and its tools' results answer the same calls."""
        export = read_export(source)
        recording = recording_of(export)
        given: dict[str, Any] = {"user": recording.user, "answers": recording.answers} | options
        return cls(name or export.events[0].thread, recording=recording, **given)

    def runs(self) -> list[dict[str, Any]]:
        """The task and the options of each run, in order."""
        recorded = [
            {
                "task": each.message.value,
                "media": each.message.media,
                "config": {**each.config, **self.config},
            }
            for each in (self.recording.requests if self.task is None else ())
        ]
        written = [task for task in (self.task, *self.then) if task is not None]
        return [*recorded, *({"task": task, "config": self.config} for task in written)]
