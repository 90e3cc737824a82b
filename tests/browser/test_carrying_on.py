"""The page keeps its place, its drafts and its focus, and says when it is out of date."""

import asyncio
import signal

from playwright.async_api import expect

from handloom import Human
from tests.browser.driving import button, status, visit
from tests.gateway.hosting import TOKEN, printed, spawn
from tests.gateway.teams import echo


async def test_filters_and_the_page_are_in_the_address(console, serve, client):
    await serve(echo)
    await asyncio.gather(*(client.run("echo", f"Refund {n}", user="alice") for n in range(52)))
    await client.run("echo", "Other")
    await console.get_by_label("Search").fill("refund")
    await console.get_by_label("Team").select_option("echo")
    await button(console, "Next").click()
    rows = console.locator("td a")
    await expect(rows).to_have_count(2)
    titles = await rows.all_inner_texts()
    await rows.first.click()
    await expect(status(console)).to_have_text("completed")
    for comeback in (console.go_back, console.reload):
        await comeback()
        await expect(rows).to_have_text(titles)
        await expect(console.get_by_label("Search")).to_have_value("refund")
        await expect(console.get_by_label("Team")).to_have_value("echo")
    await button(console, "Previous").click()
    await expect(rows).to_have_count(50)


async def test_finds_words_of_a_later_message_in_any_order_until_erased(console, run, client):
    await run(echo, "Hello.", thread_id="t")
    await run(echo, "The grinder came broken. 请退款给我", thread_id="t")
    await run(echo, "A broken kettle.")
    await expect(console.locator("td a")).to_have_count(2)
    await console.get_by_label("Search").fill("退款 BROKEN grinder")
    await expect(console.locator("td a")).to_have_text(["Hello."])
    await client.erase("t")
    await expect(console.get_by_text("No thread matches")).to_be_visible()
    files = [path for path in client.settings.data.rglob("*") if path.is_file()]
    kept = b"".join(path.read_bytes() for path in files if "nats" not in path.parts)
    assert (b"kettle" in kept, b"grinder" in kept) == (True, False)


async def test_warns_while_the_gateway_hangs(page, processes, run):
    await run(echo, "Before.", thread_id="t")
    gateway = await spawn(processes)
    page.origins.append(gateway.url)
    await page.goto(f"{gateway.url}/#token={TOKEN}")
    await expect(page.locator("nav")).to_be_visible()
    await visit(page, "/threads/t")
    await expect(page.locator(".reply")).to_have_count(1)
    gateway.send_signal(signal.SIGSTOP)
    await expect(page.get_by_role("alert")).to_contain_text("The connection was lost")
    await run(echo, "Meanwhile.", thread_id="t")
    gateway.send_signal(signal.SIGCONT)
    await expect(page.locator(".reply .prose")).to_have_text(["Before.", "Meanwhile."])
    await expect(page.get_by_role("alert")).to_have_count(0)


async def test_carries_on_when_dev_restarts(page, processes):
    file = processes.write("from handloom import node\n@node\ndef team(ctx): return 'Yes.'")
    first = processes.start("dev", file, "--remote", "--port=0")
    link, url, port = (await printed(first, r"Console: ((\S+:(\d+))/#token=\S+)")).groups()
    await printed(first, "Ready")
    page.origins.append(url)
    await page.goto(link)
    await button(page, "New task").click()
    await expect(button(page, "Start")).to_be_enabled()
    await page.keyboard.type("Hello.\n")
    await page.get_by_label("Message").fill("Still there?")
    first.terminate()
    await asyncio.to_thread(first.wait)
    await expect(page.get_by_role("alert")).to_contain_text("The connection was lost")

    await printed(processes.start("dev", file, "--remote", f"--port={port}"), "Ready")
    await page.get_by_label("Message").press("Enter")
    await expect(page.locator(".task")).to_have_text(["Hello.", "Still there?"])


async def test_an_old_link_or_a_lost_network_signs_nobody_out(console, gateway, run):
    await run(echo, thread_id="t")
    await visit(console, "/threads/t")
    await console.get_by_label("Message").fill("A draft")
    async with console.expect_response(lambda response: response.status == 401):
        await console.goto(f"{gateway}/#token=an-old-one")
    await expect(console.get_by_label("Message")).to_have_value("A draft")

    await console.route("**/v1/**", lambda route: route.abort())
    await console.reload()
    await expect(console.get_by_role("alert")).to_contain_text("Trying again")
    await console.unroute("**/v1/**")
    await expect(console.get_by_label("Message")).to_have_value("A draft")
    await visit(console, "/threads/cut-sho%E2%8")
    await expect(console.get_by_text("This thread is not here")).to_be_visible()


async def test_works_with_the_keyboard_alone_and_keeps_the_focus(console, run, client):
    async def tab_to(locator):
        await expect(locator).to_be_visible()
        for _ in range(40):
            await console.keyboard.press("Tab")
            if await locator.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"Tab does not reach {locator}")

    await run(Human("person"), "Which city?", thread_id="t")
    link = console.get_by_role("link", name="Which city?")
    await tab_to(link)
    await client.cancel("t")
    await client.run("person", "Which town?", thread_id="t")
    await run(echo, "A newer thread.")
    await expect(console.locator("td a")).to_have_count(2)
    await expect(link).to_be_focused()

    await console.keyboard.press("Enter")
    await tab_to(console.get_by_label("Your answer"))
    await console.keyboard.type("Oslo\n")
    await expect(console.get_by_role("status")).to_be_focused()
    await tab_to(console.get_by_role("tab", name="Conversation"))
    await console.keyboard.press("ArrowRight")
    await expect(console.locator(".timeline")).to_be_visible()


async def test_titles_and_the_slider_have_room_on_a_phone(console, run):
    await console.set_viewport_size({"width": 390, "height": 800})
    await run(echo, "Order 1042 arrived broken, twice.", thread_id="order-1042-second-complaint")
    fits = "element => element.scrollWidth <= element.clientWidth"
    assert await console.locator("td a").evaluate(fits)
    await console.locator("td a").click()
    await expect(status(console)).to_have_text("completed")
    assert await console.locator("h1").evaluate(fits)
    assert (await console.get_by_label("Position").bounding_box())["width"] >= 90
