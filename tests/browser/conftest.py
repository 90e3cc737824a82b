"""Real Chromium, against a gateway, a projector and workers in this process."""

import shutil

import pytest
from playwright.async_api import async_playwright, expect

from handloom.projector import projecting
from tests.gateway.hosting import TOKEN, gateway

__all__ = ["gateway"]

# Chromium's own services must not look anything up either.
_OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

expect.set_options(timeout=30_000)


@pytest.fixture
async def page(gateway):
    """The test fails if a script throws, or the page asks for anything but the gateway's own.

    A test adds other gateways to `page.origins`, and sites that it visits to `page.elsewhere`.
    """
    chromium = shutil.which("chromium")
    assert chromium, "These tests need `chromium` on the PATH."
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)
        page = await browser.new_page(viewport={"width": 1360, "height": 860})
        faults, page.requested, page.origins = [], [], [gateway]
        page.elsewhere = []
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: page.requested.append(request))
        yield page
        await browser.close()
    assert not faults
    for request in page.requested:
        referer = request.headers.get("referer", "")
        if any(each.startswith(tuple(page.elsewhere)) for each in (request.url, referer)):
            continue
        assert request.url.startswith(tuple(f"{origin}/" for origin in page.origins))
        assert TOKEN not in request.url
        assert not referer


@pytest.fixture
async def console(page, gateway, client):
    """The page, signed in through the link that `dev` prints."""
    async with projecting(client.bus):
        await page.goto(f"{gateway}/#token={TOKEN}")
        await expect(page.get_by_role("heading", name="Threads", exact=True)).to_be_visible()
        yield page
