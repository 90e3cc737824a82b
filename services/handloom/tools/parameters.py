"""A function's parameters: which of them the model fills in, and how they are passed."""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import Parameter, Signature
from types import NoneType, UnionType
from typing import Annotated, Any, NotRequired, Required, Union, Unpack, get_args, get_origin

import typing_extensions
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, create_model
from pydantic.fields import FieldInfo

from handloom.errors import UsageError
from handloom.tools.annotations import Scope
from handloom.tools.base import Arguments, ToolError, schema_of, validated
from handloom.tools.resources import Resource, resource_in
from handloom.user_code.callables import layers, open_signature, takes_keywords
from handloom.user_code.calling import call
from handloom.user_code.context import Context

# Put before each field's name, so that a parameter can be called `json`, `schema` or `_id`.
_PREFIX = "arg_"
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_ABSENT = object()

_Fields = dict[str, tuple[Any, Any]]
"""Each argument's type and default."""


class Parameters:
    """Raises `NameError` or `ImportError` for an annotation that cannot be resolved."""

    def __init__(
        self, tool: str, function: Callable[..., Any], scope: Scope, notes: Mapping[str, str | None]
    ) -> None:
        self._tool, self._scope, self._notes = tool, scope, notes
        self.context_names: list[str] = []
        self.resources: dict[str, Resource] = {}
        self._extra: Any = None
        """The type of a `**kwargs` that takes any name."""
        self.signature = open_signature(function)
        fields = self._fields()
        try:
            self._model, self.schema = self._build(fields)
        except (TypeError, PydanticUserError):
            usable = {name: each for name, each in fields.items() if self._is_offered(name, each)}
            self._model, self.schema = self._build(usable)
        self._reserved = _reserved_names(function)

    def values(self, arguments: Arguments) -> Arguments:
        model = validated(self._model, arguments)
        extra = model.model_extra or {}
        if taken := extra.keys() & self._reserved:
            raise ToolError(f"Invalid arguments: {min(taken)}: Extra inputs are not permitted")
        named = {key.removeprefix(_PREFIX): getattr(model, key) for key in type(model).model_fields}
        return extra | {name: value for name, value in named.items() if value is not _ABSENT}

    def _fields(self) -> _Fields:
        fields: _Fields = {}
        parameters = self.signature.parameters
        has_named = any(each.kind not in _VARIADIC for each in parameters.values())
        for name, each in parameters.items():
            if each.annotation is each.empty:
                if each.kind in _VARIADIC and has_named:
                    continue
                raise UsageError(
                    f"Tool {self._tool!r}: {name!r} needs a type hint, as in `{name}: str`, for "
                    "the model to call the tool. A decorator keeps hints with `functools.wraps`."
                )
            hint = self._scope.type_of(each.annotation)
            if _is_context(hint):
                self.context_names.append(name)
            elif named := resource_in(hint):
                self.resources[name] = named
            elif each.kind is each.VAR_POSITIONAL:
                fields[name] = list[hint], Field(default_factory=list)  # type: ignore[valid-type]
            elif each.kind is not each.VAR_KEYWORD:
                fields[name] = hint, ... if each.default is each.empty else each.default
            elif get_origin(hint) in (Unpack, typing_extensions.Unpack):
                fields |= self._unpacked(get_args(hint)[0])
            else:
                self._extra = hint
        return fields

    def _unpacked(self, typed_dict: Any) -> _Fields:
        fields: _Fields = {}
        for name, hint in self._scope.fields_of(typed_dict).items():
            is_required = name in typed_dict.__required_keys__
            if (marker := get_origin(hint)) in (Required, NotRequired):
                hint, is_required = get_args(hint)[0], marker is Required
            fields[name] = hint, ... if is_required else Field(default_factory=lambda: _ABSENT)
        return fields

    def _build(self, fields: _Fields) -> tuple[type[BaseModel], dict[str, Any]]:
        declared: dict[str, Any] = {}
        for name, (hint, default) in fields.items():
            about: dict[str, Any] = {"description": note} if (note := self._notes.get(name)) else {}
            declared[_PREFIX + name] = Annotated[hint, Field(alias=name, **about)], default
        if self._extra is not None:
            declared["__pydantic_extra__"] = dict[str, self._extra], Field(init=False)  # type: ignore[name-defined]
        config = ConfigDict(extra="forbid" if self._extra is None else "allow")
        model = create_model(self._tool, __config__=config, **declared)
        # The fields of a local dataclass may name other local types.
        model.model_rebuild(_types_namespace=self._scope.names)
        return model, schema_of(model)

    def _is_offered(self, name: str, field: tuple[Any, Any]) -> bool:
        """A parameter that cannot be JSON, such as a session or a clock, keeps its default."""
        try:
            self._build({name: field})
        except (TypeError, PydanticUserError) as error:
            if field[1] is not ... and not isinstance(field[1], FieldInfo):
                return False
            cause = str(error).splitlines()[0].split(". ")[0].rstrip(".")
            raise UsageError(
                f"Tool {self._tool!r}: a model cannot give {name!r}, whose type cannot be JSON "
                f"({cause}). Change its type, name a @resource, or bind it with "
                "`functools.partial`."
            ) from None
        return True


async def call_by_name(function: Callable[..., Any], signature: Signature, /, **values: Any) -> Any:
    """Passes each value by name, or by position where the function needs that."""
    kinds = {each.kind for each in signature.parameters.values()}
    by_position = kinds & {Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL}
    if not by_position and takes_keywords(function, values):
        return await call(function, **values)
    positional: list[Any] = []
    for name, each in signature.parameters.items():
        if each.kind is each.VAR_POSITIONAL:
            positional += values.pop(name, ())
        elif each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            has_default = each.default is not each.empty
            positional.append(values.pop(name, each.default) if has_default else values.pop(name))
    return await call(function, *positional, **values)


def _is_context(hint: Any) -> bool:
    if get_origin(hint) is Annotated:
        return _is_context(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return all(each is NoneType or _is_context(each) for each in get_args(hint))
    return hint is Context


def _reserved_names(function: Callable[..., Any]) -> set[str]:
    """What `**kwargs` must not let a model set: bound arguments, and parameters hidden from it."""
    names: set[str] = set()
    for each in layers(function):
        if isinstance(each, partial):
            names |= each.keywords.keys()
    declared = open_signature(each).parameters.values()
    return names | {each.name for each in declared if each.kind is not each.VAR_KEYWORD}
