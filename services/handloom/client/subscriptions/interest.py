"""Which events a handler wants: the types in its signature, and which threads and agent."""

import re
from collections.abc import Callable, Mapping
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from handloom.client.threads import checked_id
from handloom.errors import UsageError
from handloom_contracts.events import Event
from handloom_contracts.facts import FACTS, Erased, Fact
from handloom_contracts.subjects import ANY, COPY, NOBODY, Subjects, node_token


class Interest:
    def __init__(
        self,
        handler: Callable[..., Any],
        thread: str | None,
        agent: str | None,
        copies: bool,
        user: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        if agent is not None and not re.fullmatch(r"[^\s.*>]+", agent):
            raise UsageError(f"{agent!r} is not the name of an agent.")
        self._thread = None if thread is None else checked_id(thread)
        self._agent, self._copies = agent, copies
        self._user, self._labels = user, dict(labels or {})
        if not all(isinstance(text, str) for text in (user or "", *self._labels.values())):
            raise UsageError("A subscription's user, and the values of its labels, must be text.")
        self._classes = {
            name: declared
            for declared in _event_classes(handler)
            for name, fact in FACTS.items()
            if issubclass(fact, _facts_of(declared))
        }
        if not self._classes:
            raise UsageError(
                f"{handler.__name__} does not say which events it takes. Give it a parameter such "
                "as `event: Event[Replied]`, or `event: Event` for all."
            )

    def filters(self, subjects: Subjects) -> list[str]:
        # A copy's subject names neither its type nor its agent, so `wants` must judge those.
        types = [ANY] if self._classes.keys() == FACTS.keys() else list(self._classes)
        by = node_token(self._agent) if self._agent else ANY
        filters = [subjects.event(self._thread, type, by) for type in types]
        if self._copies and (self._agent or types != [ANY]):
            filters.append(subjects.event(self._thread, COPY, NOBODY))
        return filters

    def wants(self, event: Event[Fact]) -> bool:
        """The server has filtered by thread, and all but copies by type and agent too."""
        # A tombstone names nobody, and whoever kept a thread's events must hear of it.
        if not isinstance(event.data, Erased) and not self._is_of_chosen_thread(event):
            return False
        if event.origin is None:
            return True
        of_type = event.data.type in self._classes
        return self._copies and of_type and self._agent in (None, event.agent)

    def _is_of_chosen_thread(self, event: Event[Fact]) -> bool:
        labelled = not self._labels or self._labels.items() <= event.labels.items()
        return labelled and self._user in (None, event.user)

    def as_declared(self, event: Event[Fact], data: Fact) -> Event[Any]:
        """An instance of the handler's own class, which FastStream passes on as it is."""
        if not (declared := self._classes.get(data.type)):
            raise UsageError(f"The handler does not take {data.type} events.")
        fields: dict[str, Any] = {**dict(event), "data": data}
        return declared.model_construct(**fields)


def _event_classes(handler: Callable[..., Any]) -> list[type[Event[Any]]]:
    hints = (hint for name, hint in get_type_hints(handler).items() if name != "return")
    options = (option for hint in hints for option in _options(hint))
    return [each for each in options if isinstance(each, type) and issubclass(each, Event)]


def _facts_of(declared: type[Event[Any]]) -> tuple[type, ...]:
    options = _options(declared.model_fields["data"].annotation)
    return tuple(each if isinstance(each, type) and each is not Any else Fact for each in options)


def _options(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
