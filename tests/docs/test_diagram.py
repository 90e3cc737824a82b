"""The architecture's diagram of a call's states. `python -m tests.docs.test_diagram` writes it."""

import re
from pathlib import Path

from handloom.core.calls import TABLE, State

PAGE = Path(__file__).parents[2] / "docs/contributing/architecture.md"
DIAGRAM = re.compile(r"^stateDiagram-v2\n.*?(?=^```$)", re.MULTILINE | re.DOTALL)


def diagram():
    arrows = [
        f"{state} --> {after}: {trigger}" for states, trigger, after in TABLE for state in states
    ]
    lines = [f"[*] --> {State.NEW}", *arrows, f"{State.FINISHED} --> [*]"]
    return "stateDiagram-v2\n" + "".join(f"  {line}\n" for line in lines)


def test_the_diagram_is_the_tables():
    assert DIAGRAM.findall(PAGE.read_text()) == [diagram()], "Run python -m tests.docs.test_diagram"


def test_every_state_is_explained():
    assert [state for state in State if f"`{state}`" not in PAGE.read_text()] == []


def test_every_file_that_it_names_exists():
    source = PAGE.parents[2] / "services/handloom"
    names = re.findall(r"`(\w+/[\w/]+\.py)`", PAGE.read_text())
    assert names
    assert [name for name in names if not (source / name).exists()] == []


if __name__ == "__main__":
    PAGE.write_text(DIAGRAM.sub(diagram(), PAGE.read_text()))
