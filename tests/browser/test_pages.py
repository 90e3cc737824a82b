"""Prompts, owners, releases, signals, pending calls, schedules, memory, costs and erasing."""

import json

from playwright.async_api import expect

from handloom import Agent, Context, Schedule, Usage, Wait, node
from handloom.testing import Call
from tests.browser.driving import button, status, visit
from tests.gateway.teams import cashier, echo


async def test_shows_each_calls_prompt_and_raw_reply(console, run, provider):
    provider.script = {"cashier": [Call("refund", {"amount": 9})]}
    await run(cashier([]), "Refund me.", thread_id="t")
    await visit(console, "/threads/t")
    await console.get_by_role("tab", name="Calls").click()
    await button(console, "Prompt").click()
    await expect(console.locator("dialog pre")).to_contain_text(
        ["You are cashier.", "Refund me.", '"name": "refund"', "Refunds an order.", "gpt-6-luna"]
    )


async def test_filters_by_owner_and_label_and_edits_memory(console, run, client):
    await run(echo, "Hers.", user="alice", labels={"plan": "pro"})
    await run(echo, "Also hers.", user="alice")
    await run(echo, "His.", user="bob", labels={"plan": "pro"})
    await client.memory_put("alice", "language", "French")
    await console.get_by_label("Owner").fill("alice")
    await console.get_by_label("Label").fill("plan=pro")
    await expect(console.locator("td a")).to_have_text(["Hers."])
    await console.locator("td a").click()
    await expect(console.locator(".facts")).to_contain_text("plan=pro")

    await console.locator(".facts").get_by_role("link", name="Memory").click()
    await button(console, "Edit").click()
    await console.get_by_label("Value").fill('"Greek"')
    await button(console, "Save").click()
    await expect(console.locator("td .value")).to_have_text("Greek")
    await button(console, "Forget…").click()
    await button(console, "Forget").click()
    await expect(console.get_by_text("Nothing is remembered")).to_be_visible()
    assert await client.memory_search("alice") == []


async def test_promotes_an_earlier_release(console, serve, client, monkeypatch):
    for name in ("v1", "v2"):
        monkeypatch.setenv("HANDLOOM_RELEASE", name)
        await serve(echo)
    await visit(console, "/releases")
    await expect(console.locator("td[data-label=Status]")).to_have_text(["current", "not current"])
    await button(console.locator("tr", has_text="v1"), "Promote").click()
    await button(console.locator("dialog"), "Promote").click()
    await expect(console.locator("td[data-label=Status]")).to_have_text(["not current", "current"])
    assert [each.name for each in await client.releases() if each.current] == ["v1"]


async def test_sends_a_signal(console, run, client):
    await run(Wait("delivered"), thread_id="t")
    await visit(console, "/threads/t")
    await button(console, "Send a signal").click()
    await expect(console.get_by_label("Name")).to_have_value("delivered")
    await console.get_by_label("Data").fill('"At the door."')
    await button(console.locator("dialog"), "Send").click()
    await expect(status(console)).to_have_text("completed")
    assert (await client.result("t")).output == "At the door."


async def test_withdraws_a_pending_call(console, run, client, provider):
    provider.script = {"cashier": [Call("refund", {"amount": 9}), "I have asked."]}
    await run(cashier([], background=True), thread_id="t")
    await visit(console, "/threads/t")
    await button(console, "Withdraw").click()
    await expect(console.get_by_role("status")).to_have_text("Withdrawn by gateway")
    assert await client.requests("t") == []


async def test_pauses_and_runs_a_schedule(console, serve, client):
    await serve(echo, schedules=[Schedule(echo, "0 2 1 1 *", task="Sum up the year.")])
    await visit(console, "/schedules")
    await button(console, "Pause").click()
    await expect(console.locator("td .badge")).to_have_text("paused")
    await expect(button(console, "Pause")).to_be_focused()
    assert [each.paused for each in await client.schedules()] == [True]
    await button(console, "Run now").click()
    await expect(console.locator(".reply .prose")).to_have_text("Sum up the year.")


async def test_charts_costs_and_never_shows_an_unpriced_call_as_free(console, run, provider):
    @node
    def translate(ctx: Context) -> str:
        ctx.report(Usage(model_calls=1, cost=2.5), model="translator")
        return "Bonjour."

    provider.script = {"writer": ["Written."]}
    await run(translate, labels={"plan": "pro"})
    await run(Agent("writer", "openai:a-model-with-no-price"))
    await visit(console, "/costs")
    await expect(console.locator(".total")).to_have_text("≥ $2.50")
    await expect(console.locator("td[data-label=Cost]")).to_have_text(["$2.50", "unpriced"])
    await expect(console.locator(".day .unpriced")).to_have_count(1)
    assert (await console.locator(".day [data-rank='0']").bounding_box())["height"] > 100
    await console.get_by_label("Or by label").fill("plan")
    await expect(console.locator("td .title")).to_have_text(["pro", "(none)"])


async def test_exports_and_erases_after_a_confirmation(console, run, client):
    await run(echo, "A secret.", thread_id="t")
    await client.fork("t", None, "copy")
    await visit(console, "/threads/t")
    async with console.expect_download() as saving:
        await button(console, "Export").click()
    lines = (await (await saving.value).path()).read_text().splitlines()
    assert "A secret." in json.dumps([json.loads(line) for line in lines])

    await button(console, "Erase…").click()
    await expect(button(console, "Erase for good")).to_be_disabled()
    await console.keyboard.type("erase")
    await button(console, "Erase for good").click()
    await expect(console.locator("dialog").get_by_role("link")).to_have_text("copy")
    assert [thread.thread_id for thread in (await client.threads()).items] == ["copy"]
