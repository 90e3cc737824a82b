"""One bad day at the refund desk. It gives the evidence, and judges nothing."""

import asyncio
import shutil
import time
from contextlib import AsyncExitStack
from dataclasses import asdict

import handloom
from handloom.testing import ScriptedProvider
from handloom.testing.provider.loopback import serving
from tests.chaos.faults import Faults
from tests.chaos.fleet import SERVICES, Fleet
from tests.chaos.mocks import Cues, Models, Office
from tests.chaos.people import People
from tests.chaos.plan import TENANTS, tickets_of
from tests.chaos.witness import witnessing
from tests.support.cluster import Cluster

QUIET = 45
"""Seconds with no new event, once the faults are over, after which the desk counts as stuck."""


async def live_through(seed, size, folder):
    tickets, cues = tickets_of(seed, size), Cues()
    office, models = Office(tickets, cues, size.lease), Models(tickets, cues)
    async with AsyncExitStack() as stack:
        provider = stack.enter_context(ScriptedProvider(models.answer, record=False))
        office_url = stack.enter_context(serving(office.app, 0))
        cluster = await stack.enter_async_context(Cluster(folder, TENANTS))
        witness = await stack.enter_async_context(witnessing(cluster.urls))
        clients = {
            tenant: [
                await stack.enter_async_context(handloom.connect(cluster.url, tenant=tenant))
                for _ in range(2)
            ]
            for tenant in TENANTS
        }
        environment = provider.env | {
            "NATS_URL": cluster.url,
            "HANDLOOM_LEASE": str(size.lease),
            "HANDLOOM_DRAIN": str(size.lease),
        }
        fleet = Fleet(folder, TENANTS, office_url, environment)
        stack.push_async_callback(fleet.stop)
        people = People(clients, cues, office)
        faults = Faults(seed, size, cluster, fleet, models, people, witness)
        await faults.prepare(stack, tickets, cues)
        await fleet.start()

        began = time.time()
        customers = [asyncio.create_task(people.see_through(ticket)) for ticket in tickets]
        stack.callback(lambda: [customer.cancel() for customer in customers])
        await faults.run()
        people.calm.set()
        await _until_done_or_stuck(customers, witness)
        await faults.recovered()
        died = [replica.name for replica in fleet.replicas.values() if replica.died]
        await asyncio.gather(*(replica.stop() for replica in fleet.of(*SERVICES)))

        return {
            "seed": seed,
            "size": asdict(size),
            "seconds": time.time() - began,
            "tickets": [asdict(ticket) for ticket in tickets],
            "faults": faults.done,
            "died": died,
            "acknowledged": people.acknowledged,
            "callers_refused": people.refusals,
            "heard": witness.heard,
            "requests": models.requests,
            "malformed": [*map(str, provider.rejections), *map(repr, provider.errors)],
            "calls": office.calls,
            "refunds": list(office.refunds.values()),
            "logs": {tenant: await witness.log(tenant) for tenant in TENANTS},
            "projections": await _projections(fleet, witness),
        }


async def _until_done_or_stuck(customers, witness):
    heard, pending = -1, customers
    while pending and heard < len(witness.heard):
        heard = len(witness.heard)
        done, pending = await asyncio.wait(pending, timeout=QUIET)
        for customer in done:
            customer.result()


async def _projections(fleet, witness):
    """For each tenant, what each live replica says, and then what one built from nothing says."""

    async def of(tenant):
        first, second = fleet.of("projector", tenant=tenant)
        await second.stop()
        answers = [await witness.projection(tenant)]
        await first.stop()
        await second.start()
        answers.append(await witness.projection(tenant))
        await second.stop()
        shutil.rmtree(first.data)
        await first.start()
        return [*answers, await witness.projection(tenant)]

    return dict(zip(TENANTS, await asyncio.gather(*map(of, TENANTS)), strict=True))
