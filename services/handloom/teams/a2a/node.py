"""A member that is an agent elsewhere, reached over A2A.

Its step is a journal of calls. `send` has an effect, so it is never repeated on a guess. `follow`
only reads, so a worker that takes over attaches to the same task. `ask_user` relays a question.
"""

import os
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pydantic import JsonValue

from handloom.core.step import Step
from handloom.core.tasks import key_of
from handloom.errors import StepError, UsageError
from handloom.models.endpoint import checked_url
from handloom.redaction import protect
from handloom.teams.a2a.reports import Report
from handloom.teams.control_tools import ask_user
from handloom.teams.member import CallingNode, Results
from handloom.tools.base import Arguments, Effect, ToolOptions
from handloom.user_code.context import Context
from handloom.user_code.options import checked_seconds
from handloom.user_code.values import as_message
from handloom_contracts.facts import Called, Failed, Outcome, Replied
from handloom_contracts.messages import Message
from handloom_contracts.topology import NodeSpec, rebuilt

if TYPE_CHECKING:
    from handloom.teams.a2a.peer import Peer

_OVER = ("remote_failed", "remote_cancelled", "remote_lost")
_MAY_LIVE_ON = ("remote_unavailable", "remote_timeout")


class A2AAgent(CallingNode):
    """`timeout` is how long its task may work without ending or asking anything."""

    def __init__(
        self,
        name: str,
        url: str,
        *,
        token_env: str | None = None,
        description: str = "",
        timeout: float | None = 3600.0,
    ) -> None:
        tools = [
            _Exchange("send", self._send, {}),
            _Exchange("follow", self._follow, {"read_only": True}),
            _Exchange("keep_context", self._keep_context, {"read_only": True}),
            ask_user(),
        ]
        super().__init__(name, description, tools)
        if not isinstance(url, str):
            raise UsageError(f"Remote {name!r}: url must be text, such as 'https://example.com'.")
        checked_url(url, f"The url of Remote {name!r}")
        if token_env is not None and not (isinstance(token_env, str) and token_env.isidentifier()):
            raise UsageError(f"Remote {name!r}: token_env names a variable, and is not the token.")
        self.url, self.token_env = url, token_env
        self._seconds = checked_seconds(name, "timeout", timeout)

    @cached_property
    def _peer(self) -> "Peer":
        if not find_spec("a2a"):
            raise UsageError(f"Remote {self.name!r} needs: pip install 'handloom[a2a]'")
        from handloom.teams.a2a.peer import Peer

        token = os.environ.get(self.token_env, "").strip() if self.token_env else None
        if token is not None and not (token and token.isascii() and token.isprintable()):
            raise UsageError(
                f"Remote {self.name!r} has no token. Set the variable that its token_env names, "
                "to one line of ASCII."
            )
        protect(token or "")
        return Peer(self.url, token, self._seconds)

    def spec(self) -> NodeSpec:
        return rebuilt(super().spec(), described_by_card=not self.description)

    async def start(self) -> None:
        self._peer  # noqa: B018

    async def close(self) -> None:
        vars(self).pop("_peer", None)

    async def describe(self) -> str:
        return await self._peer.description()

    async def proceed(self, ctx: Context, step: Step, results: Results) -> Outcome | Called:
        if not results:
            return self._begin(ctx, step)
        call, result = results[-1]
        sent = [Report.read(each) for made, each in results if made.name in ("send", "follow")]
        latest = sent[-1]
        # A retry has made no calls yet. It first looks at what became of the task.
        if not step.task.replies and result.failed:
            return self._attach(ctx, step, latest) if latest.task else self._begin(ctx, step)
        if call.name == "ask_user":
            if result.failed:
                return Failed(reason="unanswered", detail=f"{self.name!r} asked. {result.text}")
            return self.call(step, "send", _arguments(latest, result))
        said = results[-2][1] if call.name == "keep_context" else result
        said = said.model_copy(update={"data": latest.data})
        match latest.remote_state:
            case "working":
                return self._attach(ctx, step, latest)
            case "asking":
                question = {"question": said.content or f"{self.name} needs more input."}
                return self.call(step, "ask_user", dict(question), note=self._note(ctx, latest))
            case "failed":
                earlier = results[: len(results) - step.task.replies]
                is_old = any(Report.read(each).task == latest.task for _, each in earlier)
                if latest.task and is_old and latest.reason not in _MAY_LIVE_ON:
                    return self._begin(ctx, step)
                return Failed(reason=latest.reason, detail=f"{self.name}: {said.text}")
        if (note := self._note(ctx, latest)) and note != self._noted(step):
            return self.call(step, "keep_context", note=note)
        return Replied(message=step.task.sign(as_message("assistant", said)))

    async def clean_up(self, thread_id: str, results: Sequence[Message]) -> None:
        """Cancels the task, unless it has ended or belongs to the source of a fork."""
        latest = {report.task: report for report in map(Report.read, results) if report.task}
        for task, report in latest.items():
            is_over = report.remote_state == "completed" or report.reason in _OVER
            if report.thread == thread_id and not is_over:
                await self._peer.cancel(task)

    def _begin(self, ctx: Context, step: Step) -> Called:
        noted, context = self._noted(step), ""
        if isinstance(noted, dict) and noted["peer"] == key_of(self.url):
            context = str(noted["context"])
        fresh = Report(remote_state="working", context=context, thread=ctx.thread_id)
        return self.call(step, "send", _arguments(fresh, ctx.brief))

    def _attach(self, ctx: Context, step: Step, latest: Report) -> Called:
        # After a failure, the question that was last seen may never have been answered.
        working = latest.remote_state == "working"
        known = latest if working else latest.model_copy(update={"status": ""})
        return self.call(step, "follow", _arguments(known), note=self._note(ctx, latest))

    def _note(self, ctx: Context, report: Report) -> JsonValue:
        if report.context and report.thread == ctx.thread_id:
            return {"peer": key_of(self.url), "context": report.context}
        return None

    def _noted(self, step: Step) -> JsonValue:
        return step.thread.notes.get((step.task.start.app, self.name))

    async def _send(self, known: Report, arguments: Arguments, ctx: Context) -> Message:
        said = Message.model_validate({**arguments["message"], "role": "user"})
        # A message that starts a task is this thread's, even if the call was copied by a fork.
        if not known.task and known.thread != ctx.thread_id:
            known = Report(remote_state="working", thread=ctx.thread_id)
        return await self._peer.send(said, key_of(ctx.thread_id, ctx.idempotency_key), known)

    async def _follow(self, known: Report, arguments: Arguments, ctx: Context) -> Message:
        return await self._peer.follow(known, ctx)

    async def _keep_context(self, known: Report, arguments: Arguments, ctx: Context) -> Message:
        """Only a call can leave a note, and an agent that answered at once needs no other."""
        return Message(role="tool", text="Kept.")


class _Exchange(Effect):
    def __init__(
        self,
        name: str,
        make: Callable[[Report, Arguments, Context], Awaitable[Message]],
        options: ToolOptions,
    ) -> None:
        super().__init__(name, "", {"type": "object"}, options)
        self._make = make

    async def run(self, arguments: Arguments, ctx: Context) -> Message:
        ids = {name: arguments.get(name, "") for name in _IDS}
        known = Report(remote_state="working", **ids)
        try:
            return await self._make(known, arguments, ctx)
        except StepError as error:
            failure = known.model_copy(update={"remote_state": "failed", "reason": error.reason})
            return failure.beside(Message(role="tool", text=str(error)))


_IDS = {"task", "context", "thread", "status"}


def _arguments(known: Report, said: Message | None = None) -> JsonValue:
    arguments = known.model_dump(include=_IDS, exclude_defaults=True)
    if said:
        content = {"text", "data", "media", "files"}
        arguments["message"] = said.model_dump(mode="json", include=content, exclude_defaults=True)
    return arguments
