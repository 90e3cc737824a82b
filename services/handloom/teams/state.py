"""A team's typed state: a pydantic model, a dataclass or a TypedDict, with `Annotated` reducers."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any, NotRequired, Required, get_args, get_origin, get_type_hints

from pydantic import BaseModel, JsonValue, PydanticUserError, TypeAdapter, ValidationError

from handloom.core.teams.state import difference
from handloom.errors import StepError, UsageError, problems
from handloom.user_code.calling import describe
from handloom.user_code.values import jsonable
from handloom_contracts.facts import Update


class StateType:
    def __init__(self, team: str, declared: type) -> None:
        self._team, self._declared = team, declared
        try:
            hints, plain = get_type_hints(declared, include_extras=True), get_type_hints(declared)
            hints = {name: _unqualified(hint) for name, hint in hints.items()}
            names = declared.model_fields if issubclass(declared, BaseModel) else hints
            self.adapters = {
                name: TypeAdapter(_constrained(declared, name, hints)) for name in names
            }
        except (TypeError, NameError, PydanticUserError) as error:
            raise UsageError(
                f"The state of {team!r} must be a pydantic model, a dataclass or a TypedDict whose "
                f"fields can be stored as JSON ({str(error).splitlines()[0]})."
            ) from None
        self.reducers: dict[str, Callable[[Any, Any], Any]] = {
            name: marks[-1]
            for name in self.adapters
            if (marks := [m for m in getattr(hints[name], "__metadata__", ()) if _is_reducer(m)])
        }
        # A reduced field with no default starts as an empty value of its type.
        self._empty: dict[str, Any] = {}
        for name in self.reducers.keys() - _with_defaults(declared):
            with suppress(TypeError, ValueError):
                self._empty[name] = (get_origin(plain[name]) or plain[name])()
        try:
            self.build({})
        except (TypeError, ValueError):
            raise UsageError(f"Give each field of the state of {team!r} a default.") from None

    def build(self, values: Mapping[str, JsonValue]) -> Any:
        known = {n: self._valid(n, value) for n, value in values.items() if n in self.adapters}
        fields = deepcopy(self._empty) | known
        if issubclass(self._declared, BaseModel):
            return self._declared.model_validate(fields, by_name=True)
        return self._declared(**fields)

    def update(self, writes: Mapping[str, object]) -> Update:
        """What a node wrote. A reduced field is checked after its reducer has run."""
        values = {name: jsonable(value) for name, value in writes.items()}
        for name in values.keys() & self.adapters.keys() - self.reducers.keys():
            self._valid(name, values[name])
        return Update(fields=dict.fromkeys(values, "set"), values=values)

    def merge(self, before: Mapping[str, JsonValue], writes: Iterable[Update]) -> Update:
        """Runs the reducers over the writes, in order."""
        state = self.build(deepcopy(before))
        current = state if isinstance(state, dict) else vars(state)
        merged: dict[str, Any] = {}
        for write in writes:
            for name in write.fields.keys() & self.reducers.keys():
                value = deepcopy(write.values[name])
                # A reducer may take a part of its field, such as one item of a list.
                with suppress(ValidationError):
                    value = self.adapters[name].validate_python(value)
                old = merged[name] if name in merged else current.get(name)
                try:
                    merged[name] = self.reducers[name](old, value)
                except Exception as error:
                    problem = f"its reducer failed on {value!r:.200} with {describe(error)}"
                    raise self._invalid(name, problem) from error
        after = {name: jsonable(self._valid(name, merged[name])) for name in sorted(merged)}
        return difference(before, after)

    def _valid(self, name: str, value: object) -> Any:
        try:
            return self.adapters[name].validate_python(value)
        except ValidationError as error:
            raise self._invalid(name, problems(error)) from None

    def _invalid(self, name: str, problem: str) -> StepError:
        detail = f"Field {name!r} of the state of {self._team!r} is invalid: {problem}"
        return StepError("invalid_state", detail)


def _unqualified(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) in (Required, NotRequired) else hint


def _constrained(declared: type, name: str, hints: Mapping[str, Any]) -> Any:
    """With the limits of `= Field(...)`, so that a bad write fails its writer, not each reader."""
    if issubclass(declared, BaseModel):
        return declared.model_fields[name].rebuild_annotation()
    return hints[name]


def _is_reducer(mark: object) -> bool:
    return callable(mark) and not isinstance(mark, type)


def _with_defaults(declared: type) -> set[str]:
    if issubclass(declared, dict):
        return set()
    if issubclass(declared, BaseModel):
        return {name for name, field in declared.model_fields.items() if not field.is_required()}
    parameters = inspect.signature(declared).parameters.values()
    return {each.name for each in parameters if each.default is not each.empty}
