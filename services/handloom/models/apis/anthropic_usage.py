"""What a call to Claude is billed for."""

from handloom.models.adapter import Json, count
from handloom.models.response.reply import Charge
from handloom_contracts.messages import Usage


def charges_of(counts: Json) -> list[Charge]:
    """The totals leave out some steps, such as a compaction or an advisor's turn."""
    searches = count(counts, "server_tool_use", "web_search_requests")
    thinking = count(counts, "output_tokens_details", "thinking_tokens")
    steps = counts.get("iterations") or []
    if not any(step.get("type") in ("message", "fallback_message") for step in steps):
        steps = [*steps, counts]
    charges = []
    for step in steps:
        read = count(step, "cache_read_input_tokens")
        written = count(step, "cache_creation_input_tokens")
        usage = Usage(
            input_tokens=count(step, "input_tokens") + read + written,
            output_tokens=count(step, "output_tokens"),
            cache_read_tokens=read,
            cache_write_tokens=written,
            reasoning_tokens=thinking,
        )
        hour = count(step, "cache_creation", "ephemeral_1h_input_tokens")
        charges.append(Charge(usage, hour, searches, step.get("model")))
        # These two are reported once, for the whole call.
        searches = thinking = 0
    return charges
