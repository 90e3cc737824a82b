"""What a day left behind, sorted by ticket. Events stay plain JSON."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import unquote


@dataclass
class File:
    """All that is known of one ticket."""

    ticket: dict
    events: list
    requests: list
    calls: list
    refunds: list
    acknowledged: list

    def of(self, *types):
        return [event for event in self.events if event["type"] in types]

    def calls_to(self, system):
        return [call for call in self.calls if call["system"] == system]

    def told(self, what):
        return [note for note in self.acknowledged if note["what"] == what]

    @property
    def open_requests(self):
        asked = {}
        for event in self.events:
            data = event["data"]
            if event["type"] == "asked":
                asked[data["call"]] = data
            elif event["type"] == "answered":
                asked = {call: a for call, a in asked.items() if a["request"] != data["request"]}
            elif event["type"] == "tool_finished":
                asked.pop(data["call"], None)
        return list(asked.values())

    @property
    def outcome(self):
        """A status and its reason."""
        for event in self.of("run_ended")[:1]:
            return event["data"]["status"], event["data"]["reason"]
        if self.open_requests and self.events[-1]["type"] == "run_paused":
            return "waiting", self.open_requests[0]["kind"]
        return "stuck", f"after {self.events[-1]['type']}" if self.events else "with no event"


class Evidence:
    def __init__(self, raw):
        self.raw = raw
        self.threads = defaultdict(list)
        """By the tenant and thread in each message's subject."""
        for tenant, messages in raw["logs"].items():
            for message in messages:
                event = json.loads(message["body"]) | message | {"tenant": tenant}
                event["type"] = event["type"].removeprefix("handloom.")
                event["time"] = datetime.fromisoformat(event["time"]).timestamp()
                self.threads[tenant, unquote(message["subject"].split(".")[3])].append(event)
        self.events = [event for thread in self.threads.values() for event in thread]
        self.files = [self._file(ticket) for ticket in raw["tickets"]]

    def summary(self):
        raw, outcomes = self.raw, Counter(file.outcome[1] for file in self.files)
        return (
            f"{len(self.files)} tickets, {len(self.events)} events, {len(raw['requests'])} model "
            f"calls and {len(raw['faults'])} faults in {raw['seconds']:.0f} s "
            f"({', '.join(f'{count} {reason}' for reason, count in outcomes.most_common())})"
        )

    def _file(self, ticket):
        order, raw = ticket["order"], self.raw
        return File(
            ticket,
            self.threads.get((ticket["tenant"], ticket["thread"]), []),
            [request for request in raw["requests"] if order in request["orders"]],
            *(
                [each for each in raw[kind] if each["order"] == order]
                for kind in ("calls", "refunds", "acknowledged")
            ),
        )
