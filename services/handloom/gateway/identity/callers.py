"""Who is calling, as their token says."""

import math
from dataclasses import dataclass
from typing import Literal

from handloom_contracts.facts import AUDIENCES, STAFF

Access = Literal["full", "read", "user"]

EVERY_ROLE = "*"


@dataclass(frozen=True)
class Caller:
    name: str
    """A JWT's subject, or a static token's name. It owns an end user's threads."""
    access: Access
    """`full` is an operator, `read` a viewer, and `user` anyone else."""
    roles: frozenset[str] = frozenset()
    """Those that a tool may name as its approver. Never `staff` or `user`."""
    static: bool = False
    """The token is one of the gateway's settings, and no JWT."""
    expires: float = math.inf
    """When the token does, in seconds since 1970."""

    @property
    def is_user(self) -> bool:
        """Whether this is an end user. One with `roles` also reaches the threads that ask those."""
        return self.access == "user"

    def holds(self, role: str) -> bool:
        """Whether they may answer in that role, on any thread."""
        if role in AUDIENCES:
            return self.access == "full"
        return role in self.roles or EVERY_ROLE in self.roles

    @property
    def answering_roles(self) -> list[str]:
        return sorted(self.roles | {STAFF} if self.access == "full" else self.roles)
