import json
from datetime import UTC, datetime, timedelta

import pytest

import handloom
from handloom import Agent, NotFoundError, UnavailableError, UsageError, node, tool
from handloom.projector import rebuild
from handloom.testing import Call
from tests.gateway.hosting import caller, hosted, token_for
from tests.projector.logs import Script, everything, finished, spec


async def ids(client, **query):
    return [thread.thread_id for thread in (await client.threads(**query)).items]


async def test_a_real_run_is_listed_and_a_rebuild_calls_nothing(run, client, provider, projector):
    paid = []

    @tool(approval=True)
    def pay(memo: str) -> str:
        """Pays."""
        paid.append(memo)
        return "paid"

    memo = "m" * 50_000
    provider.script = {"clerk": [Call("pay", {"memo": memo}), "All\npaid."]}
    await run(Agent("clerk", "gpt-6-luna", tools=[pay]), "Pay  the\nbill.", thread_id="a.b *")

    [thread] = (await client.threads(status="waiting")).items
    assert (thread.thread_id, thread.team, thread.title) == ("a.b *", "clerk", "Pay the bill.")
    [request] = (await client.inbox()).items
    assert [request] == await client.requests("a.b *")
    assert request.arguments == {"memo": memo}

    await client.approve("a.b *", request.id)
    result = await client.result("a.b *")
    before = [thread], runs, inbox = await everything(client)
    assert (thread.status, thread.stop_reason) == ("completed", result.stop_reason)
    assert (thread.output, thread.usage, inbox) == ("All paid.", result.usage, [])
    assert [(r.run_id, r.usage) for r in runs["a.b *"]] == [(result.run_id, result.usage)]

    await rebuild(client.bus)
    assert await everything(client) == before
    assert (len(provider.requests), len(paid)) == (2, 1)


async def test_large_tasks_and_outputs_are_shortened(run, client, projector):
    @node
    def repeat(ctx):
        return ctx.task

    await run(repeat, "long " * 20_000)
    [thread] = (await client.threads()).items
    assert (thread.title, thread.output) == (("long " * 24)[:119] + "…", ("long " * 48)[:239] + "…")


async def test_pages_miss_and_repeat_nothing_while_threads_change(client, projector):
    scripts = [await finished(client.bus, f"t{n}") for n in range(5)]
    first = await client.threads(limit=3)
    await finished(client.bus, "newer")
    await scripts[0].request("Again.", spec()).store(client.bus)
    rest = await client.threads(limit=2, cursor=first.cursor)
    assert [t.thread_id for t in first.items + rest.items] == ["t4", "t3", "t2", "t1", "t0"]
    assert rest.cursor is None


async def test_filters_combine(client, projector):
    now = datetime.now(UTC)
    old = now - timedelta(days=9)
    await finished(client.bus, "old", "Refund one", team="desk", now=old)
    await finished(client.bus, "new", "Refund two")
    await Script("stuck", old).request("Refund three", spec("desk")).ask("?").store(client.bus)

    assert await ids(client, team="desk") == ["stuck", "old"]
    assert await ids(client, status="completed", team="desk", search="refund") == ["old"]
    assert await ids(client, finished_before=now - timedelta(days=1)) == ["old"]
    assert await ids(client, search="STUCK") == ["stuck"]


async def test_search_text_stays_text(client, projector):
    texts = ["100%", "a_b", "it's", '"x" OR y*', "back\\slash", "'; DROP TABLE threads; --", "\0z"]
    for number, text in enumerate([*texts, "Straße ÉTÉ"]):
        await finished(client.bus, f"t{number}", f"About {text}.")
    for number, text in enumerate([*texts, "STRASSE été"]):
        assert await ids(client, search=text) == [f"t{number}"]
    assert (await ids(client, search="%"), await ids(client, search="_")) == (["t0"], ["t1"])


async def test_search_finds_words_of_any_message_in_any_order(client, projector):
    script = Script("t").request(f"{'Padding. ' * 40} grinder", spec()).reply("请退款给我 Αθηνάς")
    await script.store(client.bus)
    await finished(client.bus, "other", "A grinder.")
    for search in ("退款 grinder", "ΑΘΗΝΑΣ   退款", "grinder padding"):
        assert await ids(client, search=search) == ["t"]
    assert await ids(client, search="grinder kettle") == []

    async with hosted(client) as url, caller(url, token_for("alice")) as alice:
        async with handloom.serve(gossip):
            await client.run(gossip, "Hello.", user="alice")
        for search, count in (("hello", 1), ("fraudster", 0)):
            assert len(await ids(client, search=search)) == 1
            page = (await alice.get("/threads", params={"search": search})).json()
            assert len(page["items"]) == count


@handloom.node
def gossip(ctx):
    return "A fraudster?"


async def test_search_works_in_any_script_and_case(client, projector):
    found_by = {
        "Οδός Αθηνάς": "ΟΔΟΣ",
        "ВОЗВРАТ ДЕНЕГ": "возврат",
        "İstanbul'da ılık": "istanbul'da ILIK",
        "cafe\u0301 noir": "CAF\u00c9",
        "ＡＢＣ ｶﾞｲﾄﾞ": "abc ガイド",
        "请退款给我": "退款",
        "مُحَمَّد": "محمد",
        "שָׁלוֹם": "שלום",
        "환불 요청": "환불",
        "काम": "काम",
        "कम": "कम",
    }
    for number, title in enumerate(found_by):
        await finished(client.bus, f"t{number}", title)
    for number, search in enumerate(found_by.values()):
        assert await ids(client, search=search) == [f"t{number}"]
    assert await ids(client, search="화") == await ids(client, search="カ") == []


async def test_forks_are_found_through_an_erased_fork(client, projector):
    await finished(client.bus, "root")
    await client.fork("root", new_thread_id="child")
    await client.fork("child", new_thread_id="grandchild")
    assert [f.thread_id for f in await client.forks("root")] == ["grandchild", "child"]
    await client.erase("child")
    assert [f.thread_id for f in await client.forks("root")] == ["grandchild"]


async def test_an_inbox_too_large_for_one_message_comes_in_pages(client, projector):
    for number in range(5):
        await Script(f"t{number}").request("Go.", spec()).ask("?" * 250_000).store(client.bus)
    found = (page := await client.inbox()).items
    while page.cursor:
        found += (page := await client.inbox(cursor=page.cursor)).items
    assert [request.thread_id for request in found] == [f"t{n}" for n in range(5)]


async def test_bad_queries_are_refused_by_name(client, projector):
    for name, value in [("limit", 0), ("cursor", "1 OR 1"), ("status", "x"), ("search", "x" * 999)]:
        with pytest.raises(UsageError, match=name):
            await client.threads(**{name: value})
    with pytest.raises(UsageError, match="search"):
        await client.threads(search="\ud800")
    with pytest.raises(NotFoundError, match="no thread 'absent'"):
        await client.runs("absent")

    async def ask(name, body):
        subject = client.bus.subjects.under("query", name)
        return json.loads((await client.bus.nats.request(subject, body, 30)).data)

    assert await ask("threads", b"") == {"items": [], "cursor": None}
    assert (await ask("threads", b"{"))["error"] == "UsageError"
    assert "threads, runs, latest_runs, inbox" in (await ask("other", b"{}"))["message"]


async def test_says_so_when_no_projector_is_live(client):
    with pytest.raises(UnavailableError, match="handloom projector"):
        await client.threads()
