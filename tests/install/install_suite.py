"""Handloom as a user gets it: in a new venv outside the checkout, with the `server` extra."""

import json
import os
import re
import sys
from urllib.parse import quote

import httpx2
import pytest

from tests.containers.compose import start
from tests.containers.engine import output
from tests.support.servers import ROOT
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(900)

CONSOLE = ROOT / "services/handloom/gateway/console"


@pytest.fixture(scope="module", params=["wheel", "git"])
def handloom(request, tmp_path_factory):
    """The installed command."""
    folder = tmp_path_factory.mktemp(request.param)
    output(sys.executable, "-m", "venv", folder / "venv")
    pip = folder / "venv/bin/pip"
    url = f"git+file://localhost{quote(str(ROOT))}"
    if request.param == "wheel":
        output(pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
        url = next(folder.glob("*.whl")).as_uri()
    output(pip, "install", f"handloom[server] @ {url}", cwd=folder)
    return folder / "venv/bin/handloom"


@pytest.fixture(autouse=True)
def _no_other_python(monkeypatch, tmp_path):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PATH", os.defpath)
    monkeypatch.chdir(tmp_path)


def test_demo(handloom):
    result = json.loads(output(handloom, "demo", "--json"))
    assert result["status"] == "completed"
    assert re.findall(r"\d+\.\d", result["output"]) == ["6.1", "44.6"]


async def test_dev_serves_the_console_and_runs_the_starter(handloom, processes):
    output(handloom, "init")
    dev = processes.start("dev", "team.py", "--scripted", "--port=0", program=[handloom])
    link = await until(lambda: re.search(r"Console: (\S+)/#token=(\w+)", dev.log.read_text()))
    headers = {"Authorization": f"Bearer {link[2]}"}
    async with httpx2.AsyncClient(
        base_url=f"{link[1]}/v1", headers=headers, timeout=60, trust_env=False
    ) as gateway:
        page = (await gateway.get(link[1])).raise_for_status().text
        assets = re.findall(r'(?:src|href)="/?(console/[^"]+)"', page)
        assert assets, "the page loads no script or style"
        committed = output("git", "-C", CONSOLE, "ls-tree", "-r", "--name-only", "HEAD").split()
        for asset in (*assets, *(f"console/{name}" for name in committed)):
            (await gateway.get(f"{link[1]}/{asset}")).raise_for_status()

        async def served():
            return (await gateway.get("/teams")).raise_for_status().json()

        await until(served)
        run = await start(gateway, "support", "Where is order 1042?")
        assert "shipped on Monday" in (await gateway.get(run)).json()["output"]
    dev.terminate()
    assert dev.wait(60) == 0


def test_deploy_finds_where_handloom_came_from(handloom, tmp_path):
    output(handloom, "init")
    output(handloom, "deploy", "compose", "team.py")
    [wheel] = (tmp_path / "deploy").glob("handloom-*.whl")
    assert f"file:///project/deploy/{wheel.name}" in (tmp_path / "deploy/Dockerfile").read_text()
