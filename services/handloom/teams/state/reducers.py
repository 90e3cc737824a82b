"""Finds a field's reducer in its annotation, and the types that a write to it may have."""

import inspect
import operator
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

from typing_extensions import deprecated
from typing_inspection.introspection import AnnotationSource, inspect_annotation, is_union_origin
from typing_inspection.typing_objects import is_typealiastype

_COLLECTIONS = (list, set, frozenset, tuple, deque, Sequence, Set)


@dataclass(frozen=True)
class Reducer:
    function: Callable[[Any, Any], Any]
    hint: Any
    """The type that the reducer stands beside, without its validators and limits."""
    skips_none: bool
    """Whether it is inside a union, as in `Annotated[list, add] | None`."""

    def __call__(self, old: Any, written: Any) -> Any:
        if self.skips_none and old is None and isinstance(empty := self.empty(), Collection):
            old = empty
        if self.skips_none and (old is None or written is None):
            return written
        return self.function(old, written)

    def empty(self) -> Any:
        """The type's empty value, or None."""
        with suppress(TypeError, ValueError):
            return (get_origin(self.hint) or self.hint)()
        return None

    def write_types(self) -> Iterator[Any]:
        """The field's own type, that of one item, and whatever the function says that it takes."""
        yield self.hint
        is_union = is_union_origin(get_origin(self.hint))
        for arm in get_args(self.hint) if is_union else [self.hint]:
            if get_origin(arm) in _COLLECTIONS:
                yield from get_args(arm)[:1]
        with suppress(TypeError, ValueError, NameError, LookupError):
            name = list(inspect.signature(self.function).parameters)[1]
            yield get_type_hints(self.function, include_extras=True)[name]


def reducer_of(hint: Any) -> Reducer | None:
    """Looks through unions, type aliases and qualifiers such as `NotRequired`."""
    found = list(_reducers(hint, in_union=False, aliases=()))
    if any(each.function != found[0].function for each in found):
        raise TypeError("a union has two different reducers")
    return found[0] if found else None


def _reducers(hint: Any, *, in_union: bool, aliases: tuple[Any, ...]) -> Iterator[Reducer]:
    bare, _, marks = inspect_annotation(hint, annotation_source=AnnotationSource.ANY)
    if functions := list(filter(_is_reducer, marks)):
        yield Reducer(functions[-1], _bare(bare), in_union)
    elif is_union_origin(get_origin(bare)):
        for arm in get_args(bare):
            yield from _reducers(arm, in_union=True, aliases=aliases)
    elif (value := _aliased(bare)) is not bare and bare not in aliases:
        yield from _reducers(value, in_union=in_union, aliases=(*aliases, bare))


def _bare(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        return _bare(get_args(hint)[0])
    if is_union_origin(get_origin(hint)):
        return reduce(operator.or_, map(_bare, get_args(hint)))
    return hint if (value := _aliased(hint)) is hint else _bare(value)


def _aliased(hint: Any) -> Any:
    """What a `type` statement's alias stands for. Any other hint is returned as it is."""
    if is_typealiastype(alias := get_origin(hint)):
        given: dict[Any, Any] = dict(zip(alias.__type_params__, get_args(hint), strict=False))
        if isinstance(value := alias.__value__, TypeVar):
            return given[value]
        used = tuple(given[each] for each in getattr(value, "__parameters__", ()))
        return value[used] if used else value
    return hint.__value__ if is_typealiastype(hint) else hint


def _is_reducer(mark: object) -> bool:
    return callable(mark) and not isinstance(mark, type | deprecated)
