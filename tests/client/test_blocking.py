"""The blocking client is derived from the async one, and so are its types."""

import ast
import inspect
from types import SimpleNamespace
from typing import get_overloads

from handloom import BlockingClient, Client
from tests.client.stub import STUB, stub


def public(cls):
    return {name: member for name, member in vars(cls).items() if not name.startswith("_")}


def stubs_overloads(name):
    return get_overloads(SimpleNamespace(__module__="stub", __qualname__=f"BlockingClient.{name}"))


def test_the_stub_is_up_to_date():
    assert STUB.read_text() == stub(), "Run `python -m tests.client.stub`."


def test_the_stub_gives_each_method_its_true_signature():
    # With the imports run, the stub's annotations are the very types that the client names.
    declared = {"__name__": "stub"}
    exec(compile(ast.parse(STUB.read_text()), STUB, "exec"), declared)
    typed = public(declared["BlockingClient"])
    assert typed.keys() == public(BlockingClient).keys() == public(Client).keys()
    for name, method in public(Client).items():
        if isinstance(method, property):
            continue
        twins = stubs_overloads(name) if get_overloads(method) else [typed[name]]
        for original, twin in zip(get_overloads(method) or [method], twins, strict=True):
            real, shown = inspect.signature(original), inspect.signature(twin)
            assert shown.parameters == real.parameters
            assert not inspect.iscoroutinefunction(twin)
            returns = str(real.return_annotation).replace("AsyncGenerator", "Iterator")
            assert str(shown.return_annotation) == returns
        assert inspect.getdoc(getattr(BlockingClient, name)) == inspect.getdoc(method)
