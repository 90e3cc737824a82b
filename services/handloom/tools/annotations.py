"""Turns a function's annotations into types, however they were written.

Under `from __future__ import annotations` they are text, which may name a type that is local to
an enclosing function or class, or one that is imported only under `if TYPE_CHECKING:`.
"""

import ast
import inspect
import sys
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import FrameType, GenericAlias, SimpleNamespace, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import typing_extensions

from handloom.user_code.callables import layers

T = TypeVar("T")


class Scope:
    """The names that a function's annotations can see. Make it where the tool is declared."""

    def __init__(self, function: Any) -> None:
        self._layers = list(layers(function))
        self._inner = inner = self._layers[-1]
        self._module = sys.modules.get(getattr(inner, "__module__", ""))
        self._globals = getattr(inner, "__globals__", None) or getattr(self._module, "__dict__", {})
        self._frames = list(self._enclosing_frames())
        self._typed_dicts: dict[type, Any] = {}
        self.names: dict[str, Any] = {}

    def resolving(self, build: Callable[[], T]) -> T:
        """Calls `build`, and again whenever a name that it missed can be found."""
        self.names = self._local_names()
        return self._retrying(build, set())

    def type_of(self, annotation: Any) -> Any:
        holder = SimpleNamespace(__annotations__={"it": annotation})
        hints = get_type_hints(holder, self._globals, self.names, include_extras=True)
        return hints["it"] if sys.version_info >= (3, 12) else self._for_pydantic(hints["it"])

    def fields_of(self, typed_dict: type) -> dict[str, Any]:
        return get_type_hints(typed_dict, localns=self.names, include_extras=True)

    def will_define(self, name: str | None) -> bool:
        """Whether the code that is running around the function has this name further on."""
        codes = [frame.f_code for frame in self._frames]
        return any(name in code.co_names + code.co_varnames + code.co_cellvars for code in codes)

    def _enclosing_frames(self) -> Iterator[FrameType]:
        path, frame = getattr(self._inner, "__qualname__", ""), inspect.currentframe()
        while frame:
            place = frame.f_code.co_qualname
            encloses = place == "<module>" or path.startswith(f"{place}.")
            if encloses and frame.f_globals is self._globals:
                yield frame
            frame = frame.f_back

    def _local_names(self) -> dict[str, Any]:
        names: dict[str, Any] = {}
        for frame in reversed(self._frames):
            names |= frame.f_locals
        if inspect.isfunction(inner := self._inner):
            for name, cell in zip(inner.__code__.co_freevars, inner.__closure__ or (), strict=True):
                with suppress(ValueError):  # It has no value yet.
                    names[name] = cell.cell_contents
        for owner in (each.__self__ for each in self._layers if inspect.ismethod(each)):
            for base in reversed((owner if inspect.isclass(owner) else type(owner)).__mro__):
                names |= vars(base)
        names |= {each.__name__: each for each in getattr(inner, "__type_params__", ())}
        # A method called `list` or a variable called `date` must not hide the type of that name.
        taken = self._globals.keys() | vars(sys.modules["builtins"]).keys()
        return {name: each for name, each in names.items() if name not in taken or _is_type(each)}

    def _retrying(self, build: Callable[[], T], tried: set[str]) -> T:
        while True:
            try:
                return build()
            except NameError as error:
                if not error.name or error.name in tried:
                    raise
                tried.add(error.name)
                self._import_for_type_checkers(error.name, tried)

    def _import_for_type_checkers(self, name: str, tried: set[str]) -> None:
        """Runs only the line that gives `name`, as the others may be slow or circular."""
        for statement in self._type_checking_statements():
            if isinstance(statement, ast.Import | ast.ImportFrom):
                statement.names = [each for each in statement.names if _binds(each, name)]
                is_wanted = bool(statement.names)
            else:
                is_wanted = name == getattr(statement, "name", None) or any(
                    isinstance(each, ast.Name)
                    and isinstance(each.ctx, ast.Store)
                    and each.id == name
                    for each in ast.walk(statement)
                )
            if is_wanted:
                code = compile(ast.Module([statement], []), "<TYPE_CHECKING>", "exec")
                self._retrying(lambda: exec(code, self._globals, self.names), tried)  # noqa: B023

    def _type_checking_statements(self) -> Iterator[ast.stmt]:
        try:
            lines, _ = inspect.findsource(self._inner)
        except (OSError, TypeError):
            lines = []
        for node in ast.walk(ast.parse("".join(lines))):
            if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
                yield from node.body

    def _for_pydantic(self, hint: Any) -> Any:
        """On Python 3.11, pydantic takes only the `TypedDict` of `typing_extensions`."""
        if typing.is_typeddict(hint):
            return self._typed_dicts.get(hint) or self._copy_typed_dict(hint)
        before = getattr(hint, "__args__", ()) if get_args(hint) else ()
        if (after := tuple(map(self._for_pydantic, before))) == before:
            return hint
        if isinstance(hint, UnionType):
            return Union[after]  # noqa: UP007
        if isinstance(hint, GenericAlias):
            return GenericAlias(get_origin(hint), after)
        return hint.copy_with(after)

    def _copy_typed_dict(self, original: Any) -> Any:
        fields = self.fields_of(original)
        declare: Any = typing_extensions.TypedDict
        copy = self._typed_dicts[original] = declare(original.__name__, fields)
        copy.__doc__, copy.__required_keys__ = original.__doc__, original.__required_keys__
        try:
            # Filled in last, as a field may refer to the dictionary itself.
            copy.__annotations__ = {key: self._for_pydantic(each) for key, each in fields.items()}
        except NameError:
            self._typed_dicts.clear()
            raise
        return copy


def _binds(alias: ast.alias, name: str) -> bool:
    return (alias.asname or alias.name.partition(".")[0]) in (name, "*")


def _is_type(value: object) -> bool:
    return inspect.isclass(value) or get_origin(value) is not None
