import os
from urllib.parse import quote

import pytest

from handloom import Agent, Context, File, Graph, Wait, node, tool
from handloom.testing import Call
from handloom_contracts import facts
from tests.gateway.hosting import caller, hosted, token_for

SHEET = File("ventes été.xlsx", os.urandom(200_000))
PAGE = File("page.html", "<script>alert(1)</script>")


@tool(read_only=True)
def report(ctx: Context) -> list:
    """Make the report."""
    ctx.progress("Read 40 of 90 pages.")
    return ["Sales rose.", SHEET, PAGE]


analyst = Agent("analyst", "gpt-6-luna", tools=[report])
SCRIPT = {"analyst": [Call("report", {}), lambda request: request.results[0]]}


async def test_a_tools_files_reach_the_result_and_only_their_names_the_model(run, client, provider):
    provider.script = SCRIPT
    result = await run(analyst)
    assert result.files == [SHEET, PAGE]
    assert result.output.startswith("Sales rose.\n")
    assert SHEET.name in result.output
    assert len(str(provider.requests[-1].body)) < 5000
    assert await client.file(result.thread_id, SHEET.id) == SHEET
    heard = [getattr(news, "data", None) async for news in client.stream(result.thread_id)]
    assert facts.Progressed(text="Read 40 of 90 pages.") in heard


async def test_a_functions_file_is_named_to_the_next_agent(run, provider):
    draw = node(name="draw")(lambda ctx: {"chart": PAGE, "rows": 3})
    reader = Agent("reader", "gpt-6-luna")
    provider.script = {"reader": ["Seen."]}
    result = await run(Graph("team", [draw, reader]).edge(draw, reader))
    assert (result.files, result.outputs["draw"]) == ([PAGE], [{"chart": "page.html", "rows": 3}])
    sent = str(provider.requests[0].body)
    assert "page.html" in sent
    assert PAGE.base64 not in sent


@pytest.mark.parametrize("name", ["", "../x", "a\\b", "a\r\nb", "x" * 256])
def test_a_files_name_has_no_folder_or_control_character(name):
    with pytest.raises(ValueError, match="name"):
        File(name, b"")


async def test_a_file_downloads_safely_and_only_for_its_owner_and_staff(run, client, provider):
    provider.script = SCRIPT
    files = f"/threads/{(await run(analyst, user='alice')).thread_id}/files"
    async with hosted(client) as url:
        async with caller(url, token_for("alice")) as alice:
            sheet, page = [await alice.get(f"{files}/{each.id}") for each in (SHEET, PAGE)]
            assert (await alice.get(f"{files}/other")).status_code == 404
        for token, status in (token_for("bob"), 404), (token_for("vi", "viewer"), 200), ("", 401):
            async with caller(url, token) as other:
                assert (await other.get(f"{files}/{PAGE.id}")).status_code == status
    assert sheet.content == SHEET.content
    assert sheet.headers["content-disposition"].endswith(quote(SHEET.name))
    assert page.headers["content-disposition"].startswith("attachment;")
    assert page.headers["x-content-type-options"] == "nosniff"
    assert "sandbox" in page.headers["content-security-policy"]


@tool(background=True)
def refund() -> str:
    """Refund the order."""
    return "refunded"


async def test_a_user_may_withdraw_their_call_but_not_signal(run, client, provider):
    provider.script = {"clerk": [Call("refund", {}), "Asked."]}
    clerk, wait = Agent("clerk", "gpt-6-luna", tools=[refund]), Wait("paid")
    result = await run(Graph("team", [clerk, wait]).edge(clerk, wait), user="alice")
    assert (result.stop_reason, result.requests) == ("signal", [])
    signals, paid = f"/threads/{result.thread_id}/signals", {"name": "paid", "data": 5}
    withdraw = f"/threads/{result.thread_id}/requests/{result.pending[0].id}/withdraw"
    async with (
        hosted(client) as url,
        caller(url, token_for("alice")) as alice,
        caller(url, token_for("bob")) as bob,
        caller(url) as operator,
    ):
        statuses = [(await who.post(withdraw)).status_code for who in (bob, alice, alice)]
        assert statuses == [404, 204, 409]
        assert (await alice.post(signals, json=paid)).status_code == 403
        assert (await operator.post(signals, json=paid)).json()["run_id"] == result.run_id
        assert (await client.result(result.thread_id)).output == 5


@pytest.mark.slow
async def test_the_terminal_shows_progress_files_and_waits(tenant, processes):
    processes.write(
        """
        from handloom import File, Graph, Wait, node

        @node
        def pack(ctx):
            ctx.progress("Half packed.")
            return File("label.txt", "To: Alice")

        team = Graph("order", [pack, Wait("delivered")]).edge(pack, "delivered")
        """
    )
    await processes.serve("team.py")
    ran = processes.run("submit", "order", "Send it.", "--thread", "t")
    assert ran.returncode == 3, ran.stderr
    assert "Half packed." in ran.stdout
    assert "handloom signal t delivered" in ran.stdout
    assert processes.run("download", "t", File("label.txt", "To: Alice").id).returncode == 0
    assert (processes.folder / "label.txt").read_text() == "To: Alice"
    assert "has the signal" in processes.run("signal", "t", "delivered", "[1]", "--data").stdout
    assert "not pending" in processes.run("withdraw", "t", "other").stderr
