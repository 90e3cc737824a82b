"""The console with other programs: Firefox, an OpenID provider and Jaeger."""

import shutil

import httpx2
import pytest
from playwright.async_api import expect

from handloom.projector import projecting
from tests.browser.driving import button, refunds_the_task, visit
from tests.gateway.hosting import TOKEN, hosted, printed
from tests.gateway.teams import cashier
from tests.oidc.launcher import CLIENT_ID, start_provider
from tests.support.ports import free_port
from tests.support.servers import ROOT
from tests.support.waiting import until
from tests.system.jaeger import running_jaeger


class WebDriver:
    """The few commands of the W3C protocol that the main path needs. It finds by XPath."""

    def __init__(self, http):
        self._http, self._session = http, ""

    async def send(self, method, path, **body):
        address = f"/session{self._session}{path}"
        response = await self._http.request(
            method, address, json=body if method == "POST" else None
        )
        assert response.is_success, response.text
        return response.json()["value"]

    async def begin(self, **capabilities):
        session = await self.send("POST", "", capabilities={"alwaysMatch": capabilities})
        self._session = f"/{session['sessionId']}"

    async def find(self, xpath):
        [element] = (await self.send("POST", "/element", using="xpath", value=xpath)).values()
        return f"/element/{element}"

    async def click(self, label):
        usable = f"[normalize-space()='{label}'][not(@disabled or @aria-disabled)]"
        await self.send("POST", f"{await self.find(f'(//button | //a){usable}')}/click")

    async def type(self, xpath, text):
        element = await self.find(xpath)
        await self.send("POST", f"{element}/clear")
        await self.send("POST", f"{element}/value", text=text)


@pytest.fixture
async def firefox(processes):
    binary, port = shutil.which("firefox-esr"), free_port()
    assert binary, "This test needs `firefox-esr` on the PATH."
    flags = [f"--port={port}", f"--websocket-port={free_port()}"]
    driver = processes.start(*flags, program=[ROOT / ".tools/geckodriver/bin/geckodriver"])
    await printed(driver, "Listening")
    # Firefox's own services must not look anything up, or connect anywhere.
    offline = {"network.dns.disabled": True, "network.proxy.type": 0}
    options = {"binary": binary, "args": ["-headless"], "prefs": offline}
    address = f"http://127.0.0.1:{port}"
    async with httpx2.AsyncClient(base_url=address, timeout=100, trust_env=False) as http:
        browser = WebDriver(http)
        await browser.begin(timeouts={"implicit": 30_000}, **{"moz:firefoxOptions": options})
        yield browser
        await browser.send("DELETE", "")


async def test_the_main_path_in_firefox(firefox, gateway, client, serve, provider):
    provider.script = lambda request: "**Paid.**" if request.results else refunds_the_task(request)
    await serve(cashier(paid := []))
    async with projecting(client.bus):
        await firefox.send("POST", "/url", url=f"{gateway}/#token={TOKEN}")
        await firefox.click("New task")
        await firefox.type("//dialog//textarea", f"Refund {2**53 + 1}")
        await firefox.click("Start")
        await firefox.find(f"//*[@class='request']//pre[contains(., '{2**53 + 1}')]")
        await firefox.click("Inbox1")
        await firefox.find("//h1[.='Inbox']")
        await firefox.click("Edit")
        await firefox.type("//label[.='amount']/input", str(2**53 + 3))
        await firefox.send("POST", "/refresh")
        await firefox.click("Approve")
        await firefox.find("//*[@role='status'][.='Approved by gateway, as edited']")
        await firefox.send("POST", "/back")
        await firefox.find("//article//strong[.='Paid.']")
        await firefox.click("Fork from here")
        await firefox.find("//header[contains(., 'fork of')]")
        await firefox.click("Costs")
        await firefox.find("//figure[contains(., '2 model calls')]")
    assert paid == [2**53 + 3]


async def test_signs_in_at_the_provider_with_a_role(page, client, processes, run, provider):
    provider.script = refunds_the_task
    await run(cashier(paid := [], approver="finance"), "Refund 5", thread_id="t")
    port = free_port()
    roles = {"fay": ["finance"], "olga": ["operator"]}
    issuer = await start_provider(processes, redirects=[f"http://127.0.0.1:{port}/"], roles=roles)
    settings = issuer.settings | {"console_client_id": CLIENT_ID}

    async def sign_in(name):
        await button(page, "Continue with 127.0.0.1").click()
        await page.get_by_label("Name").fill(name)
        await button(page, "Sign in").click()
        await expect(page.locator("nav")).to_contain_text(f"{name} · {roles[name][0]}")

    async with hosted(client, port, **settings) as url, projecting(client.bus):
        page.origins.append(url)
        page.elsewhere.append(issuer.issuer)
        await page.goto(f"{url}/?code=made-up&state=made-up")
        await expect(page.get_by_role("alert")).to_contain_text("did not begin in this tab")
        await visit(page, "/threads/t")
        await sign_in("olga")
        await expect(page.locator(".request")).to_contain_text("This waits for finance.")
        assert page.url == f"{url}/#/threads/t"

        await button(page, "Sign out").click()
        await sign_in("fay")
        await expect(page.locator("nav a")).to_have_text(["Inbox1"])
        await button(page, "Approve").click()
        await expect(page.get_by_role("status")).to_have_text("Approved by fay")
    await client.result("t")
    assert paid == [5]


async def test_the_trace_link_opens_the_run_in_jaeger(page, client, processes):
    with running_jaeger() as jaeger:
        file = processes.write("from handloom import node\n@node\ndef greeter(ctx): return 'Hi.'")
        await processes.serve(file, **jaeger.environment)
        await client.run("greeter", "Hello.", thread_id="t")
        await until(lambda: jaeger.get("traces?service=greeter")["data"])
        async with hosted(client, jaeger_url=jaeger.url) as url:
            page.origins.append(url)
            await page.goto(f"{url}/#token={TOKEN}")
            await expect(page.locator("nav")).to_be_visible()
            await visit(page, "/threads/t")
            async with page.context.expect_page() as opening:
                await page.get_by_role("link", name="Trace").click()
            spans = (await opening.value).locator(".span-name")
            await expect(spans.first).to_contain_text("greeter")
