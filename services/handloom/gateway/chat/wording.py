"""What a chat's user is told of a run. Nothing that is meant for staff appears here."""

from collections.abc import Sequence

from pydantic_core import to_json

from handloom.core.views.requests import Request
from handloom.core.views.results import Result
from handloom.gateway.chat.marks import Mark
from handloom_contracts.facts import USER

_WAITS_FOR_STAFF = "This is waiting for staff. Write again later to see how it ended."
_FORKED = "This conversation is a fork of another, which may have done the same already."


def output_of(result: Result) -> str:
    output = "" if result.output is None else result.output
    return output if isinstance(output, str) else to_json(output).decode()


def wait_of(result: Result, requests: Sequence[Request]) -> str:
    """`requests` are the thread's. A queued run waits for those of the run ahead of it."""
    request = next((each for each in requests if each.approver == USER), None)
    mark = Mark(result.run_id, result.thread_id, request.id if request else None)
    return f"{_question(request) if request else _WAITS_FOR_STAFF}\n\n{mark}"


def failure_of(result: Result) -> str:
    """The result's `detail` is left out, as it can name a tool or quote what staff wrote."""
    return (
        f"The run on thread {result.thread_id!r} is {result.status} ({result.stop_reason}), "
        "so it has no answer. `handloom show` gives staff the details."
    )


def _question(request: Request) -> str:
    text = request.question
    if request.kind != "question":
        text = (
            f"{request.agent} asks to call {request.tool} with:\n\n"
            f"    {to_json(request.arguments).decode()}\n\n"
            'Reply "approve" to allow it. Anything else rejects it.'
        )
    return "\n\n".join(filter(None, [request.forked_from and _FORKED, request.problem, text]))
