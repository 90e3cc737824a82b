import inspect
from pathlib import Path

import pytest

import handloom
import handloom.evals
import handloom.testing

PAGE = Path(__file__).parents[2] / "docs/reference/api.md"


@pytest.mark.parametrize(
    "module", [handloom, handloom.testing, handloom.evals], ids=lambda each: each.__name__
)
def test_every_name_is_in_the_manual_and_has_a_docstring(module):
    page = PAGE.read_text()
    assert [name for name in module.__all__ if f"`{name}`" not in page] == []
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isclass(value) or inspect.isfunction(value):
            # A dataclass with no docstring is given its signature as one.
            assert value.__doc__, name
            assert not value.__doc__.startswith(f"{name}("), name


async def test_plain_with_works_where_an_event_loop_runs_as_in_a_notebook(tenant):
    shout = handloom.node(lambda ctx: ctx.task.upper(), name="shout")
    with handloom.serve(shout), handloom.connect() as client:
        assert client.run(shout, "hello").output == "HELLO"
