"""A team whose members answer side by side."""

from collections.abc import Sequence
from typing import Unpack

from handloom.teams.function import Function, NodeFunction
from handloom.teams.member import Member
from handloom.teams.patterns.graph import Graph
from handloom.teams.team import TeamOptions, by_name
from handloom.user_code.context import Context
from handloom.user_code.options import Generated, checked_name
from handloom_contracts.messages import Message


async def _side_by_side(ctx: Context) -> Message:
    answers = [f"{result.agent}: {result.content}" for result in ctx.results]
    failures = [f"{each.member} failed ({each.reason}): {each.detail}" for each in ctx.failures]
    for_user = [f"{result.agent}: {result.for_user}" for result in ctx.results]
    for_user += [f"{each.member} failed." for each in ctx.failures]
    text, user_text = "\n\n".join([*answers, *failures]), "\n\n".join(for_user)
    return Message(role="assistant", text=text, user_text=None if user_text == text else user_text)


class Parallel(Graph):
    """All members get the task, and none sees another's answer. `merge` gets them all, in order."""

    def __init__(
        self,
        name: str,
        members: Sequence[Member],
        *,
        merge: Member | NodeFunction = _side_by_side,
        collect_failures: bool = False,
        **options: Unpack[TeamOptions],
    ) -> None:
        if not isinstance(merge, Member):
            merge = Function(merge, Generated(f"{checked_name(name)}:merge"))
        nodes = [*by_name(name, members).values(), merge]
        super().__init__(name, nodes, entry=members, collect_failures=collect_failures, **options)
        # These include whoever runs in place of a wait that timed out.
        self.edge([each for each in self.members if each != merge.name], merge)
