"""A team's typed state: a pydantic model, a dataclass or a TypedDict, with `Annotated` reducers.

Validators run when a value is written. What they return is stored, and is read back without them.
A value that would not read back equal is refused.
"""

from handloom.teams.state.field import Answer
from handloom.teams.state.state_type import StateType

__all__ = ["Answer", "StateType"]
