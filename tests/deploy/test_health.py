import asyncio
import signal

import pytest

import handloom
from handloom.cli.processes.health import Probes
from handloom.errors import UsageError
from tests.support.ports import free_port, free_ports
from tests.support.relay import Relay
from tests.support.servers import listening, start_server, status, until_status
from tests.support.waiting import until
from tests.telemetry.collector import Collector

TEAM = """
import asyncio, pathlib
from handloom import node

@node
async def patient(ctx):
    pathlib.Path("began").touch()
    while not pathlib.Path("go").exists():
        await asyncio.sleep(0.02)
    return "done"
"""


async def test_services_are_ready_only_while_they_can_take_work(processes, client, nats_url):
    ports = worker_port, _ = free_ports(2)
    async with Relay(nats_url) as relay:
        relay.cut()
        environment = {"NATS_URL": relay.url, "HANDLOOM_DRAIN": "60"}
        worker, projector = (
            processes.start(*command, f"--health-port={port}", **environment)
            for command, port in zip(
                [("serve", processes.write(TEAM)), ("projector",)], ports, strict=True
            )
        )
        for service in worker, projector:
            await until(lambda log=service.log: "Cannot reach NATS" in log.read_text())
        for change, readiness in [(relay.cut, 503), (relay.mend, 200)] * 2:
            change()
            for port in ports:
                await until_status(port, readiness)
                assert await status(port, "/healthz") == 200

        running = asyncio.create_task(client.run("patient", "Wait."))
        await until((processes.folder / "began").exists)
        worker.terminate()
        await until_status(worker_port, 503)
        assert await status(worker_port, "/healthz") == 200
        (processes.folder / "go").touch()
        assert (await running).output == "done"
        assert await asyncio.to_thread(worker.wait, 60) == 0


async def test_services_start_before_nats_and_exit_when_it_shuts_them_out(processes):
    port, *probes = free_ports(4)
    environment = {"NATS_URL": f"nats://first@127.0.0.1:{port}", "HANDLOOM_TOKEN": "x" * 12}
    services = [
        processes.start("gateway", f"--port={probes[0]}", **environment),
        processes.start("projector", f"--health-port={probes[1]}", **environment),
        processes.start("serve", processes.write(TEAM), "--health-port", probes[2], **environment),
    ]
    await until(lambda: all("Cannot reach NATS" in each.log.read_text() for each in services))
    configuration = "jetstream { store_dir: store }\nauthorization { token: first }"
    server = await listening(start_server(processes, port, configuration))
    for probe in probes:
        await until_status(probe, 200)

    server.configuration.write_text(configuration.replace("first", "second"))
    server.send_signal(signal.SIGHUP)
    for service in services:
        assert await asyncio.to_thread(service.wait, 60) == 1
        last = service.log.read_text().splitlines()[-1]
        assert "closed the connection for good (nats: authorization" in last


async def test_odd_requests_leave_the_probes_answering(caplog):
    port = free_port()
    async with Probes("127.0.0.1", port):
        for request in b"", b"hello\r\n\r\n", b"GET /" + b"x" * 100_000:
            _, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(request)
            writer.close()
        found = [await status(port, path) for path in ("/healthz", "/readyz", "/")]
        assert found == [200, 503, 404]
        with pytest.raises(UsageError, match="--health-port"):
            await Probes("127.0.0.1", port).__aenter__()
    assert await status(port, "/healthz") is None
    assert not [record for record in caplog.records if record.name == "asyncio"]


async def test_the_backlog_gauge_counts_steps_that_wait(client, tenant, monkeypatch):
    released = asyncio.Event()

    @handloom.node
    async def slow(ctx):
        await released.wait()
        return "done"

    with Collector() as collector:
        monkeypatch.setattr("handloom.worker.backlog.Backlog.period", 0.05)
        monkeypatch.setenv("HANDLOOM_CONCURRENCY", "1")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", f"{collector.url}/v1/metrics")
        monkeypatch.setenv("OTEL_METRIC_EXPORT_INTERVAL", "50")
        labels = {"handloom.tenant": tenant, "handloom.app": "slow", "gen_ai.agent.name": "slow"}
        async with handloom.serve(slow):
            for _ in range(4):
                await client.start("slow", "Wait.")
            await until(lambda: collector.points("handloom.backlog") == [(labels, 3)])
            released.set()
            await until(lambda: collector.points("handloom.backlog") == [(labels, 0)])
