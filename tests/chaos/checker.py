"""Judges a day by the mocks' records and the raw log.

It shares no code with the product, except that the projection is also held against the fold.
"""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from handloom.core.fold import fold
from handloom_contracts.events import decode

PAID = ("completed", "finished")
ENDINGS = {
    "cancelled": {("cancelled", "cancelled")},
    "loops": {("incomplete", "loop")},
    "over_budget": {("failed", "budget_model_calls"), ("failed", "budget_tool_calls")},
    "unanswered": {("waiting", "approval")},
    "killed_after_mail": {("waiting", "outcome_unknown")},
}
SYSTEMS = {
    "look_up_order": "orders",
    "account_history": "history",
    "ask_legal": "legal",
    "refund": "bank",
    "send_mail": "mailer",
}
BUDGET = {"model_calls": 80, "tool_calls": 30}


def findings(evidence):
    """Each starts with the name of the check that failed."""
    found = [
        f"{check.__name__}: {file.ticket['order']} ({file.ticket['fate']}) {problem}"
        for check in (ending, order, inputs, money, mail, repeats, budget, crossing, release)
        for file in evidence.files
        for problem in check(file)
    ]
    whole = (losses, leases, projection, providers, coverage)
    return found + [f"{check.__name__}: {each}" for check in whole for each in check(evidence)]


def ending(file):
    ticket = file.ticket
    expected = ENDINGS.get(ticket["fate"], {PAID})
    if (ticket["fate"], ticket["stage"]) == ("cancelled", "bank") and not file.of(
        "cancel_requested"
    ):
        expected = {PAID}  # The cancel came too late.
    if file.outcome not in expected:
        details = [event["data"].get("detail", "") for event in file.of("run_ended")]
        yield f"is {' '.join(file.outcome)} {' '.join(details)}".strip()
    if len(file.of("run_ended")) > 1 or len(file.of("run_started")) > 1:
        yield "started or ended more than once"
    if file.of("run_ended") and file.events[-1]["type"] != "run_ended":
        yield "went on after its end"


def order(file):
    positions = [event["position"] for event in file.events]
    if positions != list(range(1, len(positions) + 1)):
        yield "has a gap or a repeat in its positions"
    if len({event["id"] for event in file.events}) < len(positions):
        yield "has one event twice"


def inputs(file):
    """What a caller was told is stored, is stored once."""
    requested = Counter(event["run"] for event in file.of("run_requested"))
    for what, stored in (("start", requested["r"]), ("correct", requested["c"])):
        if stored != len(file.told(what)):
            yield f"has {stored} requests for {len(file.told(what))} to {what}"
    if file.told("cancel") and not file.of("cancel_requested"):
        yield "lost its cancel"
    answers = [
        tuple(map(e["data"].get, ("request", "decision", "by"))) for e in file.of("answered")
    ]
    for note in file.acknowledged:
        if "request" in note and (note["request"], note["what"], note["by"]) not in answers:
            yield f"lost the answer to {note['request']}"
    if len({request for request, _, _ in answers}) < len(answers):
        yield "took two answers to one request"
    if file.ticket["fate"] == "corrected":
        seen = max((request["corrections"] for request in file.requests), default=0)
        if (len(file.of("steered")), seen) != (1, 1):
            yield f"was steered {len(file.of('steered'))} times, and a model saw {seen} corrections"
    for cancel in file.of("cancel_requested")[:1]:
        if any(
            e["position"] > cancel["position"] for e in file.of("model_started", "tool_started")
        ):
            yield "started a call after its cancel"


def money(file):
    asked = {e["data"]["request"] for e in file.of("asked") if e["data"]["kind"] == "approval"}
    answers = [event for event in file.of("answered") if event["data"]["request"] in asked]
    approvals = [event for event in answers if event["data"]["decision"] == "approve"]
    allowed = {1} if approvals else {0}
    if file.of("cancel_requested"):
        allowed.add(0)
    if len(file.refunds) not in allowed:
        yield f"has {len(file.refunds)} refunds for {len(approvals)} approvals"
    if approvals and any(call["time"] < approvals[0]["time"] for call in file.calls_to("bank")):
        yield "was refunded before it was approved"
    if any(refund["cents"] != file.ticket["cents"] for refund in file.refunds):
        yield "was refunded the wrong amount"
    if file.outcome == PAID and bool(approvals) == (file.ticket["fate"] == "rejected"):
        yield "did not get the answer that its clerk gave"


def mail(file):
    sent = len(file.calls_to("mailer"))
    allowed = {0, len(file.refunds)} if file.of("cancel_requested") else {len(file.refunds)}
    if sent > 1 or sent not in allowed:
        yield f"has {sent} mails for {len(file.refunds)} refunds"


def repeats(file):
    """No call reached a mock without an announcement, and none was announced after its outcome."""
    by_serial = {request["serial"]: request for request in file.requests}
    made = Counter((request["agent"], request["prompt"]) for request in file.requests)
    announced, recorded = Counter(), set()
    for event in file.events:
        announced[event.get("taskpath")] += event["type"] == "model_started"
        if serial := (event["data"].get("usage") or {}).get("input_tokens"):
            if not (request := by_serial.get(serial)) or request["agent"] != event["agent"]:
                yield f"recorded a reply at {event['position']} that no model gave"
                continue
            tries, prompt = announced.pop(event["taskpath"]), (event["agent"], request["prompt"])
            if prompt in recorded or made[prompt] > tries:
                yield f"repeated {event['agent']}'s recorded call at {event['position']}"
            recorded.add(prompt)
    if len(file.requests) > len(file.of("model_started")):
        yield "made a model call that it did not announce"

    for tool, system in SYSTEMS.items():
        journal = [e for e in file.of("tool_started", "tool_finished") if e["data"]["tool"] == tool]
        starts = [event for event in journal if event["type"] == "tool_started"]
        if len(file.calls_to(system)) > len(starts):
            yield f"called {tool} without announcing it"
        if any(event["type"] == "tool_finished" for event in journal[:-1]):
            yield f"went on with {tool} after its result"


def budget(file):
    limits = BUDGET | file.ticket["budget"]
    tool_calls = sum(call["system"] in SYSTEMS.values() for call in file.calls)
    for name, used in (("model_calls", len(file.requests)), ("tool_calls", tool_calls)):
        if used > limits[name]:
            yield f"made {used} {name} of {limits[name]}"


def crossing(file):
    ticket = file.ticket
    named = {found for e in file.events for found in re.findall(r"ORD-[a-z]+-\d{3}", e["body"])}
    named |= {found for request in file.requests for found in request["orders"]}
    if foreign := named - {ticket["order"]}:
        yield f"shares an event or a prompt with {min(foreign)}"
    if any(event["thread"] != ticket["thread"] for event in file.events):
        yield "has another thread's event"
    if any(not call["replica"].startswith(ticket["tenant"]) for call in file.calls):
        yield "was worked on by the other tenant"


def release(file):
    """A run keeps its shape, and each app's part changes its release only by an adoption."""
    pinned = {}
    for event in file.events:
        fact = event["data"]
        if event["type"] == "run_requested" and event["run"] == "r":
            pinned = dict(fact["releases"])
        elif event["type"] == "adopted":
            if (fact["app"], fact["previous"], fact["release"]) != ("refund_desk", "v1", "v2"):
                yield f"was adopted by {fact['release']} of {fact['app']}"
            pinned[fact["app"]] = fact["release"]
        elif event["type"] in ("replied", "tool_started"):
            app = "payments" if event["agent"] == "cashier" else "refund_desk"
            if (event.get("app", "refund_desk"), event.get("release")) != (app, pinned[app]):
                yield f"ran {event['agent']} on another app or release at {event['position']}"
    if file.outcome == PAID:
        team = file.of("run_requested")[0]["data"]["team"]
        planned = any(member["name"] == "survey" for member in team["members"])
        if planned != any(event.get("agent") == "survey" for event in file.of("replied")):
            yield "changed its shape with the deploy"


def losses(evidence):
    stored = {(event["tenant"], event["sequence"]): event["id"] for event in evidence.events}
    for heard in evidence.raw["heard"]:
        if stored.get((heard["tenant"], heard["sequence"])) != heard["id"]:
            yield f"{heard['tenant']} no longer has what it stored at {heard['sequence']}"
    if len(evidence.threads) != len(evidence.files):
        yield f"{len(evidence.threads)} threads are stored for {len(evidence.files)} tickets"
    yield from (f"{name} ended of its own accord" for name in evidence.raw["died"])


def leases(evidence):
    """A slow call is started again only if a fault struck its worker, or the servers, meanwhile."""
    lease = evidence.raw["size"]["lease"]
    for file in (file for file in evidence.files if file.ticket["slow"]):
        calls = file.calls_to("legal")
        for first, again in pairwise(calls):
            if not any(
                fault["victim"] in (first["replica"], "nats", "refund_desk~policy")
                # The servers elect their consumers' leaders for a while after they are healthy.
                and fault["began"] < again["time"]
                and first["time"] < (fault["ended"] or again["time"]) + 2 * lease
                for fault in evidence.raw["faults"]
            ):
                yield f"{file.ticket['order']} had its slow call taken from a healthy worker"


def projection(evidence):
    for tenant, (*live, rebuilt) in evidence.raw["projections"].items():
        if any(answer != rebuilt for answer in live):
            yield f"{tenant}'s live and rebuilt projections differ"
        listed = {thread["thread_id"]: thread for thread in rebuilt["threads"]}
        inbox = defaultdict(list)
        for asked in rebuilt["inbox"]:
            inbox[asked["thread"]].append(asked["data"]["request"])
        for file in (file for file in evidence.files if file.ticket["tenant"] == tenant):
            thread = file.ticket["thread"]
            row = listed.pop(thread, {"usage": {}})
            shown = row.get("position"), row.get("status"), row.get("stop_reason"), inbox[thread]
            if shown != (folded := _folded(file)):
                yield f"{file.ticket['order']} is listed as {shown}, and folds to {folded}"
            elif row["usage"]["model_calls"] != len(file.of("model_started")):
                yield f"{file.ticket['order']} is listed with the wrong usage"
        yield from (f"{tenant} lists {thread}, which is no ticket" for thread in listed)


def _folded(file):
    try:
        state = fold(decode(event["body"]) for event in file.events)
    except (AssertionError, LookupError, ValueError) as error:
        return repr(error)
    if run := state.run:
        asking = [asked.data.request for asked in run.requests()]
        return state.position, "waiting" if run.paused else "running", "", asking
    return state.position, *file.outcome, []


def providers(evidence):
    yield from evidence.raw["malformed"]


def coverage(evidence):
    """A day on which the faults missed would prove nothing."""
    raw = evidence.raw
    struck = {fault["fault"] for fault in raw["faults"]}
    exact = {"killed_after_bank", "killed_after_mail", "killed_mid_stream", "frozen"}
    yield from (f"no worker was {fault}" for fault in exact - struck)
    if len({request["api"] for request in raw["requests"]}) < 4:
        yield "not every provider API was used"
    if all(request["status"] == 200 for request in raw["requests"]):
        yield "no burst met a request"
    if not any(file.of("adopted") for file in evidence.files):
        yield "no run was adopted by the second release"
    if not any(file.outcome[0] == "incomplete" for file in evidence.files):
        yield "no run was cut off by a limit"
    if not any(len(file.calls_to("bank")) > 1 for file in evidence.files):
        yield "no refund was asked for twice"
    if not any(event["data"].get("message", {}).get("blob") for event in evidence.events):
        yield "no large value was stored"
