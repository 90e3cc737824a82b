"""Which budget ended a run, and how much a retry needs."""

import re

from handloom.core.views.items import Shortfall

# The log has these figures only in the sentence that `budgets.overrun` writes.
_OVERRUN = re.compile(
    r"Team '([^']+)' has used or reserved (\S+) of its (\S+) (\w+), "
    r"and the next call may need (\S+)\. "
)


def shortfall_of(reason: str, detail: str) -> Shortfall | None:
    if not (reason.startswith("budget_") and (found := _OVERRUN.match(detail))):
        return None
    team, spent, limit, name, more = found.groups()
    return Shortfall(team, name, float(limit), float(spent) + float(more))
