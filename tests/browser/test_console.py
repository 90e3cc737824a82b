import re

from playwright.async_api import expect

import handloom
from handloom import Agent, Context, Human, RoundRobin, Supervisor, TextMention, node, tool
from handloom.testing import Call, Fail, Hold, Say
from tests.browser.driving import button, status, visit
from tests.gateway.hosting import READ_TOKEN, TOKEN, hosted
from tests.gateway.teams import cashier, counting, echo


async def test_starts_streams_reloads_approves_and_forks(console, serve, provider, client):
    hold, refund = Hold(after=3), Call("refund", {"amount": 2**53 + 1})
    provider.script = {
        "cashier": [
            Say("I will refund that now.", [refund], hold=hold),
            "Refunded.",
            "Not refunded.",
        ]
    }
    await serve(cashier(paid := []))
    await expect(console.get_by_text("No threads yet")).to_be_visible()
    await console.keyboard.press("n")
    await expect(button(console, "Start")).to_be_enabled()
    await console.keyboard.type("Refund me.\n")

    reply = console.locator(".reply").first
    await expect(reply).to_contain_text("gpt-6-luna")
    await expect(console.locator(".node.active .name")).to_have_text("cashier")
    await expect(console.locator(".why")).to_contain_text("cashier is calling gpt-6-luna")
    await console.reload()
    await expect(status(console)).to_have_text("running")
    hold.release()
    await expect(reply.locator(".prose")).to_have_text("I will refund that now.")
    await expect(console.locator(".request")).to_contain_text(str(2**53 + 1))
    await expect(status(console)).to_have_text("waiting")
    paused_at = await console.get_by_label("Position").input_value()

    await button(console, "Edit").click()
    await button(console, "Approve").click()
    await expect(status(console)).to_have_text("completed")
    await expect(console.locator(".reply .prose")).to_have_text(
        ["I will refund that now.", "Refunded."]
    )
    assert paid == [2**53 + 1]

    original = await console.locator("h1").inner_text()
    await console.get_by_label("Position").fill(paused_at)
    await expect(status(console)).to_have_text("waiting")
    await expect(console.locator(".reply")).to_have_count(1)
    await button(console, "Fork from here").click()
    await expect(console.locator(".title-bar")).to_contain_text(f"fork of {original}")
    await expect(console.locator(".request")).to_contain_text(f"is a fork of {original}")
    await console.get_by_label("A reason, if you reject").fill("Too much.")
    await button(console, "Reject").click()
    await expect(console.locator(".reply .prose").last).to_have_text("Not refunded.")
    assert (paid, (await client.result(original)).output) == ([2**53 + 1], "Refunded.")


async def test_shows_text_as_it_is_written_and_replaces_an_abandoned_reply(console, run, provider):
    hold = Hold(after=3)
    cut = Say("One two 🧵 three", hold=hold, error_after=4)
    provider.script = {"writer": ["Ready.", cut, "A **second** try."]}
    await run(Agent("writer", "gpt-6-luna"), thread_id="t")
    await visit(console, "/threads/t")
    await expect(console.locator(".reply")).to_have_count(1)
    await console.get_by_label("Message").fill("Count.")
    await console.keyboard.press("Enter")
    await expect(console.locator(".reply[aria-busy=true] .prose")).to_have_text("One two 🧵")
    hold.release()
    await expect(console.locator(".reply .prose")).to_have_text(["Ready.", "A second try."])
    await expect(console.locator(".reply strong")).to_have_text("second")


async def test_markup_is_text_everywhere_and_loads_nothing(console, run, provider, gateway):
    bait = f"{gateway}/bait"
    markup = f"<img src={bait}><script>f()</script> ![a]({bait}) [b](/bait)"

    @tool(approval=True)
    def fetch(page: str) -> str:
        """Fetches a page."""
        return markup

    provider.script = {"reader": [Say(markup, [Call("fetch", {"page": markup})]), f"**{markup}**"]}
    await run(
        Agent("reader", "gpt-6-luna", description=markup, tools=[fetch]), markup, thread_id=markup
    )

    async def shows_as_text(*selectors):
        for selector in selectors:
            await expect(console.locator(selector).last).to_contain_text(markup)
        assert await console.locator("main :is(img, script, a[href*='/bait'])").count() == 0

    await shows_as_text("td .title", "td .sub")
    await console.keyboard.press("i")
    await shows_as_text(".request pre", ".request a")
    await console.locator(".request a").click()
    await button(console, "Approve").click()
    await expect(status(console)).to_have_text("completed")
    await console.locator(".call summary").click()
    await expect(console.locator(".call pre")).to_have_count(2)
    await shows_as_text("h1", ".task", ".reply", ".call pre", ".graph")
    await console.get_by_role("tab", name="Events").click()
    await shows_as_text(".detail")
    assert not [request for request in console.requested if request.url.startswith(bait)]


async def test_folds_nested_teams_and_draws_the_timeline(console, run, provider):
    @node
    def critic(ctx: Context) -> str:
        return "APPROVE"

    draft = "# Plan\n\n1. `one`\n2. *two*\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```\n**raw**\n```"
    provider.script = {"boss:chooser": [{"next": "editing"}, {"next": "FINISH"}], "writer": [draft]}
    members = [Agent("writer", "gpt-6-luna"), critic]
    editing = RoundRobin("editing", members, stop=TextMention("APPROVE"), description="Edits.")
    await run(Supervisor("boss", "gpt-6-luna", [editing]), thread_id="..")
    await console.locator("td a").click()

    answer = console.locator(".answer")
    await expect(answer.locator("h4, li, td, pre")).to_have_text(
        ["Plan", "one", "two", "1", "2", "**raw**"]
    )
    await expect(console.locator(".reply")).to_have_count(0)
    await console.locator(".team summary").press("Enter")
    await expect(console.locator(".team .reply header b")).to_have_text(["writer", "critic"])
    await console.get_by_role("tab", name="Timeline").click()
    await expect(console.locator(".lane .title")).to_have_text(["boss:chooser", "writer", "critic"])
    await console.locator(".lane", has_text="writer").locator(".bar.model").click()
    await expect(console.locator(".node.active .name")).to_have_text("writer")


async def test_answers_from_the_inbox_retries_and_filters(console, run, provider, client):
    provider.script = {"writer": [Fail(401), "Back."]}
    await run(Human("person"), "Which city?", thread_id="asks")
    await run(Agent("writer", "gpt-6-luna"), thread_id="fails")
    await console.keyboard.press("i")
    await console.get_by_label("Your answer").fill("Oslo")
    await console.keyboard.press("Enter")
    await expect(console.get_by_text("Nothing needs you")).to_be_visible()
    assert (await client.result("asks")).output == "Oslo"

    await console.keyboard.press("t")
    await console.get_by_label("Status").select_option("failed")
    await expect(console.locator("td .sub")).to_have_text(["fails"])
    await console.locator("td a").click()
    await button(console, "Retry").click()
    await expect(status(console)).to_have_text("completed")
    await client.erase("fails")
    await expect(console.locator("main")).to_have_text(re.compile("This thread is not here"))


async def test_keeps_a_queued_message_apart_and_shows_an_edit(console, run, provider, client):
    provider.script = {"cashier": [Call("refund", {"amount": 900}), "Refunded.", "Welcome."]}
    await run(cashier(paid := []), "Refund me.", thread_id="t")
    await client.start("cashier", "Thanks.", thread_id="t")
    await visit(console, "/threads/t")
    await expect(console.locator(".task").last.locator(".badge")).to_have_text("queued")
    await button(console, "Edit").click()
    await console.get_by_label("amount").fill("9")
    await button(console, "Approve").click()
    await expect(console.locator(".task, .reply .prose")).to_have_text(
        ["Refund me.", "Refunded.", "Thanks.", "Welcome."]
    )
    await expect(console.locator(".call .preview")).to_have_text('{"amount":9}')
    assert paid == [9]


async def test_retries_an_incomplete_run_with_a_higher_limit(console, run):
    @node
    def poller(ctx: Context) -> str:
        return "Ready." if len(ctx.messages) == 5 else "Not yet."

    await run(RoundRobin("polling", [poller], stop=TextMention("Ready"), max_turns=2))
    await console.get_by_label("Status").select_option("incomplete")
    await console.locator("td a").click()
    await expect(status(console)).to_have_text("incomplete")
    await expect(console.get_by_label("Turns for polling")).to_have_value("4")
    await console.get_by_label("Turns for polling").fill("5")
    await button(console, "Retry").click()
    await expect(status(console)).to_have_text("completed")
    await expect(console.locator(".reply .prose")).to_have_text([*["Not yet."] * 4, "Ready."])


async def test_says_why_a_run_waits_and_shows_the_backlog(console, client):
    async with handloom.serve(echo):
        pass
    await client.start("echo", "Anyone?", thread_id="t")
    await console.keyboard.press("a")
    await expect(console.locator("tbody tr")).to_contain_text("offline")
    await visit(console, "/threads/t")
    await expect(console.locator(".why")).to_contain_text("No worker of app 'echo' is live")
    await button(console, "Cancel").click()
    await expect(status(console)).to_have_text("cancelled")


async def test_signs_in_and_a_read_only_token_is_offered_no_action(page, gateway, client, run):
    client.bus.settings = client.bus.settings.model_copy(
        update={"jaeger_url": f"{gateway}/jaeger/"}
    )
    await run(Human("person"), thread_id="t", traceparent=f"00-{'a' * 32}-{'b' * 16}-01")
    await page.goto(f"{gateway}/#/threads/t")
    await page.get_by_label("Token").fill(TOKEN[:-1])
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_have_text("That token was refused.")
    await page.get_by_label("Token").fill(READ_TOKEN)
    await page.keyboard.press("Enter")

    await expect(page.locator(".request")).to_be_visible()
    await expect(page.locator("main").get_by_role("button")).to_have_text(["Latest", "Export"])
    trace = page.get_by_role("link", name="Trace")
    await expect(trace).to_have_attribute("href", f"{gateway}/jaeger/trace/{'a' * 32}")
    await page.keyboard.press("t")
    await expect(page.get_by_role("alert")).to_contain_text("handloom projector")


async def test_a_thread_of_10_000_events_keeps_the_page_small(console, run):
    await run(counting(10_000), thread_id="long")
    await visit(console, "/threads/long")
    await expect(console.locator(".reply .prose").last).to_have_text("Turn 10000.")
    await console.get_by_label("Position").fill("5003")
    await expect(console.locator(".reply .prose").last).to_have_text("Turn 5001.")
    for tab, drawn in (("Timeline", ".track .bar"), ("Events", ".event[aria-current]")):
        await console.get_by_role("tab", name=tab).click()
        await expect(console.locator(drawn).first).to_be_visible()
    await expect(console.locator(".detail")).to_contain_text('"position": 5003')
    assert await console.locator("*").count() < 3000


async def test_resumes_when_the_gateway_comes_back(page, client, run):
    await run(echo, "Before.", thread_id="t")
    async with hosted(client) as url:
        page.origins.append(url)
        await page.goto(f"{url}/#token={TOKEN}")
        await expect(page.locator("nav")).to_be_visible()
        await visit(page, "/threads/t")
        await expect(page.locator(".reply")).to_have_count(1)
    await expect(page.get_by_role("alert")).to_contain_text("The connection was lost")
    await run(echo, "Meanwhile.", thread_id="t")
    async with hosted(client, int(url.rpartition(":")[2])):
        await expect(page.locator(".reply .prose")).to_have_text(["Before.", "Meanwhile."])
        await expect(page.get_by_role("alert")).to_have_count(0)
