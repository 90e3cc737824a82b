"""A thread's page says what happened, in the right place and readably."""

import re

from playwright.async_api import expect

import handloom
from handloom import Agent, Budget, Context, RoundRobin, node
from handloom.testing import Call
from tests.browser.driving import button, fan_out, status, visit
from tests.gateway.teams import cashier, echo

REPLY = r"""
| Item | Note | Region | Quantity | Price |
|---|---|---|---|--:|
| Espresso grinder | a \| b | Scandinavia | 12 | $1,299.00 |

````
```py
inner
```
````

3. three
   - nested
     - deeper

مرحبا بالعالم
"""


async def test_draws_commonmark_with_tables_on_a_phone(console, run):
    await console.set_viewport_size({"width": 390, "height": 800})
    await run(echo, REPLY, thread_id="t")
    await visit(console, "/threads/t")
    prose = console.locator(".reply .prose")
    cells = prose.locator("td")
    await expect(cells).to_have_text(
        ["Espresso grinder", "a | b", "Scandinavia", "12", "$1,299.00"]
    )
    lines = """cell => {
      const range = new Range();
      range.selectNodeContents(cell);
      return range.getClientRects().length;
    }"""
    assert await cells.last.evaluate(lines) == 1
    assert await prose.locator("pre").inner_text() == "```py\ninner\n```"
    await expect(prose.locator("ol[start='3'] ul ul li")).to_have_text("deeper")
    await expect(prose.locator("p").last).to_have_css("direction", "rtl")


async def test_show_all_is_markdown_too(console, run):
    await run(echo, "A line.\n\n" * 3000 + "**The end.**", thread_id="t")
    await visit(console, "/threads/t")
    await button(console.locator(".reply"), "Show all").click()
    await expect(console.locator(".reply strong")).to_have_text("The end.")


async def test_names_and_marks_the_member_of_a_nested_team_that_failed(console, run):
    @node
    def breaks(ctx: Context) -> str:
        raise ValueError("No ink.")

    await run(
        RoundRobin("outer", [RoundRobin("inner", [echo, breaks], max_turns=2)], max_turns=1),
        "Print it.",
        thread_id="t",
    )
    await visit(console, "/threads/t")
    await expect(console.locator(".team .preview")).to_have_text(re.compile("^breaks: .*Print it"))
    await expect(console.locator(".end")).to_contain_text("breaks was given: Print it.")
    await expect(console.locator(".node.failed .name")).to_have_text("breaks")


async def test_a_fan_out_is_one_group_that_names_its_failed_branch(console, run):
    await run(fan_out(200, failing=150), thread_id="t")
    await visit(console, "/threads/t")
    summary = console.locator(".fan-out > summary")
    await expect(summary).to_contain_text(re.compile(r"200 tasks.*\D1 failed.*151: invoice-150"))
    await expect(console.locator(".reply .prose")).to_have_text(["Splitting."])
    await expect(console.locator(".end")).to_contain_text("check was given: invoice-150")
    await expect(console.locator(".node.failed .name")).to_have_text("check")
    await summary.click()
    await expect(console.locator(".branch:has([data-status=failed])")).to_contain_text(
        "It does not add up."
    )


async def test_a_fan_out_does_not_hide_the_answer(console, run):
    await run(fan_out(3, failing=None), thread_id="t")
    await visit(console, "/threads/t")
    await expect(console.locator(".fan-out > summary")).to_contain_text("3 completed")
    await expect(console.locator(".answer")).to_contain_text("It adds up.")


async def test_retry_offers_a_budget_that_is_enough(console, run, provider):
    provider.script = {"writer": ["Written."]}
    await run(Agent("writer", "gpt-6-luna"), thread_id="t", budget=Budget(tokens=1))
    await visit(console, "/threads/t")
    await expect(console.get_by_label("Budget of tokens for writer")).to_be_visible()
    await button(console, "Retry").click()
    await expect(status(console)).to_have_text("completed")


async def test_a_fork_of_a_fork_names_each_source(console, run, client, provider):
    provider.script = {"cashier": [Call("refund", {"amount": 9})]}
    await run(cashier([]), thread_id="first")
    await client.fork("first", None, "second")
    await client.fork("second", None, "third")
    await visit(console, "/threads/third")
    await expect(console.locator(".title-bar")).to_contain_text("fork of second")
    await expect(console.locator("[data-icon=fork]")).to_have_text(
        ["Forked from first", "Forked from second"]
    )


async def test_a_stopped_app_shows_its_backlog(console, client):
    async with handloom.serve(echo):
        pass
    for _ in range(3):
        await client.start("echo", "Anyone?")
    await visit(console, "/agents")
    await expect(console.locator("td[data-label=Backlog]")).to_have_text("3")
