"""What a step does next. Whether an effect may run, or run again, is decided here alone."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

from handloom.core import actions
from handloom.core.actions import Action
from handloom.core.calls import Call, State
from handloom.core.inputs.answers import may_answer
from handloom.core.tasks import NodeTask, TeamTask, key_of
from handloom.core.teams import budgets
from handloom.core.thread import Thread
from handloom.errors import UsageError
from handloom_contracts.facts import STAFF, USER, Asked, RequestKind, WaitStarted
from handloom_contracts.messages import Message

DECLINED = "Declined: this reply already hands to"
"""How the result of a reply's second handoff begins."""
_RESTORED = "This run was restored from a backup. The lost server may have made this call already."
_FORGED = "The last answer had no valid signature, so it was ignored."
_CHANGED = "The tool's parameters changed after it was asked."
_PENDING = (
    "Pending: this call waits for approval, and has not been made. It will be made by itself if it "
    "is approved, so do not call it again. Tell the user, and go on."
)


class ToolTraits(NamedTuple):
    """What a tool's declaration says, as data."""

    kind: Literal["effect", "transfer", "delegate", "question", "wait"]
    parameters: dict[str, Any] | None = None
    fingerprint: str = ""
    """It changes when the meaning of the parameters does."""
    approver: str = STAFF
    request_timeout: float | None = None
    read_only: bool = False
    idempotent: bool = False
    recoverable: bool = False
    keyed: bool = False
    """It is given the idempotency key, which a new call by the model would not share."""
    retries: int = 0
    ends_turn: bool = False
    target: str = ""
    """Whom a transfer hands to, or which signal a wait is for."""
    background: bool = False


class NodeTraits(NamedTuple):
    """What a node's declaration says, as data."""

    kind: Literal["code", "calling", "agent", "human"]
    """A calling node is like an agent, with code in the model's place."""
    tools: Mapping[str, ToolTraits] = {}
    max_turns: int = 0
    max_repairs: int = 0
    ends_after_calls: bool = False
    """The results of one reply's calls are the agent's answer."""
    answerer: str = STAFF
    request_timeout: float | None = None


class Findings(NamedTuple):
    """What this attempt has learned of one call by running the user's code. It is not stored."""

    checked: bool = False
    arguments: dict[str, Any] | None = None
    refusal: str | None = None
    """Why the call cannot be made."""
    invalid: bool = False
    """The refusal is about the arguments or the tool's name, and does not come from a hook."""
    needs_approval: bool = False
    forged: bool = False
    """The call's answer is not signed, or not for these arguments, so it counts as none."""
    tries: int = 0
    result: Message | None = None
    """Of the latest try or recovery. None if that left the outcome unknown."""
    runs_on: bool = False
    """A try timed out in a thread, which may yet take effect."""
    recovery: Literal["found", "nothing", "failed"] | None = None
    """What the tool's `recover` has said since the latest try."""


class Step(NamedTuple):
    thread: Thread
    task: NodeTask
    team: TeamTask | None
    """The team that gave the task, unless an agent called the node as a tool."""
    node: NodeTraits
    call: str | None = None
    """The key of the one call to decide about. Without it, the decision is about the step."""
    findings: Findings = Findings()

    @property
    def own_team(self) -> TeamTask:
        """For a helper, such as a chooser, which always has one."""
        if not self.team:
            raise UsageError(f"{self.task.spec.name!r} can run only in the team that made it.")
        return self.team


def next_action(step: Step) -> Action:
    if step.call:
        call = step.task.calls.get(step.call)
        return _for_call(step, call) if call and not call.result else actions.Wait()
    if step.node.kind == "code":
        return _run_code(step)
    return _for_human(step) if step.node.kind == "human" else _for_agent(step)


def _run_code(step: Step) -> Action:
    overrun = step.thread.run and budgets.overrun(step.thread.run, step.task.path)
    return actions.Fail(*overrun) if overrun else actions.RunCode()


def _for_human(step: Step) -> Action:
    call = step.task.calls.get(step.task.start.key)
    if call and not step.findings.forged:
        return actions.Finish(call) if call.answer else actions.Wait()
    task, team, node = step.task, step.team, step.node
    heard = team.progress.conversation.messages if team and not task.start.brief else ()
    question = heard[-1] if heard and not task.start.assignment.private else task.start.goal
    return _ask(
        step,
        call or Call(task.start.key),
        "question",
        question,
        node.answerer,
        node.request_timeout,
    )


def _for_agent(step: Step) -> Action:
    task, node = step.task, step.node
    if task.calls:
        ready = [call for call in task.calls.values() if not call.result and not call.waits]
        # Handoffs go one after another, because the first to be accepted wins.
        transfers = [call.key for call in ready if _is_transfer(step, call)]
        others = [[call.key] for call in ready if call.key not in transfers]
        return actions.Split([transfers, *others]) if ready else actions.Wait()
    if node.kind == "calling":
        return _run_code(step)
    if (pending := step.thread.resumed) and not task.steps:
        return actions.Resume(pending.asked.data)
    if task.finished_calls and node.ends_after_calls:
        return actions.Finish()
    good = [call for call in task.finished_calls if call.result and not call.result.failed]
    endings = [call for call in good if _is_transfer(step, call)]
    made = [call for call in good if call.result and call.result.text != _PENDING]
    endings += [call for call in made if (tool := node.tools.get(call.name)) and tool.ends_turn]
    if endings:
        return actions.Finish(endings[0])
    name = task.spec.name
    if task.refusals > node.max_repairs:
        told = task.steps[-1].text
        detail = f"{name!r} gave {task.refusals} invalid answers. It was last told: {told}"
        return actions.Fail("invalid_answer", detail)
    if task.replies >= (limit := task.spec.max_turns or node.max_turns):
        detail = f"{name!r} gave no answer in {limit} replies. Retry, or raise max_turns."
        return actions.Fail("max_tool_turns", detail)
    return actions.CallModel()


def _is_transfer(step: Step, call: Call) -> bool:
    return bool((tool := step.node.tools.get(call.name)) and tool.kind == "transfer")


def _for_call(step: Step, call: Call) -> Action:
    found, tool = step.findings, step.node.tools.get(call.name)
    # A result in hand is recorded even if a later attempt has asked a person about it.
    if (result := found.result) and tool:
        is_final = found.recovery == "found" or found.tries > tool.retries
        if is_final or not result.failed:
            return actions.FinishCall(_with_edit_noted(result, call, found))
    if call.waits:
        return actions.Wait()
    if not found.checked:
        return actions.CheckCall()
    if found.forged and call.asked and call.asked.data.kind != "question":
        kind = "outcome_unknown" if call.started else call.asked.data.kind
        return _ask_about(step, call, kind, _FORGED)
    if call.state == State.ANSWERED and call.answer and not found.forged:
        return actions.FinishCall(call.answer.data)
    if found.refusal is not None or not tool:
        return _for_refused(step, call, found.refusal or "")
    if tool.kind == "effect":
        return _for_effect(step, call, tool)
    # A deploy has put another kind of tool in the place of one that was cut off.
    if call.state in (State.RUNNING, State.CUT_OFF):
        return _ask_about(step, call, "outcome_unknown")
    return _for_control(step, call, tool)


def _for_refused(step: Step, call: Call, refusal: str) -> Action:
    # What is wrong now says nothing about a call that had already started.
    if call.may_have_run:
        return _ask_about(step, call, "outcome_unknown", refusal)
    # An approval is not used up by an edit that does not fit, or by a tool that has changed.
    if step.findings.invalid and call.approval and call.asked:
        return _ask_about(step, call, call.asked.data.kind, refusal)
    return _error(refusal)


def _for_control(step: Step, call: Call, tool: ToolTraits) -> Action:
    if tool.kind == "delegate":
        return actions.Delegate()
    if tool.kind == "wait":
        wait = WaitStarted(call=call.key, signal=tool.target, seconds=tool.request_timeout)
        return actions.Ask(wait)
    if tool.kind == "question":
        question = Message(role="assistant", text=(step.findings.arguments or {})["question"])
        return _ask(step, call, "question", question, tool.approver, tool.request_timeout)
    for other in step.task.calls.values():
        if other.result and not other.result.failed and _is_transfer(step, other):
            return _error(f"{DECLINED} {step.node.tools[other.name].target}.")
    return actions.FinishCall(Message(role="tool", text=f"Transferred to {tool.target}."))


def _for_effect(step: Step, call: Call, tool: ToolTraits) -> Action:
    found = step.findings
    again: RequestKind = "outcome_unknown" if call.started else "approval"
    if call.approval and call.asked:
        if not may_answer(call.approval.data.role, _approver(step, tool, call.asked.data.kind)):
            return _ask_about(step, call, again)
        if call.asked.data.fingerprint not in ("", tool.fingerprint):
            return _ask_about(step, call, again, _CHANGED)
    elif found.needs_approval:
        return _ask_about(step, call, again)

    if call.may_have_run and not found.result:
        if tool.recoverable and not found.recovery:
            return actions.Recover()
        if found.recovery != "nothing" if tool.recoverable else not tool.idempotent:
            return _ask_about(step, call, "outcome_unknown")
    if found.tries > tool.retries:
        # A model that is told of a failure may call again, and with another key.
        if found.runs_on if tool.recoverable else tool.keyed:
            return _ask_about(step, call, "outcome_unknown")
        return _error("The call timed out or lost contact. Whether it took effect is unknown.")
    approved_at = call.approval.position if call.approval else 0
    repeats_harmlessly = tool.idempotent and (call.started or call.in_doubt)
    if tool.read_only or repeats_harmlessly:
        return actions.RunTool()
    if approved_at < _copied_at(step.thread):
        return _ask_about(step, call, "approval", "" if step.thread.fork.ask_first else _RESTORED)
    return actions.RunTool()


def _copied_at(thread: Thread) -> int:
    """Where the thread parted from another copy of itself, if effects must be asked for since.

    That copy may have made a call like any of this one's, and under another key.
    """
    restored = thread.run and thread.run.request.position < thread.restored_at
    return max(
        thread.fork.position if thread.fork.ask_first else 0, thread.restored_at if restored else 0
    )


def _approver(step: Step, tool: ToolTraits | None, kind: RequestKind) -> str:
    """Only the tool's own rule can send a request to the user, and never a doubtful one."""
    if not tool or not step.findings.needs_approval:
        return STAFF
    doubtful = kind != "approval" or (_copied_at(step.thread) and not tool.read_only)
    return STAFF if tool.approver == USER and doubtful else tool.approver


def _ask_about(step: Step, call: Call, kind: RequestKind, problem: str = "") -> Action:
    """A request that shows the call's arguments."""
    found, tool = step.findings, step.node.tools.get(call.name)
    shown = Message(role="assistant", data=found.arguments or {})
    if problem and call.asked and call.edit != call.earlier_edit and not found.forged:
        shown = call.asked.data.message
    about: dict[str, Any] = {"problem": problem}
    if tool:
        about |= {"parameters": tool.parameters, "fingerprint": tool.fingerprint}
    elif call.asked:
        about["fingerprint"] = call.asked.data.fingerprint
    # A fork or a restore can fall between a background request and its call's result.
    if any(each.asked.data.call == call.key for each in step.thread.pending.values()):
        return actions.FinishCall(Message(role="tool", text=_PENDING))
    if tool and tool.background and kind == "approval" and not call.may_have_run:
        said = json.dumps(shown.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
        about["background"] = key_of(step.task.start.app, step.task.spec.name, call.name, said)
        if any(
            p.asked.data.background == about["background"] for p in step.thread.pending.values()
        ):
            return actions.FinishCall(Message(role="tool", text=_PENDING))
    seconds = tool.request_timeout if tool and kind == "approval" else None
    return _ask(step, call, kind, shown, _approver(step, tool, kind), seconds, **about)


def _ask(
    step: Step,
    call: Call,
    kind: RequestKind,
    message: Message,
    approver: str,
    seconds: float | None,
    **more: Any,
) -> actions.Ask:
    # A call can ask more than once, and an answer must reach only the request that it was for.
    request_id = key_of(call.key, str(step.thread.position))[:12]
    if step.findings.forged and call.asked and call.asked.data.message == message:
        # Whoever was shown the request before the forgery can still answer it.
        request_id = call.asked.data.request
    return actions.Ask(
        Asked(
            request=request_id,
            kind=kind,
            call=call.key,
            tool=call.name,
            message=message,
            seconds=seconds,
            approver=approver,
            forked_from=step.thread.fork.source,
            **more,
        )
    )


def _with_edit_noted(result: Message, call: Call, found: Findings) -> Message:
    if not call.edit:
        return result
    note = f"(A person changed the arguments to {to_json(found.arguments).decode()}.)"
    return result.model_copy(update={"text": f"{note}\n{result.content}"})


def _error(text: str) -> actions.FinishCall:
    return actions.FinishCall(Message(role="tool", text=text, failed=True))
