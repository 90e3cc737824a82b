"""Derives the blocking client's type stub from `Client`: `python -m tests.client.stub`."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

from handloom.client import blocking, client

STUB = Path(blocking.__file__).with_suffix(".pyi")

_HEAD = """\
# Written by `python -m tests.client.stub` from client.py. Do not edit.
from collections.abc import Iterator
from anyio.from_thread import BlockingPortal
from handloom.client.client import Client
{imports}
class BlockingClient:
    '''{doc}'''
    def __init__(self, portal: BlockingPortal, client: Client) -> None: ...
"""


def stub():
    module = ast.parse(inspect.getsource(client))
    imports = [node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)]
    [source] = [node for node in module.body if isinstance(node, ast.ClassDef)]
    head = _HEAD.format(
        imports="\n".join(map(ast.unparse, imports)), doc=blocking.BlockingClient.__doc__
    )
    twin = ast.parse(head)
    functions = ast.FunctionDef | ast.AsyncFunctionDef
    public = [each for each in source.body if isinstance(each, functions) and each.name[0] != "_"]
    # A stub lists a method's overloads, and not its implementation.
    decorated = {method.name for method in public if method.decorator_list}
    twin.body[-1].body += [
        _blocking(method)
        for method in public
        if method.decorator_list or method.name not in decorated
    ]
    text = f"{head.splitlines()[0]}\n{ast.unparse(ast.fix_missing_locations(twin))}"
    return _ruff("format", _ruff("check --fix --select I,F401", text))


def _blocking(method):
    returns = ast.unparse(method.returns).replace("AsyncGenerator", "Iterator")
    body = method.body[:1] if ast.get_docstring(method) else ast.parse("...").body
    changed = {"body": body, "returns": ast.parse(returns, mode="eval").body}
    return ast.FunctionDef(**dict(ast.iter_fields(method)) | changed)


def _ruff(command, text):
    arguments = [sys.executable, "-m", "ruff", *command.split(), "--stdin-filename", STUB]
    return subprocess.run(arguments, input=text, capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    STUB.write_text(stub())
