"""The state as a whole: reading it, and the updates that change it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import is_dataclass
from typing import Any, get_type_hints

from pydantic import BaseModel, JsonValue, PydanticUserError, TypeAdapter, ValidationError
from typing_extensions import TypedDict, is_typeddict

from handloom.core.shared_state import difference, value_of
from handloom.errors import StepError, UsageError, problems
from handloom.teams.state import schemas
from handloom.teams.state.codec import change_between
from handloom.teams.state.field import Fields, StateField
from handloom.teams.state.reducers import reducer_of
from handloom.user_code.calling import describe
from handloom_contracts.facts import Update


class StateType:
    def __init__(self, team: str, declared: type) -> None:
        self._team, self._declared = team, declared
        try:
            schema, hints = _inspect(declared)
            reducers = {name: reducer_of(hints[name]) for name in schema.fields}
            self.adapters = {name: StateField(name, schema, r) for name, r in reducers.items()}
        except (TypeError, NameError, PydanticUserError) as error:
            raise UsageError(
                f"The state of {team!r} must be a pydantic model, a dataclass or a TypedDict whose "
                f"fields can be stored as JSON ({str(error).splitlines()[0]})."
            ) from None
        for name, field in schema.fields.items():
            if schemas.holds_secret(schema.standalone(field)):
                raise UsageError(
                    f"Field {name!r} of the state of {team!r} holds a secret, and the log never "
                    "stores one. Keep the secret's name in the state, and look it up in the node."
                )
        self.reducers = {name: reducer for name, reducer in reducers.items() if reducer}
        self.checked = schema.has_hooks or any(f.reads_others for f in self.adapters.values())
        """Whether a write is valid only with the rest of the state, so that `merge` must see it."""
        self._class = schema.class_validator()
        # A reduced field with no default starts as an empty value of its type.
        self._empty = {
            name: empty
            for name, reducer in self.reducers.items()
            if schema.fields[name]["type"] != "default"
            and ((empty := reducer.empty()) is not None or reducer.skips_none)
        }
        first, second = self._defaults(), self._defaults()
        self.generated = tuple(
            name
            for name, value in first.items()
            if _may_vary(schema.fields[name].get("default_factory"))
            or change_between(value, second[name])
        )
        """The fields whose default differs from call to call. `merge` stores their first value."""

    def build(self, values: Mapping[str, JsonValue]) -> Any:
        """The stored state as its declared type."""
        known = self._read(values)
        try:
            state = self._instance(known)
        except Exception:
            # A stored state stays readable, so that a write can mend it after a rule has changed.
            state = self._instance({})
        # The hooks ran for the sake of defaults and private attributes. Stored values stand.
        for name, value in known.items():
            if isinstance(state, dict):
                state[name] = value
            else:
                object.__setattr__(state, name, value)
        return state

    def update(
        self, writes: Mapping[str, object], updates: Mapping[str, Iterable[Update]] | None = None
    ) -> Update:
        """What a node wrote, given the `updates` that made the state which it saw."""
        others: dict[str, Any] = {}
        if any(self.adapters[name].reads_others for name in writes.keys() & self.adapters.keys()):
            stored = {name: value_of(name, each) for name, each in (updates or {}).items()}
            others = self._fields(self.build(stored))
        # The core fails the run for a field that is not declared, and needs only its name.
        values: dict[str, JsonValue] = dict.fromkeys(writes)
        for name, field in self.adapters.items():
            if name not in writes:
                continue
            value = field.chosen_form(writes[name])
            with self._blaming(name):
                if name in self.reducers:
                    values[name] = field.store_write(value)
                else:
                    others[name] = field.validated(value, others)
                    values[name] = field.codec.write(others[name])
        return Update(fields=dict.fromkeys(values, "set"), values=values)

    def merge(self, before: Mapping[str, JsonValue], writes: Iterable[Update]) -> Update:
        """Applies the writes in order, through the reducers, and checks the state as a whole."""
        current = self._fields(self.build(before))
        changed = {name: current[name] for name in self.generated if name not in before}
        for write in writes:
            for name in write.fields.keys() & self.adapters.keys():
                if name in self.reducers:
                    old = changed.get(name, current.get(name))
                    changed[name] = self._reduce(name, old, write.values[name])
                elif self.checked:
                    changed |= self._read({name: write.values[name]})
        for name, field in self.adapters.items():
            with self._blaming(name):
                if name in changed and name in self.reducers:
                    changed[name] = field.reduced(changed[name], current | changed)
                elif field.reads_others and (name in changed or name in before):
                    field.check(changed.get(name, current[name]), current | changed)
        if self.checked:
            kept = {name: value for name, value in current.items() if name in before}
            changed = self._after_hooks(current, kept | changed, changed)
        after = {}
        for name in sorted(changed):
            with self._blaming(name):
                after[name] = self.adapters[name].codec.write(changed[name])
        return difference(before, after)

    def _reduce(self, name: str, old: object, stored: JsonValue) -> Any:
        value = self.adapters[name].read_write(stored)
        try:
            return self.reducers[name](old, value)
        except Exception as error:
            problem = f"its reducer failed on {value!r:.200} with {describe(error)}"
            raise self._invalid(name, problem) from error

    def _after_hooks(self, current: Fields, given: Fields, written: Fields) -> dict[str, Any]:
        """The written fields, and those that the hooks of the class derive from them."""
        with self._blaming(None):
            once = twice = self._fields(self._instance(given))
        with suppress(Exception):
            twice = self._fields(self._instance(once))
        # A hook that changes a field each time, as by adding a prefix, does so only to a write.
        return {
            name: value
            for name, value in once.items()
            if name in written
            or (change_between(current.get(name), value) and not change_between(value, twice[name]))
        }

    def _instance(self, fields: Fields) -> Any:
        # Hooks may change what they are given.
        given = deepcopy(fields) if self.checked else fields
        return self._class.validate_python({**deepcopy(self._empty), **given})

    def _defaults(self) -> dict[str, Any]:
        try:
            return self._fields(self._instance({}))
        except Exception as error:
            raise UsageError(
                f"Give each field of the state of {self._team!r} a default that its validators "
                f"accept ({_problem(error)})."
            ) from None

    def _fields(self, state: Any) -> dict[str, Any]:
        if isinstance(state, dict):
            return dict(state)
        return {name: getattr(state, name) for name in self.adapters}

    def _read(self, values: Mapping[str, JsonValue]) -> dict[str, Any]:
        known = {}
        for name, value in values.items():
            if name in self.adapters:
                with self._blaming(name):
                    known[name] = self.adapters[name].read(value)
        return known

    @contextmanager
    def _blaming(self, name: str | None) -> Iterator[None]:
        """Users' validators can raise anything."""
        try:
            yield
        except Exception as error:
            raise self._invalid(name, _problem(error)) from None

    def _invalid(self, name: str | None, problem: str) -> StepError:
        what = f"Field {name!r} of the state" if name else "The state"
        return StepError("invalid_state", f"{what} of {self._team!r} is invalid: {problem}")


def _inspect(declared: Any) -> tuple[schemas.ClassSchema, dict[str, Any]]:
    """The schema of the class, and each field's annotation."""
    hints: dict[str, Any]
    if isinstance(declared, type) and issubclass(declared, BaseModel):
        declared.model_rebuild()
        hints = {name: field.rebuild_annotation() for name, field in declared.model_fields.items()}
    elif is_dataclass(declared) or is_typeddict(declared):
        hints = get_type_hints(declared, include_extras=True)
    else:
        raise TypeError(f"{declared!r} is none of these")
    if is_typeddict(declared):
        # Before Python 3.12, pydantic takes only the TypedDict of typing_extensions.
        original, declared = declared, TypedDict(declared.__name__, hints)  # type: ignore[operator]
        for name, value in vars(original).items():
            if name == "__pydantic_config__" or not name.startswith("__"):
                setattr(declared, name, value)
    return schemas.ClassSchema(TypeAdapter(declared).core_schema), hints


def _may_vary(factory: Callable[..., Any] | None) -> bool:
    """Two calls prove nothing, as `date.today` shows, so only plain constants are trusted."""
    if factory is None or factory in (list, dict, set, frozenset, tuple, str, bytes, int, float):
        return False
    code = getattr(factory, "__code__", None)
    return not code or bool(code.co_names or code.co_freevars)


def _problem(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return problems(error)
    return str(error) if type(error) is ValueError else describe(error)
