"""The operations of A2A, for one request. It keeps nothing, so any replica serves any task."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from datetime import UTC
from typing import Any, NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import RequestHandler
from a2a.server.request_handlers.request_handler import validate_request_params
from a2a.types import TaskState
from a2a.utils import errors
from starlette.requests import Request

from handloom.client import listing, user_view
from handloom.core.tasks import key_of
from handloom.errors import ConflictError, ForbiddenError, NotFoundError, UsageError
from handloom.gateway.hangups import while_connected
from handloom.gateway.interop.a2a_encoding import MEDIA_TYPES, Update, updates, whole
from handloom.gateway.interop.tasks import History, Task, TaskId
from handloom.gateway.parameters import scoped_of
from handloom.redaction import redact
from handloom.teams.a2a.parts import message_of
from handloom_contracts.messages import Message
from handloom_contracts.queries import CountedPage, LatestRunsQuery, RunSummary

_LARGEST_PAGE = 100
_RUN_STATUSES = {
    TaskState.TASK_STATE_UNSPECIFIED: None,
    TaskState.TASK_STATE_SUBMITTED: ["queued"],
    TaskState.TASK_STATE_WORKING: ["running", "waiting"],
    TaskState.TASK_STATE_INPUT_REQUIRED: ["waiting"],
    TaskState.TASK_STATE_COMPLETED: ["completed", "steered"],
    TaskState.TASK_STATE_FAILED: ["failed", "incomplete"],
    TaskState.TASK_STATE_CANCELED: ["cancelled"],
}


class Handler(RequestHandler):
    def __init__(self, request: Request, team: str) -> None:
        self._request, self._team, self._scoped = request, team, scoped_of(request.scope)
        self.failure: Exception | None = None
        """One that A2A has no error for. The gateway answers it as it does on other routes."""

    @validate_request_params
    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        with self._in_a2a_terms():
            history, task = _history_length(params.configuration), await self._take(params)
            if not params.configuration.return_immediately:
                await while_connected(self._request, _settle(task))
            return await whole(task, history)

    @validate_request_params
    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Update]:
        with self._in_a2a_terms():
            history, task = _history_length(params.configuration), await self._take(params)
            async with aclosing(updates(task, history)) as stream:
                async for update in stream:
                    yield update

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Update]:
        with self._in_a2a_terms():
            if (task := await self._read(params.id)).is_over:
                raise ConflictError("The task has ended. GetTask gives its result.")
            async with aclosing(updates(task)) as stream:
                async for update in stream:
                    yield update

    async def on_get_task(
        self, params: types.GetTaskRequest, context: ServerCallContext
    ) -> types.Task:
        with self._in_a2a_terms():
            return await whole(await self._read(params.id), _history_length(params))

    async def on_cancel_task(
        self, params: types.CancelTaskRequest, context: ServerCallContext
    ) -> types.Task:
        with self._in_a2a_terms(conflict=errors.TaskNotCancelableError):
            await (await self._read(params.id)).cancel()
            task = await self._read(params.id)
            await while_connected(self._request, _settle(task, asking=False))
            return await whole(task)

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        with self._in_a2a_terms():
            size = params.page_size if params.HasField("page_size") else 50
            if not 1 <= size <= _LARGEST_PAGE:
                raise UsageError(f"pageSize must be from 1 to {_LARGEST_PAGE}.")
            length, page = _history_length(params), await self._runs(params, size)
            listed = types.ListTasksResponse(
                next_page_token=page.cursor, page_size=size, total_size=page.total
            )
            async for task in self._tasks_of(page.items, params.context_id):
                written = await whole(task, length, artifacts=params.include_artifacts)
                # The projector knows that a run waits, and not for whom.
                if params.status in (TaskState.TASK_STATE_UNSPECIFIED, written.status.state):
                    listed.tasks.append(written)
                else:
                    listed.total_size -= 1
            return listed

    async def _no_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def on_get_extended_agent_card(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("There is no extended card.")

    async def _read(self, task_id: str) -> Task:
        return await Task.read(self._scoped, TaskId.parse(task_id))

    async def _take(self, params: types.SendMessageRequest) -> Task:
        """A message with a task's id answers that task. Any other starts one."""
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        message, said = params.message, _said_in(params.message)
        if message.task_id:
            task = await self._read(message.task_id)
            if message.context_id not in ("", task.id.thread):
                raise UsageError("The task is in another context. Leave out contextId.")
            named = message.metadata.fields.get("request")
            return await task.answer(named.string_value if named else None, said)
        started = await self._scoped.start(
            self._team,
            said.value if said.data is None or not said.text else _both(said),
            media=said.media,
            thread_id=message.context_id or None,
            request_id=key_of(self._scoped.caller.name, message.message_id)[:24],
            traceparent=self._request.headers.get("traceparent"),
        )
        thread = message.context_id or started.thread_id
        return await Task.read(self._scoped, TaskId(thread, started.run_id))

    async def _runs(self, params: types.ListTasksRequest, size: int) -> CountedPage[RunSummary]:
        scoped, since = self._scoped, params.status_timestamp_after
        return await listing.ask(
            scoped.client.bus,
            CountedPage[RunSummary],
            LatestRunsQuery,
            team=self._team,
            user=scoped.caller.name if scoped.caller.is_user else None,
            thread_id=await scoped.stored_id(params.context_id) if params.context_id else None,
            statuses=_RUN_STATUSES.get(params.status, []),
            since=since.ToDatetime(UTC) if params.HasField("status_timestamp_after") else None,
            limit=size,
            cursor=params.page_token or None,
        )

    async def _tasks_of(self, runs: list[RunSummary], context_id: str) -> AsyncGenerator[Task]:
        histories: dict[str, History] = {}
        for run in runs:
            # Its thread may have been erased since.
            with suppress(NotFoundError):
                if run.thread_id not in histories:
                    stored = await self._scoped.reach(run.thread_id)
                    histories[stored] = await user_view.history(self._scoped.client.engine, stored)
                first, history = (
                    TaskId(context_id or run.thread_id, run.run_id),
                    histories[run.thread_id],
                )
                task = Task(self._scoped, first, run.thread_id).after(history)
                if task.retries:
                    latest = first._replace(retries=task.retries)
                    task = Task(self._scoped, latest, run.thread_id).after(history)
                task.updated = run.updated
                yield task

    @contextmanager
    def _in_a2a_terms(
        self, conflict: type[errors.A2AError] = errors.UnsupportedOperationError
    ) -> Iterator[None]:
        try:
            yield
        except errors.A2AError:
            raise
        except Exception as error:
            if isinstance(error, ForbiddenError) or not isinstance(error, UsageError):
                self.failure = error
                # Only a stream that has begun shows this.
                raise errors.InternalError("The gateway cannot go on. Subscribe again.") from None
            if isinstance(error, NotFoundError):
                raise errors.TaskNotFoundError from None
            kind = conflict if isinstance(error, ConflictError) else errors.InvalidParamsError
            raise kind(redact(str(error))) from None


async def _settle(task: Task, *, asking: bool = True) -> None:
    async for _ in task.news(until=["waiting_for_user"] if asking else []):
        pass


def _history_length(
    params: types.SendMessageConfiguration | types.GetTaskRequest | types.ListTasksRequest,
) -> int | None:
    if params.history_length < 0:
        raise UsageError("historyLength must not be negative.")
    return params.history_length if params.HasField("history_length") else None


def _said_in(message: types.Message) -> Message:
    """A file of text joins the message's text, as models read no files but images and PDFs."""
    try:
        said = message_of("user", message.parts)
    except ValueError:
        raise UsageError(
            "A part has an invalid media type, or a number that is not finite."
        ) from None
    texts = [said.text]
    for file in said.files:
        try:
            texts.append(f"{file.name}:\n{file.content.decode('utf-8-sig')}")
        except UnicodeError:
            raise errors.ContentTypeNotSupportedError(
                f"{file.name!r} is not UTF-8 text, nor one of {', '.join(MEDIA_TYPES[2:])}."
            ) from None
    return said.model_copy(update={"text": "\n\n".join(filter(None, texts)), "files": ()})


def _both(said: Message) -> dict[str, Any]:
    """A task is text or a value, so one that has both is a value."""
    return {"text": said.text, "data": said.data}
