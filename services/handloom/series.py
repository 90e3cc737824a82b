"""An immutable sequence that grows in constant time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar, overload

T = TypeVar("T")


class Series(Sequence[T]):
    """A prefix of a list that only grows.

    Longer versions share the list, so a step on a long thread costs what one on a short thread
    does. The list is copied only when one version is extended in two ways.
    """

    __slots__ = ("_items", "_length")

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._items = list(items)
        self._length = len(self._items)

    def plus(self, items: Sequence[T]) -> "Series[T]":
        if not items:
            return self
        # An empty series may be a shared default, which must not keep anyone's items alive.
        owns_the_end = 0 < self._length == len(self._items)
        longer: Series[T] = Series.__new__(Series)
        longer._items = self._items if owns_the_end else self._items[: self._length]
        longer._items.extend(items)
        longer._length = len(longer._items)
        return longer

    def __bool__(self) -> bool:
        return self._length > 0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return islice(self._items, self._length)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self._items[i] for i in range(self._length)[index]]
        if not -self._length <= index < self._length:
            raise IndexError(index)
        return self._items[index if index >= 0 else index + self._length]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Series | list | tuple) and list(self) == list(other)

    def __reduce__(self) -> tuple[type["Series[T]"], tuple[list[T]]]:
        return Series, (list(self),)

    def __repr__(self) -> str:
        return repr(list(self))
