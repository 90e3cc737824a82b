"""The services of both tenants, each a `handloom` command that is started again when it dies."""

import asyncio
import multiprocessing
import os
import sys
from pathlib import Path

from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
HERE = Path(__file__).parent
RELEASES = {"v1": HERE / "first_release.py", "v2": HERE / "second_release.py"}
"""Of the app `refund_desk`. The app `payments` stays on its first."""

SERVICES = {
    "desk": "refunds triage supervisor writer critic "
    "investigation open_case policy shipping findings",
    "fraud": "fraud",
    "payments": "cashier",
}

# The SDKs take seconds to import, so processes are forked from one that has them already.
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.chaos.preload"])


def _command(arguments, environment, folder, log):
    from handloom.cli import main

    os.chdir(folder)
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.environ.update(environment)
    sys.path.append(str(EXAMPLES))
    main(arguments)


class Replica:
    def __init__(self, fleet, tenant, service, number):
        self.tenant, self.service, self.name = tenant, service, f"{tenant}-{service}-{number}"
        self.data = fleet.folder / self.name
        self.log = fleet.folder / f"{self.name}.log"
        self.environment = {"HANDLOOM_TENANT": tenant, "HANDLOOM_DATA": str(self.data)}
        self.process, self.wanted = None, False
        self.busy = asyncio.Lock()
        """Held by the fault that is being done to it."""
        self._fleet = fleet

    async def start(self):
        """Returns when it says that it is ready."""
        fleet, arguments, ready = self._fleet, ["projector"], "Projecting"
        if self.service in SERVICES:
            nodes = SERVICES[self.service].split()
            app, release, file = "refund_desk", fleet.release, RELEASES[fleet.release]
            if self.service == "payments":
                app, release, file = "payments", "v1", HERE / "payments.py"
            nodes += ["survey"] if (self.service, release) == ("desk", "v2") else []
            arguments = ["serve", str(file), f"--app={app}", f"--release={release}"]
            arguments += (f"--only={node}" for node in nodes)
            ready = "Serving"
        office = {"OFFICE_URL": f"{fleet.office_url}/{self.name}"}
        environment = fleet.environment | self.environment | office
        self.log.touch()
        skipped = self.log.stat().st_size
        process = self.process = _forks.Process(
            target=_command, args=(arguments, environment, fleet.folder, self.log), daemon=True
        )
        process.start()
        self.wanted = True

        def started():
            assert not self.died, f"{self.name} could not start. See {self.log}."
            return not self.wanted or ready.encode() in self.log.read_bytes()[skipped:]

        await until(started, 180)

    async def stop(self, *, gently=False):
        self.wanted = False
        if process := self.process:
            process.terminate() if gently else process.kill()
            await until(lambda: process.exitcode is not None)

    @property
    def died(self):
        """Of its own accord."""
        return self.wanted and not self.process.is_alive()

    def signal(self, number):
        os.kill(self.process.pid, number)


class Fleet:
    def __init__(self, folder, tenants, office_url, environment):
        self.folder, self.office_url, self.environment = folder, office_url, environment
        self.release = "v1"
        self.replicas = {
            replica.name: replica
            for tenant in tenants
            for service in (*SERVICES, "projector")
            for replica in (Replica(self, tenant, service, 1), Replica(self, tenant, service, 2))
        }

    def of(self, *services, tenant=None):
        return [
            replica
            for replica in self.replicas.values()
            if replica.service in services and tenant in (None, replica.tenant)
        ]

    async def start(self):
        await asyncio.gather(*(replica.start() for replica in self.replicas.values()))

    async def stop(self):
        await asyncio.gather(*(replica.stop() for replica in self.replicas.values()))
