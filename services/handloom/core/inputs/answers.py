"""Who may answer a request, and how."""

from datetime import datetime

from handloom.core.calls import expiry
from handloom.core.tasks import NodeTask
from handloom.core.thread import Proposal, Thread
from handloom.errors import ConflictError, ForbiddenError
from handloom_contracts.events import Event
from handloom_contracts.facts import STAFF, USER, Answered, Asked

_DECISIONS = {
    "approval": ("approve", "reject"),
    "question": ("reply", "reject"),
    "outcome_unknown": ("approve", "reply", "reject"),
}


def may_answer(role: str, approver: str) -> bool:
    """Staff may answer for the user. Every other request is for exactly the role that it names."""
    return role == approver or (role, approver) == (STAFF, USER)


def admit(thread: Thread, proposal: Proposal, fact: Answered, now: datetime) -> None:
    name = f"Request {fact.request!r}"
    if not (asked := _open_request(thread, proposal, fact.request)):
        raise ConflictError(f"{name} is not open. Each is answered only once.")
    if (expires := expiry(asked)) and expires <= now:
        raise ConflictError(f"{name} expired unanswered, so it is rejected.")
    if not may_answer(fact.role, approver := asked.data.audience):
        if fact.role == USER:
            raise ForbiddenError(f"{name} is for staff, and a user cannot answer it.")
        raise ForbiddenError(f"{name} must be answered in the role {approver!r}.")
    if fact.role == USER and fact.decision == "approve" and fact.message:
        raise ForbiddenError(
            "A user cannot edit a call's arguments. Approve or reject it as it is."
        )
    if fact.decision not in (allowed := _DECISIONS[asked.data.kind]):
        raise ConflictError(f"{name} takes one of: {', '.join(allowed)}.")


def _open_request(thread: Thread, proposal: Proposal, request_id: str) -> Event[Asked] | None:
    if pending := thread.pending.get(request_id):
        return pending.request
    node = thread.task(proposal.run, proposal.task)
    call = node.asking(request_id) if isinstance(node, NodeTask) and not node.halt else None
    return call.request if call else None
