"""Records a sample of each kind of thread, on a private server with a scripted provider.

    python contracts/samples/record.py [FOLDER]

A sample that is there already is left alone: logs that were once written must always fold.
"""

import asyncio
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import handloom
from handloom.teams.loading import load
from handloom.testing import Call, Fail, Hold, Say, ScriptedProvider
from handloom_contracts import facts
from handloom_contracts.events import FORMAT, Event

HERE = Path(__file__).parent
APP = "samples"
HAND_OVER = Call("transfer_to_clerk")
NO_TOOLS = handloom.Budget(tool_calls=0)
DECLARED = load(str(HERE / "teams.py"))
TEAMS = DECLARED.module.TEAMS


async def reach(client: handloom.Client, thread: str, kind: type[facts.Fact]) -> None:
    async for news in client.follow(thread):
        if isinstance(news, Event) and isinstance(news.data, kind):
            return


async def finished(client: handloom.Client, provider: ScriptedProvider) -> AsyncIterator[str]:
    """Gives each thread's id once it is ready."""
    calls = [Call("look_up", {"order": 42}), Call("policy", {"task": "Lamps?"})]
    provider.script = {
        "greeter": [HAND_OVER],
        "clerk": [calls, Call("refund", {"order": 42}), "Refunded."],
        "brief:chooser": [{"next": "editing", "brief": "One line."}, {"next": "FINISH"}],
        "writer": ["A draft that goes on for far too long.", "Short."],
        "project:planner": [{"tasks": [{"id": "1", "executor": "doer", "task": "Do it."}]}],
        "research:plan": [Call("look_up", {"order": 7})],
        "research:reflect": ["It is a lamp. [DONE]"],
    }
    [request] = (await client.run("desk", "Refund order 42.", thread_id="swarm")).requests
    await client.approve("swarm", request.id, by="support")
    await client.result("swarm")
    yield "swarm"
    yield (await client.run("brief", "Brief me.", thread_id="nested")).thread_id
    yield (await client.run("letters", "one two three", thread_id="graph")).thread_id
    yield (await client.run("project", "Plan it.", thread_id="plan")).thread_id
    yield (await client.run("research", "What is order 7?", thread_id="reflect")).thread_id
    await client.result((await client.fork("graph", 4, "fork")).thread_id)
    yield "fork"

    provider.script = {"talker:summariser": "They talked.", "talker": "words " * 250}
    for turn in range(4):
        await client.run("chat", f"Turn {turn}.", thread_id="compacted")
    yield "compacted"

    provider.script = {"talker": [Fail(400), "Better."]}
    await client.run("chat", "Hello.", thread_id="retried")
    await client.retry("retried")
    await client.result("retried")
    yield "retried"


async def interrupted(client: handloom.Client, provider: ScriptedProvider) -> AsyncIterator[str]:
    hold = Hold()
    provider.script = {
        "greeter": [HAND_OVER],
        "clerk": [Say(calls=[Call("look_up", {"order": 7})], hold=hold), "Both are lamps."],
    }
    started = await client.start("desk", "What is order 7?", thread_id="steered")
    await asyncio.to_thread(hold.reached.wait)
    await client.start("desk", "And order 8?", thread_id="steered", if_busy="steer")
    await client.stop("steered")
    hold.release()
    await client.result("steered", started.run_id)
    yield "steered"

    provider.script = {"talker": [Say("Never finished.", hold=(hold := Hold(after=1)))]}
    await client.start("chat", "Hello.", thread_id="cancelled")
    await asyncio.to_thread(hold.reached.wait)
    await client.cancel("cancelled")
    await client.result("cancelled")
    yield "cancelled"

    provider.script = {"greeter": [HAND_OVER], "clerk": [Call("phone", {"order": 7})]}
    await client.start("desk", "Chase order 7.", thread_id="abandoned")
    await reach(client, "abandoned", facts.ToolStarted)
    await client.cancel("abandoned")
    await client.result("abandoned")
    yield "abandoned"

    provider.script = {"greeter": [HAND_OVER], "clerk": [Call("look_up", {"order": 7})]}
    await client.run("desk", "Order 7?", thread_id="over-budget", budget=NO_TOOLS)
    yield "over-budget"


async def waiting(client: handloom.Client, provider: ScriptedProvider) -> AsyncIterator[str]:
    provider.script = {
        "greeter": HAND_OVER,
        "clerk": [Call("refund", {"order": 7}), Call("ship", {"order": 7})],
        "talker": [Fail(429, retry_after=3)],
    }
    yield (await client.run("desk", "Refund order 7.", thread_id="waiting-approval")).thread_id
    yield (await client.run("desk", "Ship order 7.", thread_id="waiting-outcome")).thread_id
    yield (await client.run("interview", "Your name?", thread_id="waiting-question")).thread_id

    # Nothing hosts this team's node yet.
    await client.start("risky", "Try.", thread_id="waiting-worker")
    await reach(client, "waiting-worker", facts.RunStarted)
    await client.start("risky", "Try again.", thread_id="waiting-worker")
    yield "waiting-worker"
    await client.erase("waiting-worker")

    await client.start("chat", "Hello.", thread_id="waiting-timer")
    await reach(client, "waiting-timer", facts.Suspended)
    yield "waiting-timer"
    await client.cancel("waiting-timer")


async def patient(client: handloom.Client, provider: ScriptedProvider) -> AsyncIterator[str]:
    owned: Any = {"user": "customer-7", "labels": {"shop": "north"}}
    for thread in ("signalled", "waiting-signal"):
        await client.run("delivery", "Send order 7.", thread_id=thread, **owned)
    await client.signal("signalled", "delivered", {"at": "door"})
    await client.result("signalled")
    yield "signalled"
    yield "waiting-signal"
    await client.start("overdue", "Find order 7.", thread_id="timed-out")
    yield (await client.result("timed-out", wait=True)).thread_id

    credits = [Call("credit", {"order": 7}), Call("credit", {"order": 8})]
    provider.script = {"accounts": [credits, "Both are pending.", "Order 7 is credited."]}
    result = await client.run("office", "Credit orders 7 and 8.", thread_id="background")
    wanted, unwanted = sorted(result.pending, key=lambda request: str(request.arguments))
    await client.withdraw("background", unwanted.id, by="support")
    await client.approve("background", wanted.id, by="support")
    async for news in client.follow("background"):
        if isinstance(news, Event) and news.run != result.run_id and news.data.type == "run_ended":
            break
    yield "background"
    provider.script = {"accounts": [credits[0], "It is pending."]}
    yield (await client.run("office", "Credit order 7.", thread_id="pending")).thread_id

    provider.script = {"writer": ["A draft that goes on for far too long."]}
    await client.run("editing", "One line.", thread_id="incomplete", limits={"editing": 2})
    yield "incomplete"


async def crashed(client: handloom.Client, _: ScriptedProvider) -> AsyncIterator[str]:
    await client.start("risky", "Try.", thread_id="suspected")
    serve = ["-m", "handloom", "serve", str(DECLARED.path), f"--app={APP}", "--only=fragile"]
    for _try in range(2):
        environment = os.environ | {"SAMPLES_CRASH": "1"}
        await asyncio.to_thread(subprocess.run, [sys.executable, *serve], env=environment)
    async with handloom.serve(*TEAMS, app=APP, only=["fragile"]):
        await client.result("suspected")
    yield "suspected"


async def restored(folder: Path, provider: ScriptedProvider) -> None:
    """The server is lost during a model call, so the restored run asks before its tool."""
    hold, look_up = Hold(), Call("look_up", {"order": 7})
    provider.script = {"greeter": [HAND_OVER], "clerk": [Say("Lost.", hold=hold), look_up]}
    backup = Path(os.environ["HANDLOOM_DATA"]) / "lost.backup"
    async with handloom.connect(tenant="lost") as lost, handloom.serve(*TEAMS, **at("lost")):
        await lost.start("desk", "What is order 7?", thread_id="waiting-restored")
        await asyncio.to_thread(hold.reached.wait)
        await lost.backup(backup)
        hold.release()
        await lost.result("waiting-restored")
    async with handloom.connect(tenant="found") as found:
        await found.restore(backup)
        async with handloom.serve(*TEAMS, **at("found")):
            await save(found, (await found.result("waiting-restored")).thread_id, folder)


async def adopted(folder: Path, provider: ScriptedProvider) -> None:
    """One release asks for an approval and is gone, so the next one makes the call."""
    provider.script = {"greeter": [HAND_OVER], "clerk": [Call("refund", {"order": 7}), "Refunded."]}
    async with handloom.connect(tenant="deploys") as client:
        async with handloom.serve(DECLARED.module.desk, **at("deploys")):
            [request] = (await client.run("desk", "Refund order 7.", thread_id="adopted")).requests
        async with handloom.serve(*TEAMS, **at("deploys")):
            await client.approve("adopted", request.id, by="support")
            await save(client, (await client.result("adopted")).thread_id, folder)


def at(tenant: str) -> dict[str, Any]:
    return {"app": APP, "tenant": tenant}


async def save(client: handloom.Client, thread: str, folder: Path) -> None:
    """Writes the thread's export, and a digest of the prompt of each of its model calls."""
    if (path := folder / f"{thread}.jsonl").exists():
        return
    await client.export(thread, path)
    path.chmod(0o644)
    index = folder / "prompts.json"
    digests = json.loads(index.read_text()) if index.exists() else {}
    digests[thread] = await prompt_digests(client, thread)
    index.write_text(json.dumps(digests, indent=2, sort_keys=True) + "\n")


async def prompt_digests(client: handloom.Client, thread: str) -> dict[str, str]:
    """By position. A prompt is stored as references, so its wording must never drift."""
    digests = {}
    async for event in client.events(thread):
        if isinstance(event.data, facts.ModelStarted):
            call = await client.prompt(thread, event.position)
            said = [
                (m.role, m.content, m.call_id, [(c.id, c.name, c.arguments) for c in m.calls])
                for m in call.messages
            ]
            prompt = json.dumps([call.instructions, call.tools, call.output, said], sort_keys=True)
            digests[str(event.position)] = hashlib.sha256(prompt.encode()).hexdigest()[:16]
    return digests


async def record(folder: Path, provider: ScriptedProvider) -> None:
    others = [name for name in DECLARED.app.services() if name != "fragile"]
    async with handloom.connect() as client, handloom.serve(*TEAMS, app=APP, only=others):
        for story in (finished, interrupted, waiting, patient, crashed):
            async for thread in story(client, provider):
                provider.verify()
                await save(client, thread, folder)
        # An erased thread cannot be exported. Its tombstone is all that there is.
        [tombstone] = [event async for event in client.events("waiting-worker")]
        if not (path := folder / "tombstone.json").exists():
            path.write_bytes(tombstone.encode() + b"\n")
        for story_with_own_tenants in (restored, adopted):
            await story_with_own_tenants(folder, provider)
            provider.verify()


if __name__ == "__main__":
    target = Path(sys.argv[1]) if sys.argv[1:] else HERE / f"format-{FORMAT}"
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as data, ScriptedProvider() as scripted:
        for name in [name for name in os.environ if name.startswith(("NATS_", "HANDLOOM_"))]:
            del os.environ[name]
        os.environ.update(scripted.env, HANDLOOM_DATA=data, HANDLOOM_LEASE="1")
        asyncio.run(record(target, scripted))
