"""Names a release that was given no name.

The digest covers the teams' shapes, the functions that they use, and the project's source files.
It leaves out every value that was computed at start-up, since keys, addresses and dates differ
between the containers of one build. Such values only tell apart definitions made in one process.
"""

from collections import defaultdict
from contextlib import suppress
from functools import partial
from hashlib import sha256
from types import CodeType, FunctionType, MethodType
from typing import NamedTuple
from weakref import WeakKeyDictionary

from pydantic_core import to_json

from handloom.teams.app import App
from handloom.teams.member import Member
from handloom.worker.releases.sources import is_handloom, is_library, source_hashes
from handloom_contracts.events import FORMAT

_PLAIN = (str, bytes, int, float, type(None))


class _Definition(NamedTuple):
    """What a member is made of. The members beneath it have definitions of their own."""

    code: list[str]
    values: list[str]
    modules: set[str]


_definitions: WeakKeyDictionary[Member, _Definition] = WeakKeyDictionary()
"""As each member was first served, since running it may change what it holds."""
_variants: dict[str, list[str]] = defaultdict(list)
"""For each digest, a hash of the values of each definition in this process that had it."""


def digest_of(app: App) -> str:
    members = [app.members[name] for name in sorted(app.members)]
    parts = [_definition(member) for member in members]
    declaring = {member.declared_in for member in members}
    used = {name for part in parts for name in part.modules if not is_library(name)}
    digest = _hash(
        FORMAT,
        [app.teams[name] for name in sorted(app.teams)],
        [part.code for part in parts],
        sorted(source_hashes(declaring | used)),
    )
    variants, values = _variants[digest], _hash([part.values for part in parts])
    if values not in variants:
        variants.append(values)
    return _hash(digest, number) if (number := variants.index(values)) else digest


def _hash(*parts: object) -> str:
    return sha256(to_json(parts)).hexdigest()[:12]


def _definition(member: Member) -> _Definition:
    if member in _definitions:
        return _definitions[member]
    found = _definitions[member] = _Definition([], [], set())
    pending: list[object] = [*vars(member).values()]
    seen: dict[int, object] = {}
    while pending:
        if isinstance(value := pending.pop(), _PLAIN):
            found.values.append(_literal(value))
        elif id(value) not in seen and not isinstance(value, Member):
            seen[id(value)] = value
            if isinstance(value, FunctionType):
                found.modules.add(module := value.__globals__.get("__name__", ""))
                found.code.append(f"{value.__qualname__} {_code(value.__code__)}")
                if is_handloom(module) or not is_library(module):
                    pending += _held_by(value)
            else:
                found.modules.add((value if isinstance(value, type) else type(value)).__module__)
                pending += _parts(value)
    # The order of a mapping may come from a set, which differs between processes.
    found.code.sort()
    return found


def _literal(value: object) -> str:
    # Python refuses to write a very long integer in decimal.
    return hex(value) if isinstance(value, int) else ascii(value)


def _code(code: CodeType) -> str:
    constants = [
        _code(each) if isinstance(each, CodeType) else _literal(each)
        for each in code.co_consts
        if isinstance(each, (*_PLAIN, CodeType))
    ]
    return _hash(code.co_code.hex(), code.co_names, constants)


def _held_by(function: FunctionType) -> list[object]:
    held = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            held.append(cell.cell_contents)
    # A list or a dict in a closure is usually something that the function writes to.
    return [each for each in held if not isinstance(each, list | dict | set)]


def _parts(value: object) -> list[object]:
    match value:
        case partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case list() | tuple():
            return list(value)
        case dict():
            return list(value.values())
        case type():
            return [value.__qualname__, *_methods(value)]
    if is_handloom(type(value).__module__):
        return [type(value), *getattr(value, "__dict__", {}).values()]
    return [type(value)]


def _methods(kind: type) -> list[object]:
    """Of a user's class, such as one of hooks or of a state."""
    if is_library(kind.__module__):
        return []
    return [each for each in vars(kind).values() if isinstance(each, FunctionType)]
