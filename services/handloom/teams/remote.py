"""A member that another project serves."""

from typing import Any

from handloom.errors import UsageError
from handloom.teams.a2a.node import A2AAgent
from handloom.teams.member import Member
from handloom_contracts.topology import NodeSpec


class Remote(Member):
    """Stands for the agent or team of this name, which another app of the tenant serves.

    It sees the conversation and its brief, and not the state of the team that it joins. Its
    description is its owner's, unless one is given here.

    With `url`, it is any agent that speaks A2A, and is sent only its brief. `token_env` names the
    variable that holds its bearer token.
    """

    def __new__(cls, name: str = "", *, url: str | None = None, **options: Any) -> Any:
        if url is None:
            return super().__new__(cls)
        return A2AAgent(name, url, **options)

    def __init__(
        self,
        name: str,
        *,
        description: str = "",
        url: str | None = None,
        token_env: str | None = None,
        timeout: float | None = None,
    ) -> None:
        super().__init__(name, description)
        if token_env is not None or timeout is not None:
            raise UsageError(
                f"Remote {name!r} has no url, so it takes no token_env or timeout. Give its url, "
                "or leave them out if a Handloom app serves it."
            )

    def spec(self) -> NodeSpec:
        return NodeSpec(kind="node", name=self.name, description=self.description, remote=True)
