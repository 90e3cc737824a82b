"""The far side of the desk's calls: the models, the bank, the mailer and the other systems.

Each keeps its own record of what it was asked, which is where the checker counts.
"""

import asyncio
import hashlib
import json
import re
import time
from collections import Counter, defaultdict

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from handloom.testing import Call, Fail, Say

ORDER = re.compile(r"ORD-[a-z]+-\d{3}")
CORRECTION = "Correction: my name is spelt with two Ls."
LARGE = 5_000_000


class Cues:
    """Lets the day act at an exact point of a ticket, while the mock that got there waits."""

    def __init__(self):
        self._loop = asyncio.get_running_loop()
        self._cues = defaultdict(asyncio.Event)
        self._actions = {}

    def at(self, order, point, action):
        """`action` is awaited once, on the day's loop, with the calling replica's name if known."""
        self._actions[order, point] = action

    async def wait(self, order, point):
        await self._cues[order, point].wait()

    async def reach(self, order, point, caller=None):
        self._loop.call_soon_threadsafe(lambda: self._cues[order, point].set())
        if action := self._actions.pop((order, point), None):
            acting = asyncio.run_coroutine_threadsafe(action(caller), self._loop)
            return await asyncio.shield(asyncio.wrap_future(acting))
        return None


class Office:
    def __init__(self, tickets, cues, lease):
        self.calls, self.refunds = [], {}
        self._tickets = {ticket.order: ticket for ticket in tickets}
        self._cues, self._lease = cues, lease
        self.app = Starlette(routes=[Route("/{replica}/{system}", self._serve, methods=["POST"])])

    def mails(self, order):
        return sum((call["system"], call["order"]) == ("mailer", order) for call in self.calls)

    async def _serve(self, request):
        try:
            call = await request.json() | request.path_params | {"time": time.time()}
        except ClientDisconnect:
            return Response(status_code=400)
        self.calls.append(call)
        system, ticket = call["system"], self._tickets[call["order"]]
        if system == "bank":
            self.refunds.setdefault(call["key"], call)
        await self._cues.reach(ticket.order, system, call["replica"])
        answer = {"order": ticket.order, "status": "Done."}
        if system == "orders":
            answer |= {"cents": ticket.cents, "shipped": ticket.shipped}
        elif system == "history" and ticket.large:
            answer["entries"] = "Bought a teapot. ".ljust(LARGE, "~")
        elif system == "legal" and ticket.slow:
            await asyncio.sleep(5 * self._lease)
        return JSONResponse(answer)


class Models:
    """A script that depends on the request alone, so that a call made twice is answered alike."""

    def __init__(self, tickets, cues):
        self.requests = []
        self.refusals = {}
        """The status with which an API answers everyone for now."""
        self._tickets = {ticket.order: ticket for ticket in tickets}
        self._cues, self._serials = cues, Counter()

    async def answer(self, request):
        text = request.text
        orders = sorted(set(ORDER.findall(text)))
        ticket = self._tickets[orders[0]]
        # It comes back as the call's input tokens, which ties an event to this very request.
        self._serials[ticket.order] += 1
        serial = 1000 + self._serials[ticket.order]
        status = self.refusals.get(request.api, 200)
        self.requests.append(
            {
                "time": time.time(),
                "orders": orders,
                "agent": request.agent,
                "api": request.api,
                "prompt": hashlib.sha256(text.encode()).hexdigest(),
                "serial": serial,
                "corrections": text.count(CORRECTION),
                "status": status,
            }
        )
        if status != 200:
            return Fail(status, retry_after=1)
        said = getattr(self, request.agent)(request, ticket)
        hold = await self._cues.reach(ticket.order, request.agent)
        if isinstance(said, list):
            return Say(calls=said, input_tokens=serial, delay=0.1)
        return Say(said, input_tokens=serial, delay=0.1, hold=hold)

    def triage(self, request, ticket):
        calls = [Call("look_up_order", {"order": ticket.order}), Call("transfer_to_supervisor")]
        return calls[::-1] if ticket.cents % 2 else calls

    def supervisor(self, request, ticket):
        if not _results(request) or "(budget_" in _results(request)[-1]:
            return [Call("investigation", {"order": ticket.order, "shipped": ticket.shipped})]
        found = json.loads(_results(request)[0])
        assert found.keys() == {"fraud", "policy", *["shipping"] * ticket.shipped}, found
        return f"We owe {ticket.cents} cents for {ticket.order}."

    def fraud(self, request, ticket):
        if not _results(request):
            return [Call("account_history", {"order": ticket.order})]
        assert ticket.order in _results(request)[0][:100], _results(request)[0][:100]
        return f"{ticket.order} is no fraud."

    def policy(self, request, ticket):
        if not _results(request):
            return [Call("ask_legal", {"order": ticket.order})]
        return f"{ticket.order} is covered."

    def writer(self, request, ticket):
        draft = 1 if ticket.fate == "loops" else request.text.count("Draft ") + 1
        return f"Draft {draft} for {ticket.order}. We are sorry about it."

    def critic(self, request, ticket):
        good = ticket.fate != "loops" and f"Draft {ticket.drafts}" in request.text
        return "APPROVED" if good else "Be warmer."

    def cashier(self, request, ticket):
        order = {"order": ticket.order}
        if not (results := _results(request)):
            return [Call("refund", order | {"cents": ticket.cents}, id="call_1")]
        if "Rejected" in results[0]:
            return f"{ticket.order} was refused."
        return [Call("send_mail", order | {"text": "We are sorry."}, id="call_1")]


def _results(request):
    """Those of the whole turn, as a correction may have followed them."""
    return [message.text for message in request.messages if message.role == "tool"]
