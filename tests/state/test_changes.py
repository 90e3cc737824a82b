"""Given a field's value, when it changes, then the update is small and gives the new value."""

import json

import pytest

from handloom.core.shared_state import changed, difference, value_of
from handloom_contracts.facts import Update


def update(how, value):
    return Update(fields={"f": how}, values={"f": value})


@pytest.mark.parametrize(
    ("given", "when", "then"),
    [
        ([1], [1, 2], ("extend", [2])),
        ("ab", "abc", ("extend", "c")),
        ({"a": 1, "b": 2}, {"a": 1, "b": 3, "c": 4}, ("merge", {"b": 3, "c": 4})),
        ([1, 2], [2], ("set", [2])),
        ("", [], ("set", [])),
        ({"a": 1}, {}, ("set", {})),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, ("set", {"b": 2, "a": 1})),
        (1, True, ("set", True)),
        (1, 1.0, ("set", 1.0)),
        ([1], [True, 2], ("set", [True, 2])),
        ({"a": [0]}, {"a": [False]}, ("merge", {"a": [False]})),
    ],
)
def test_a_change_is_stored_as_its_difference(given, when, then):
    change = difference({"f": given}, {"f": when})
    assert json.dumps([change.fields["f"], change.values["f"]]) == json.dumps(then)
    assert json.dumps(value_of("f", [update("set", given), change])) == json.dumps(when)


def test_an_unchanged_field_is_left_out_but_a_first_none_is_not():
    assert difference({"a": [1]}, {"a": [1], "b": None}).fields == {"b": "set"}


def test_setting_a_field_forgets_its_earlier_updates():
    first, more, last = update("set", [1]), update("extend", [2]), update("set", [3])
    state = changed(changed({}, first, ["f"]), more, ["f"])
    assert list(state["f"]) == [first, more]
    assert list(changed(state, last, ["f"])["f"]) == [last]


def test_only_the_named_fields_change():
    assert changed({}, update("set", 1), []) == {}


def test_reading_leaves_the_updates_as_they_were():
    first = update("set", [1])
    assert value_of("f", [first, update("extend", [2])]) == [1, 2]
    assert first.values == {"f": [1]}
