"""Stop conditions, combined with `|` and `&`. A function of the context is one too."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from handloom.errors import UsageError
from handloom.teams.function import NodeFunction, takes_context
from handloom.teams.member import Member, name_of
from handloom.user_code.options import checked_count
from handloom_contracts.topology import Condition


class Stop:
    def __init__(self, condition: Condition, functions: Sequence[NodeFunction] = ()) -> None:
        self._condition = condition
        self.functions = functions
        """Those of its custom conditions, in order."""

    def __or__(self, other: "Stop | NodeFunction") -> "Stop":
        return _combine("any", self, other)

    def __and__(self, other: "Stop | NodeFunction") -> "Stop":
        return _combine("all", self, other)

    def __ror__(self, other: NodeFunction) -> "Stop":
        return _combine("any", other, self)

    def __rand__(self, other: NodeFunction) -> "Stop":
        return _combine("all", other, self)

    def condition(self, judges: Sequence[str]) -> Condition:
        """`judges` names the nodes that run `functions`."""
        return _judged(self._condition, iter(judges))


class TextMention(Stop):
    """A member's reply has `text` in it, as whole words. `members` narrows whose."""

    def __init__(self, text: str, members: Sequence[Member | str] = ()) -> None:
        if not isinstance(text, str) or not text.strip():
            raise UsageError("TextMention needs the text to look for, such as 'APPROVE'.")
        names = map(name_of, [members] if isinstance(members, Member | str) else members)
        super().__init__(Condition(kind="mention", text=text, members=tuple(names)))


class MaxMessages(Stop):
    """The run's task and its members' replies number `count`."""

    def __init__(self, count: int) -> None:
        count = checked_count("MaxMessages", "count", count)
        super().__init__(Condition(kind="messages", count=count))


class StopMessage(Stop):
    """A member returns `Reply(stop=True)`."""

    def __init__(self) -> None:
        super().__init__(Condition(kind="stop_message"))


class External(Stop):
    """Someone has asked the run to stop. Every team obeys that alone; this lets `&` qualify it."""

    def __init__(self) -> None:
        super().__init__(Condition(kind="external"))


class When(Stop):
    """`function` returns true. It is asked after each turn, in a node of its own."""

    def __init__(self, function: NodeFunction) -> None:
        super().__init__(Condition(kind="custom"), [takes_context(function, "A stop condition")])


def as_stop(stop: Stop | Callable[..., object]) -> Stop:
    if isinstance(stop, str):
        raise UsageError(f"To stop at a phrase, give stop=TextMention({stop!r}).")
    return stop if isinstance(stop, Stop) else When(stop)


def _combine(kind: Literal["any", "all"], *sides: Stop | NodeFunction) -> Stop:
    stops = [as_stop(side) for side in sides]
    condition = Condition(kind=kind, of=tuple(stop._condition for stop in stops))
    return Stop(condition, [function for stop in stops for function in stop.functions])


def _judged(condition: Condition, judges: Iterator[str]) -> Condition:
    text = next(judges) if condition.kind == "custom" else condition.text
    of = tuple(_judged(part, judges) for part in condition.of)
    return Condition(
        kind=condition.kind, text=text, members=condition.members, count=condition.count, of=of
    )
