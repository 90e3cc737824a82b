"""Checks of the names and options that users declare."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeVar

from handloom.errors import UsageError

T = TypeVar("T")


class Generated(str):
    """The name of a node that a team makes for itself, such as `brief:chooser`."""


def is_name_character(character: str) -> bool:
    """A letter, mark or digit of any script, a hyphen or an underscore."""
    # Devanagari and Thai write vowels as marks. Persian and Sinhala spell with the two joiners.
    return unicodedata.category(character)[0] in "LMN" or character in "-_\u200c\u200d"


def checked_name(name: object) -> str:
    if isinstance(name, Generated):
        return str(name)
    if not (
        isinstance(name, str)
        and name[:1].isalpha()
        and len(name) <= 48
        and all(map(is_name_character, name))
    ):
        raise UsageError(
            f"{name!r} is not a valid name. Start with a letter, and use at most 48 letters, "
            "digits, hyphens and underscores. Any script will do."
        )
    return name


def checked_tool_name(name: str) -> str:
    if not (0 < len(name) <= 64 and all(is_name_character(c) or c == "." for c in name)):
        raise UsageError(
            f"{name!r} is not a valid tool name. Use at most 64 letters, digits, dots, hyphens and "
            "underscores, in any script. @tool(name=...) sets the name."
        )
    return name


def checked_count(owner: str, setting: str, value: int, least: int = 1) -> int:
    if not isinstance(value, int) or value < least:
        raise UsageError(
            f"{owner!r}: {setting} must be a whole number from {least}, not {value!r}."
        )
    return value


def checked_choice(owner: str, setting: str, value: T, choices: Sequence[T]) -> T:
    if value not in choices:
        known = " or ".join(map(repr, choices))
        raise UsageError(f"{owner!r}: {setting} must be {known}, not {value!r}.")
    return value


def checked_list(owner: str, setting: str, values: Iterable[T]) -> list[T]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise UsageError(f"{owner!r}: {setting} must be a list, even of one. Use {setting}=[...].")
    return list(values)


def checked_seconds(owner: str, setting: str, value: float | None) -> float | None:
    if value is not None and not (isinstance(value, int | float) and 0 < value <= 1e9):
        raise UsageError(f"{owner!r}: {setting} must be seconds above 0, not {value!r}.")
    return value
