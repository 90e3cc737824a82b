"""Three NATS servers on loopback, which can be killed and started again."""

import asyncio
import json
import secrets
import signal
import subprocess
from urllib.request import urlopen

from handloom.bus.bus import open_bus
from handloom.settings import Settings
from tests.support.ports import free_ports
from tests.support.servers import NATS_SERVER
from tests.support.waiting import until

CONFIG = """
server_name: n{number}
listen: 127.0.0.1:{client}
http: 127.0.0.1:{monitor}
authorization {{ token: "{token}" }}
jetstream {{ store_dir: "n{number}", sync_interval: always }}
# A client that was told the other servers' addresses would get round its relay.
cluster {{ name: "c{token}", listen: 127.0.0.1:{route}, routes: [{routes}], no_advertise: true }}
"""


class Cluster:
    NODES = (0, 1, 2)

    def __init__(self, folder, tenants=("default",)):
        self._folder, self._tenants, self._servers = folder, tenants, {}
        clients, self._monitors, routes = (free_ports(3) for _ in range(3))
        token = secrets.token_hex(8)
        self.urls = [f"nats://{token}@127.0.0.1:{port}" for port in clients]
        self.url = ",".join(self.urls)
        for number in self.NODES:
            config = CONFIG.format(
                number=number,
                token=token,
                client=clients[number],
                monitor=self._monitors[number],
                route=routes[number],
                routes=", ".join(f'"nats://127.0.0.1:{port}"' for port in routes),
            )
            (folder / f"n{number}.conf").write_text(config)

    async def __aenter__(self):
        try:
            await self.start(*self.NODES)
            # New streams must elect leaders, which only a service has the patience for.
            for tenant in self._tenants:
                async with open_bus(Settings.read(nats_url=self.url, tenant=tenant), wait=60):
                    pass
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_):
        await self.stop(*self._servers)

    async def start(self, *numbers):
        """Returns once each has caught up, as a rolling restart waits for it to."""
        for number in numbers:
            with (self._folder / f"n{number}.log").open("ab") as log:
                self._servers[number] = subprocess.Popen(
                    [NATS_SERVER, "--config", f"n{number}.conf"], cwd=self._folder, stderr=log
                )
        for number in numbers:
            await until(lambda n=number: self._monitor(n, "healthz"), 120)

    async def stop(self, *numbers, how=signal.SIGKILL):
        servers = [self._servers.pop(number) for number in numbers]
        for server in servers:
            server.send_signal(how)
        await until(lambda: all(server.poll() is not None for server in servers))

    async def roll(self):
        for number in self.NODES:
            await self.stop(number, how=signal.SIGTERM)
            await self.start(number)

    async def leader(self, stream):
        async def known():
            [account] = (await self._monitor(0, "jsz?streams=true"))["account_details"]
            [found] = [each for each in account["stream_detail"] if each["name"] == stream]
            return found["cluster"].get("leader")

        return int((await until(known))[1:])

    async def _monitor(self, number, path):
        def get():
            with urlopen(f"http://127.0.0.1:{self._monitors[number]}/{path}", timeout=20) as reply:
                return json.load(reply)

        try:
            return await asyncio.to_thread(get)
        except OSError:
            await asyncio.sleep(0.2)
