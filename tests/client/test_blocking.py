"""The blocking client is derived from the async one, and so are its types."""

import ast
import inspect

from handloom import BlockingClient, Client
from tests.client.stub import STUB, stub


def public(cls):
    return {name: member for name, member in vars(cls).items() if not name.startswith("_")}


def test_the_stub_is_up_to_date():
    assert STUB.read_text() == stub(), "Run `python -m tests.client.stub`."


def test_the_stub_gives_each_method_its_true_signature():
    # With the imports run, the stub's annotations are the very types that the client names.
    declared = {}
    exec(compile(ast.parse(STUB.read_text()), STUB, "exec"), declared)
    typed = public(declared["BlockingClient"])
    assert typed.keys() == public(BlockingClient).keys() == public(Client).keys()
    for name, method in public(Client).items():
        if isinstance(method, property):
            continue
        real, shown = inspect.signature(method), inspect.signature(typed[name])
        assert shown.parameters == real.parameters
        assert not inspect.iscoroutinefunction(typed[name])
        returns = str(real.return_annotation).replace("AsyncGenerator", "Iterator")
        assert str(shown.return_annotation) == returns
        assert inspect.getdoc(getattr(BlockingClient, name)) == inspect.getdoc(method)
