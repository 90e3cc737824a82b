"""The example projects, each installed in a venv of its own, with a real Jaeger."""

import asyncio
import secrets
import shutil
import sys

import httpx2
import pytest

from handloom.signing import new_private_key, public_key_of
from tests.containers.engine import TOOLS, output
from tests.remotes.support_desk import EXAMPLE, PROJECTS, SIGN_IN, converse, script
from tests.support.ports import free_ports
from tests.support.servers import ROOT, until_status
from tests.support.waiting import until
from tests.system.jaeger import running_jaeger
from tests.telemetry.collector import outline

pytestmark = pytest.mark.timeout(900)

PIP = sys.executable, "-m", "pip"
_TENACITY = "from importlib.metadata import version; print(version('tenacity'))"


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    """Each project's folder, with its venv in it."""
    wheels = tmp_path_factory.mktemp("wheels")
    output(*PIP, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", wheels, ROOT)
    [wheel] = wheels.iterdir()
    offline = "--no-index", "--no-compile", f"--find-links={TOOLS / 'containers/wheels'}"
    folders = {}
    for name in PROJECTS:
        folder = folders[name] = tmp_path_factory.mktemp(name) / name
        shutil.copytree(EXAMPLE / name, folder, ignore=shutil.ignore_patterns(".*"))
        output(sys.executable, "-m", "venv", "--without-pip", folder / ".venv")
        packages = f"{wheel}[openai]", folder, "opentelemetry-exporter-zipkin-json"
        output(*PIP, "--python", folder / ".venv", "install", *offline, *packages)
    return folders


def test_two_projects_have_versions_of_one_library_that_cannot_live_together(projects):
    pythons = [projects[name] / ".venv/bin/python" for name in ("billing", "shipping")]
    assert [output(python, "-Ic", _TENACITY).strip() for python in pythons] == ["8.2.3", "9.1.4"]


async def test_one_conversation_crosses_them_and_a_run_is_one_trace(
    projects, tenant, provider, processes, monkeypatch
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    provider.script = script()
    key, token = new_private_key(), secrets.token_hex(16)
    port, *probes = free_ports(4)
    with running_jaeger() as jaeger:
        for folder, probe in zip(projects.values(), probes, strict=True):
            processes.start(
                *("serve", folder / "team.py", f"--health-port={probe}"),
                program=[folder / ".venv/bin/handloom"],
                HANDLOOM_ANSWER_PUBLIC_KEYS=public_key_of(key),
                **jaeger.environment,
            )
        secret = {"HANDLOOM_TOKEN": token, "HANDLOOM_ANSWER_PRIVATE_KEY": key}
        processes.start("gateway", f"--port={port}", **secret, **SIGN_IN, **jaeger.environment)
        await asyncio.gather(*(until_status(each, 200, seconds=180) for each in (port, *probes)))
        async with httpx2.AsyncClient(
            base_url=f"http://127.0.0.1:{port}/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=120,
            trust_env=False,
        ) as gateway:
            first, *_ = await converse(gateway)

        chat = "chat gpt-6-luna"
        expected = [
            "invoke_workflow support",
            "  invoke_agent triage",
            f"    {chat}",
            "    execute_tool transfer_to_billing",
            "  invoke_workflow billing",
            "    invoke_agent clerk",
            f"      {chat}",
            "      execute_tool treasurer",
            "        invoke_agent treasurer",
            f"          {chat}",
            "          wait approval",
            "          execute_tool refund",
            f"          {chat}",
            f"      {chat}",
            "      execute_tool transfer_to_triage",
            "  invoke_agent triage",
            f"    {chat}",
        ]
        trace = first["traceparent"].split("-")[1]
        await until(lambda: len(jaeger.spans(trace)) >= len(expected))
        assert outline(jaeger.spans(trace)) == expected
