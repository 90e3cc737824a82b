"""Measures the console with 100,000 threads, and on one of 10,000 events: make bench-console."""

import statistics
import time

import pytest
from playwright.async_api import expect

from tests.gateway.hosting import TOKEN, caller, spawn
from tests.gateway.teams import counting
from tests.projector.logs import Script, spec
from tests.support.waiting import until

THREADS, EVENTS, TRIES = 100_000, 10_000, 21

# Milliseconds from an action until the page has drawn its effect.
TIMED = """async ([action, value, selector, text]) => {
  const slider = document.querySelector("[type=range]");
  const began = performance.now();
  if (action === "visit") location.hash = value;
  else (slider.value = value), slider.dispatchEvent(new Event("input"));
  const drawn = () => [...document.querySelectorAll(selector)].at(-1)?.textContent.includes(text);
  do await new Promise(requestAnimationFrame); while (!drawn());
  return performance.now() - began;
}"""


async def store(bus):
    model = Script("model").request("Begin.", spec()).reply("Done.").events
    for first in range(0, THREADS, 100):
        threads = [{"thread": f"t{number}"} for number in range(first, first + 100)]
        await bus.log.append([e.model_copy(update=t) for t in threads for e in model], 0)


@pytest.mark.timeout(900)
async def test_scale(page, client, processes, run):
    await run(counting(EVENTS), thread_id="long")
    await store(client.bus)
    processes.start("projector")
    gateway = await spawn(processes)
    page.origins.append(gateway.url)
    times = {}

    async with caller(gateway.url) as http:

        async def caught_up():
            return (await http.get("/threads")).is_success

        await until(caught_up, 300)
        for _ in range(TRIES):
            began = time.perf_counter()
            assert len((await http.get("/threads")).json()["items"]) == 50
            times.setdefault("GET /v1/threads", []).append(1000 * (time.perf_counter() - began))

    async def timed(name, *action):
        times.setdefault(name, []).append(await page.evaluate(TIMED, action))

    await page.goto(f"{gateway.url}/#token={TOKEN}")
    await expect(page.locator("tbody tr")).to_have_count(50)
    for _ in range(TRIES):
        await page.evaluate(TIMED, ["visit", "/inbox", ".empty", "Nothing"])
        await timed("Open the list", "visit", "/threads", "td .sub", f"t{THREADS - 50}")
    for _ in range(5):
        await page.evaluate(TIMED, ["visit", "/inbox", ".empty", "Nothing"])
        await timed("Open the long thread", "visit", "/threads/long", ".reply", f"Turn {EVENTS}.")
    for turn in range(EVENTS - 400, 0, -450):
        await timed("Move the slider", "slide", turn + 2, ".reply", f"Turn {turn}.")

    for name, taken in times.items():
        print(f"{name}: median {statistics.median(taken):.0f} ms, slowest {max(taken):.0f} ms")
