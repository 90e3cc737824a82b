"""A team's shared state, kept as the changes that made it."""

from collections.abc import Iterable, Mapping

from pydantic import JsonValue
from pydantic_core import to_json

from handloom.series import Series
from handloom_contracts.facts import Update

SharedState = Mapping[str, Series[Update]]
"""For each field, the update that last set it and those that have added to it since."""


def changed(state: SharedState, update: Update, fields: Iterable[str]) -> SharedState:
    after = dict(state)
    for field in fields:
        before = Series[Update]() if update.fields[field] == "set" else state.get(field, Series())
        after[field] = before.plus([update])
    return after


def value_of(field: str, updates: Iterable[Update]) -> JsonValue:
    """The field's value. Updates that are blobs must have been loaded."""
    value: JsonValue = None
    for update in updates:
        change = update.values[field]
        match update.fields[field]:
            case "extend" if isinstance(value, list) and isinstance(change, list):
                value.extend(change)
            case "extend" if isinstance(value, str) and isinstance(change, str):
                value += change
            case "merge" if isinstance(value, dict) and isinstance(change, dict):
                value.update(change)
            case _:
                value = change.copy() if isinstance(change, list | dict) else change
    return value


def difference(before: Mapping[str, JsonValue], after: Mapping[str, JsonValue]) -> Update:
    """The smallest update from one state to the other, so a growing list is stored once."""
    fields, values = {}, {}
    for field, new in after.items():
        old = before.get(field)
        if field in before and _same(new, old):
            continue
        fields[field], values[field] = "set", new
        if isinstance(old, list | str) and isinstance(new, list | str):
            if _same(new[: len(old)], old):
                fields[field], values[field] = "extend", new[len(old) :]
        elif isinstance(old, dict) and isinstance(new, dict) and [*new][: len(old)] == [*old]:
            added = {k: item for k, item in new.items() if k not in old or not _same(old[k], item)}
            fields[field], values[field] = "merge", added
    return Update.model_validate({"fields": fields, "values": values})


def _same(one: JsonValue, other: JsonValue) -> bool:
    """Compares as JSON, because to Python 1, 1.0 and True are equal."""
    return to_json(one) == to_json(other)
