"""How long the desk took to get going again, by kind of fault."""

import statistics
from collections import defaultdict

MEANINGS = {
    "killed_after_bank": "Worker killed, until another repeats its call",
    "killed_after_mail": "Worker killed, until a person is asked about its call",
    "leader killed": "Stream's leader killed, until a worker's next event is stored",
    "cluster killed": "Killed cluster started, until a worker's next event is stored",
}


def recoveries(evidence):
    """A worker's fault counts only if the servers were well throughout."""
    found, faults = defaultdict(list), evidence.raw["faults"]
    files = {file.ticket["order"]: file for file in evidence.files}
    by_workers = {event["id"] for event in evidence.events if event["source"] != "/client"}
    heard = [each for each in evidence.raw["heard"] if each["id"] in by_workers]
    for fault in faults:
        began, file = fault.get("restarted", fault["began"]), files.get(fault.get("order"))
        match fault["fault"]:
            case "killed_after_bank":
                times = [call["time"] for call in file.calls_to("bank")]
            case "killed_after_mail":
                times = [event["time"] for event in file.of("asked")]
            case "leader killed" | "cluster killed":
                times = [h["time"] for h in heard if fault.get("tenant") in (None, h["tenant"])]
            case _:
                continue
        # What was on its way at the moment of the fault is no recovery.
        if ended := min((time for time in times if time > began + 0.5), default=None):
            outages = (f for f in faults if f["victim"] == "nats" and f is not fault)
            if not any(f["began"] < ended and began < f["ended"] for f in outages):
                found[fault["fault"]].append(ended - began)
    return dict(found)


def table(days):
    merged = defaultdict(list)
    for day in days:
        for fault, seconds in day.items():
            merged[fault] += seconds
    return "\n".join(
        f"{meaning}: median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s, "
        f"of {len(seconds)}"
        for fault, meaning in MEANINGS.items()
        if (seconds := merged[fault])
    )
