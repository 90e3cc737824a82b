"""The client as one caller may use it. Every route that end users reach goes through this."""

from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from typing import Any, Unpack

from pydantic_core import to_json

from handloom.bus.registry import Deployment
from handloom.client import Client, controls, listing
from handloom.client.inspection import loaded_request
from handloom.client.signed_answers import NoKeyError
from handloom.client.starting import RunOptions, start_request
from handloom.client.threads import checked_id, open_thread
from handloom.core.thread import Thread
from handloom.core.views.requests import Request
from handloom.errors import ConflictError, NotFoundError, UnavailableError
from handloom.gateway.identity.callers import EVERY_ROLE, Caller
from handloom.gateway.identity.quotas import Quotas
from handloom.gateway.refusals import DeniedError
from handloom_contracts.facts import STAFF, USER, Decision
from handloom_contracts.queries import Page, ThreadsQuery, ThreadStatus, ThreadSummary
from handloom_contracts.requests import Started, StartRequest
from handloom_contracts.values import Value

_USERS_MAY_SET = {"team", "task", "media", "thread_id", "request_id", "if_busy", "secrets"}
_USERS_MAY_FILTER = {"status", "team", "search", "limit", "cursor"}


class OwnThread(Value):
    """A thread as its owner's list shows it."""

    thread_id: str
    team: str
    title: str
    status: ThreadStatus
    created: datetime
    updated: datetime


class ScopedClient:
    def __init__(self, client: Client, caller: Caller, quotas: Quotas) -> None:
        self.caller, self._quotas = caller, quotas
        self.client = client
        """Unrestricted. Give it only ids from `reach` or `start`, and show only the user view."""

    async def teams(self) -> list[Deployment]:
        return [each for each in await self.client.teams() if self._may_use(each.team.name)]

    async def team(self, name: str) -> Deployment:
        if not self.caller.is_user:
            return await self.client.team(name)
        with suppress(NotFoundError):
            if self._may_use(name):
                return await self.client.team(name)
        raise NotFoundError(f"There is no public team {name!r:.80}.")

    async def stored_id(self, thread_id: str) -> str:
        """The id under which the caller's thread of that name is stored, or would be.

        An end user's ids are private to them: the same id names another thread for another user.
        """
        if not self.caller.is_user or await self.owns(thread_id):
            return thread_id
        return sha256(to_json([self.caller.name, thread_id])).hexdigest()[:32]

    async def reach(self, thread_id: str) -> str:
        """The stored id of a thread that the caller may see in the user view."""
        if not self.caller.is_user:
            return (await open_thread(self.client.engine, thread_id)).id
        if await self.is_asked_by(thread_id):
            return thread_id
        if await self.owns(stored := await self.stored_id(thread_id)):
            return stored
        raise NotFoundError(f"You have no thread {thread_id!r}.")

    async def owns(self, stored_id: str) -> bool:
        return self.caller.is_user and self._owns(await self._state(stored_id))

    async def is_asked_by(self, thread_id: str) -> bool:
        """Whether the thread has an open request for one of the caller's roles."""
        asked = (await self._state(thread_id)).requests() if self.caller.roles else []
        return any(self.caller.holds(each.data.audience) for each in asked)

    async def start(self, team: str, task: Any, **options: Unpack[RunOptions]) -> Started:
        traceparent = options.pop("traceparent", None)
        return await self.submit(start_request(team, task, options), traceparent)

    async def submit(self, request: StartRequest, traceparent: str | None = None) -> Started:
        self._check_writes()
        if not self.caller.is_user:
            return await self.client.submit(request, traceparent)
        self._check_fields(request, _USERS_MAY_SET)
        await self.team(request.team)
        self._quotas.count_run(self.caller.name)
        chosen = request.thread_id
        stored = None if chosen is None else await self.stored_id(chosen)
        # Their trace is not joined, as they could name anyone's, or turn sampling off.
        return await self.client.submit(
            request.model_copy(update={"user": self.caller.name, "thread_id": stored})
        )

    async def threads(self, query: ThreadsQuery) -> Page[ThreadSummary] | Page[OwnThread]:
        if not self.caller.is_user:
            return await listing.threads(self.client.bus, **dict(query))
        self._check_fields(query, _USERS_MAY_FILTER)
        own = query.model_copy(update={"user": self.caller.name, "only_user_messages": True})
        page = await listing.threads(self.client.bus, **dict(own))
        return Page[OwnThread].model_validate(page.model_dump())

    async def inbox(
        self, limit: int = 50, cursor: str | None = None, *, everyones: bool = False
    ) -> Page[Request]:
        """What the caller may answer. Staff can also ask for `everyones`."""
        caller, bus = self.caller, self.client.bus
        if everyones and caller.is_user:
            raise DeniedError("Only staff can see what others are asked.")
        # A static read-only token is for watching, and could answer nothing.
        watches = caller.static and caller.access == "read" and not caller.roles
        if everyones or watches or EVERY_ROLE in caller.roles:
            return await listing.inbox(bus, limit, cursor)
        approver = [role for role in (*caller.roles, STAFF, USER) if caller.holds(role)]
        owner = caller.name if caller.is_user else None
        return await listing.inbox(bus, limit, cursor, approver=approver, user=owner)

    async def requests(self, thread_id: str) -> list[Request]:
        """The open requests that the caller may see. Staff see them all."""
        thread = await self._state(await self.reach(thread_id))
        return [
            await loaded_request(self.client.bus, asked)
            for asked in thread.requests()
            if not self.caller.is_user or self._may_act_as(asked.data.audience, thread)
        ]

    async def answer(
        self,
        thread_id: str,
        request_id: str,
        decision: Decision,
        said: Any = None,
        *,
        role: str | None = None,
    ) -> Started:
        """`said` is an approval's edited arguments, a rejection's reason, or a reply.

        With no `role`, it is the one that the request asks for. A chat passes `user`, so that what
        is typed into it never answers for staff, whatever its token.
        """
        thread = await self._state(stored := await self.reach(thread_id))
        asked = {each.data.request: each.data.audience for each in thread.requests()}
        approver = asked.get(request_id)
        if self.caller.is_user and not approver:
            raise ConflictError(f"Request {request_id!r:.80} is not open. Each is answered once.")
        if self.caller.is_user and not self._may_act_as(approver or STAFF, thread):
            raise NotFoundError(f"You have no request {request_id!r:.80}.")
        if role is None:
            role = STAFF if approver == USER and self.caller.holds(STAFF) else approver or STAFF
        if not self._may_act_as(role, thread):
            raise DeniedError(f"Your token does not have the role {role!r:.80}.")
        if self.caller.is_user and role == USER and decision == "approve" and said is not None:
            raise DeniedError("You cannot edit a call's arguments. Approve or reject it as it is.")
        try:
            return await controls.record_answer(
                self.client.engine, stored, request_id, decision, said, self.caller.name, role
            )
        except NoKeyError:
            raise UnavailableError(
                "The workers accept only signed answers, and this gateway has no key that they "
                "trust. Set its HANDLOOM_ANSWER_PRIVATE_KEY. The request is still open."
            ) from None

    async def cancel(self, thread_id: str, run_id: str | None = None, detail: str = "") -> Started:
        self._check_writes()
        stored = await self.reach(thread_id)
        if self.caller.is_user and not await self.owns(stored):
            raise DeniedError("Only the thread's owner, or an operator, can cancel its run.")
        return await self.client.cancel(stored, run_id, detail)

    def _check_writes(self) -> None:
        if self.caller.access == "read":
            raise DeniedError("This token is read-only. Use an operator's.")

    def _check_fields(self, request: StartRequest | ThreadsQuery, allowed: set[str]) -> None:
        given = request.model_dump(exclude=allowed, exclude_defaults=True)
        if given.get("user") == self.caller.name:
            del given["user"]
        if given:
            raise DeniedError(f"Only staff can set {', '.join(given)}. Leave that out.")

    def _may_use(self, team: str) -> bool:
        return not self.caller.is_user or team in self.client.settings.public_teams

    def _owns(self, thread: Thread) -> bool:
        return self.caller.is_user and thread.owner == self.caller.name

    def _may_act_as(self, role: str, thread: Thread) -> bool:
        return self.caller.holds(role) or (role == USER and self._owns(thread))

    async def _state(self, thread_id: str) -> Thread:
        log = self.client.engine.open(checked_id(thread_id))
        if (state := await log.sync()).position:
            self.client.engine.keep(log)
        return state
