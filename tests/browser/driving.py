"""What the console's tests do to a page, and the teams that several of them use."""

from handloom import END, Context, Graph, Send, node
from handloom.testing import Call


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def status(page):
    return page.locator(".title-bar .badge")


async def visit(page, address):
    await page.evaluate("address => { location.hash = address }", address)


async def middle(locator):
    box = await locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def press(page, clicks=1):
    """Clicks where the mouse is, without moving it. `clicks=2` is a double click's second."""
    await page.mouse.down(click_count=clicks)
    await page.mouse.up(click_count=clicks)


def refunds_the_task(request):
    """A script for a cashier whose task ends with the amount."""
    if request.results:
        return "Done."
    return Call("refund", {"amount": int(request.last.text.split()[-1])})


def fan_out(size, failing):
    @node
    def split(ctx: Context) -> str:
        return "Splitting."

    @node
    def check(ctx: Context) -> str:
        if ctx.input == f"invoice-{failing}":
            raise ValueError("It does not add up.")
        return "It adds up."

    def each(ctx: Context) -> list[Send]:
        return [Send(check, f"invoice-{number}") for number in range(size)]

    return Graph("audit", [split, check]).route(split, each, [check, END])
