"""The customers and clerks. They use the public client, and note what it acknowledged."""

import asyncio
import time
from contextlib import suppress

from handloom import Budget, ConflictError, UnavailableError
from tests.chaos.mocks import CORRECTION


class People:
    def __init__(self, clients, cues, office):
        self.acknowledged = []
        self.refusals = 0
        """How often a call was given up, as NATS was away for longer than its patience."""
        self.deployed, self.calm = asyncio.Event(), asyncio.Event()
        self._clients, self._cues, self._office = clients, cues, office

    async def see_through(self, ticket):
        await asyncio.sleep(ticket.arrives)
        client, thread = self._clients[ticket.tenant][0], ticket.thread
        options = {"thread_id": thread, "budget": Budget(**ticket.budget)}
        task = f"My order {ticket.order} came broken."
        await self._tell(ticket, "start", client.start, "refunds", task, request_id="r", **options)

        if ticket.fate == "corrected":
            await self._cues.wait(ticket.order, ticket.stage)
            options |= {"request_id": "c", "if_busy": "steer"}
            await self._tell(ticket, "correct", client.start, "refunds", CORRECTION, **options)
        if ticket.fate == "cancelled":
            await asyncio.gather(self._cancel(ticket), self._attend(ticket))
        else:
            await self._attend(ticket)

    async def _cancel(self, ticket):
        await self._cues.wait(ticket.order, ticket.stage)
        await self._tell(ticket, "cancel", self._clients[ticket.tenant][0].cancel, ticket.thread)

    async def _attend(self, ticket):
        """Until the run ends, or is left waiting on purpose."""
        client = self._clients[ticket.tenant][0]
        while (result := await _patiently(client.result, ticket.thread, "r")).status == "waiting":
            for request in result.requests:
                answer = self._approval if request.kind == "approval" else self._doubt
                if not await answer(ticket, request):
                    return
            await asyncio.sleep(0.2)

    async def _approval(self, ticket, request):
        first, second = self._clients[ticket.tenant]
        where = ticket.thread, request.id
        if ticket.fate == "waits_for_deploy":
            await self.deployed.wait()
        if ticket.fate == "rejected":
            await self._tell(ticket, "reject", first.reject, *where, "No.", by="first")
        elif ticket.fate == "answered_twice":
            await asyncio.gather(
                self._tell(ticket, "approve", first.approve, *where, by="first"),
                self._tell(ticket, "approve", second.approve, *where, by="second"),
            )
        elif ticket.fate != "cancelled" or ticket.stage == "bank":
            if ticket.fate == "unanswered":
                return False
            await self._tell(ticket, "approve", first.approve, *where, by="first")
        return True

    async def _doubt(self, ticket, request):
        """A clerk looks in the mailer's outbox, once no frozen worker could still add to it."""
        if ticket.fate == "killed_after_mail":
            return False
        await self.calm.wait()
        client, where = self._clients[ticket.tenant][0], (ticket.thread, request.id)
        if self._office.mails(ticket.order):
            await self._tell(ticket, "reply", client.resolve, *where, "It went.", by="first")
        else:
            await self._tell(ticket, "approve", client.approve, *where, by="first")
        return True

    async def _tell(self, ticket, what, method, *arguments, **options):
        # A conflict means that it was answered or has ended, maybe by a try that seemed to fail.
        with suppress(ConflictError):
            await _patiently(method, *arguments, on_refusal=self._refused, **options)
            note = {"order": ticket.order, "what": what, "time": time.time()}
            if by := options.get("by"):
                note |= {"request": arguments[1], "by": by}
            self.acknowledged.append(note)

    def _refused(self):
        self.refusals += 1


async def _patiently(method, *arguments, on_refusal=lambda: None, **options):
    while True:
        try:
            return await method(*arguments, **options)
        except UnavailableError:
            on_refusal()
            await asyncio.sleep(0.5)
