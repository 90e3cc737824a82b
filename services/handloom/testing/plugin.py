"""The pytest plugin. Every test run in the environment loads it, so it imports next to nothing."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from handloom.testing.harness import Harness


@pytest.fixture
def harness() -> Iterator[Callable[..., "Harness"]]:
    """`harness(team, script)` gives a running `Harness`, which stops when the test ends."""
    from handloom.testing.harness import Harness

    with ExitStack() as stack:
        yield lambda *given, **options: stack.enter_context(Harness(*given, **options))
