"""What a run has used, lost model calls included."""

from dataclasses import dataclass
from math import isfinite
from typing import cast

from handloom_contracts import facts
from handloom_contracts.messages import Usage

NO_USAGE = Usage()

# The projector meters every event, and looking a class up is faster than `isinstance`.
_METERED = {fact for fact in facts.FACTS.values() if issubclass(fact, facts.Metered)}


@dataclass(slots=True, kw_only=True)
class Meter:
    """Adds up the usage of one run.

    A model call that is still open when the run pauses or ends was lost with its worker. It may
    have been billed, so it counts as a call whose price is unknown.
    """

    usage: Usage = NO_USAGE
    open_calls: int = 0
    """Model calls that were announced, and are not yet in `usage`."""

    def count(self, fact: facts.Fact) -> Usage | None:
        """Returns what the fact added, if anything."""
        kind = type(fact)
        if kind is facts.ModelStarted:
            self.open_calls += 1
            return None
        if kind is facts.RunPaused or kind is facts.RunEnded:
            lost = self.open_calls
            used = Usage(model_calls=lost, unpriced_calls=lost) if lost > 0 else None
        else:
            used = cast("facts.Metered", fact).usage if kind in _METERED else None
        if used:
            self.open_calls -= 0 if kind is facts.Reported else used.model_calls
            self.usage = plus(self.usage, used)
        return used


def plus(total: Usage, used: Usage) -> Usage:
    """JSON cannot hold an infinite cost, so calls that would make one count as unpriced."""
    if not isfinite(total.cost + used.cost):
        used = used.model_copy(update={"cost": 0.0, "unpriced_calls": used.model_calls})
    return total + used
