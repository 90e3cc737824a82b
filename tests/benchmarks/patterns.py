"""Each example of a pattern, through each interface, with a small task and a large one."""

import json
import secrets
import time
from functools import partial
from statistics import median
from subprocess import PIPE

import httpx2

from handloom.teams.loading import load
from handloom.testing import ScriptedProvider
from tests.benchmarks import work
from tests.benchmarks.deployment import server
from tests.benchmarks.figures import Measure
from tests.benchmarks.processes import ROOT, answers, wait_for
from tests.docs.examples import EXPECTED
from tests.support.ports import free_port


def patterns(handloom, folder, size):
    """One process serves an example's nodes, and its script answers at once."""
    port, token = free_port(), secrets.token_hex()
    bearer = {"Authorization": f"Bearer {token}"}
    padding = " " + work.message(0, "user", size.large_task_bytes)
    with (
        ScriptedProvider(record=False) as provider,
        server(folder, "ring", HANDLOOM_TOKEN=token, **provider.env) as site,
        site.command("gateway", "--port", str(port)),
        site.driver(replicas=0) as client,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}/v1", trust_env=False, timeout=60) as http,
    ):
        wait_for("the gateway", lambda: answers(port, "readyz"))
        http.headers.update(bearer)
        interfaces = {
            "Python": partial(_through_python, client),
            "HTTP": partial(_through_http, http),
            "CLI": partial(_through_cli, site),
        }
        for name in list(EXPECTED)[: size.most_patterns]:
            file = load(str(ROOT / "docs/examples" / f"{name}.py"))
            run = partial(_seconds, provider, file)
            with site.command("serve", file.path):
                client.do("call", method="deployed", team=file.team(), app=file.app.name)
                run(interfaces["Python"], "")  # warms up
                for label, extra in {"": "", f", {len(padding) // 1000} kB": padding}.items():
                    for interface, through in interfaces.items():
                        repeats = 1 if interface == "CLI" else size.repeats
                        seconds = median(run(through, extra) for _ in range(repeats))
                        measure = Measure(f"pattern_{name}", name, "ms", column=interface + label)
                        yield measure, seconds * 1000


def _seconds(provider, file, through, extra):
    provider.script = getattr(file.module, "script", None)
    seconds, result = through(file.team(), file.module.task + extra)
    provider.verify()
    reason, _, ending = EXPECTED[file.path.stem]
    found = result["status"], result["stop_reason"], str(result["output"])[-len(ending) :]
    work.expect(file.path.name, found, ("completed", reason, ending))
    return seconds


def _through_python(client, team, task):
    return client.do("call", method="result", team=team, task=task)


def _through_http(http, team, task):
    start = time.perf_counter()
    run = http.post("/runs", json={"team": team, "task": task}).raise_for_status().json()
    result = http.get(f"/threads/{run['thread_id']}/runs/{run['run_id']}").raise_for_status().json()
    return time.perf_counter() - start, result


def _through_cli(site, team, task):
    """The command's own start is included."""
    start, pipes = time.perf_counter(), {"stdin": PIPE, "stdout": PIPE, "text": True}
    with site.command("submit", team, "-", "--json", **pipes) as command:
        printed, _ = command.communicate(task, timeout=60)
    return time.perf_counter() - start, json.loads(printed)


WORKLOADS = {"patterns": patterns}
