"""The generated stacks, under the real `docker-compose` and `kubectl`."""

import asyncio
import json
import re
import shutil

import kubernetes_validate
import pytest
import yaml
from dotenv import dotenv_values

from handloom.cli import demo_team
from handloom.cli.deploy.variables import GATEWAY_SETTINGS, OF_APP, OF_PLATFORM
from handloom.cli.deploy.writing import complete_secrets
from tests.containers.bank import script
from tests.containers.compose import Compose, start
from tests.containers.engine import TOOLS, output
from tests.support.servers import ROOT, until_status
from tests.support.waiting import until
from tests.telemetry.collector import Collector

pytestmark = pytest.mark.timeout(1800)

RUNS = 100


async def test_the_shipped_stack_finishes_a_run_through_the_gateway(engine, tmp_path):
    stack = Compose(engine, ROOT / "deploy", tmp_path, "compose.scripted.yaml")
    with Collector() as collector:
        async with stack.up(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url) as gateway:
            result = (await gateway.get(await start(gateway, "mission", demo_team.TASK))).json()
            assert result["status"] == "completed"
            assert re.findall(r"\d+\.\d", result["output"]) == ["6.1", "44.6"]
            [thread] = (await gateway.get("/threads")).json()["items"]
            assert thread["status"] == "completed"

            for name in stack.services.keys() - {"nats", "provider"}:
                [details] = json.loads(engine("inspect", stack.container(name)))
                engine("exec", details["Id"], *details["Config"]["Healthcheck"]["Test"][1:])
            agents = {"mission", "researcher", "analyst", "writer"}
            await until(lambda: agents <= {span.service for span in collector.spans})
        assert not collector.bodies["/v1/metrics"]


async def test_a_rolling_restart_fails_no_run_and_repeats_no_call(
    engine, shop, provider, bank, tmp_path
):
    provider.script = script
    stack = Compose(engine, shop, tmp_path, "compose.cluster.yaml")
    assert len(stack.services) == 7
    async with stack.up(**provider.env, BANK=bank.url, OTEL_SDK_DISABLED="true") as gateway:
        runs = {f"order-{n}": await start(gateway, "shop", f"order-{n}") for n in range(RUNS)}

        for name in sorted(stack.services):
            # Every run is inside its tool call, and the first two turns are the two agents'.
            await until(lambda: len(bank.held) == RUNS, 180)
            container = stack.container(name)
            stopping = asyncio.create_task(asyncio.to_thread(stack, "stop", name))
            if name.startswith("agent-"):
                await until_status(stack.port(name), 503)
            else:
                await asyncio.wait([stopping])
            bank.release()
            await stopping
            assert engine("inspect", "--format={{.State.ExitCode}}", container).strip() == "0"
            await asyncio.to_thread(stack, "start", name)
            await stack.ready(name)

        await until(lambda: len(bank.held) == RUNS, 180)
        bank.settle()
        results = [(await gateway.get(path)).json() for path in runs.values()]
        turns = len(stack.services) + 1
        assert {(r["status"], r["output"]) for r in results} == {("completed", f"SETTLED {turns}")}
        assert bank.charges == {(order, n + 1): 1 for order in runs for n in range(turns)}
        listed = await gateway.get("/threads", params={"status": "completed", "limit": RUNS})
        assert len(listed.json()["items"]) == RUNS


def test_kustomize_builds_manifests_that_fit_the_schemas(tmp_path):
    folder = shutil.copytree(
        ROOT / "deploy", tmp_path / "deploy", ignore=shutil.ignore_patterns("*.env")
    )
    keys = [f"{provider}_API_KEY" for provider in ("OPENAI", "ANTHROPIC", "GEMINI", "DEEPSEEK")]
    complete_secrets(folder / ".env", [*OF_PLATFORM, *OF_APP], keys)
    built = output(TOOLS / "compose/bin/kubectl", "kustomize", folder)
    objects = list(yaml.safe_load_all(built))
    for each in objects:
        kubernetes_validate.validate(each, "1.34", strict=True)
        assert each["kind"] == "Namespace" or each["metadata"]["namespace"] == "demo"

    [secret] = (each for each in objects if each["kind"] == "Secret")
    assert secret["data"].keys() == dotenv_values(folder / ".env").keys()
    referenced = set(re.findall(r"secretKeyRef:\s+key: (\S+)\s+name: (\S+)", built))
    keys = [*secret["data"], *GATEWAY_SETTINGS]
    assert referenced == {(key, secret["metadata"]["name"]) for key in keys}
