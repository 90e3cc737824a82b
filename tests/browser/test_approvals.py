"""No control changes its meaning under the pointer, and nothing is paid unseen."""

import asyncio
import re
from datetime import datetime, timedelta
from typing import Literal

import pytest
from playwright.async_api import expect

from handloom import Agent, tool
from handloom.testing import Call, Fail, Hold, Say
from tests.browser.driving import button, middle, press, refunds_the_task, status, visit
from tests.gateway.hosting import token_for
from tests.gateway.teams import cashier, echo


@pytest.fixture
async def paid(serve, provider):
    provider.script = refunds_the_task
    await serve(cashier(paid := []))
    return paid


async def ask(client, *amounts):
    for amount in amounts:
        await client.run("cashier", f"Refund {amount}", thread_id=f"t{amount}", user="alice")


async def test_a_double_click_gives_one_answer_and_the_card_stays(console, client, paid):
    await ask(client, 10, 9000)
    await visit(console, "/inbox")
    cards = console.locator(".request")
    await expect(cards.first).to_contain_text(re.compile("Refund 10.*User alice.*Asked just now"))
    second, place = await cards.last.bounding_box(), await middle(button(cards.first, "Approve"))

    await console.mouse.click(*place)
    await expect(cards.first.get_by_role("status")).to_have_text("Approved by gateway")
    await press(console, clicks=2)
    await console.mouse.click(*place)
    await client.result("t10")
    assert await cards.last.bounding_box() == second
    assert (paid, len(await client.requests("t9000"))) == ([10], 1)

    await button(console, "Clear answered").click()
    await expect(cards).to_have_count(1)


@pytest.mark.parametrize("place", ["/inbox", "/threads/t"])
async def test_a_card_that_another_answers_stays_under_the_pointer(
    console, run, client, provider, place
):
    calls = [Call("refund", {"amount": amount}) for amount in (10, 9000)]
    provider.script = {"cashier": [Say(calls=calls), "Done."]}
    await run(cashier(paid := []), thread_id="t")
    await visit(console, place)
    await expect(button(console, "Approve")).to_have_count(2)
    small, large = (console.locator(".request", has_text=f": {n}") for n in (10, 9000))
    await button(small, "Approve").hover()
    before = await large.bounding_box()

    [first] = [each for each in await client.requests("t") if each.arguments["amount"] == 10]
    await client.reject("t", first.id, by="bo", reason="Paid already.")
    await expect(small.get_by_role("status")).to_have_text("Rejected by bo: Paid already.")
    await press(console)
    assert await large.bounding_box() == before
    assert (paid, len(await client.requests("t"))) == ([], 1)


async def test_a_button_that_arrives_under_a_resting_pointer_needs_a_look(console, client, paid):
    await ask(client, 10)
    await visit(console, "/inbox")
    await button(console, "Approve").click()
    await expect(console.get_by_role("status")).to_be_visible()
    await ask(client, 9000)
    await button(console, "Clear answered").press("Enter")
    await expect(button(console, "Approve")).to_be_visible()
    await press(console)
    await expect(console.get_by_role("alert")).to_contain_text("changed under the pointer")
    assert len(await client.requests("t9000")) == 1


async def test_a_double_click_retries_once_and_forks_once(console, run, client, provider):
    hold = Hold()
    provider.script = {"writer": [Fail(401), Say("Back.", hold=hold)]}
    await run(Agent("writer", "gpt-6-luna"), thread_id="t")
    await visit(console, "/threads/t")
    await expect(status(console)).to_have_text("failed")
    place = await middle(button(console, "Retry"))
    await console.mouse.click(*place)
    await expect(status(console)).to_have_text("running")
    await console.mouse.click(*place)
    assert await middle(button(console, "Retry")) == place
    hold.release()
    await expect(status(console)).to_have_text("completed")

    await button(console, "Fork from here").click()
    await expect(console.locator(".title-bar")).to_contain_text("fork of t")
    await press(console, clicks=2)
    await button(console, "Export").focus()
    assert len([each for each in console.requested if each.url.endswith("/fork")]) == 1


async def test_rows_keep_their_order_under_the_pointer(console, run):
    await run(echo, "First.")
    titles = console.locator("td .title")
    await titles.hover()
    await run(echo, "Second.")
    await expect(titles).to_have_text(["First.", "Second."])
    await console.mouse.move(0, 0)
    await expect(titles).to_have_text(["Second.", "First."])


async def test_an_edit_and_a_draft_outlast_the_page_and_what_ran_is_shown(console, client, paid):
    await ask(client, 900)
    await visit(console, "/inbox")
    await button(console, "Edit").click()
    await console.get_by_label("amount").fill("9")
    await console.get_by_role("link", name="t900").click()
    await console.get_by_label("Message").fill("Half a thought")
    await console.go_back()
    await console.reload()
    await expect(console.get_by_label("amount")).to_have_value("9")
    await expect(console.locator(".request")).to_contain_text("Changed from 900")

    await button(console, "Approve").click()
    await expect(console.get_by_role("status")).to_have_text("Approved by gateway, as edited")
    await expect(console.locator(".request pre")).to_have_text('{ "amount": 9 }')
    await console.go_forward()
    await expect(console.get_by_label("Message")).to_have_value("Half a thought")
    await expect(console.locator(".call summary")).to_contain_text('edited{"amount":9}')
    await expect(status(console)).to_have_text("completed")
    assert paid == [9]


async def test_the_form_follows_the_schema_and_speaks_plainly(console, run, client, provider):
    sent = []

    @tool(approval=True, approval_timeout=3 * 86400)
    def ship(
        order: int, speed: Literal["slow", "fast"], tags: list[str], gift: bool = False
    ) -> str:
        """Ships an order."""
        sent.append((order, speed, tags, gift))
        return "Shipped."

    call = Call("ship", {"order": 2**53 + 1, "speed": "slow", "tags": []})
    provider.script = {"clerk": [call, "Done."]}
    await run(Agent("clerk", "gpt-6-luna", tools=[ship]), thread_id="t")
    await visit(console, "/inbox")
    due = datetime.now().astimezone() + timedelta(days=3)
    await expect(console.locator(".about")).to_contain_text(f"Expires {due:%b} {due.day}, ")

    await button(console, "Edit").click()
    await console.get_by_label("speed").select_option(label="fast")
    await console.get_by_label("gift").select_option("true")
    await console.get_by_label("tags").fill("[fragile")
    await button(console, "Approve").click()
    await expect(console.get_by_role("alert")).to_have_text(
        "tags is not valid JSON. Check its quotes, commas and brackets."
    )
    await console.get_by_label("tags").fill('["fragile"]')
    await button(console, "Approve").click()
    await expect(console.get_by_role("status")).to_contain_text("Approved")
    await client.result("t")
    assert sent == [(2**53 + 1, "fast", ["fragile"], True)]


async def test_an_emptied_last_page_gives_way_to_the_first(console, client, paid):
    await asyncio.gather(*(ask(client, amount) for amount in range(1, 52)))
    await visit(console, "/inbox")
    await button(console, "Next").click()
    await expect(console.locator(".request")).to_have_count(1)
    await button(console, "Approve").click()
    await expect(button(console, "Approve")).to_have_count(50)
    await expect(console.locator(".request").first).to_contain_text("Approved by")
    await expect(console.get_by_text("Nothing needs you")).to_have_count(0)
    assert console.url.endswith("#/inbox")


@pytest.mark.parametrize("arrives", [True, False])
async def test_an_answer_with_no_reply_shows_its_true_outcome(console, client, paid, arrives):
    async def lose(route):
        if arrives:
            await route.fetch()
        await route.abort()

    await ask(client, 10)
    await visit(console, "/inbox")
    await console.route("**/approve", lose)
    await button(console, "Approve").click()
    if arrives:
        await expect(console.get_by_role("status")).to_have_text("Approved by gateway")
        await expect(console.get_by_role("alert")).to_have_count(0)
    else:
        await expect(console.get_by_role("alert")).to_contain_text("No answer has been recorded")
        await expect(button(console, "Approve")).to_be_enabled()
    await client.result("t10")
    assert paid == ([10] if arrives else [])


async def test_an_approver_is_shown_only_what_they_may_answer(
    console, gateway, run, client, provider
):
    @tool(approval=True)
    def close(account: str) -> str:
        """Closes an account."""
        return "Closed."

    calls = [Call("close", {"account": "a"}), Call("refund", {"amount": 5})]
    provider.script = {"cashier": [*calls, "Done."]}
    team = cashier([], [close], approver="finance")
    for thread in ("staff", "finance"):
        await run(team, thread_id=thread)
    await visit(console, "/inbox?all=true")
    await expect(console.locator(".request")).to_have_count(2)

    await console.goto(f"{gateway}/#token={token_for('olga', 'operator')}")
    await expect(console.locator(".request").last).to_contain_text("This waits for finance.")
    await expect(button(console, "Approve")).to_have_count(1)

    await console.goto(f"{gateway}/#token={token_for('fay', 'finance')}")
    await expect(console.locator("nav a")).to_have_text(["Inbox1"])
    await expect(console.locator(".request code")).to_have_text(["refund"])
    await console.get_by_role("link", name="finance").click()
    await expect(console.locator("main").get_by_role("button")).to_have_text(
        ["Latest", "Edit", "Reject", "Approve"]
    )
    await button(console, "Approve").click()
    await expect(console.get_by_role("status")).to_have_text("Approved by fay")
