"""The tools that `/mcp` offers, and how a task is written as a result or an elicitation."""

import re
from collections.abc import Iterable
from typing import Any, Final
from urllib.parse import quote

from mcp import types
from pydantic import BaseModel, Field

from handloom.bus.registry import Deployment
from handloom.core.tasks import key_of
from handloom.core.views.user.items import UserRequest
from handloom.gateway.interop.tasks import Task, description_of, wording
from handloom.tools.base import schema_of
from handloom_contracts.messages import File, Media

ANSWER: Final = "handloom_answer"
RESULT: Final = "handloom_result"
CANCEL: Final = "handloom_cancel"


class Start(BaseModel, extra="forbid"):
    task: str | dict[str, Any] = Field(description="What to do, with all that is needed.")
    thread_id: str = Field("", description="That of an earlier result, to go on from it.")


class Named(BaseModel, extra="forbid"):
    task_id: str


class Answer(Named):
    request_id: str
    answer: str = Field(description="What the user said. Ask them, and do not guess.")


def tool_name(team: str) -> str:
    """A team's own name, unless some clients would refuse it or one of the tools above has it."""
    if re.fullmatch(r"[\w-]{1,64}", team, re.ASCII) and team not in (ANSWER, RESULT, CANCEL):
        return team
    return f"team_{key_of(team)[:12]}"


def tools_for(teams: Iterable[Deployment]) -> list[types.Tool]:
    def tool(name: str, description: str, arguments: type[BaseModel], **more: Any) -> types.Tool:
        schema = schema_of(arguments)
        return types.Tool(name=name, description=description, input_schema=schema, **more)

    reads = types.ToolAnnotations(read_only_hint=True)
    return [
        *(tool(tool_name(t.team.name), description_of(t), Start, title=t.team.name) for t in teams),
        tool(ANSWER, "Give a team the user's answer to what it asked.", Answer),
        tool(RESULT, "See how a team's task stands, or how it ended.", Named, annotations=reads),
        tool(CANCEL, "Cancel a team's task.", Named),
    ]


def elicitation(task: Task) -> types.InputRequiredResult:
    """Its state needs no seal: it only names a task, which the caller's token must reach."""
    forms: dict[str, Any] = {each.id: _form(each) for each in task.requests}
    return types.InputRequiredResult(input_requests=forms, request_state=str(task.id))


async def result_of(task: Task, tool: str) -> types.CallToolResult:
    texts = [*(each.text for each in task.replies), task.note, _what_next(task)]
    content: list[types.ContentBlock] = [types.TextContent(text=text) for text in texts if text]
    content += [_attachment(each) for reply in task.replies for each in reply.media]
    content += [_attachment(await task.content(each)) for each in task.files]
    last = task.replies[-1] if task.replies and task.status == "completed" else None
    fields = {"id", "kind", "text", "tool", "arguments"}
    structured = {
        "status": task.status,
        "output": last and (last.text if last.data is None else last.data),
        "task_id": str(task.id),
        "thread_id": task.id.thread,
        "requests": [each.model_dump(include=fields) for each in task.requests],
    }
    failed = task.status in ("failed", "incomplete", "cancelled") and tool != CANCEL
    return types.CallToolResult(content=content, structured_content=structured, is_error=failed)


def refusal(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def _what_next(task: Task) -> str:
    """Many clients show their model the text alone, so it has the ids too."""
    named = f'task_id "{task.id}"'
    if asked := task.requests:
        return f'Ask the user, then call {ANSWER} with {named} and request_id "{asked[0].id}".'
    if not task.is_over:
        return f"Call {RESULT} later, with {named}."
    return f"(The task is {task.status}. Its thread_id is {task.id.thread!r}.)"


def _form(request: UserRequest) -> types.ElicitRequest:
    choices = {"enum": ["approve", "reject"]} if request.kind == "confirmation" else {}
    answer = {"type": "string", "title": "Answer", **choices}
    schema = {"type": "object", "properties": {"answer": answer}, "required": ["answer"]}
    form = types.ElicitRequestFormParams(message=wording(request), requested_schema=schema)
    return types.ElicitRequest(params=form)


def _attachment(file: Media | File) -> types.ContentBlock:
    if isinstance(file, Media) and file.media_type.startswith("image/"):
        return types.ImageContent(data=file.base64, mime_type=file.media_type)
    uri = f"handloom:files/{quote(file.name or 'attachment')}"
    contents = types.BlobResourceContents(uri=uri, mime_type=file.media_type, blob=file.base64)
    return types.EmbeddedResource(resource=contents)
