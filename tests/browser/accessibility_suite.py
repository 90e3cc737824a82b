"""axe-core on every view, in both themes, at a desk's width and a phone's."""

import pytest

from tests.browser.tour import WIDTHS, tour
from tests.support.servers import ROOT

AXE = ROOT / ".tools/axe/node_modules/axe-core/axe.min.js"


@pytest.mark.timeout(300)
@pytest.mark.parametrize("width", WIDTHS.values(), ids=WIDTHS.keys())
async def test_every_view(console, client, serve, provider, width):
    await console.set_viewport_size({"width": width, "height": 860})
    await console.evaluate(AXE.read_text())
    found = []
    async for name in tour(console, client, serve, provider):
        for theme in ("light", "dark"):
            await console.emulate_media(color_scheme=theme, reduced_motion="reduce")
            report = await console.evaluate(
                "axe.run({preload: false, resultTypes: ['violations']})"
            )
            found += [
                f"{name}, {theme}: {rule['id']} at {each['target']}: {each['failureSummary']}"
                for rule in report["violations"]
                for each in rule["nodes"]
            ]
        if await console.locator("main").evaluate("main => main.scrollWidth > main.clientWidth"):
            found.append(f"{name} is wider than the window")
    assert not found, "\n".join(found)
