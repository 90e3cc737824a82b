"""The client, the projector, the terminal and the console's stream, on one stored thread."""

from handloom.cli.terminal.transcript import spent
from handloom.projector import projecting
from handloom_contracts import facts
from handloom_contracts.messages import Usage
from tests.gateway.hosting import gateway, http, listening
from tests.projector.logs import Script, spec
from tests.views.given import ONE_CALL, said

__all__ = ["gateway", "http"]


async def updates_until(frames, position):
    updates = []
    while not updates or updates[-1]["event"]["position"] < position:
        if (frame := await anext(frames)).name == "updates":
            updates += frame.data
    return updates


async def test_after_a_takeover_all_count_the_lost_call(client, http):
    calling = facts.ModelStarted(model="m", provider="p")
    script = Script("t").request("Begin.", spec()).step(calling).step(calling)
    await script.step(facts.Replied(message=said("Done."), usage=ONE_CALL)).store(client.bus)
    expected = "completed", ONE_CALL + Usage(model_calls=1, unpriced_calls=1)

    result = await client.result("t")
    async with projecting(client.bus):
        [thread], [run] = (await client.threads()).items, await client.runs("t")
    async with listening(http, "/threads/t/transcript") as frames:
        overview = (await updates_until(frames, len(script.events)))[-1]["update"]["overview"]

    assert [(each.status, each.usage) for each in (result, thread, run)] == [expected] * 3
    assert (overview["status"], Usage(**overview["usage"])) == expected
    assert spent(result.usage) == "2 model calls · 10 tokens in, 0 out · $0.5000 and 1 unpriced"


async def test_the_consoles_stream_resumes_and_goes_on_live(client, http):
    script = await Script("t").request("Begin.", spec(turns=3)).reply("One.").store(client.bus)
    had = len(script.events)
    await script.reply("Two.").store(client.bus)
    async with listening(http, f"/threads/t/transcript?after={had}") as frames:
        updates = await updates_until(frames, len(script.events))
        await script.reply("Three.").store(client.bus)
        updates += await updates_until(frames, len(script.events))
    contents = [item["content"] for each in updates for item in each["update"]["items"]]
    assert [each.get("text", each["kind"]) for each in contents] == ["Two.", "Three.", "end"]
    assert (await http.get("/threads/absent/transcript")).status_code == 404
