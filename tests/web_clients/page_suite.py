"""The support desk's page in Chromium, with a real OpenID provider and all three departments."""

import json
import runpy
import shutil

import pytest
from playwright.async_api import async_playwright, expect
from starlette.staticfiles import StaticFiles

from handloom.testing import Hold, Say
from handloom.testing.provider.loopback import serving
from tests.gateway.hosting import caller, hosted
from tests.oidc.launcher import AUDIENCE, CLIENT_ID, start_provider
from tests.support.servers import ROOT

DESK = ROOT / "docs/examples/support_desk"
OWNERS = {
    "triage": "front_desk",
    "shipping": "shipping",
    "clerk": "billing",
    "treasurer": "billing",
}

expect.set_options(timeout=30_000)


@pytest.fixture
async def page():
    chromium = shutil.which("chromium")
    assert chromium, "This test needs `chromium` on the PATH."
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=offline)
        page, faults = await browser.new_page(viewport={"width": 720, "height": 640}), []
        page.on("pageerror", faults.append)
        yield page
        await browser.close()
    assert not faults


@pytest.fixture
async def held(serve, provider, monkeypatch):
    """Serves the departments. The reply about the parcel stops half way until this is released."""
    projects, hold = {}, Hold(after=2)
    for name in ("billing", "shipping", "front_desk"):
        monkeypatch.setenv(f"{name.upper()}_API_KEY", "a-key-for-the-scripted-provider")
        project = projects[name] = runpy.run_path(DESK / name / "team.py")
        await serve(project["team"], app=project["HANDLOOM_APP"])

    def script(request):
        answer = projects[OWNERS[request.agent]]["script"](request)
        return Say(answer, hold=hold) if answer == "Your parcel is on the van." else answer

    provider.script = script
    return hold


async def test_a_customer_signs_in_chats_reloads_and_hears_back(
    page, held, client, processes, tmp_path
):
    async def say(text):
        await page.get_by_label("Message").fill(text)
        await page.get_by_role("button", name="Send").click()

    site = shutil.copytree(DESK / "web", tmp_path / "web")
    with serving(StaticFiles(directory=site, html=True), 0) as origin:
        issuer = await start_provider(
            processes, redirects=[f"{origin}/"], roles={"fay": ["finance"]}
        )
        options = {"public_teams": ("support",), "cors_origins": (origin,), **issuer.settings}
        async with hosted(client, **options) as url:
            signing_in = {"issuer": issuer.issuer, "clientId": CLIENT_ID, "audience": AUDIENCE}
            settings = {"gateway": url, "team": "support", **signing_in}
            (site / "settings.json").write_text(json.dumps(settings))
            await page.goto(f"{origin}/")
            await page.get_by_role("button", name="Sign in").click()
            await page.locator("input[name=login]").fill("alice")
            await page.get_by_role("button").click()

            lines, said = page.get_by_role("listitem"), ["Where is <b>order 1043</b>?"]
            await say(said[0])
            await expect(lines).to_have_text([*said, "Your parcel"])
            await page.reload()
            await expect(lines).to_have_text([*said, "Your parcel"])
            held.release()
            await expect(lines).to_have_text(said := [*said, "Your parcel is on the van."])

            await say(refund := "Order 1042 came broken. Please refund it.")
            await expect(page.get_by_role("status")).to_contain_text("member of staff")
            await page.screenshot(path=tmp_path / "waiting.png")
            async with caller(url, await issuer.token_for("alice")) as alice:
                thread_id = (await alice.get("/threads/support")).json()["thread_id"]
            [request] = await client.requests(thread_id)
            async with caller(url, await issuer.token_for("fay")) as finance:
                approval = await finance.post(f"/threads/{thread_id}/requests/{request.id}/approve")
                approval.raise_for_status()
            await expect(lines).to_have_text([*said, refund, "Your refund is on its way."])
            await expect(page.get_by_role("status")).to_be_hidden()
