import runpy
from pathlib import Path
from types import SimpleNamespace

from handloom import Agent, Context, tool
from handloom.client.history.exports import read_export
from handloom.testing import Call
from tests.support.waiting import events_of

SAMPLES = Path(__file__).parents[2] / "contracts" / "samples"
LOGS = SAMPLES / "format-1"
LATEST = SAMPLES / "format-2"
FORMATS = [LOGS, LATEST]
MODEL = "gpt-6-luna"


def sample_teams():
    """A fresh copy of their module, which a test may change."""
    return SimpleNamespace(**runpy.run_path(str(SAMPLES / "teams.py")))


def sample_logs():
    """The events of every sample, of every format."""
    return [read_export(path).events for path in sorted(SAMPLES.glob("*/*.jsonl"))]


def files_with(folder, marker):
    found = []
    for path in folder.rglob("*"):
        try:
            found += [path.name] if marker.encode() in path.read_bytes() else []
        except OSError:
            continue
    return found


class Till:
    """An agent with one effect, and the keys of the payments that were really made."""

    def __init__(self, provider, **options):
        self.paid = []

        @tool(**options)
        def pay(amount: int, ctx: Context) -> str:
            """Pay."""
            self.paid.append(ctx.idempotency_key)
            return f"Paid {amount}."

        self.agent = Agent("till", MODEL, tools=[pay])
        provider.script = lambda request: (
            request.last.text if request.last.role == "tool" else Call("pay", {"amount": 5})
        )


async def position_of(client, thread_id, kind):
    return (await events_of(client, thread_id, kind))[0].position


async def exported(client, thread_id):
    return [line async for line in client.export_lines(thread_id)]


async def stored_counts(client):
    """How many messages each of the tenant's streams holds."""
    bus = client.bus
    streams = {name: getattr(bus, name).stream for name in ("log", "blobs", "timers", "parked")}
    return {
        name: (await bus.js.api(f"STREAM.INFO.{stream}"))["state"]["messages"]
        for name, stream in streams.items()
    }


NOTHING = {"log": 0, "blobs": 0, "timers": 0, "parked": 0}


def dies_after(monkeypatch, owner, method, calls):
    """The method works that many times, and then once as if its process had died."""
    real, left = getattr(owner, method), iter(range(calls))

    async def dying(*arguments, **options):
        if next(left, None) is None:
            monkeypatch.setattr(owner, method, real)
            raise Death
        return await real(*arguments, **options)

    monkeypatch.setattr(owner, method, dying)


class Death(Exception):
    pass
