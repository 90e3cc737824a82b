"""A plain NATS client that watches the day, and reads the log and the projection at its end."""

import asyncio
import json
import time
from contextlib import asynccontextmanager, suppress

import nats
from nats.errors import Error as NatsError
from nats.js.errors import NotFoundError

from tests.support.waiting import until


class Witness:
    def __init__(self, connection):
        self.heard = []
        """What the servers announced as stored. They tell listeners at most once."""
        self._nats, self._js = connection, connection.jetstream(timeout=5)

    async def listen(self):
        async def hear(message):
            event, tenant = json.loads(message.data), message.subject.split(".")[1]
            sequence = int(message.headers["Nats-Sequence"])
            self.heard.append(
                {"tenant": tenant, "sequence": sequence, "id": event["id"], "time": time.time()}
            )

        await self._nats.subscribe("handloom.*.live.>", cb=hear)

    async def delete_consumer(self, tenant, name):
        while True:
            try:
                return await self._js.delete_consumer(f"handloom_events_{tenant}", name)
            except NotFoundError:
                return None
            except (NatsError, TimeoutError):
                await asyncio.sleep(0.5)

    async def log(self, tenant):
        """Every message of the stream, as its leader has it."""

        async def read(sequence):
            message = await self._js.get_msg(stream, sequence)
            return {"sequence": sequence, "subject": message.subject, "body": message.data.decode()}

        stream, found = f"handloom_events_{tenant}", []
        last = (await self._js.stream_info(stream)).state.last_seq
        for first in range(1, last + 1, 100):
            found += await asyncio.gather(*map(read, range(first, min(first + 100, last + 1))))
        return found

    async def projection(self, tenant):
        return {query: await self._query(tenant, query) for query in ("threads", "inbox")}

    async def _query(self, tenant, name):
        async def page():
            # A projector that has just started is not yet known to the other servers.
            with suppress(NatsError):
                subject = f"handloom.{tenant}.query.{name}"
                reply = json.loads((await self._nats.request(subject, b'{"limit":500}', 10)).data)
                return "items" in reply and reply

        return (await until(page))["items"]


@asynccontextmanager
async def witnessing(urls):
    async def ignore(_):
        pass

    connection = await nats.connect(
        urls, max_reconnect_attempts=-1, reconnect_time_wait=0.1, error_cb=ignore
    )
    try:
        witness = Witness(connection)
        await witness.listen()
        yield witness
    finally:
        await connection.close()
