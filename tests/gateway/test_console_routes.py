from handloom.testing import Call
from tests.gateway.hosting import caller, token_for
from tests.gateway.teams import cashier


async def rendered(http, text):
    response = await http.post("/markdown", json={"texts": [text]})
    assert response.status_code == 200, response.text
    return response.json()[0]


async def test_html_links_and_images_stay_as_written(http):
    text = "<b>a</b> [b](/c) ![d](/e) <http://127.0.0.1/f> [g]\n[g]: /h"
    [paragraph] = await rendered(http, text)
    assert "".join(paragraph["children"]) == text


async def test_markdown_grows_no_faster_than_its_text(http):
    for text in ("*" * 2000 + "a" + "*" * 2000, "> " * 2000 + "*" * 200 + "a" + "*" * 200):
        assert len(str(await rendered(http, text))) < 3 * len(text)
    [sparse] = await rendered(http, "|a" * 250 + "\n" + "|-" * 250 + "\n" + "b\n" * 250)
    assert sparse["tag"] == "p"
    refused = await http.post("/markdown", json={"texts": ["a" * 100_001] * 2})
    assert (refused.status_code, "200,000 characters" in refused.text) == (400, True)


async def test_only_those_who_were_asked_see_how_a_request_ended(gateway, run, client, provider):
    provider.script = {"cashier": [Call("refund", {"amount": 9})]}
    result = await run(cashier([], approver="finance"), "Refund me.", thread_id="t", user="alice")
    path = f"/threads/t/requests/{result.requests[0].id}"

    async def seen_by(*person):
        async with caller(gateway, token_for(*person)) as http:
            return await http.get(path)

    card = {"task": "Refund me.", "user": "alice", "ending": None, "by": "", "said": ""}
    assert (await seen_by("fay", "finance")).json() == card
    await client.cancel("t")
    await client.result("t", wait=True)
    assert (await seen_by("fay", "finance")).json() == card | {"ending": "lapsed"}
    for person in (["alice"], ["lee", "legal"]):
        assert (await seen_by(*person)).status_code == 404
