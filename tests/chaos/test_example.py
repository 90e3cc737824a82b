import runpy

from tests.chaos.fleet import EXAMPLES


async def test_the_refund_desk_plays_its_own_script(run, client, provider, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.delenv("OFFICE_URL", raising=False)
    desk = runpy.run_path(EXAMPLES / "refund_desk.py")
    provider.script = desk["script"]

    [request] = (await run(desk["team"], desk["task"], thread_id="t")).requests
    assert (request.tool, request.arguments) == ("refund", {"order": "1042", "cents": 4200})
    await client.approve("t", request.id)
    assert (await client.result("t")).output == "Order 1042 is settled."
    assert len({request.api for request in provider.requests}) == 4
