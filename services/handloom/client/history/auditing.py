"""Checks the signature of each answer in an export. It needs no server, and no private key."""

from collections.abc import Iterator, Sequence
from typing import Literal

from handloom.client.history.exports import Export
from handloom.core.calls import expiry
from handloom.signing import is_valid
from handloom_contracts.events import Event
from handloom_contracts.facts import Answered, Asked, Decision, Fact
from handloom_contracts.signatures import statement
from handloom_contracts.values import Value

Verdict = Literal["valid", "expired", "unsigned", "invalid"]


class CheckedAnswer(Value):
    position: int
    request: str
    tool: str
    decision: Decision
    by: str
    role: str
    verdict: Verdict
    """`expired` is a worker's rejection of a request that ran out, which needs no signature."""


def check_answers(export: Export, keys: Sequence[str], tenant: str) -> Iterator[CheckedAnswer]:
    requests: dict[str, Event[Asked]] = {}
    for event in export.events:
        if isinstance(fact := event.data, Asked):
            requests[fact.request] = event  # type: ignore[assignment]
        elif isinstance(fact, Answered):
            asked = requests[fact.request]
            yield CheckedAnswer(
                position=event.position,
                tool=asked.data.tool,
                verdict=_verdict(asked, event, fact, keys, tenant),
                **fact.model_dump(include={"request", "decision", "by", "role"}),
            )


def _verdict(
    asked: Event[Asked], event: Event[Fact], answer: Answered, keys: Sequence[str], tenant: str
) -> Verdict:
    if not answer.signature:
        expires = expiry(asked)
        ran_out = answer.decision == "reject" and expires and expires <= event.time
        return "expired" if ran_out else "unsigned"
    # A copy was signed in the thread that first held it.
    thread = (*event.lineage, event.thread)[0]
    holds = is_valid(keys, statement(tenant, thread, asked, answer), answer.signature)
    return "valid" if holds else "invalid"
