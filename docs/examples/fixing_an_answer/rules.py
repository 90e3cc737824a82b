"""What a right answer is, for any thread of the desk."""

from collections.abc import Sequence

from handloom import Event, Result
from handloom_contracts.facts import Fact, ToolFinished


def follows_policy(result: Result, events: Sequence[Event[Fact]]) -> bool:
    """An order is refunded if it is at most 30 days old, or faulty, and otherwise not."""
    results = {e.data.tool: e.data.message.data for e in events if isinstance(e.data, ToolFinished)}
    if not isinstance(order := results.get("find_order"), dict):
        return False
    is_due = order["faulty"] or int(str(order["days_old"])) <= 30
    return ("refund" in results) == bool(is_due)


scorers = [follows_policy]
