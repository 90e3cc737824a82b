"""Takes the manual's picture, and one of each view in build/screenshots: make screenshots."""

import pytest

from tests.browser.tour import WIDTHS, tour
from tests.support.servers import ROOT


@pytest.fixture(autouse=True)
def _jaeger(tenant, monkeypatch):
    monkeypatch.setenv("HANDLOOM_JAEGER_URL", "http://127.0.0.1:16686")
    monkeypatch.setenv("HANDLOOM_TENANT", "default")


async def test_screenshots(console, client, serve, provider):
    async def shoot(path):
        await console.screenshot(path=ROOT / path, animations="disabled")

    async for name in tour(console, client, serve, provider):
        for size, theme in (("phone", "dark"), ("desk", "light")):
            await console.set_viewport_size({"width": WIDTHS[size], "height": 860})
            await console.emulate_media(color_scheme=theme)
            await shoot(f"build/screenshots/{size}/{name}.png")
        if name == "approval":
            await shoot("docs/images/console.png")
