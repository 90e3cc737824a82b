"""All that goes wrong in a day. Each fault is noted with its time and its victim."""

import asyncio
import random
import shutil
import signal
import time
from contextlib import AsyncExitStack, contextmanager

from handloom.testing import Hold
from tests.chaos.fleet import RELEASES, SERVICES
from tests.chaos.plan import TENANTS
from tests.support.relay import Relay
from tests.support.waiting import until


class Faults:
    def __init__(self, seed, size, cluster, fleet, models, people, witness):
        self.done = []
        self._seed, self._size, self._cluster, self._fleet = seed, size, cluster, fleet
        self._models, self._people, self._witness = models, people, witness
        self._relays = []
        self._cut_off = self._rng("cut").choice(fleet.of("desk", "payments"))
        self._aftermath = []

    async def prepare(self, stack: AsyncExitStack, tickets, cues):
        self._relays = [await stack.enter_async_context(Relay(url)) for url in self._cluster.urls]
        self._cut_off.environment["NATS_URL"] = ",".join(relay.url for relay in self._relays)
        stack.callback(lambda: [task.cancel() for task in self._aftermath])
        exact = {
            "killed_after_bank": ("bank", self._kill_caller),
            "killed_after_mail": ("mailer", self._kill_caller),
            "killed_mid_stream": ("writer", self._kill_mid_stream),
            "frozen": (self._rng("frozen").choice(["bank", "mailer", "legal"]), self._freeze),
        }
        for ticket in tickets:
            if ticket.fate in exact:
                point, act = exact[ticket.fate]
                cues.at(ticket.order, point, lambda caller, t=ticket, act=act: act(t, caller))

    async def run(self):
        """The timed faults, side by side. Each has its own random numbers."""
        tracks = [self._kills, self._cut, self._bursts, self._no_fraud, self._deploy]
        tracks += [self._consumers, self._projectors]
        tracks += [self._servers] if self._size.cluster_faults else []
        await asyncio.gather(*(track(self._rng(track.__name__)) for track in tracks))
        await self.recovered()

    async def recovered(self):
        await asyncio.gather(*self._aftermath)

    async def _servers(self, rng):
        await self._pause(rng, 0.1, 0.2)
        for fault in rng.sample([self._kill_leader, self._roll, self._outage], 3):
            await fault(rng)
            await self._pause(rng, 0.05, 0.1)

    async def _kill_leader(self, rng):
        tenant = rng.choice(TENANTS)
        leader = await self._cluster.leader(f"handloom_events_{tenant}")
        with self._noted("leader killed", "nats", tenant=tenant):
            await self._cluster.stop(leader)
            await asyncio.sleep(rng.uniform(2, 8))
            await self._cluster.start(leader)

    async def _roll(self, rng):
        with self._noted("cluster rolled", "nats"):
            await self._cluster.roll()

    async def _outage(self, rng):
        with self._noted("cluster killed", "nats") as note:
            await self._cluster.stop(*self._cluster.NODES)
            await asyncio.sleep(self._size.outage)
            note["restarted"] = time.time()
            await self._cluster.start(*self._cluster.NODES)

    async def _kills(self, rng):
        for _ in range(self._size.tickets // 20):
            await self._pause(rng, 0, 40 / self._size.tickets)
            replica = rng.choice(self._fleet.of(*SERVICES))
            if not replica.busy.locked():
                self._later(self._restart(replica, "worker killed"))

    async def _cut(self, rng):
        await self._pause(rng, 0.1, 0.9)
        with self._noted("worker cut off", self._cut_off.name):
            for relay in self._relays:
                relay.cut()
            await asyncio.sleep(4 * self._size.lease)
            for relay in self._relays:
                relay.mend()

    async def _bursts(self, rng):
        apis = [("responses", 429), ("anthropic", 529), ("gemini", 429), ("chat", 429)]
        for api, status in rng.sample(apis, 4):
            await self._pause(rng, 0.05, 0.2)
            before = len(self._models.requests)
            with self._noted(f"burst of {status}", api):
                self._models.refusals[api] = status
                # It starts with the first refusal, which an outage may put off.
                deadline = time.monotonic() + self._size.outage + 10
                while time.monotonic() < deadline and not any(
                    request["status"] != 200 for request in self._models.requests[before:]
                ):
                    await asyncio.sleep(0.2)
                await asyncio.sleep(2)
                del self._models.refusals[api]

    async def _no_fraud(self, rng):
        async def away(replica):
            async with replica.busy:
                with self._noted("fraud removed", replica.name):
                    await replica.stop()
                    await asyncio.sleep(self._size.no_fraud)
                    await replica.start()

        await self._pause(rng, 0.15, 0.3)
        await asyncio.gather(*map(away, self._fleet.of("fraud", tenant=rng.choice(TENANTS))))

    async def _deploy(self, rng):
        async def replace(service, tenant):
            for replica in self._fleet.of(service, tenant=tenant):
                await self._restart(replica, "worker replaced", gently=True)

        await self._pause(rng, 0.4, 0.7)
        self._fleet.release = "v2"
        await asyncio.gather(
            *(replace(service, t) for service in ("desk", "fraud") for t in TENANTS)
        )
        self._people.deployed.set()

    async def _consumers(self, rng):
        for node in (rng.choice(["triage", "policy", "writer", "cashier"]), None):
            await self._pause(rng, 0.2, 0.5)
            tenant, app = rng.choice(TENANTS), "payments" if node == "cashier" else "refund_desk"
            name = f"{app}~{node}" if node else f"_control~{app}"
            with self._noted("consumer deleted", name, tenant=tenant):
                for consumer in [f"{name}~{each}" for each in RELEASES] if node else [name]:
                    await self._witness.delete_consumer(tenant, consumer)

    async def _projectors(self, rng):
        for replica in rng.sample(self._fleet.of("projector"), 2):
            await self._pause(rng, 0.2, 0.5)
            with self._noted("projector killed", replica.name):
                await replica.stop()
                if not any(note["fault"] == "database deleted" for note in self.done):
                    with self._noted("database deleted", replica.name):
                        shutil.rmtree(replica.data)
                await replica.start()

    async def _kill_caller(self, ticket, caller):
        replica = self._fleet.replicas[caller]
        await self._kill(replica, ticket.fate, order=ticket.order)

    async def _kill_mid_stream(self, ticket, _):
        async def once_streaming():
            await until(hold.reached.is_set)
            # The provider cannot tell which replica calls, so they go in turn until it hangs up.
            for replica in self._fleet.of("desk", tenant=ticket.tenant):
                if not await asyncio.to_thread(hold.disconnected.wait, 0.3):
                    await self._kill(replica, ticket.fate, order=ticket.order)
            hold.release()

        hold = Hold(after=3)
        self._later(once_streaming())
        return hold

    async def _freeze(self, ticket, caller):
        async def thaw():
            with self._noted("frozen", caller, order=ticket.order):
                await asyncio.sleep(3 * self._size.lease)
                if frozen.is_alive():
                    replica.signal(signal.SIGCONT)

        replica = self._fleet.replicas[caller]
        if (frozen := replica.process).is_alive():
            replica.signal(signal.SIGSTOP)
            self._later(thaw())

    async def _kill(self, replica, fault, **details):
        """Returns once it is dead. It is started again meanwhile."""
        self._later(self._restart(replica, fault, **details))
        await replica.stop()

    async def _restart(self, replica, fault, *, gently=False, **details):
        with self._noted(fault, replica.name, **details):
            async with replica.busy:
                await replica.stop(gently=gently)
                await asyncio.sleep(0.5)
                await replica.start()

    @contextmanager
    def _noted(self, fault, victim, **details):
        note = {"fault": fault, "victim": victim, "began": time.time(), "ended": None, **details}
        self.done.append(note)
        yield note
        note["ended"] = time.time()

    def _later(self, work):
        self._aftermath.append(asyncio.create_task(work))

    def _rng(self, purpose):
        return random.Random(f"{self._seed} {purpose}")

    async def _pause(self, rng, least, most):
        """For a share of the time over which tickets arrive."""
        await asyncio.sleep(rng.uniform(least, most) * self._size.arrivals)
